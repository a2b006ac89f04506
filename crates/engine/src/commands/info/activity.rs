//! The sections of INFO that count what has happened.

use std::collections::BTreeMap;

use slotwise_store::ShardStats;

use super::Report;
use crate::diagnosis::SlowTotals;
use crate::exec::Exec;
use crate::pubsub::Kind;
use crate::registry::REGISTRY;
use crate::stats::{CommandCounters, Counter};

pub(super) fn stats(exec: &Exec<'_>, report: &mut Report) {
    let shared = &exec.core.shared;
    let on_shards = |count: fn(&ShardStats) -> u64| {
        exec.bench.keys.shards().map(|shard| count(&shard.stats)).sum::<u64>()
    };
    let [commands, input, output, from_primary, to_replicas] = shared.rates();
    report.field("total_connections_received", shared.total(|core| &core.connections));
    report.field("total_commands_processed", shared.total_commands());
    report.field("instantaneous_ops_per_sec", commands.round());
    report.field("total_net_input_bytes", shared.total(|core| &core.input_bytes));
    report.field("total_net_output_bytes", shared.total(|core| &core.output_bytes));
    report.field("instantaneous_input_kbps", format_args!("{:.2}", input / 1024.0));
    report.field("instantaneous_output_kbps", format_args!("{:.2}", output / 1024.0));
    report.field("migrate_cached_sockets", shared.system.kept_shipping_connections());
    report.field("rejected_connections", shared.total(|core| &core.rejected_connections));
    let counts = shared.primary.state.lock().counts;
    report.field("total_net_repl_input_bytes", shared.total(|core| &core.replication_input_bytes));
    report
        .field("total_net_repl_output_bytes", shared.total(|core| &core.replication_output_bytes));
    report.field("instantaneous_input_repl_kbps", format_args!("{:.2}", from_primary / 1024.0));
    report.field("instantaneous_output_repl_kbps", format_args!("{:.2}", to_replicas / 1024.0));
    report.field("sync_full", counts.full_syncs);
    report.field("sync_partial_ok", counts.resumptions);
    report.field("sync_partial_err", counts.refused_resumptions);
    report.field("expired_subkeys", on_shards(|shard| shard.expired_members));
    report.field("expired_subkeys_active", shared.total(|core| &core.upkeep_members));
    report.field("expired_keys", on_shards(|shard| shard.expired_keys));
    report.field("expired_keys_active", shared.total(|core| &core.upkeep_keys));
    report.field("expired_time_cap_reached_count", shared.total(|core| &core.upkeep_cut_short));
    report.field(
        "expire_cycle_cpu_milliseconds",
        shared.total(|core| &core.upkeep_nanos) / 1_000_000,
    );
    report.field("evicted_keys", on_shards(|shard| shard.evicted_keys));
    report.field("evicted_clients", shared.total(|core| &core.evicted_clients));
    report.field("evicted_scripts", shared.catalog.usage().evicted_scripts);
    let (in_all, this_time) = shared.eviction.exceeded_millis(exec.bench.keys.now());
    report.field("total_eviction_exceeded_time", in_all);
    report.field("current_eviction_exceeded_time", this_time);
    report.field("keyspace_hits", on_shards(|shard| shard.hits));
    report.field("keyspace_misses", on_shards(|shard| shard.misses));
    let audience = shared.audience.read();
    report.field("pubsub_channels", audience.topics(Kind::Channel).len());
    report.field("pubsub_patterns", audience.topics(Kind::Pattern).len());
    report.field("pubsubshard_channels", audience.topics(Kind::ShardChannel).len());
    let readers = || exec.bench.observers.iter().map(|shard| &shard.readers);
    report.field("latest_fork_usec", 0);
    report.field("total_forks", 0);
    report.field("tracking_total_keys", readers().map(|shard| shard.keys()).sum::<usize>());
    report.field("tracking_total_items", readers().map(|shard| shard.items()).sum::<usize>());
    report.field("tracking_total_prefixes", audience.topics(Kind::Prefix).len());
    report.field("active_defrag_hits", shared.total(|core| &core.defrag_moves));
    report.field("total_active_defrag_time", shared.total(|core| &core.defrag_nanos) / 1_000_000);
    report.field("slave_expires_tracked_keys", shared.count_own_deadlines());
    report.field("unexpected_error_replies", shared.failed_stream_commands());
    report.field("total_error_replies", shared.total(|core| &core.error_replies));
    report.field("total_reads_processed", shared.total(|core| &core.reads));
    report.field("total_writes_processed", shared.total(|core| &core.writes));
    report.field(
        "client_query_buffer_limit_disconnections",
        shared.total(|core| &core.query_limit_disconnections),
    );
    report.field(
        "client_output_buffer_limit_disconnections",
        shared.total(|core| &core.output_limit_disconnections) + counts.dropped_at_limit,
    );
    shared.denial_fields().for_each(|(name, total)| report.field(name, total));
    super::cores::loops(exec, report);
    let slow = shared
        .slowlog
        .lock()
        .totals
        .values()
        .copied()
        .fold(SlowTotals::default(), SlowTotals::plus);
    report.field("slowlog_commands_count", slow.count);
    report.field("slowlog_commands_time_ms_max", millis(slow.most_micros));
    report.field("slowlog_commands_time_ms_sum", millis(slow.micros));
    report.field("total_rounds", shared.total(|core| &core.rounds));
    report.field("total_hops", shared.total(|core| &core.hops));
    report.field("total_docked_parts", shared.total(|core| &core.docked_parts));
    report.field("total_loans", shared.total(|core| &core.loans));
    report.field("total_narrow_script_runs", shared.total(|core| &core.narrow_scripts));
    report.field("total_wide_script_runs", shared.total(|core| &core.wide_scripts));
}

fn millis(micros: u64) -> String {
    format!("{:.2}", micros as f64 / 1000.0)
}

pub(super) fn cpu(exec: &Exec<'_>, report: &mut Report) {
    let usage = exec.core.shared.system.usage();
    report.field("used_cpu_sys", format_args!("{:.6}", usage.system_time.as_secs_f64()));
    report.field("used_cpu_user", format_args!("{:.6}", usage.user_time.as_secs_f64()));
    // There is no fork.
    report.field("used_cpu_sys_children", "0.000000");
    report.field("used_cpu_user_children", "0.000000");
}

pub(super) fn hotkeys(exec: &Exec<'_>, report: &mut Report) {
    if exec.core.policy.hotkeys.is_some() {
        report.field("hotkeys-tracking-active", u8::from(exec.survey().is_some()));
    }
}

pub(super) fn commands(exec: &Exec<'_>, report: &mut Report) {
    for entry in REGISTRY.with_subcommands() {
        let total = |counter: fn(&CommandCounters) -> &Counter| -> u64 {
            let cores = exec.core.shared.stats.iter().filter_map(|stats| stats.of(entry));
            cores.map(|counters| counter(counters).get()).sum()
        };
        let (calls, micros) = (total(|of| &of.calls), total(|of| &of.nanos) / 1000);
        let (rejected, failed) = (total(|of| &of.rejected), total(|of| &of.failed));
        let each = micros as f64 / calls.max(1) as f64;
        if calls + rejected + failed > 0 {
            let mut line = format!(
                "calls={calls},usec={micros},usec_per_call={each:.2},rejected_calls={rejected},\
                 failed_calls={failed}"
            );
            if let Some(slow) = exec.core.shared.slowlog.lock().totals.get(entry.name) {
                let (count, sum, most) =
                    (slow.count, millis(slow.micros), millis(slow.most_micros));
                line += &format!(
                    ",slowlog_count={count},slowlog_time_ms_sum={sum},slowlog_time_ms_max={most}"
                );
            }
            report.field(format_args!("cmdstat_{}", entry.name), line);
        }
    }
}

pub(super) fn errors(exec: &Exec<'_>, report: &mut Report) {
    let mut totals = BTreeMap::<String, u64>::new();
    for stats in &exec.core.shared.stats {
        for (code, count) in stats.errors.lock().iter() {
            *totals.entry(String::from_utf8_lossy(code).replace([':', '#'], "_")).or_default() +=
                count;
        }
    }
    for (code, count) in totals {
        report.field(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}
