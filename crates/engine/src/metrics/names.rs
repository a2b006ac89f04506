//! The metric for each of INFO's plain fields. Where redis_exporter has one, it is that. A field
//! that is not listed here still reaches the page, as `slotwise_<field>`.

use super::page::Kind;

/// Lists of `field`, or of `field>metric` where the names differ.
const GAUGES: &str = "
    uptime_in_seconds process_id io_threads_active
    connected_clients blocked_clients tracking_clients clients_in_timeout_table pubsub_clients
    watching_clients total_watched_keys total_blocking_keys total_blocking_keys_on_nokey
    maxclients>max_clients
    client_recent_max_input_buffer>client_recent_max_input_buffer_bytes
    client_recent_max_output_buffer>client_recent_max_output_buffer_bytes

    used_memory>memory_used_bytes
    used_memory_rss>memory_used_rss_bytes
    used_memory_peak>memory_used_peak_bytes
    used_memory_overhead>memory_used_overhead_bytes
    used_memory_startup>memory_used_startup_bytes
    used_memory_dataset>memory_used_dataset_bytes
    used_memory_lua>memory_used_lua_bytes
    used_memory_vm_eval>memory_used_vm_eval_bytes
    used_memory_vm_functions>memory_used_vm_functions_bytes
    used_memory_vm_total>memory_used_vm_total
    used_memory_scripts>memory_used_scripts_bytes
    used_memory_scripts_eval>memory_used_scripts_eval_bytes
    used_memory_functions>memory_used_functions_bytes
    maxmemory>memory_max_bytes
    total_system_memory>total_system_memory_bytes
    allocator_active>allocator_active_bytes
    allocator_allocated>allocator_allocated_bytes
    allocator_resident>allocator_resident_bytes
    allocator_muzzy>allocator_muzzy_bytes
    allocator_frag_ratio allocator_frag_bytes allocator_rss_ratio allocator_rss_bytes
    mem_fragmentation_ratio mem_fragmentation_bytes mem_clients_normal mem_clients_slaves
    mem_aof_buffer>mem_aof_buffer_bytes
    mem_cluster_links>mem_cluster_links_bytes
    mem_not_counted_for_evict>mem_not_counted_for_eviction_bytes
    mem_replication_backlog>mem_replication_backlog_bytes
    mem_total_replication_buffers>mem_total_replication_buffers_bytes
    number_of_cached_scripts number_of_functions number_of_libraries
    lazyfree_pending_objects lazyfreed_objects active_defrag_running
    active_defrag_hits>defrag_hits
    active_defrag_misses>defrag_misses
    active_defrag_key_hits>defrag_key_hits
    active_defrag_key_misses>defrag_key_misses

    loading>loading_dump_file
    async_loading rdb_changes_since_last_save rdb_bgsave_in_progress rdb_last_bgsave_status
    rdb_saves>rdb_saves_total
    rdb_last_save_time>rdb_last_save_timestamp_seconds
    rdb_last_bgsave_time_sec>rdb_last_bgsave_duration_seconds
    rdb_current_bgsave_time_sec>rdb_current_bgsave_duration_seconds
    rdb_last_cow_size>rdb_last_cow_size_bytes
    rdb_last_load_keys_expired>rdb_last_load_expired_keys
    rdb_last_load_keys_loaded>rdb_last_load_loaded_keys
    aof_enabled aof_rewrite_in_progress aof_rewrite_scheduled aof_pending_rewrite aof_buffer_length
    aof_pending_bio_fsync aof_delayed_fsync aof_last_bgrewrite_status aof_last_write_status
    aof_last_rewrite_time_sec>aof_last_rewrite_duration_seconds
    aof_current_rewrite_time_sec>aof_current_rewrite_duration_seconds
    aof_last_cow_size>aof_last_cow_size_bytes
    aof_current_size>aof_current_size_bytes
    aof_base_size>aof_base_size_bytes
    module_fork_in_progress module_fork_last_cow_size

    pubsub_channels pubsub_patterns pubsubshard_channels
    tracking_total_keys tracking_total_items tracking_total_prefixes
    latest_fork_usec>latest_fork_seconds
    expired_stale_perc>expired_stale_percentage
    expired_time_cap_reached_count>expired_time_cap_reached_total
    migrate_cached_sockets>migrate_cached_sockets_total

    connected_slaves master_repl_offset second_repl_offset repl_backlog_first_byte_offset
    slave_priority slave_expires_tracked_keys
    repl_backlog_size>replication_backlog_bytes
    repl_backlog_active>repl_backlog_is_active
    repl_backlog_histlen>repl_backlog_history_bytes
    sync_full>replica_resyncs_full
    sync_partial_ok>replica_partial_resync_accepted
    sync_partial_err>replica_partial_resync_denied
    cluster_stats_messages_sent>cluster_messages_sent_total
    cluster_stats_messages_received>cluster_messages_received_total";

const COUNTERS: &str = "
    total_connections_received>connections_received_total
    total_commands_processed>commands_processed_total
    rejected_connections>rejected_connections_total
    total_net_input_bytes>net_input_bytes_total
    total_net_output_bytes>net_output_bytes_total
    total_net_repl_input_bytes>net_repl_input_bytes_total
    total_net_repl_output_bytes>net_repl_output_bytes_total
    expired_keys>expired_keys_total
    expired_subkeys>expired_subkeys_total
    evicted_keys>evicted_keys_total
    evicted_clients>evicted_clients_total
    evicted_scripts>evicted_scripts_total
    keyspace_hits>keyspace_hits_total
    keyspace_misses>keyspace_misses_total
    eventloop_cycles>eventloop_cycles_total
    eventloop_duration_sum>eventloop_duration_sum_usec_total
    eventloop_duration_cmd_sum>eventloop_duration_cmd_sum_usec_total
    used_cpu_sys>cpu_sys_seconds_total
    used_cpu_user>cpu_user_seconds_total
    used_cpu_sys_children>cpu_sys_children_seconds_total
    used_cpu_user_children>cpu_user_children_seconds_total
    used_cpu_sys_main_thread>cpu_sys_main_thread_seconds_total
    used_cpu_user_main_thread>cpu_user_main_thread_seconds_total
    client_query_buffer_limit_disconnections>client_query_buffer_limit_disconnections_total
    client_output_buffer_limit_disconnections>client_output_buffer_limit_disconnections_total
    acl_access_denied_auth>acl_access_denied_auth_total
    acl_access_denied_cmd>acl_access_denied_cmd_total
    acl_access_denied_key>acl_access_denied_key_total
    acl_access_denied_channel>acl_access_denied_channel_total
    total_error_replies unexpected_error_replies total_reads_processed total_writes_processed
    dump_payload_sanitizations io_threaded_reads_processed io_threaded_writes_processed";

/// Figures that are on the page with labels, that repeat others, or that are not figures at all.
const LEFT_OUT: &str = "
    arch_bits redis_git_sha1 redis_git_dirty redis_build_id tcp_port executable config_file
    server_time_usec uptime_in_days lru_clock master_host master_port master_link_status
    master_last_io_seconds_ago master_sync_in_progress slave_repl_offset slave_read_only";

pub(super) struct Metric {
    pub name: String,
    pub kind: Kind,
    /// How many of the field's units make one of the metric's.
    pub divisor: f64,
}

/// The metric of a field that is a number, unless it has none.
pub(super) fn metric_of(field: &str) -> Option<Metric> {
    // Prometheus works out rates itself.
    if field.starts_with("instantaneous_") || LEFT_OUT.split_whitespace().any(|it| it == field) {
        return None;
    }
    let listed = [(GAUGES, Kind::Gauge), (COUNTERS, Kind::Counter)].into_iter().find_map(|list| {
        let mut rows = list.0.split_whitespace().map(|it| it.split_once('>').unwrap_or((it, it)));
        rows.find(|(from, _)| *from == field).map(|(_, name)| (name, list.1))
    });
    let cluster = field.starts_with("cluster_").then_some((field, Kind::Gauge));
    let Some((name, kind)) = listed.or(cluster) else { return Some(own_metric("slotwise", field)) };
    // Prometheus ignores types, but its linter refuses one that the name contradicts.
    let is_consistent = name.ends_with("_total") == (kind == Kind::Counter);
    Some(Metric {
        name: format!("redis_{}", name.replace('-', "_")),
        kind: if is_consistent { kind } else { Kind::Untyped },
        divisor: if field.ends_with("_usec") { 1e6 } else { 1.0 },
    })
}

/// The metric of a field of INFO's line for a shard.
pub(super) fn shard_metric(field: &str) -> Metric {
    let Metric { name, kind, divisor } = own_metric("slotwise_shard", field);
    let (suffix, kind) = match field {
        "commands" | "hops" | "loans" | "busy_usec" => ("_total", Kind::Counter),
        "memory" => ("_bytes", Kind::Gauge),
        "keys" | "clients" | "busy_share" => ("", Kind::Gauge),
        _ => ("", kind),
    };
    Metric { name: name + suffix, kind, divisor }
}

/// The metric of a field that the exporter lacks. A time is given in seconds.
fn own_metric(prefix: &str, field: &str) -> Metric {
    const UNITS: [(&str, f64); 4] =
        [("sec", 1.0), ("ms", 1e3), ("milliseconds", 1e3), ("usec", 1e6)];
    let mut metric = Metric { name: prefix.into(), kind: Kind::Untyped, divisor: 1.0 };
    for word in field.split(|character: char| !character.is_ascii_alphanumeric()) {
        let unit = UNITS.iter().find(|(unit, _)| *unit == word);
        metric.name.extend(["_", unit.map_or(word, |_| "seconds")]);
        metric.divisor = unit.map_or(metric.divisor, |(_, divisor)| *divisor);
    }
    metric
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_given_in_seconds() {
        for (field, name, divisor) in [
            ("latest_fork_usec", "redis_latest_fork_seconds", 1e6),
            ("slowlog_commands_time_ms_max", "slotwise_slowlog_commands_time_seconds_max", 1e3),
            ("eventloop_duration_sum", "redis_eventloop_duration_sum_usec_total", 1.0),
            ("hotkeys-tracking-active", "slotwise_hotkeys_tracking_active", 1.0),
        ] {
            let metric = metric_of(field).unwrap();
            assert_eq!((&*metric.name, metric.divisor), (name, divisor));
        }
    }
}
