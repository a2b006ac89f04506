//! What cores send each other.

use std::sync::Arc;

use slotwise_resp::{Blob, Reply};
use slotwise_store::{ShardId, UnixMillis};

use crate::blocking::Waiter;
use crate::client::{ClientHandle, Connection};
use crate::diagnosis::Feed;
use crate::journal::{Replay, Replaying};
use crate::order::Holder;
use crate::plan::Errand;
use crate::pubsub::Listeners;
use crate::round::RoundId;
use crate::tracking::Invalidation;

pub struct Message(pub(crate) Body);

impl Message {
    /// Whether it must not overtake another such message to the same core.
    pub fn is_ordered(&self) -> bool {
        matches!(self.0, Body::Deliver(_) | Body::Released(_) | Body::Replay(_))
    }
}

pub(crate) enum Body {
    /// To a round's origin: all the parts that it left in docks have run.
    Done(RoundId),
    /// To a round's origin: all the shards that it waits to borrow are in its tray.
    Lent(RoundId),
    /// To a shard's owner: a job waits for it, or the shard needs upkeep sooner.
    Docked,
    /// There may be a chore to do.
    Stir,
    /// One of the core's replicas may have something new to be sent.
    Feed,
    /// To the first core: the replicas need a look.
    Watch,
    /// To a round's origin: the effects of all earlier rounds are on their way.
    Released(RoundId),
    /// To the origin of a round that awaits the stage: all earlier rounds are in the journal.
    Next(RoundId),
    Deliver(Vec<Delivery>),
    Errand(Box<Errand>),
    Replay(Box<(Replay, Replaying)>),
    /// Stop planning, and tell the holder's core when no round is in flight.
    Hold(Holder),
    Holding(Option<Connection>),
    Unhold,
    Kill(ClientHandle),
    /// Let go of what is kept for reuse.
    Purge,
}

/// Something that a command does to a client, its own or another.
pub(crate) enum Delivery {
    /// Its command blocked, and wants another try at this time.
    Blocked(Arc<Waiter>, UnixMillis),
    /// Its blocked command should be tried again at this time.
    Retry(Arc<Waiter>, UnixMillis),
    /// Its blocked command has this reply.
    Unblocked(ClientHandle, Reply),
    /// None of its later commands are to run.
    SeeOff(ClientHandle),
    /// Its replies passed the budget, and were dropped.
    Overflow(ClientHandle),
    /// Whether its output starts or stops waiting, for writes that the journal could not keep.
    Withhold(ClientHandle, bool),
    /// A published message of `len` elements, for all its listeners on one core.
    Message {
        core: ShardId,
        to: Listeners,
        len: usize,
        body: Blob,
        /// Whether it tells of a key of another core.
        is_foreign: bool,
    },
    Invalidate(ClientHandle, Invalidation),
    /// The slot of this shard channel has left the node.
    ChannelGone(ClientHandle, Box<[u8]>),
    Feed(Feed),
    /// A published message, for the other nodes of the cluster.
    ToBus(Box<slotwise_cluster::Published>),
}

impl Delivery {
    /// The core that serves the client.
    pub(crate) fn core(&self) -> ShardId {
        match self {
            Self::Blocked(waiter, _) | Self::Retry(waiter, _) => waiter.caller.client.core,
            Self::Unblocked(client, _) | Self::Overflow(client) | Self::Invalidate(client, _) => {
                client.core
            }
            Self::ChannelGone(client, _) | Self::Withhold(client, _) | Self::SeeOff(client) => {
                client.core
            }
            Self::ToBus(_) => ShardId::FIRST,
            Self::Message { core, .. } | Self::Feed(Feed { core, .. }) => *core,
        }
    }
}
