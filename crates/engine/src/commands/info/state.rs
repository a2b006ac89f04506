//! The sections of INFO that say how things are.

use slotwise_cluster::Bus;
use slotwise_config::Settings;
use slotwise_store::UnixMillis;

use super::Report;
use crate::client::Status;
use crate::exec::{Exec, Observers};
use crate::memory::Figures;
use crate::{REDIS_VERSION, VERSION};

/// A client counts as active for so long after it was last heard or answered.
const ACTIVE_MILLIS: i64 = 512;

pub(super) fn server(exec: &Exec<'_>, report: &mut Report) {
    let shared = &exec.core.shared;
    let (identity, micros) = (shared.system.identity(), shared.system.unix_micros());
    let uptime = UnixMillis(micros / 1000).since(shared.started_at) / 1000;
    report.field("redis_version", REDIS_VERSION);
    report.field("slotwise_version", VERSION);
    report.field("redis_mode", crate::cluster::mode(&exec.core.policy.settings));
    report.field("os", &identity.os);
    report.field("arch_bits", usize::BITS);
    report.field("multiplexing_api", "io_uring");
    report.field("process_id", identity.process_id);
    report.field("process_supervised", identity.supervisor);
    report.field("run_id", &identity.run_id);
    report.field("tcp_port", exec.core.policy.settings.port);
    report.field("server_time_usec", micros);
    report.field("uptime_in_seconds", uptime);
    report.field("uptime_in_days", uptime / (24 * 60 * 60));
    if let Some(millis) = shared.stops_within() {
        report.field("shutdown_in_milliseconds", millis);
    }
    report.field("executable", identity.executable.display());
    report.field("config_file", identity.settings_file.clone().unwrap_or_default().display());
    report.field("io_threads_active", u8::from(shared.map.shard_count() > 1));
    listeners(&exec.core.policy.settings, report);
    report.field("shards", shared.map.shard_count());
}

/// Each kind of listener has a number of its own.
fn listeners(settings: &Settings, report: &mut Report) {
    let addresses = settings.bind.iter().map(|address| {
        format!("bind={}{},", if address.optional { "-" } else { "" }, address.host)
    });
    let addresses: String = addresses.collect();
    let on_port = |name, port| (port > 0).then(|| format!("name={name},{addresses}port={port}"));
    let unix =
        settings.unixsocket.as_ref().map(|path| format!("name=unix,bind={}", path.display()));
    let kinds = [on_port("tcp", settings.port), unix, on_port("tls", settings.tls_port)];
    for (index, line) in kinds.iter().enumerate() {
        line.iter().for_each(|line| report.field(format_args!("listener{index}"), line));
    }
}

fn statuses(exec: &Exec<'_>) -> Vec<Status> {
    let cards = exec.core.shared.cards().into_iter();
    cards.filter(|card| !card.standing.is_replica()).map(|card| *card.status.lock()).collect()
}

pub(super) fn clients(exec: &Exec<'_>, report: &mut Report) {
    let statuses = statuses(exec);
    let count = |test: fn(&Status) -> bool| statuses.iter().filter(|status| test(status)).count();
    let largest = |size: fn(&Status) -> usize| statuses.iter().map(size).max().unwrap_or(0);
    let keys = |count: fn(&Observers) -> usize| {
        exec.bench.observers.iter().map(|shard| count(shard)).sum::<usize>()
    };
    let waiters = exec.core.shared.blocked.waiters.lock();
    let timed = waiters.values().filter(|waiter| waiter.block.deadline != UnixMillis::NEVER);
    report.field("connected_clients", statuses.len());
    report.field("cluster_connections", exec.core.shared.bus_figure(Bus::link_count));
    report.field("maxclients", exec.core.policy.settings.maxclients);
    report.field("client_recent_max_input_buffer", largest(|status| status.buffered_input));
    report.field("client_recent_max_output_buffer", largest(|status| status.unsent_output));
    report.field("blocked_clients", waiters.len() + count(|status| status.paused));
    report.field("tracking_clients", count(|status| status.tracking.is_some()));
    report.field("pubsub_clients", count(Status::is_subscribed));
    report.field("watching_clients", count(|status| status.watched > 0));
    report.field("clients_in_timeout_table", timed.count());
    let is_active = |status: &&Status| exec.core.now.since(status.last_active) < ACTIVE_MILLIS;
    report.field("active_clients", statuses.iter().filter(is_active).count());
    report.field("total_watched_keys", keys(|shard| shard.watches.len()));
    report.field("total_blocking_keys", keys(|shard| shard.waiters.len()));
    report.field(
        "total_blocking_keys_on_nokey",
        keys(|shard| shard.waiters.iter().filter(|(.., queue)| queue.wakes_on_removal()).count()),
    );
}

pub(super) fn memory(exec: &Exec<'_>, report: &mut Report) {
    let figures = Figures::gather(exec);
    let (usage, used) = (figures.process, figures.used);
    report.size("used_memory", used);
    report.size("used_memory_rss", usage.resident);
    report.size("used_memory_peak", figures.peak);
    report.field("used_memory_peak_time", exec.core.shared.ledger.peak.reached_at().0 / 1000);
    report.field("used_memory_peak_perc", format_args!("{:.2}%", figures.peak_percent()));
    report.field("used_memory_overhead", figures.overhead());
    report.field("used_memory_startup", figures.startup);
    report.field("used_memory_dataset", figures.dataset);
    report.field("used_memory_dataset_perc", format_args!("{:.2}%", figures.dataset_percent()));
    for (name, size) in ["allocated", "active", "resident"].into_iter().zip(figures.allocator()) {
        report.field(format_args!("allocator_{name}"), size);
    }
    report.size("total_system_memory", usage.system_memory);
    let scripts = exec.core.shared.catalog.usage();
    report.size("used_memory_lua", scripts.script_vm_bytes);
    report.field("used_memory_vm_eval", scripts.script_vm_bytes);
    report.field("used_memory_scripts_eval", scripts.script_source_bytes);
    report.field("number_of_cached_scripts", scripts.scripts);
    report.field("number_of_functions", scripts.functions);
    report.field("number_of_libraries", scripts.libraries);
    report.field("used_memory_vm_functions", scripts.function_vm_bytes);
    report.size("used_memory_vm_total", scripts.script_vm_bytes + scripts.function_vm_bytes);
    report.field("used_memory_functions", scripts.library_source_bytes);
    report.size("used_memory_scripts", scripts.script_source_bytes + scripts.library_source_bytes);
    report.size("maxmemory", exec.core.policy.memory_limits.maxmemory);
    report.field("maxmemory_policy", exec.core.policy.settings.maxmemory_policy.name());
    for (name, excess) in [
        ("allocator_frag", figures.allocator_fragmentation()),
        ("allocator_rss", figures.allocator_reserve()),
        ("rss_overhead", figures.outside_allocator()),
        ("mem_fragmentation", figures.fragmentation()),
    ] {
        report.field(format_args!("{name}_ratio"), format_args!("{:.2}", excess.ratio));
        report.field(format_args!("{name}_bytes"), excess.bytes);
    }
    report.field("mem_not_counted_for_evict", figures.for_replicas);
    report.field("mem_replication_backlog", figures.backlog);
    report.field("mem_total_replication_buffers", figures.backlog + figures.for_replicas);
    report.field("mem_clients_slaves", figures.for_replicas);
    report.field("mem_clients_normal", statuses(exec).iter().map(Status::memory).sum::<usize>());
    report.field("mem_cluster_links", exec.core.shared.bus_figure(Bus::link_memory));
    report.field("mem_aof_buffer", super::persistence::aof_buffer_len(exec));
    report.field("mem_allocator", "jemalloc");
    report.field("active_defrag_running", exec.core.shared.defrag.effort());
    report.field("lazyfree_pending_objects", usage.objects_to_free);
    report.field(
        "lazyfreed_objects",
        exec.core
            .shared
            .total(|counters| &counters.lazily_freed)
            .saturating_sub(usage.objects_to_free as u64),
    );
}

pub(super) fn replication(exec: &Exec<'_>, report: &mut Report) {
    let shared = &exec.core.shared;
    let fields = [shared.role_fields(), shared.replica_fields(), shared.history_fields()];
    fields.into_iter().flatten().for_each(|(name, value)| report.field(name, value));
}

pub(super) fn cluster(exec: &Exec<'_>, report: &mut Report) {
    let is_enabled = crate::cluster::is_enabled(&exec.core.policy.settings);
    report.field("cluster_enabled", u8::from(is_enabled));
}

pub(super) fn keyspace(exec: &Exec<'_>, report: &mut Report) {
    let keys = &exec.bench.keys;
    for (db, size) in (0..keys.dbs_in_use()).map(|db| (db, keys.size_on(exec.caller.node(), db))) {
        let mean_deadline = size.deadline_sum.checked_div(size.volatile as i128);
        let ttl = mean_deadline
            .map_or(0, |deadline| UnixMillis(deadline as i64).since(keys.now()).max(0));
        if size.keys > 0 {
            let (count, volatile, members) = (size.keys, size.volatile, size.with_expiring_members);
            let line = format!("keys={count},expires={volatile},avg_ttl={ttl},subexpiry={members}");
            report.field(format_args!("db{db}"), line);
        }
    }
}
