//! Bounds the messages of one part. They wait for the end of their round, where no output limit
//! sees them, and a script may publish without end.

use hashbrown::{HashMap, HashSet};

use super::Topic;
use crate::client::ClientHandle;
use crate::message::Delivery;

/// A core adds up each listener's waiting messages only when it has published this much more.
const AUDIT_BYTES: usize = 16 << 20;

#[derive(Default)]
pub(crate) struct Volume {
    since_audit: usize,
    /// The listeners that the latest audit found over their limit, which are as good as closed.
    cut_off: HashSet<ClientHandle>,
}

impl Volume {
    #[inline]
    pub fn is_heard(&self, topic: &Topic) -> bool {
        self.cut_off.is_empty() || topic.listeners().any(|client| !self.cut_off.contains(client))
    }

    /// Counts a message that has joined the part's `deliveries`. `limit` is 0 if there is none.
    #[inline]
    pub fn add(&mut self, size: usize, limit: usize, deliveries: &mut Vec<(u32, Delivery)>) {
        self.since_audit += size + size_of::<Delivery>();
        if self.since_audit >= AUDIT_BYTES && limit > 0 {
            self.audit(limit, deliveries);
        }
    }

    #[cold]
    fn audit(&mut self, limit: usize, deliveries: &mut Vec<(u32, Delivery)>) {
        let (mut waiting, mut order) = (HashMap::<ClientHandle, usize>::new(), 0);
        for (cause, delivery) in deliveries.iter() {
            if let Delivery::Message { to, body, .. } = delivery {
                to.iter().for_each(|client| *waiting.entry(*client).or_default() += body.len());
                order = *cause;
            }
        }
        waiting.retain(|_, size| *size >= limit);
        *self = Self { since_audit: 0, cut_off: waiting.into_keys().collect() };
        deliveries.extend(self.cut_off.iter().map(|client| (order, Delivery::Overflow(*client))));
    }
}
