//! Commands and bytes a second, over the last moments. Cores take the samples as they tick, so an
//! idle server takes none.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use parking_lot::Mutex;
use slotwise_store::UnixMillis;

use crate::Shared;
use crate::stats::{CoreCounters, Counter};

const SAMPLE_MILLIS: i64 = 100;
const WINDOW_MILLIS: i64 = 1600;

/// Commands, bytes in and bytes out; then bytes from a primary, and to replicas.
type Totals = [u64; 5];

#[derive(Default)]
pub(crate) struct Samples {
    next_at: AtomicI64,
    recent: Mutex<VecDeque<(UnixMillis, Totals)>>,
}

impl Shared {
    /// A counter, summed over all cores.
    pub(crate) fn total(&self, counter: fn(&CoreCounters) -> &Counter) -> u64 {
        self.stats.iter().map(|stats| counter(&stats.core).get()).sum()
    }

    pub(crate) fn total_commands(&self) -> u64 {
        self.total(|core| &core.calls)
    }

    fn totals(&self) -> Totals {
        [
            self.total_commands(),
            self.total(|core| &core.input_bytes),
            self.total(|core| &core.output_bytes),
            self.total(|core| &core.replication_input_bytes),
            self.total(|core| &core.replication_output_bytes),
        ]
    }

    #[inline]
    pub(crate) fn sample_if_due(&self, now: UnixMillis) {
        let due = self.samples.next_at.load(Relaxed);
        let next = now.plus(SAMPLE_MILLIS).0;
        if due <= now.0
            && self.samples.next_at.compare_exchange(due, next, Relaxed, Relaxed).is_ok()
        {
            self.mark_loads(now);
            let mut recent = self.samples.recent.lock();
            recent.push_back((now, self.totals()));
            // The oldest that is kept is the last from before the window.
            while recent.get(1).is_some_and(|(at, _)| now.since(*at) >= WINDOW_MILLIS) {
                recent.pop_front();
            }
        }
    }

    /// The totals, each a second.
    pub(crate) fn rates(&self) -> [f64; 5] {
        let (now, totals) = (self.system.now(), self.totals());
        let (then, before) = self.samples.recent.lock().front().copied().unwrap_or((now, totals));
        let seconds = now.since(then).max(SAMPLE_MILLIS) as f64 / 1000.0;
        std::array::from_fn(|index| totals[index].saturating_sub(before[index]) as f64 / seconds)
    }
}
