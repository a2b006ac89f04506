//! The series of latency. Summing every core's histograms is slow, and needs no shard, so it is
//! done as the page is made rather than in the reading.

use super::info::Info;
use super::page::{Kind, Page};
use crate::Shared;
use crate::registry::REGISTRY;

pub(super) fn commands(page: &mut Page, info: Info<'_>, shared: &Shared) {
    let settings = shared.settings();
    for (command, record) in info.records("cmdstat_").filter(|_| settings.latency_tracking) {
        let times = REGISTRY.find_full_name(command.as_bytes()).map(|it| shared.latencies(it));
        let Some(times) = times.filter(|times| times.calls() > 0) else { continue };
        let (label, calls) = (("cmd", command), times.calls() as f64);
        let totals = [("_sum", record.number("usec").unwrap_or(0.0)), ("_count", calls)];

        let help = "The microseconds that the command's calls took.";
        let mut histogram = page.family("redis_commands_latencies_usec", Kind::Histogram, help);
        // Empty buckets too: a sum over servers or commands needs the same bounds in each.
        for (bound, count) in times.doublings() {
            histogram.add_part("_bucket", &[label, ("le", &bound.to_string())], count as f64);
        }
        histogram.add_part("_bucket", &[label, ("le", "+Inf")], calls);
        totals.into_iter().for_each(|(part, value)| histogram.add_part(part, &[label], value));

        let help = "Percentiles of the command's microseconds, since the statistics were reset.";
        let mut summary = page.family("redis_latency_percentiles_usec", Kind::Summary, help);
        for percent in &settings.latency_tracking_info_percentiles {
            let micros = times.percentile(*percent) as f64 / 1e3;
            summary.add(&[label, ("quantile", &percent.abs().to_string())], micros);
        }
        totals.into_iter().for_each(|(part, value)| summary.add_part(part, &[label], value));
    }
}

pub(super) fn spikes(page: &mut Page, shared: &Shared) {
    for (event, spike) in shared.latest_spikes() {
        let (labels, seconds) = ([("event_name", event)], spike.millis as f64 / 1e3);
        let (when, help) = (spike.unix_seconds as f64, "The length of the event's last spike.");
        page.gauge("redis_latency_spike_last", "When the event last spiked.", &labels, when);
        page.gauge("redis_latency_spike_duration_seconds", help, &labels, seconds);
    }
}
