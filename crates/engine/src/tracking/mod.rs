//! Client-side caching.
//!
//! Each shard notes who has read which of its keys, and a change sends them an invalidation.
//! While any client tracks, every round passes the ordered stage, so an invalidation reaches a
//! client after the value that it cancels, and before the writer hears its reply.

mod commands;
mod invalidate;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub(crate) use commands::COMMANDS;
pub(crate) use invalidate::{Broadcasts, Invalidation, Readers};

use crate::client::{Card, ClientHandle, ClientId};
use crate::registry::Entry;

/// The options of CLIENT TRACKING.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mode {
    /// Whom invalidations go to; 0 is the client itself.
    pub redirect: ClientId,
    pub redirect_broken: bool,
    pub broadcast: bool,
    opt_in: bool,
    opt_out: bool,
    no_loop: bool,
}

/// A tracking client, as its own core knows it.
#[derive(Default)]
pub(crate) struct Tracking {
    pub mode: Mode,
    prefixes: BTreeSet<Box<[u8]>>,
    /// CLIENT CACHING has made an exception for the next command or transaction.
    is_excepted: bool,
}

impl Tracking {
    /// Whether the keys that the client reads now are to be noted.
    pub fn notes_reads(&self) -> bool {
        let Mode { broadcast, opt_in, opt_out, .. } = self.mode;
        !broadcast && if self.is_excepted { !opt_out } else { !opt_in }
    }

    /// A command is over, or a whole transaction. Forms of CLIENT leave the exception in place.
    pub fn command_done(&mut self, command: Option<&Entry>) {
        self.is_excepted &= command.is_some_and(|entry| entry.name.starts_with("client|"));
    }
}

/// A tracking client, as the shards know it.
pub(crate) struct Tracker {
    client: ClientHandle,
    redirect: Option<(ClientId, Option<Arc<Card>>)>,
    broadcast: bool,
    no_loop: bool,
}

#[derive(Default)]
pub(crate) struct TrackingTotals {
    /// Counted up when CLIENT TRACKING ON is planned, so before any read of that client is stamped.
    pub clients: AtomicUsize,
    keys: AtomicUsize,
}
