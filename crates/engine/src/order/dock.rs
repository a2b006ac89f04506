//! Where a shard lies while no core runs commands on it.
//!
//! Only the core that has the shard's next stamp can take it out. That is usually its owner, but a
//! core with a small part, or a loan, takes it directly rather than waking the owner.

use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;
use slotwise_store::{Shard, UnixMillis};

use super::Stamp;
use crate::exec::Observers;

/// A shard, and all that travels with it.
pub(crate) struct Lane {
    /// The stamp whose turn it is.
    pub stamp: Stamp,
    pub shard: Box<Shard>,
    pub observers: Box<Observers>,
}

struct Berth {
    lane: Option<Lane>,
    /// The stamp for which the owner has a job waiting.
    awaited: Option<Stamp>,
}

pub(crate) struct Dock {
    berth: Mutex<Berth>,
    /// The shard's `next_due`, as of when it was last put back.
    next_due: AtomicI64,
}

impl Dock {
    pub fn new(shard: Shard) -> Self {
        let shard = Box::new(shard);
        let lane = Lane { stamp: Stamp::default(), shard, observers: Box::default() };
        let berth = Mutex::new(Berth { lane: Some(lane), awaited: None });
        Self { berth, next_due: AtomicI64::new(UnixMillis::NEVER.0) }
    }

    /// Takes the shard out, if it is there and it is the turn of `stamp`.
    #[inline]
    pub fn try_take(&self, stamp: Stamp) -> Option<Lane> {
        self.berth.lock().lane.take_if(|lane| lane.stamp == stamp)
    }

    /// Like [`Self::try_take`], for the owner: on failure it is told when that turn comes.
    #[inline]
    pub fn take_or_await(&self, stamp: Stamp) -> Option<Lane> {
        let mut berth = self.berth.lock();
        let lane = berth.lane.take_if(|lane| lane.stamp == stamp);
        berth.awaited = lane.is_none().then_some(stamp);
        lane
    }

    /// Ends the current turn. Returns whether the owner must be told.
    #[inline]
    #[must_use]
    pub fn put_back(&self, mut lane: Lane) -> bool {
        let (due, old_due) = (lane.shard.next_due(), self.next_due());
        self.next_due.store(due.0, Ordering::Relaxed);
        lane.stamp = lane.stamp.next();
        let mut berth = self.berth.lock();
        let awaited = berth.awaited == Some(lane.stamp);
        berth.lane = Some(lane);
        awaited || due < old_due
    }

    /// Exchanges the shard for another, outside the order of stamps. No round is under way.
    pub fn swap_shard(&self, other: Box<Shard>) -> Box<Shard> {
        let mut berth = self.berth.lock();
        std::mem::replace(&mut berth.lane.as_mut().expect("it is docked").shard, other)
    }

    /// Looks at the shard, if it is there.
    pub fn inspect<R>(&self, look: impl FnOnce(&Lane) -> R) -> Option<R> {
        self.berth.lock().lane.as_ref().map(look)
    }

    #[inline]
    pub fn next_due(&self) -> UnixMillis {
        UnixMillis(self.next_due.load(Ordering::Relaxed))
    }
}
