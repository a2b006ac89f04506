//! Latency events: the times when some work took `latency-monitor-threshold` or longer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;

use crate::Shared;

/// An event keeps this many spikes, the worst of each second.
const MAX_SPIKES: usize = 160;

#[derive(Clone, Copy)]
pub(crate) struct Spike {
    pub unix_seconds: i64,
    pub millis: u64,
}

#[derive(Default)]
pub(super) struct History {
    /// The oldest first. There is at least one.
    pub spikes: VecDeque<Spike>,
    /// The worst since the last reset, though it may be too old to be among them.
    pub worst_millis: u64,
}

impl History {
    fn add(&mut self, spike: Spike) {
        self.worst_millis = self.worst_millis.max(spike.millis);
        match self.spikes.back_mut() {
            Some(last) if last.unix_seconds == spike.unix_seconds => {
                last.millis = last.millis.max(spike.millis);
            }
            _ => self.spikes.push_back(spike),
        }
        if self.spikes.len() > MAX_SPIKES {
            self.spikes.pop_front();
        }
    }

    pub fn millis(&self) -> impl Iterator<Item = u64> {
        self.spikes.iter().map(|spike| spike.millis)
    }
}

/// By the event's name.
#[derive(Default)]
pub(crate) struct Events(pub(super) Mutex<BTreeMap<&'static str, History>>);

impl Shared {
    /// Records that the work of `event` took so long, if that reaches the threshold.
    #[inline]
    pub fn note_latency(&self, event: &'static str, duration: Duration) {
        if duration >= Duration::from_millis(1) {
            self.note_spike(event, duration.as_millis() as u64);
        }
    }

    /// Each event with its latest spike.
    pub(crate) fn latest_spikes(&self) -> Vec<(&'static str, Spike)> {
        let events = self.latency_events.0.lock();
        events.iter().filter_map(|(name, history)| Some((*name, *history.spikes.back()?))).collect()
    }

    #[cold]
    fn note_spike(&self, event: &'static str, millis: u64) {
        if (1..=millis).contains(&self.settings().latency_monitor_threshold) {
            let mut events = self.latency_events.0.lock();
            let unix_seconds = self.system.now().0 / 1000;
            events.entry(event).or_default().add(Spike { unix_seconds, millis });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_history_keeps_the_worst_of_its_latest_seconds() {
        let mut history = History::default();
        history.add(Spike { unix_seconds: 0, millis: 900 });
        for unix_seconds in 1..=200 {
            [5, 7, 6].into_iter().for_each(|millis| history.add(Spike { unix_seconds, millis }));
        }
        assert_eq!(history.millis().collect::<Vec<_>>(), [7; MAX_SPIKES]);
        assert_eq!((history.spikes[0].unix_seconds, history.worst_millis), (41, 900));
    }
}
