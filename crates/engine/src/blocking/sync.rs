//! The waits of WAIT and WAITAOF, which are on no key. The AOF's syncs and the replicas'
//! acknowledgements end them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use slotwise_resp::{Reply, parse_i64};

use super::Waiter;
use crate::Shared;
use crate::client::Card;
use crate::journal::{AOF_IS_OFF, write_acknowledgements};
use crate::message::Delivery;

/// Who has the waiter's writes so far.
#[derive(Default)]
pub(super) struct Keepers {
    aof: AtomicBool,
    replicas: AtomicUsize,
}

impl Waiter {
    pub fn awaits_sync(&self) -> bool {
        self.block.keys.is_empty()
    }

    /// Whether it is WAITAOF.
    pub fn counts_syncs(&self) -> bool {
        self.entry.name == "waitaof"
    }

    pub fn is_settled(&self) -> bool {
        *self.settled.lock()
    }

    /// Joins `list` with its goal. Those that have timed out go before the list grows.
    pub fn enlist<Goal>(self: Arc<Self>, goal: Goal, list: &mut VecDeque<(Goal, Arc<Self>)>) {
        if list.len() == list.capacity() {
            list.retain(|(_, waiter)| !waiter.is_settled());
            list.reserve(list.len());
        }
        list.push_back((goal, self));
    }

    pub fn card(&self) -> Option<&Card> {
        self.card.as_deref()
    }

    pub(super) fn write_timeout(&self, reply: &mut Reply) {
        let Keepers { aof, replicas } = &self.keepers;
        match () {
            () if !self.awaits_sync() => reply.null_array(),
            () if self.counts_syncs() => {
                write_acknowledgements(reply, aof.load(SeqCst), replicas.load(SeqCst))
            }
            () => reply.count(replicas.load(SeqCst)),
        }
    }

    /// Its writes were synced before it began to wait.
    pub fn was_synced(&self) {
        self.keepers.aof.store(true, SeqCst);
    }

    pub fn synced(&self, shared: &Shared) {
        self.was_synced();
        self.end_if_met(shared);
    }

    /// So many replicas have its writes.
    pub fn acknowledged(&self, shared: &Shared, replicas: usize) {
        self.keepers.replicas.store(replicas, SeqCst);
        self.end_if_met(shared);
    }

    /// The AOF was switched off, which fails it if it wants a sync.
    pub fn aof_stopped(&self, shared: &Shared) {
        if self.wants_local_sync() {
            self.end(shared, |reply| reply.error(AOF_IS_OFF));
        }
    }

    fn wants_local_sync(&self) -> bool {
        self.counts_syncs() && self.argv.all().at(1) != b"0"
    }

    fn end_if_met(&self, shared: &Shared) {
        let (argv, Keepers { aof, replicas }) = (self.argv.all(), &self.keepers);
        // In both commands, the count comes right before the timeout.
        let wanted = parse_i64(argv.at(argv.len() - 2)).unwrap_or(0);
        if replicas.load(SeqCst) as i64 >= wanted && (aof.load(SeqCst) || !self.wants_local_sync())
        {
            self.end(shared, |reply| self.write_timeout(reply));
        }
    }

    fn end(&self, shared: &Shared, write: impl FnOnce(&mut Reply)) {
        if shared.blocked.settle(self, || true) {
            let (client, mut reply) = (self.caller.client, Reply::new(self.caller.protocol));
            write(&mut reply);
            shared.deliver(Delivery::Unblocked(client, reply));
        }
    }
}
