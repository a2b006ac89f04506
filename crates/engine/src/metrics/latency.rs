//! What LATENCY HISTOGRAM and LATENCY LATEST tell the exporter.

use super::info::Info;
use super::page::{Kind, Page};
use crate::Shared;
use crate::diagnosis::{Distribution, Spike};
use crate::registry::REGISTRY;

pub(super) struct Latencies {
    commands: Vec<(&'static str, Distribution)>,
    spikes: Vec<(&'static str, Spike)>,
}

impl Latencies {
    pub fn of(shared: &Shared) -> Self {
        let all = REGISTRY.with_subcommands().map(|entry| (entry.name, shared.latencies(entry)));
        Self {
            commands: all.filter(|(_, times)| times.calls() > 0).collect(),
            spikes: shared.latest_spikes(),
        }
    }

    pub fn add_to(&self, page: &mut Page, info: Info<'_>) {
        let totals: Vec<_> = info.records("cmdstat_").collect();
        for (command, times) in &self.commands {
            let help = "The microseconds that the command's calls took.";
            let mut family = page.family("redis_commands_latencies_usec", Kind::Histogram, help);
            let (label, calls) = (("cmd", *command), times.calls() as f64);
            // Empty buckets too: a sum over servers or commands needs the same bounds in each.
            for (bound, count) in times.doublings() {
                family.add_part("_bucket", &[label, ("le", &bound.to_string())], count as f64);
            }
            family.add_part("_bucket", &[label, ("le", "+Inf")], calls);
            let total = totals.iter().find(|(name, _)| name == command);
            let micros = total.and_then(|(_, record)| record.number("usec"));
            family.add_part("_sum", &[label], micros.unwrap_or(0.0));
            family.add_part("_count", &[label], calls);
        }
        for (event, spike) in &self.spikes {
            let (labels, seconds) = ([("event_name", *event)], spike.millis as f64 / 1e3);
            let (when, help) = (spike.unix_seconds as f64, "The length of the event's last spike.");
            page.gauge("redis_latency_spike_last", "When the event last spiked.", &labels, when);
            page.gauge("redis_latency_spike_duration_seconds", help, &labels, seconds);
        }
    }
}
