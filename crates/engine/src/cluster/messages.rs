//! Published messages, on their way to the other nodes and from them.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use slotwise_cluster::Published;
use slotwise_commands::prelude::*;
use slotwise_store::ShardId;

use crate::exec::Exec;
use crate::message::{Body, Delivery};
use crate::pubsub::Kind;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

/// While so many bytes of messages wait for their listeners, the bus reads no more.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// Past so many bytes that wait for the end of their rounds, as from a script that publishes without
/// end, messages go to the bus out of turn. Its own limits then hold.
const MAX_OUTGOING_BYTES: usize = 256 << 20;
/// What a waiting message counts for, besides its text: the rest of its packet.
const MESSAGE_OVERHEAD: usize = slotwise_cluster::packet::HEADER_LEN;
/// How many messages one chore delivers.
const MAX_BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Inbox {
    messages: VecDeque<Published>,
    bytes: usize,
}

static DELIVER: Entry =
    Entry::errand(declare("deliver", 1, Handler::Ordered(deliver)).flags(PUBSUB | MAY_REPLICATE));

impl Shared {
    /// Gives another node's message to the listeners here.
    pub(super) fn deliver_from_bus(&self, published: Published) {
        let mut inbox = self.member().inbox.lock();
        inbox.bytes += size(&published);
        inbox.messages.push_back(published);
        if inbox.messages.len() == 1 {
            self.send(ShardId::FIRST, Body::Stir);
        }
    }

    pub fn is_bus_inbox_full(&self) -> bool {
        self.member().inbox.lock().bytes > MAX_WAITING_BYTES
    }

    pub(crate) fn hand_to_bus(&self, published: Published) {
        let member = self.member();
        member.outgoing_bytes.fetch_sub(size(&published), Relaxed);
        member.state.lock().bus.publish(published);
        member.host.wake();
    }
}

fn size(published: &Published) -> usize {
    MESSAGE_OVERHEAD + published.channel.len() + published.message.len()
}

impl Exec<'_> {
    /// Passes a client's message on to the other nodes, if this is one. It goes through the ordered
    /// stage, as it does to the listeners here.
    #[inline]
    pub fn publish_on_bus(&mut self, kind: Kind, channel: &[u8], message: &[u8]) {
        let Some(member) = self.core.shared.membership.get() else { return };
        let [channel, message] = [channel, message].map(Bytes::copy_from_slice);
        let published = Published { in_shard: kind == Kind::ShardChannel, channel, message };
        if member.outgoing_bytes.fetch_add(size(&published), Relaxed) > MAX_OUTGOING_BYTES {
            self.core.shared.hand_to_bus(published);
        } else {
            self.deliveries.push((self.order, Delivery::ToBus(Box::new(published))));
        }
    }
}

impl Core {
    /// One core delivers them all, so that they keep their order.
    pub(crate) fn bus_chore(&self) -> Option<&'static Entry> {
        let member = self.shared.membership.get().filter(|_| self.id == ShardId::FIRST)?;
        (!member.inbox.lock().messages.is_empty()).then_some(&DELIVER)
    }
}

fn deliver(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    for _ in 0..MAX_BATCH {
        let mut inbox = exec.core.shared.member().inbox.lock();
        let Some(published) = inbox.messages.pop_front() else { break };
        inbox.bytes -= size(&published);
        drop(inbox);
        let kind = if published.in_shard { Kind::ShardChannel } else { Kind::Channel };
        exec.publish(kind, &published.channel, &published.message);
    }
    exec.core.chore_done();
    Ok(())
}
