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
    /// For how many more commands CLIENT CACHING holds, counting the current one.
    caching_for: u8,
}

impl Tracking {
    /// Whether the keys that the client reads now are to be noted.
    pub fn notes_reads(&self) -> bool {
        let Mode { broadcast, opt_in, opt_out, .. } = self.mode;
        !broadcast && if self.caching_for > 0 { !opt_out } else { !opt_in }
    }

    /// A command is over, or a whole transaction.
    pub fn command_done(&mut self) {
        self.caching_for = self.caching_for.saturating_sub(1);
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
