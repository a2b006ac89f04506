//! `activedefrag`: when each core makes a pass over its shard, and how fast.
//!
//! A slice of a pass is an errand of the shard's own core. Every core judges by the waste of the
//! whole process, since the allocator's pages hold values of all shards.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use slotwise_commands::{Args, Result};
use slotwise_config::Settings;
use slotwise_resp::Reply;
use slotwise_store::{Defragmenter, Shard, UnixMillis};

use crate::client::Caller;
use crate::exec::Exec;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

/// How often the waste is measured between passes.
const CHECK_MILLIS: i64 = 250;
/// A slice ends with the first step that takes it past this.
const SLICE_NANOS: u64 = 1_000_000;
/// The longest rest after a slice, since a slice also seems long when its thread was preempted.
const MAX_REST_MILLIS: u64 = 100;
/// Allocations are moved only if the allocator has at least one part in so many of the waste.
const ALLOCATOR_SHARE: usize = 8;
/// A pass is not repeated until the waste or the data has changed by one part in so many.
const CHANGE_SHARE: usize = 16;

/// What the cores know of one another.
pub(crate) struct DefragBoard {
    shards: Vec<Posted>,
    /// The room in the allocator's partly used pages, and when that was measured.
    allocator_waste: Mutex<(usize, UnixMillis)>,
}

#[derive(Default)]
struct Posted {
    slab_waste: AtomicUsize,
    /// The percent of a CPU that its pass gets, or 0.
    effort: AtomicUsize,
}

impl DefragBoard {
    pub fn new(shards: usize) -> Self {
        let shards = (0..shards).map(|_| Posted::default()).collect();
        Self { shards, allocator_waste: Mutex::default() }
    }

    /// The effort of the shard that works hardest.
    pub fn effort(&self) -> usize {
        self.shards.iter().map(|shard| shard.effort.load(Relaxed)).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy)]
struct Waste {
    slabs: usize,
    allocator: usize,
    used: usize,
}

impl Waste {
    fn measure(shared: &Shared, now: UnixMillis) -> Self {
        let mut allocator = shared.defrag.allocator_waste.lock();
        if now.since(allocator.1).abs() >= CHECK_MILLIS {
            *allocator = (shared.system.usage().allocator_waste(), now);
        }
        let slabs = shared.defrag.shards.iter().map(|shard| shard.slab_waste.load(Relaxed)).sum();
        Self { slabs, allocator: allocator.0, used: shared.ledger.used() }
    }

    fn bytes(self) -> usize {
        self.slabs + self.allocator
    }

    /// The percent of a CPU that this calls for, if any.
    fn effort(self, settings: &Settings) -> Option<usize> {
        let percent = self.bytes() * 100 / self.used.max(1);
        let (lower, upper) = (settings.defrag_threshold_lower, settings.defrag_threshold_upper);
        let (least, most) = (settings.defrag_cycle_min, settings.defrag_cycle_max);
        let over = percent.checked_sub(lower)?;
        let effort = least + most.saturating_sub(least) * over / upper.saturating_sub(lower).max(1);
        (self.bytes() >= settings.defrag_ignore_bytes).then_some(effort.min(most))
    }

    fn resembles(self, other: Self) -> bool {
        let is_near = |a: usize, b: usize| a.abs_diff(b) <= a / CHANGE_SHARE;
        is_near(self.bytes(), other.bytes()) && is_near(self.used, other.used)
    }
}

/// One core's part.
#[derive(Default)]
pub(crate) struct Defrag {
    /// When the next slice or check is. Never, while one is on its way.
    due: UnixMillis,
    pass: Option<Defragmenter>,
    effort: usize,
    /// How things stood when the latest pass began, unless they were well since.
    began_with: Option<Waste>,
}

impl Defrag {
    /// Starts a pass if one is called for, and gives a running one more effort if it needs that.
    fn review(&mut self, waste: Waste, settings: &Settings) {
        match (waste.effort(settings), self.pass) {
            (None, _) => self.began_with = None,
            (Some(effort), Some(_)) => self.effort = self.effort.max(effort),
            // What the last pass could not mend, another would not.
            (Some(_), None) if self.began_with.is_some_and(|then| then.resembles(waste)) => {}
            (Some(effort), None) => {
                let moves_allocations = waste.allocator >= waste.bytes() / ALLOCATOR_SHARE;
                self.pass = Some(Defragmenter::new(moves_allocations));
                (self.effort, self.began_with) = (effort, Some(waste));
            }
        }
        self.effort = self.effort.min(settings.defrag_cycle_max);
    }
}

static DEFRAG: Entry = Entry::errand(declare("defrag", 1, Handler::Ordered(defrag)));

fn defrag(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let id = exec.core.id;
    let shard = exec.bench.keys.shards_mut().find(|shard| shard.id() == id);
    exec.core.defragment(shard.expect("an errand without keys holds its core's shard"));
    Ok(())
}

impl Core {
    #[inline]
    pub(crate) fn defrag_due(&self) -> UnixMillis {
        let is_wanted = self.policy.settings.activedefrag || self.defrag.pass.is_some();
        if is_wanted && self.gate.is_open() { self.defrag.due } else { UnixMillis::NEVER }
    }

    #[inline]
    pub(crate) fn plan_defrag(&mut self) {
        if self.defrag_due() <= self.now {
            self.defrag.due = UnixMillis::NEVER;
            self.run_errand(&DEFRAG, Caller::default(), []);
        }
    }

    fn defragment(&mut self, shard: &mut Shard) {
        self.shared.defrag.shards[self.id.index()].slab_waste.store(shard.slab_waste(), Relaxed);
        match self.policy.settings.activedefrag {
            true => {
                self.defrag.review(Waste::measure(&self.shared, self.now), &self.policy.settings)
            }
            false => self.defrag = Defrag::default(),
        }
        let mut rest = CHECK_MILLIS;
        if let Some(pass) = self.defrag.pass.take() {
            let (pass, nanos) = self.run_slice(pass, shard);
            let period = nanos * 100 / self.defrag.effort as u64;
            rest = (period - nanos).div_ceil(1_000_000).min(MAX_REST_MILLIS) as i64;
            self.defrag.pass = pass;
        }
        let effort = self.defrag.pass.map_or(0, |_| self.defrag.effort);
        self.shared.defrag.shards[self.id.index()].effort.store(effort, Relaxed);
        self.defrag.due = self.shared.system.now().plus(rest);
    }

    /// Returns the pass unless it is over, and how many nanoseconds the slice took.
    fn run_slice(&self, mut pass: Defragmenter, shard: &mut Shard) -> (Option<Defragmenter>, u64) {
        let (system, members) = (&self.shared.system, self.policy.settings.defrag_max_scan_fields);
        let (started, mut goes_on) = (system.nanos(), true);
        let elapsed = || system.nanos().saturating_sub(started);
        system.set_allocator_cache(!pass.moves_allocations());
        while goes_on && elapsed() < SLICE_NANOS {
            goes_on = pass.step(shard, members);
        }
        system.set_allocator_cache(true);
        let nanos = elapsed();
        self.stats().core.defrag_moves.add(std::mem::take(&mut pass.moved));
        self.stats().core.defrag_nanos.add(nanos);
        (goes_on.then_some(pass), nanos)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn waste(wasted: usize, used: usize) -> Waste {
        Waste { slabs: wasted * MIB, allocator: 0, used: used * MIB }
    }

    #[test]
    fn effort_rises_between_the_thresholds() {
        let effort = |wasted, used| waste(wasted, used).effort(&Settings::default());
        assert_eq!([effort(99, 100), effort(190, 2000)], [None, None]);
        assert_eq!([effort(200, 2000), effort(550, 1000), effort(900, 100)], [1, 13, 25].map(Some));
    }

    #[test]
    fn a_pass_that_mended_nothing_is_not_repeated() {
        let mut defrag = Defrag::default();
        let mut starts = |wasted, used| {
            defrag.review(waste(wasted, used), &Settings::default());
            defrag.pass.take().is_some()
        };
        assert!(starts(400, 1000) && !starts(395, 1000) && starts(300, 1000) && starts(300, 500));
        assert!(!starts(10, 500) && starts(300, 500));
    }
}
