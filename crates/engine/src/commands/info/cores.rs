//! What INFO says about each core, and about the cores' loops.

use std::time::Duration;

use super::Report;
use crate::exec::Exec;

/// How many clients each core serves.
fn clients(exec: &Exec<'_>) -> Vec<usize> {
    let mut clients = vec![0; exec.core.shared.map.shard_count()];
    exec.core.shared.cards().iter().for_each(|card| clients[card.handle.core.index()] += 1);
    clients
}

/// The first three figures are those of the shard, whichever core ran the commands. The others
/// are those of the core that owns it.
pub(super) fn shards(exec: &Exec<'_>, report: &mut Report) {
    let (shared, clients) = (&exec.core.shared, clients(exec));
    for shard in exec.bench.keys.shards() {
        let (index, load) = (shard.id().index(), shared.load(shard.id()));
        let commands: u64 = shared.stats.iter().map(|stats| stats.by_shard[index].get()).sum();
        let core = &shared.stats[index].core;
        let line = format!(
            "keys={},memory={},commands={commands},hops={},loans={},clients={},busy_usec={},\
             busy_share={:.2}",
            shard.keys(),
            shard.used_bytes(),
            core.hopped_commands.get(),
            core.loans.get(),
            clients[index],
            load.busy.as_micros(),
            load.busy_share,
        );
        report.field(format_args!("shard{index}"), line);
    }
}

/// Each core does its own socket I/O.
pub(super) fn threads(exec: &Exec<'_>, report: &mut Report) {
    for (index, (stats, clients)) in exec.core.shared.stats.iter().zip(clients(exec)).enumerate() {
        let (reads, writes) = (stats.core.reads.get(), stats.core.writes.get());
        let line = format!("clients={clients},reads={reads},writes={writes}");
        report.field(format_args!("io_thread_{index}"), line);
    }
}

/// A part of the statistics. A cycle is a tick of any core.
pub(super) fn loops(exec: &Exec<'_>, report: &mut Report) {
    let shared = &exec.core.shared;
    let loads: Vec<_> = shared.map.shards().map(|core| shared.load(core)).collect();
    let busy: Duration = loads.iter().map(|load| load.busy).sum();
    let cores_busy: f64 = loads.iter().map(|load| load.busy_share).sum();
    let rate: f64 = loads.iter().map(|load| load.ticks_a_second).sum();
    report.field("eventloop_cycles", shared.total(|core| &core.ticks));
    report.field("eventloop_duration_sum", busy.as_micros());
    report.field("instantaneous_eventloop_cycles_per_sec", rate.round());
    let each = if rate > 0.0 { cores_busy * 1e6 / rate } else { 0.0 };
    report.field("instantaneous_eventloop_duration_usec", each.round());
    let (runs, commands) = (shared.total(|core| &core.runs), shared.total(|core| &core.requests));
    report.field("total_client_processing_events", runs);
    report.field("avg_pipeline_length_sum", commands);
    report.field("avg_pipeline_length_cnt", runs);
    report
        .field("avg_pipeline_length", format_args!("{:.2}", commands as f64 / runs.max(1) as f64));
}

/// Errands are the nearest thing to Redis's cron.
pub(super) fn debug(exec: &Exec<'_>, report: &mut Report) {
    let nanos = exec.core.shared.total(|core| &core.errand_nanos);
    report.field("eventloop_duration_cron_sum", nanos / 1000);
}
