//! How the work is spread over the cores, so that a hot shard can be seen.
//!
//! A core never polls, so it is busy for just as long as its thread has a CPU. The kernel counts
//! that, its own work on the core's sockets included, and the core pays nothing for it.

use std::time::Duration;

use slotwise_store::{ShardId, UnixMillis};

use crate::Shared;

/// A core's recent load is that of the last one to two such periods.
const PERIOD_MILLIS: i64 = 1000;

/// A core's totals at some moment.
#[derive(Clone, Copy, Debug, Default)]
struct Mark {
    at: UnixMillis,
    busy: Duration,
    ticks: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Marks {
    earlier: Mark,
    latest: Mark,
    /// How long the core had been busy at the last CONFIG RESETSTAT.
    busy_at_reset: Duration,
}

pub(crate) struct Load {
    pub busy: Duration,
    /// Of late, from 0 to 1.
    pub busy_share: f64,
    pub ticks_a_second: f64,
}

impl Shared {
    fn mark(&self, core: ShardId, at: UnixMillis) -> Mark {
        let ticks = self.stats[core.index()].core.ticks.get();
        Mark { at, busy: self.system.busy_time(core), ticks }
    }

    pub(crate) fn mark_loads(&self, now: UnixMillis) {
        for core in self.map.shards() {
            let mut marks = self.stats[core.index()].marks.lock();
            if now.since(marks.latest.at) >= PERIOD_MILLIS {
                marks.earlier = std::mem::replace(&mut marks.latest, self.mark(core, now));
            }
        }
    }

    pub(crate) fn reset_loads(&self) {
        for core in self.map.shards() {
            let mark = self.mark(core, self.system.now());
            *self.stats[core.index()].marks.lock() =
                Marks { earlier: mark, latest: mark, busy_at_reset: mark.busy };
        }
    }

    pub(crate) fn load(&self, core: ShardId) -> Load {
        let marks = self.stats[core.index()].marks.lock();
        let (then, now) = (marks.earlier, self.mark(core, self.system.now()));
        let seconds = now.at.since(then.at.max(self.started_at)).max(1) as f64 / 1000.0;
        Load {
            busy: now.busy.saturating_sub(marks.busy_at_reset),
            busy_share: (now.busy.saturating_sub(then.busy).as_secs_f64() / seconds).min(1.0),
            ticks_a_second: now.ticks.saturating_sub(then.ticks) as f64 / seconds,
        }
    }
}
