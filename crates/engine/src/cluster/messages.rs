//! Published messages, on their way to the other nodes and from them.

use std::collections::VecDeque;

use bytes::Bytes;
use slotwise_cluster::Published;
use slotwise_commands::prelude::*;
use slotwise_store::ShardId;

use crate::exec::Exec;
use crate::message::Body;
use crate::pubsub::Kind;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

/// While so many bytes of messages wait for their listeners, the bus reads no more.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// What a waiting message counts for, besides its text. It keeps its packet in memory.
const MESSAGE_OVERHEAD: usize = slotwise_cluster::packet::HEADER_LEN;
/// How many messages one chore delivers.
const MAX_BATCH: usize = 256;

#[derive(Default)]
pub(super) struct Inbox {
    messages: VecDeque<(Kind, Bytes, Bytes)>,
    bytes: usize,
}

static DELIVER: Entry =
    Entry::errand(declare("deliver", 1, Handler::Ordered(deliver)).flags(PUBSUB | MAY_REPLICATE));

impl Shared {
    /// Gives another node's message to the listeners here.
    pub(super) fn deliver_from_bus(&self, Published { in_shard, channel, message }: Published) {
        let kind = if in_shard { Kind::ShardChannel } else { Kind::Channel };
        let mut inbox = self.member().inbox.lock();
        inbox.bytes += MESSAGE_OVERHEAD + channel.len() + message.len();
        inbox.messages.push_back((kind, channel, message));
        if inbox.messages.len() == 1 {
            self.send(ShardId::default(), Body::Stir);
        }
    }

    pub fn is_bus_inbox_full(&self) -> bool {
        self.member().inbox.lock().bytes > MAX_WAITING_BYTES
    }

    /// Passes a client's message on to the other nodes, if this is one.
    #[inline]
    pub(crate) fn publish_on_bus(&self, kind: Kind, channel: &[u8], message: &[u8]) {
        if let Some(member) = self.membership.get() {
            member.state.lock().bus.publish(kind == Kind::ShardChannel, channel, message);
            member.host.wake();
        }
    }
}

impl Core {
    /// One core delivers them all, so that they keep their order.
    pub(crate) fn bus_chore(&self) -> Option<&'static Entry> {
        let member = self.shared.membership.get().filter(|_| self.id == ShardId::default())?;
        (!member.inbox.lock().messages.is_empty()).then_some(&DELIVER)
    }
}

fn deliver(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    for _ in 0..MAX_BATCH {
        let mut inbox = exec.core.shared.member().inbox.lock();
        let Some((kind, channel, message)) = inbox.messages.pop_front() else { break };
        inbox.bytes -= MESSAGE_OVERHEAD + channel.len() + message.len();
        drop(inbox);
        exec.publish(kind, &channel, &message);
    }
    exec.core.chore_done();
    Ok(())
}
