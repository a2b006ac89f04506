//! Accounts for the time of each call: in the command's counters and histogram, and if it was
//! slow, in the slow log and as a latency event.

use std::time::Duration;

use slotwise_commands::Flags;
use slotwise_resp::Argv;

use crate::Core;
use crate::client::ClientId;
use crate::registry::Entry;
use crate::round::{Batch, Part, Task};
use crate::stats::CommandCounters;

/// No `latency-monitor-threshold` is lower.
const LEAST_EVENT_MICROS: u64 = 1000;
/// How many places the scratch list for the times of pieces keeps between rounds.
const KEPT_PIECES: usize = 16 << 10;

impl Core {
    /// Counts a call that took `nanos`.
    #[inline]
    pub(crate) fn count_call(&self, entry: &Entry, argv: Argv<'_>, client: ClientId, nanos: u64) {
        let Some(counters) = self.stats().of(entry) else { return self.time_errand(entry, nanos) };
        self.stats().core.calls.add(1);
        counters.calls.add(1);
        counters.nanos.add(nanos);
        if self.time_call(counters, nanos) {
            self.report_slow(entry, argv, client, nanos);
        }
    }

    /// Counts a piece of a call. How long the whole took shows once its round has run.
    #[inline]
    pub(crate) fn count_piece(&self, task: &Task, nanos: u64) {
        let Some(counters) = self.stats().of(task.entry) else { return };
        let calls = u64::from(!task.request.is_empty());
        self.stats().core.calls.add(calls);
        counters.calls.add(calls);
        counters.nanos.add(nanos);
    }

    /// Times each command of a round that ran in pieces, in these parts.
    #[inline]
    pub(crate) fn time_pieces<'a>(
        &self,
        batch: &Batch,
        parts: impl Iterator<Item = &'a Part> + Clone,
    ) {
        let mut parts = parts.filter(|part| !part.piece_nanos.is_empty()).peekable();
        if batch.is_replay || parts.peek().is_none() {
            return;
        }
        let pieces = parts.flat_map(|part| {
            part.tasks.iter().filter(|task| task.is_piece()).zip(&part.piece_nanos)
        });
        // By `order`, the time of each piece but the first of its command, which comes just before.
        let mut later = self.later_pieces.borrow_mut();
        later.clear();
        for (task, nanos) in pieces.clone().filter(|(task, _)| task.request.is_empty()) {
            let len = later.len().max(task.order as usize + 1);
            later.resize(len, None);
            later[task.order as usize] = Some(*nanos);
        }
        let mut slow = Vec::new();
        for (task, first) in pieces.filter(|(task, _)| !task.request.is_empty()) {
            let rest = later.iter().skip(task.order as usize + 1).map_while(|nanos| *nanos);
            let nanos = first + rest.sum::<u64>();
            if self.stats().of(task.entry).is_some_and(|counters| self.time_call(counters, nanos)) {
                slow.push((task, nanos));
            }
        }
        later.clear();
        later.shrink_to(KEPT_PIECES);
        slow.sort_by_key(|(task, _)| task.order);
        for (task, nanos) in slow {
            let argv = batch.arguments.argv(task.request.clone());
            self.report_slow(
                task.entry,
                argv,
                batch.callers[task.caller as usize].client.id,
                nanos,
            );
        }
    }

    /// Adds a call to its histogram. Returns whether it may count as slow.
    #[inline]
    fn time_call(&self, counters: &CommandCounters, nanos: u64) -> bool {
        if self.policy.settings.latency_tracking {
            counters.latencies.add(nanos);
        }
        nanos / 1000 >= self.slow_log_micros().min(LEAST_EVENT_MICROS)
    }

    /// A negative threshold becomes one that is never reached.
    #[inline]
    fn slow_log_micros(&self) -> u64 {
        self.policy.settings.slowlog_log_slower_than as u64
    }

    #[cold]
    fn report_slow(&self, entry: &Entry, argv: Argv<'_>, client: ClientId, nanos: u64) {
        let event = if entry.flags.contains(Flags::FAST) { "fast-command" } else { "command" };
        self.shared.note_latency(event, Duration::from_nanos(nanos));
        if nanos / 1000 >= self.slow_log_micros() {
            self.log_slow(entry, argv, client, nanos / 1000);
        }
    }

    /// An errand holds up its shards as a command does. Its event has Redis's name, if Redis has
    /// such work, and else its own.
    #[inline(never)]
    fn time_errand(&self, entry: &Entry, nanos: u64) {
        self.stats().core.errand_nanos.add(nanos);
        let event = match entry.name {
            "upkeep" => {
                self.stats().core.upkeep_nanos.add(nanos);
                "expire-cycle"
            }
            "appraise" => "eviction-cycle",
            "defrag" => "active-defrag-cycle",
            "walk" => "snapshot-slice",
            "unpack" => "loading-slice",
            name => name,
        };
        self.shared.note_latency(event, Duration::from_nanos(nanos));
    }
}
