//! Where a shard lies while no core runs commands on it, and where jobs wait for their turn.
//!
//! Only the job that has the shard's next stamp can take it out. Whoever makes it the turn of a
//! waiting job, by leaving that or by putting the shard back, must see to it that the job is run.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;
use slotwise_store::{Shard, UnixMillis};

use super::Stamp;
use crate::exec::Observers;
use crate::round::{Batch, Origin, Part};

/// A shard, and all that travels with it.
pub(crate) struct Lane {
    /// The stamp whose turn it is.
    pub stamp: Stamp,
    pub shard: Box<Shard>,
    pub observers: Box<Observers>,
}

/// A round's claim on one shard.
pub(crate) struct Job {
    pub stamp: Stamp,
    pub origin: Origin,
    /// The part to run; with none, the shard is lent to the origin.
    pub work: Option<(Arc<Batch>, Box<Part>)>,
    /// Whether only the shard's owner may run it.
    pub needs_owner: bool,
}

/// What follows a turn.
pub(crate) enum Next {
    Nothing,
    /// A waiting part can run.
    Part,
    /// The shard was not docked, since this round borrows it.
    Loan(Origin, Lane),
}

struct Berth {
    lane: Option<Lane>,
    /// By stamp. Each client has one round in flight, which bounds them.
    waiting: VecDeque<Job>,
    /// Whether the owner is on its way to the waiting jobs.
    is_called: bool,
}

impl Berth {
    /// Returns whether some waiting part can run.
    fn add(&mut self, job: Job) -> bool {
        let earlier = self.waiting.iter().rposition(|waiting| waiting.stamp < job.stamp);
        self.waiting.insert(earlier.map_or(0, |index| index + 1), job);
        self.due_job().is_some()
    }

    fn due_job(&self) -> Option<&Job> {
        let lane = self.lane.as_ref()?;
        self.waiting.front().filter(|job| job.stamp == lane.stamp)
    }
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
        let berth = Berth { lane: Some(lane), waiting: VecDeque::new(), is_called: false };
        Self { berth: berth.into(), next_due: AtomicI64::new(UnixMillis::NEVER.0) }
    }

    /// Takes the shard out, if it is there and it is the turn of `stamp`. Else `job` waits
    /// for that, and the error says whether some earlier part can run.
    #[inline]
    pub fn take_or_leave(&self, stamp: Stamp, job: impl FnOnce() -> Job) -> Result<Lane, bool> {
        let mut berth = self.berth.lock();
        berth.lane.take_if(|lane| lane.stamp == stamp).ok_or_else(|| berth.add(job()))
    }

    /// Takes the shard out for a turn that has no stamp, if it is there and `may` says so of the
    /// stamp that comes next.
    #[inline]
    pub fn take_between_turns(&self, may: impl FnOnce(Stamp) -> bool) -> Option<Lane> {
        let lane = self.berth.lock().lane.take_if(|lane| may(lane.stamp))?;
        Some(Lane { stamp: lane.stamp.previous(), ..lane })
    }

    /// Has a part wait, even if it is its turn. Returns whether some waiting part can run.
    pub fn leave(&self, job: Job) -> bool {
        self.berth.lock().add(job)
    }

    /// Takes the shard out with the part whose turn it is, for the owner.
    pub fn take_due(&self) -> Option<(Job, Lane)> {
        let mut berth = self.berth.lock();
        berth.is_called = false;
        berth.due_job()?;
        berth.waiting.pop_front().zip(berth.lane.take())
    }

    /// Like [`Self::take_due`], for another core.
    pub fn take_due_for_helper(&self) -> Option<(Job, Lane)> {
        let mut berth = self.berth.lock();
        berth.due_job().filter(|job| !job.needs_owner)?;
        berth.waiting.pop_front().zip(berth.lane.take())
    }

    /// Whether a part is due, of which the owner has not been told. If so, the caller tells it.
    #[must_use]
    pub fn needs_call(&self) -> bool {
        let mut berth = self.berth.lock();
        berth.due_job().is_some() && !std::mem::replace(&mut berth.is_called, true)
    }

    /// Notes when the shard next needs upkeep, and returns whether that is sooner than before.
    #[inline]
    pub fn post_due(&self, lane: &Lane) -> bool {
        let (due, old_due) = (lane.shard.next_due(), self.next_due());
        self.next_due.store(due.0, Ordering::Relaxed);
        due < old_due
    }

    /// Ends the current turn.
    #[inline]
    #[must_use]
    pub fn put_back(&self, mut lane: Lane) -> Next {
        lane.stamp = lane.stamp.next();
        let mut berth = self.berth.lock();
        let is_loan = |job: &mut Job| job.stamp == lane.stamp && job.work.is_none();
        if let Some(job) = berth.waiting.pop_front_if(is_loan) {
            return Next::Loan(job.origin, lane);
        }
        berth.lane = Some(lane);
        if berth.due_job().is_some() { Next::Part } else { Next::Nothing }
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

    pub fn has_jobs(&self) -> bool {
        !self.berth.lock().waiting.is_empty()
    }

    #[inline]
    pub fn next_due(&self) -> UnixMillis {
        UnixMillis(self.next_due.load(Ordering::Relaxed))
    }
}
