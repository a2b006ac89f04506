//! Every setting, one row each. To make one work, give its row a field and the class `Works`.

use std::path::PathBuf;

use crate::setting::Class::{NoEffect, Refused, Works};
use crate::setting::settings;
use crate::syntax::Syntax;
use crate::syntax::choice::{
    Access, ClusterMode, EndpointType, EvictionPolicy, Fsync, LogLevel, OneOf, ShutdownOptions,
    SomeOf, YesNo,
};
use crate::syntax::events::{EventLetters, KeyspaceEvents};
use crate::syntax::limits::{LimitsByClass, OutputLimits};
use crate::syntax::lists::{Ints, Percentiles, Primary, SavePoints};
use crate::syntax::network::{Addresses, BindAddress, CpuList, Cpus};
use crate::syntax::number::{Budget, Clamped, FileMode, Int, Size, SizeOrPercent};
use crate::syntax::text::{FileName, ListedName, OptionalPath, Path, Secret, Text};

pub const MAX_SHARDS: usize = 256;
const MAX_DATABASES: usize = 65_536;

// Redis's upper bounds, which its error texts quote.
const INT: u64 = i32::MAX as u64;
const LONG: u64 = i64::MAX as u64;
const COUNT: usize = i32::MAX as usize;
const SIZE: usize = i64::MAX as usize;

const PORT: Int<u16> = Int(0, u16::MAX);
const FACILITY: OneOf<&str> = OneOf(&[
    "user", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
]);

// Reasons. Each completes "… has no effect: " and "only … is accepted, because ".
const KEY_BY_KEY: &str = "slotwise moves a slot key by key, with MIGRATE";
const NO_FEATURE: &str = "slotwise lacks the feature";
const NO_DHE: &str = "slotwise's key exchanges are elliptic, and need no parameters";
const BATCHED: &str = "slotwise already sends a replica all that is due in one write";
const ONE_LINK: &str = "the writes during a full sync wait on the primary, as there is one link";
const NO_SYNC_FILES: &str = "a file that is made for a full sync is always deleted";
const OWN_THREADS: &str = "slotwise runs a thread for each shard (see 'shards')";
pub(crate) const REDIS_ONLY: &str = "slotwise's internals are not Redis's";

/// Words that start a line in Redis's files but hold no value, and that can't safely be ignored.
pub(crate) const REFUSED_DIRECTIVES: [(&str, &str); 2] =
    [("loadmodule", "slotwise has no modules"), ("sentinel", "slotwise can't act as a Sentinel")];

/// Names that Redis has dropped or doesn't list. A file may hold them; CONFIG doesn't know them.
pub(crate) const IGNORED_DIRECTIVES: [&str; 6] = [
    "io-threads-do-reads",
    "lazyexpire-nested-arbitrary-keys",
    "list-max-ziplist-entries",
    "list-max-ziplist-value",
    "lua-replicate-commands",
    "prefetch-batch-max-size",
];

settings! {
    "Network" {
        "bind" => bind: Vec<BindAddress>, Addresses, "127.0.0.1 -::1", Fixed, Works,
            "Addresses to listen on. * is all of IPv4 and ::* all of IPv6; a leading - makes one \
             optional.";
        "port" => port: u16, Int(0, u16::MAX), "6379", Fixed, Works,
            "The TCP port; 0 turns TCP off.";
        "metrics-port" => metrics_port: u16, PORT, "0", Fixed, Works,
            "The HTTP port for /metrics, /healthz and /readyz, on the 'bind' addresses; 0 is none.";
        "unixsocket" => unixsocket: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "A Unix socket to listen on.";
        "unixsocketperm" => unixsocketperm: u32, FileMode, "0", Fixed, Works,
            "The Unix socket's permissions; 0 leaves them to the umask.";
        "tcp-backlog" => tcp_backlog: i32, Int(0, i32::MAX), "511", Fixed, Works,
            "Connections that the kernel queues before they are accepted.";
        "tcp-keepalive" => tcp_keepalive: u64, Int(0, INT), "300", Live, Works,
            "Seconds of silence before a new connection's peer is probed; 0 never probes.";
        "bind-source-addr" => bind_source_addr: Option<Vec<u8>>, Text, "", Live, Works,
            "The local address of outgoing connections.";
        "socket-mark-id", Int(0, u32::MAX), "0", Fixed, Refused(NO_FEATURE),
            "A firewall mark for the listening sockets.";
        "max-new-connections-per-cycle", Int(1, 1000), "10", Live, NoEffect(REDIS_ONLY),
            "Connections accepted in a turn of the event loop.";
    }
    "Access" {
        "protected-mode" => protected_mode: bool, YesNo, "yes", Live, Works,
            "While the default user has no password, serve only loopback and the Unix socket.";
        "requirepass" => requirepass: Option<Vec<u8>>, Secret, "", Live, Works,
            "The default user's password, which clients give with AUTH or HELLO.";
        "enable-debug-command" => enable_debug_command: Access,
            OneOf(Access::ALL), "no", Fixed, Works,
            "Who may run DEBUG: nobody, everybody, or local clients.";
        "enable-protected-configs" => enable_protected_configs: Access,
            OneOf(Access::ALL), "no", Fixed, Works,
            "Who may change `dir` and `dbfilename` with CONFIG SET.";
        "enable-module-command", OneOf(Access::ALL), "no", Fixed, NoEffect(NO_FEATURE),
            "Who may load modules.";
        "hide-user-data-from-log" => hide_user_data_from_log: bool, YesNo, "no", Live, Works,
            "Keeps keys and values out of the log, and of crash reports.";
        "aclfile" => aclfile: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "A file of users and their rights.";
        "acl-pubsub-default" => acl_pubsub_default: &'static str,
            OneOf(&["allchannels", "resetchannels"]), "resetchannels", Live, Works,
            "The channels that a new user may use.";
        "acllog-max-len" => acllog_max_len: usize, Int(0, SIZE), "128", Live, Works,
            "Denials that ACL LOG keeps.";
    }
    "Clients" {
        "maxclients" => maxclients: usize, Int(1, u32::MAX as usize), "10000", Live, Works,
            "Connections served at once; further ones get an error.";
        "timeout" => timeout: u64, Int(0, INT), "0", Live, Works,
            "Seconds after which an idle connection is closed; 0 never closes it.";
        "proto-max-bulk-len" => proto_max_bulk_len: usize,
            Size(1 << 20, SIZE), "512mb", Live, Works,
            "The longest argument, and the longest string that a command may build.";
        "client-query-buffer-limit" => client_query_buffer_limit: usize,
            Size(1 << 20, SIZE), "1gb", Live, Works,
            "Input that a connection may have waiting before it is closed.";
        "client-output-buffer-limit" => client_output_buffer_limit: OutputLimits, LimitsByClass,
            "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60", Live, Works,
            "Unsent output that closes a connection: the hard size at once, the soft size after \
             so many seconds; 0 is no limit.";
        "tracking-table-max-keys" => tracking_table_max_keys: usize,
            Int(0, SIZE), "1000000", Live, Works,
            "Keys remembered for client-side caching; past it some are invalidated early. 0 is no \
             limit.";
        "notify-keyspace-events" => notify_keyspace_events: KeyspaceEvents,
            EventLetters, "", Live, Works,
            "Which keyspace events are published, in Redis's letters: KEA is nearly all, Ex is \
             expiries.";
    }
    "Process" {
        "shards" => shards: usize, Int(0, MAX_SHARDS), "0", Fixed, Works,
            "Serving threads, each with its share of the keys; 0 is one for each CPU that the \
             process may use.";
        "server-cpulist" | "server_cpulist" => server_cpulist: CpuList, Cpus, "", Fixed, Works,
            "The CPUs that the serving threads run on; empty is all that the process may use.";
        "databases" => databases: usize, Int(1, MAX_DATABASES), "16", Fixed, Works,
            "How many databases SELECT can choose from.";
        "dir" => dir: PathBuf, Path, ".", Protected, Works,
            "The working directory, from which relative paths start.";
        "pidfile" => pidfile: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "A file that holds the process id while the server runs.";
        "daemonize" => daemonize: bool, YesNo, "no", Fixed, Works,
            "Detaches from the terminal, unless a service manager supervises it.";
        "supervised" => supervised: &'static str,
            OneOf(&["upstart", "systemd", "auto", "no"]), "no", Fixed, Works,
            "The service manager that is told of readiness.";
        "shutdown-timeout" => shutdown_timeout: u64, Int(0, INT), "10", Live, Works,
            "Seconds that a shutdown waits for replicas.";
        "shutdown-on-sigint" => shutdown_on_sigint: Vec<&'static str>,
            ShutdownOptions, "default", Live, Works,
            "The SHUTDOWN options that SIGINT stands for.";
        "shutdown-on-sigterm" => shutdown_on_sigterm: Vec<&'static str>,
            ShutdownOptions, "default", Live, Works,
            "The SHUTDOWN options that SIGTERM stands for.";
        "oom-score-adj" => oom_score_adj: &'static str,
            OneOf(&["no", "yes", "relative", "absolute"]), "no", Live, Works,
            "Whether to adjust the kernel's OOM score.";
        "oom-score-adj-values" => oom_score_adj_values: Vec<i32>,
            Ints(3, Int(-2000, 2000)), "0 200 800", Live, Works,
            "OOM scores of a primary and of a replica. The third is for a child, and there is none.";
        "set-proc-title" => set_proc_title: bool, YesNo, "yes", Fixed, Works,
            "Whether to rename the process.";
        "proc-title-template" => proc_title_template: Option<Vec<u8>>,
            Text, "{title} {listen-addr} {server-mode}", Live, Works,
            "The name of the process.";
        "locale-collate", Text, "", Live, NoEffect(NO_FEATURE),
            "The locale in which strings are ordered.";
        "io-threads", Int(1, 128), "1", Fixed, NoEffect(OWN_THREADS),
            "Threads for socket I/O.";
        "bio-cpulist" | "bio_cpulist", Text, "", Fixed, NoEffect(OWN_THREADS),
            "The CPUs of background threads.";
        "bgsave-cpulist" | "bgsave_cpulist", Text, "", Fixed, NoEffect(OWN_THREADS),
            "The CPUs of a saving child.";
        "aof-rewrite-cpulist" | "aof_rewrite_cpulist", Text, "", Fixed, NoEffect(OWN_THREADS),
            "The CPUs of a rewriting child.";
        "hz", Clamped(Int(0, INT), 1, 500), "10", Live, NoEffect(REDIS_ONLY),
            "Housekeeping runs a second.";
        "dynamic-hz", YesNo, "yes", Live, NoEffect(REDIS_ONLY),
            "Raises hz with the number of clients.";
        "lookahead", Int(1, INT), "16", Live, NoEffect(REDIS_ONLY),
            "Pipelined commands parsed ahead.";
        "ignore-warnings", Text, "", Live, NoEffect(REDIS_ONLY),
            "Start-up checks to skip.";
    }
    "Logs" {
        "loglevel" => loglevel: LogLevel, OneOf(LogLevel::ALL), "notice", Live, Works,
            "The least severe lines that are logged.";
        "logfile" => logfile: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "The file that the log is appended to; empty is standard output.";
        "slowlog-log-slower-than" => slowlog_log_slower_than: i64,
            Int(-1, i64::MAX), "10000", Live, Works,
            "Microseconds from which a command enters the slow log; 0 logs all, -1 none.";
        "slowlog-max-len" => slowlog_max_len: usize, Int(0, SIZE), "128", Live, Works,
            "Entries that the slow log keeps.";
        "slowlog-entry-max-argc" => slowlog_entry_max_argc: usize, Int(2, COUNT), "32", Live, Works,
            "Arguments kept in a slow log entry.";
        "slowlog-entry-max-string-len" => slowlog_entry_max_string_len: usize,
            Int(1, SIZE), "128", Live, Works,
            "Bytes kept of each argument in a slow log entry.";
        "syslog-enabled" => syslog_enabled: bool, YesNo, "no", Fixed, Works,
            "Also logs to syslog.";
        "syslog-ident" => syslog_ident: Option<Vec<u8>>, Text, "redis", Fixed, Works,
            "The program name in syslog.";
        "syslog-facility" => syslog_facility: &'static str, FACILITY, "local0", Fixed, Works,
            "The syslog facility.";
        "syslog-socket" => syslog_socket: PathBuf, Path, "/dev/log", Fixed, Works,
            "The datagram socket of the syslog daemon.";
        "latency-monitor-threshold" => latency_monitor_threshold: u64,
            Int(0, LONG), "0", Live, Works,
            "Milliseconds from which LATENCY records an event; 0 records none.";
        "latency-tracking" => latency_tracking: bool, YesNo, "yes", Live, Works,
            "Keeps a latency histogram for each command.";
        "latency-tracking-info-percentiles" => latency_tracking_info_percentiles: Vec<f64>,
            Percentiles, "50 99 99.9", Live, Works,
            "The percentiles that INFO shows.";
        "key-memory-histograms", YesNo, "no", Live, NoEffect(NO_FEATURE),
            "Keeps histograms of keys' sizes.";
        "always-show-logo", YesNo, "no", Fixed, NoEffect(REDIS_ONLY),
            "Prints the logo at start.";
        "crash-log-enabled" => crash_log_enabled: bool, YesNo, "yes", Live, Works,
            "Logs a report on a crash.";
        "crash-memcheck-enabled", YesNo, "yes", Live, NoEffect(REDIS_ONLY),
            "Tests memory on a crash.";
    }
    "Encodings" {
        "hash-max-listpack-entries" | "hash-max-ziplist-entries" => hash_max_listpack_entries: usize,
            Int(0, SIZE), "512", Live, Works,
            "The most fields in a packed hash.";
        "hash-max-listpack-value" | "hash-max-ziplist-value" => hash_max_listpack_value: usize,
            Size(0, SIZE), "64", Live, Works,
            "The longest field or value in a packed hash.";
        "list-max-listpack-size" | "list-max-ziplist-size" => list_max_listpack_size: i64,
            Int(i32::MIN as i64, i32::MAX as i64), "-2", Live, Works,
            "The size of a list's nodes: so many elements, or from -1 to -5 for 4, 8, 16, 32 or \
             64 KiB.";
        "list-compress-depth" => list_compress_depth: usize, Int(0, COUNT), "0", Live, Works,
            "Nodes at each end of a list that stay uncompressed; 0 compresses none.";
        "set-max-intset-entries" => set_max_intset_entries: usize, Int(0, SIZE), "512", Live, Works,
            "The most members in a packed set of integers.";
        "set-max-listpack-entries" => set_max_listpack_entries: usize,
            Int(0, SIZE), "128", Live, Works,
            "The most members in a packed set of strings.";
        "set-max-listpack-value" => set_max_listpack_value: usize, Int(0, SIZE), "64", Live, Works,
            "The longest member in a packed set of strings.";
        "zset-max-listpack-entries" | "zset-max-ziplist-entries" => zset_max_listpack_entries: usize,
            Int(0, SIZE), "128", Live, Works,
            "The most members in a packed sorted set.";
        "zset-max-listpack-value" | "zset-max-ziplist-value" => zset_max_listpack_value: usize,
            Size(0, SIZE), "64", Live, Works,
            "The longest member in a packed sorted set.";
        "stream-node-max-bytes" => stream_node_max_bytes: usize, Size(0, SIZE), "4kb", Live, Works,
            "The most bytes in a stream's node; 0 is no limit.";
        "stream-node-max-entries" => stream_node_max_entries: usize,
            Int(0, SIZE), "100", Live, Works,
            "The most entries in a stream's node; 0 is no limit.";
        "hll-sparse-max-bytes" => hll_sparse_max_bytes: usize, Size(0, SIZE), "3000", Live, Works,
            "The size past which a HyperLogLog turns dense.";
        "array-slice-size", Int(256, 65536), "4096", Live, NoEffect(NO_FEATURE),
            "Elements in a slice of an array.";
        "array-sparse-kmax", Int(0, 256), "10", Live, NoEffect(NO_FEATURE),
            "Elements past which an array's slice turns dense.";
        "array-sparse-kmin", Int(0, 256), "5", Live, NoEffect(NO_FEATURE),
            "Elements below which an array's slice turns sparse.";
        "stream-idmp-duration", Int(1, 86400), "100", Live, NoEffect(NO_FEATURE),
            "Seconds that an idempotent producer's ids are kept.";
        "stream-idmp-maxsize", Int(1, 10000), "100", Live, NoEffect(NO_FEATURE),
            "Ids kept for each idempotent producer.";
        "vset-force-single-threaded-execution", YesNo, "no", Live, NoEffect(NO_FEATURE),
            "Runs vector searches on one thread.";
    }
    "Scripts" {
        "busy-reply-threshold" | "lua-time-limit" => busy_reply_threshold: u64,
            Int(0, LONG), "5000", Live, Works,
            "Milliseconds that a script runs before other clients get BUSY and SCRIPT KILL works; \
             0 is never.";
        "lua-memory-limit" => lua_memory_limit: usize, Size(0, SIZE), "1gb", Live, Works,
            "Memory that one run of a script may take; past it the script fails. 0 is no limit.";
        "lua-declared-keys-only" => lua_declared_keys_only: bool, YesNo, "no", Live, Works,
            "Promises that scripts touch only their KEYS, so that each holds up only those keys' \
             shards.";
    }
    "Memory" {
        "lazyfree-lazy-user-del" => lazyfree_lazy_user_del: bool, YesNo, "no", Live, Works,
            "DEL frees large values in the background, as UNLINK does.";
        "lazyfree-lazy-user-flush" => lazyfree_lazy_user_flush: bool, YesNo, "no", Live, Works,
            "FLUSHDB and FLUSHALL are ASYNC unless told otherwise.";
        "lazyfree-lazy-server-del" => lazyfree_lazy_server_del: bool, YesNo, "no", Live, Works,
            "Large values that a command replaces are freed in the background.";
        "lazyfree-lazy-expire" => lazyfree_lazy_expire: bool, YesNo, "no", Live, Works,
            "Large values that expire are freed in the background.";
        "lazyfree-lazy-eviction" => lazyfree_lazy_eviction: bool, YesNo, "no", Live, Works,
            "Large values that are evicted are freed in the background.";
        "maxmemory" => maxmemory: Budget, SizeOrPercent, "0", Live, Works,
            "Memory for data and connections, in bytes or as a share of the cgroup's limit or of \
             RAM; 0 is no limit.";
        "maxmemory-policy" => maxmemory_policy: EvictionPolicy,
            OneOf(EvictionPolicy::ALL), "noeviction", Live, Works,
            "Which keys go when memory is full.";
        "maxmemory-clients" => maxmemory_clients: Budget,
            SizeOrPercent, "0", Live, Works,
            "Memory for all connections' buffers, in bytes or as a share of maxmemory; 0 is no \
             limit.";
        "maxmemory-samples" => maxmemory_samples: usize, Int(1, 64), "5", Live, Works,
            "Keys compared for each eviction.";
        "maxmemory-eviction-tenacity" => maxmemory_eviction_tenacity: u8,
            Int(0, 100), "10", Live, Works,
            "How long eviction may run at a stretch: 10 is half a millisecond, and 100 has no end.";
        "lfu-log-factor" => lfu_log_factor: u64, Int(0, INT), "10", Live, Works,
            "How slowly a key's use counter rises.";
        "lfu-decay-time" => lfu_decay_time: u64, Int(0, INT), "1", Live, Works,
            "Minutes in which an idle key's use counter drops by one; 0 is never.";
        "activedefrag" => activedefrag: bool, YesNo, "no", Live, Works,
            "Moves keys and values together, so that deletions give memory back.";
        "active-defrag-ignore-bytes" => defrag_ignore_bytes: usize,
            Size(1, SIZE), "100mb", Live, Works,
            "Waste below which defragmenting doesn't start.";
        "active-defrag-threshold-lower" => defrag_threshold_lower: usize,
            Int(0, 1000), "10", Live, Works,
            "Percent of waste at which defragmenting starts.";
        "active-defrag-threshold-upper" => defrag_threshold_upper: usize,
            Int(0, 1000), "100", Live, Works,
            "Percent of waste at which it works hardest.";
        "active-defrag-cycle-min" => defrag_cycle_min: usize,
            Int(1, 99), "1", Live, Works,
            "The least percent of each core for defragmenting.";
        "active-defrag-cycle-max" => defrag_cycle_max: usize,
            Int(1, 99), "25", Live, Works,
            "The most percent of each core for defragmenting.";
        "active-defrag-max-scan-fields" => defrag_max_scan_fields: usize,
            Int(1, SIZE), "1000", Live, Works,
            "Small values, or members of a large one, moved in one step.";
        "active-expire-effort", Int(1, 10), "1", Live, NoEffect(REDIS_ONLY),
            "How hard expired keys are searched for.";
        "activerehashing", YesNo, "yes", Live, NoEffect(REDIS_ONLY),
            "Rehashes tables while idle.";
        "jemalloc-bg-thread", YesNo, "yes", Live, NoEffect(REDIS_ONLY),
            "Lets the allocator purge on a thread of its own.";
        "disable-thp", YesNo, "yes", Fixed, NoEffect(REDIS_ONLY),
            "Turns off huge pages, which make forks costly.";
    }
    "Persistence" {
        "save" => save: Vec<(u64, u64)>, SavePoints, "3600 1 300 100 60 10000", Live, Works,
            "Pairs of seconds and changes: a snapshot is saved once both of a pair have passed, \
             and at shutdown. Several lines add up, and an empty value clears them.";
        "appendonly" => appendonly: bool, YesNo, "no", Live, Works,
            "Writes every change to the AOF, which is loaded at start in place of the snapshot.";
        "dbfilename" => dbfilename: PathBuf, FileName("dbfilename"), "dump.rdb", Protected, Works,
            "The name of the snapshot file in `dir`, which is loaded at start.";
        "rdbcompression" => rdbcompression: bool, YesNo, "yes", Live, Works,
            "Compresses strings in snapshots.";
        "rdbchecksum" => rdbchecksum: bool, YesNo, "yes", Fixed, Works,
            "Writes and checks snapshots' checksums.";
        "rdb-del-sync-files", YesNo, "no", Live, NoEffect(NO_SYNC_FILES),
            "Deletes snapshots made only for replicas.";
        "rdb-save-incremental-fsync" => rdb_save_incremental_fsync: bool, YesNo, "yes", Live, Works,
            "Syncs a snapshot every 16 MiB, rather than all at its end.";
        "rdb-key-save-delay" => rdb_key_save_delay: u64, Int(0, INT), "0", Live, Works,
            "For tests: microseconds that the writing of a snapshot waits for each key.";
        "key-load-delay" => key_load_delay: u64, Int(0, INT), "0", Live, Works,
            "For tests: microseconds that loading at start waits for each key.";
        "stop-writes-on-bgsave-error" => stop_writes_on_bgsave_error: bool,
            YesNo, "yes", Live, Works,
            "While there are save points, refuses writes from a failed background save until \
             a save succeeds.";
        "sanitize-dump-payload",
            OneOf(&["no", "yes", "clients"]), "no", Live, NoEffect("slotwise always checks what it loads in depth"),
            "Checks loaded values in depth.";
        "appendfilename" => appendfilename: String,
            ListedName("appendfilename"), "appendonly.aof", Fixed, Works,
            "The stem of the AOF's file names.";
        "appenddirname" => appenddirname: PathBuf,
            FileName("appenddirname"), "appendonlydir", Fixed, Works,
            "The name of the AOF's directory in `dir`.";
        "appendfsync" => appendfsync: Fsync, OneOf(Fsync::ALL), "everysec", Live, Works,
            "When the AOF is synced: each second, before each reply, or when the kernel likes.";
        "no-appendfsync-on-rewrite" => no_appendfsync_on_rewrite: bool, YesNo, "no", Live, Works,
            "Skips the AOF's syncs during a background save or a rewrite.";
        "auto-aof-rewrite-percentage" => auto_aof_rewrite_percentage: u64,
            Int(0, INT), "100", Live, Works,
            "Growth since the last rewrite at which the AOF is rewritten; 0 is never.";
        "auto-aof-rewrite-min-size" => auto_aof_rewrite_min_size: u64,
            Size(0, LONG), "64mb", Live, Works,
            "The size up to which growth starts no rewrite.";
        "aof-load-truncated" => aof_load_truncated: bool, YesNo, "yes", Live, Works,
            "Cuts off a torn end of the AOF at start, rather than refusing to start.";
        "aof-load-corrupt-tail-max-size" => aof_load_corrupt_tail_max_size: u64,
            Int(0, LONG), "0", Live, Works,
            "How many bytes may be cut off the AOF's end at start, from the first damage on.";
        "aof-rewrite-incremental-fsync" => aof_rewrite_incremental_fsync: bool,
            YesNo, "yes", Live, Works,
            "Syncs a new base every 16 MiB, rather than all at its end.";
        "aof-timestamp-enabled" => aof_timestamp_enabled: bool, YesNo, "no", Live, Works,
            "Notes the time in the AOF, once in each second that has writes.";
        "aof-use-rdb-preamble" => aof_use_rdb_preamble: bool, YesNo, "yes", Live, Works,
            "Writes the AOF's base as a snapshot, rather than as commands.";
    }
    "Replication" {
        "replicaof" | "slaveof" => replicaof: Option<(Vec<u8>, u16)>,
            Primary, "no one", Fixed, Works,
            "The primary to copy. REPLICAOF changes it.";
        "min-replicas-to-write" | "min-slaves-to-write" => min_replicas_to_write: usize,
            Int(0, COUNT), "0", Live, Works,
            "Healthy replicas without which writes are refused; 0 asks for none.";
        "min-replicas-max-lag" | "min-slaves-max-lag" => min_replicas_max_lag: u64,
            Int(0, INT), "10", Live, Works,
            "Seconds since its last acknowledgement up to which a replica is healthy; 0 turns the \
             check off.";
        "masterauth" => masterauth: Option<Vec<u8>>, Secret, "", Live, Works,
            "The password for the primary.";
        "masteruser" => masteruser: Option<Vec<u8>>, Secret, "", Live, Works,
            "The user name for the primary.";
        "replica-read-only" | "slave-read-only" => replica_read_only: bool,
            YesNo, "yes", Live, Works,
            "A replica refuses clients' writes.";
        "replica-serve-stale-data" | "slave-serve-stale-data" => replica_serve_stale_data: bool,
            YesNo, "yes", Live, Works,
            "A replica answers while cut off from its primary.";
        "replica-priority" | "slave-priority" => replica_priority: u64,
            Int(0, INT), "100", Live, Works,
            "The order in which Sentinel promotes replicas, lowest first; 0 is never.";
        "replica-announced" => replica_announced: bool, YesNo, "yes", Live, Works,
            "Whether Sentinel lists this replica.";
        "replica-announce-ip" | "slave-announce-ip" => replica_announce_ip: Option<Vec<u8>>,
            Text, "", Live, Works,
            "The address that a replica reports, in place of the one that its primary sees.";
        "replica-announce-port" | "slave-announce-port" => replica_announce_port: u16,
            PORT, "0", Live, Works,
            "The port that a replica reports; 0 is the one that it listens on.";
        "replica-ignore-maxmemory" | "slave-ignore-maxmemory" => replica_ignore_maxmemory: bool,
            YesNo, "yes", Live, Works,
            "A replica leaves eviction to its primary.";
        "replica-ignore-disk-write-errors" => replica_ignore_disk_write_errors: bool,
            YesNo, "no", Live, Works,
            "A replica goes on when its disk fails.";
        "replica-lazy-flush" | "slave-lazy-flush" => replica_lazy_flush: bool,
            YesNo, "no", Live, Works,
            "Frees old data in the background on a full sync.";
        "replica-full-sync-buffer-limit", Size(0, SIZE), "0", Live, NoEffect(ONE_LINK),
            "Writes that a replica buffers during a full sync.";
        "repl-backlog-size" => repl_backlog_size: usize, Size(1, SIZE), "1mb", Live, Works,
            "Recent writes kept for replicas that reconnect.";
        "repl-backlog-ttl" => repl_backlog_ttl: u64, Int(0, LONG), "3600", Live, Works,
            "Seconds that a primary's backlog outlives its last replica; 0 is for ever.";
        "repl-disable-tcp-nodelay", YesNo, "no", Live, NoEffect(BATCHED),
            "Sends fewer, later packets to replicas.";
        "repl-diskless-load" => repl_diskless_load: &'static str,
            OneOf(&["disabled", "on-empty-db", "swapdb", "flushdb"]), "disabled", Live, Works,
            "Loads a full sync straight from the socket.";
        "repl-diskless-sync" => repl_diskless_sync: bool, YesNo, "yes", Live, Works,
            "Sends a full sync as it is made, with no file, to replicas that can take that.";
        "repl-diskless-sync-delay" => repl_diskless_sync_delay: u64, Int(0, INT), "5", Live, Works,
            "Seconds that a diskless sync waits for more replicas.";
        "repl-diskless-sync-max-replicas" => repl_diskless_sync_max_replicas: usize,
            Int(0, COUNT), "0", Live, Works,
            "Replicas at which that wait ends; 0 waits it out.";
        "repl-ping-replica-period" | "repl-ping-slave-period" => repl_ping_replica_period: u64,
            Int(1, INT), "10", Live, Works,
            "Seconds between pings to replicas.";
        "repl-timeout" => repl_timeout: u64, Int(1, INT), "60", Live, Works,
            "Seconds of silence that break a link.";
        "propagation-error-behavior" => propagation_error_behavior: &'static str,
            OneOf(&["ignore", "panic", "panic-on-replicas"]), "ignore", Live, Works,
            "What follows when a command from the primary fails.";
    }
    "Cluster" {
        "cluster-enabled" => cluster_enabled: ClusterMode,
            OneOf(ClusterMode::ALL), "no", Fixed, Works,
            "yes runs as one node of a cluster; cores shows each core as a node.";
        "cluster-core-port-base" => cluster_core_port_base: u16, PORT, "0", Fixed, Works,
            "With `cluster-enabled cores`, the port of the first core; 0 means `port` + 1.";
        "cluster-config-file" => cluster_config_file: PathBuf, Path, "nodes.conf", Fixed, Works,
            "Where a node keeps its view of the cluster.";
        "cluster-port" => cluster_port: u16, PORT, "0", Fixed, Works,
            "The port of the cluster bus; 0 means the client port + 10000.";
        "cluster-node-timeout" => cluster_node_timeout: u64, Int(0, LONG), "15000", Live, Works,
            "Milliseconds of silence after which a node is suspect.";
        "cluster-require-full-coverage" => cluster_require_full_coverage: bool,
            YesNo, "yes", Live, Works,
            "Stops serving while any slot has no node.";
        "cluster-allow-reads-when-down" => cluster_allow_reads_when_down: bool,
            YesNo, "no", Live, Works,
            "Serves reads while the cluster is down.";
        "cluster-allow-pubsubshard-when-down" => cluster_allow_pubsubshard_when_down: bool,
            YesNo, "yes", Live, Works,
            "Serves shard channels while the cluster is down.";
        "cluster-allow-replica-migration" => cluster_allow_replica_migration: bool,
            YesNo, "yes", Live, Works,
            "Lets a replica move to a primary that has none.";
        "cluster-migration-barrier" => cluster_migration_barrier: usize,
            Int(0, COUNT), "1", Live, Works,
            "Replicas that must stay behind when one moves.";
        "cluster-replica-no-failover" | "cluster-slave-no-failover"
            => cluster_replica_no_failover: bool, YesNo, "no", Live, Works,
            "This replica never takes over by itself.";
        "cluster-replica-validity-factor" | "cluster-slave-validity-factor"
            => cluster_replica_validity_factor: u64, Int(0, INT), "10", Live, Works,
            "How stale a replica may be and still take over.";
        "cluster-announce-ip" => cluster_announce_ip: Option<Vec<u8>>, Text, "", Live, Works,
            "The address that a node reports.";
        "cluster-announce-hostname" => cluster_announce_hostname: Option<Vec<u8>>, Text, "", Live, Works,
            "The host name that a node reports.";
        "cluster-announce-human-nodename" => cluster_announce_human_nodename: Option<Vec<u8>>,
            Text, "", Live, Works,
            "A node's name in logs.";
        "cluster-announce-port" => cluster_announce_port: u16, PORT, "0", Live, Works,
            "The client port that a node reports.";
        "cluster-announce-tls-port" => cluster_announce_tls_port: u16, PORT, "0", Live, Works,
            "The TLS port that a node reports.";
        "cluster-announce-bus-port" => cluster_announce_bus_port: u16, PORT, "0", Live, Works,
            "The bus port that a node reports.";
        "cluster-preferred-endpoint-type" => cluster_preferred_endpoint_type: EndpointType,
            OneOf(EndpointType::ALL), "ip", Live, Works,
            "How redirections name a node.";
        "cluster-link-sendbuf-limit" => cluster_link_sendbuf_limit: u64,
            Size(0, u64::MAX), "0", Live, Works,
            "Unsent bytes that break a bus link.";
        "cluster-compatibility-sample-ratio", Int(0, 100), "0", Live, NoEffect(NO_FEATURE),
            "Percent of commands checked for crossing slots.";
        "cluster-slot-stats-enabled" => cluster_slot_stats_enabled: Vec<&'static str>,
            SomeOf(&["no", "yes", "cpu", "net", "mem"]), "no", Live, Works,
            "The statistics kept for each slot, for CLUSTER SLOT-STATS.";
        "cluster-slot-migration-handoff-max-lag-bytes",
            Size(0, LONG), "1mb", Live, NoEffect(KEY_BY_KEY),
            "The lag at which a moving slot is handed over.";
        "cluster-slot-migration-write-pause-timeout",
            Int(0, LONG), "10000", Live, NoEffect(KEY_BY_KEY),
            "Milliseconds that a handover may pause writes.";
    }
    "TLS" {
        "tls-port" => tls_port: u16, PORT, "0", Live, Works,
            "The port for TLS clients; 0 turns it off.";
        "tls-replication" => tls_replication: bool, YesNo, "no", Live, Works,
            "Reaches the primary over TLS.";
        "tls-cluster" => tls_cluster: bool, YesNo, "no", Live, Works,
            "Runs the cluster bus and MIGRATE over TLS.";
        "tls-cert-file" => tls_cert_file: Option<PathBuf>, OptionalPath, "", Live, Works,
            "The server's certificate, then any intermediate ones, in PEM.";
        "tls-key-file" => tls_key_file: Option<PathBuf>, OptionalPath, "", Live, Works,
            "The server's private key, in PEM.";
        "tls-key-file-pass" => tls_key_file_pass: Option<Vec<u8>>, Secret, "", Live, Works,
            "The passphrase of that key.";
        "tls-client-cert-file" => tls_client_cert_file: Option<PathBuf>,
            OptionalPath, "", Live, Works,
            "The certificate for outgoing connections, if it is not the server's.";
        "tls-client-key-file" => tls_client_key_file: Option<PathBuf>,
            OptionalPath, "", Live, Works,
            "The private key for outgoing connections.";
        "tls-client-key-file-pass" => tls_client_key_file_pass: Option<Vec<u8>>,
            Secret, "", Live, Works,
            "The passphrase of that key.";
        "tls-ca-cert-file" => tls_ca_cert_file: Option<PathBuf>, OptionalPath, "", Live, Works,
            "A file of trusted authorities.";
        "tls-ca-cert-dir" => tls_ca_cert_dir: Option<PathBuf>, OptionalPath, "", Live, Works,
            "A directory of trusted authorities, under the names that `openssl rehash` gives.";
        "tls-auth-clients" => tls_auth_clients: &'static str,
            OneOf(&["no", "yes", "optional"]), "yes", Live, Works,
            "Whether clients need a certificate.";
        "tls-auth-clients-user" => tls_auth_clients_user: &'static str,
            OneOf(&["CN", "off"]), "off", Live, Works,
            "The part of a client's certificate that names the user it is logged in as.";
        "tls-protocols" => tls_protocols: Option<Vec<u8>>, Text, "", Live, Works,
            "The versions of TLS allowed, of TLSv1.2 and TLSv1.3; empty allows both.";
        "tls-ciphers" => tls_ciphers: Option<Vec<u8>>, Text, "", Live, Works,
            "The ciphers allowed in TLS 1.2, as an OpenSSL cipher list.";
        "tls-ciphersuites" => tls_ciphersuites: Option<Vec<u8>>, Text, "", Live, Works,
            "The ciphers allowed in TLS 1.3, with colons between them.";
        "tls-prefer-server-ciphers" => tls_prefer_server_ciphers: bool, YesNo, "no", Live, Works,
            "The server's order of ciphers wins.";
        "tls-dh-params-file", OptionalPath, "", Live, NoEffect(NO_DHE),
            "Diffie-Hellman parameters.";
        "tls-session-caching" => tls_session_caching: bool, YesNo, "yes", Live, Works,
            "Lets clients resume TLS sessions.";
        "tls-session-cache-size" => tls_session_cache_size: usize,
            Int(0, COUNT), "20480", Live, Works,
            "TLS sessions kept; 0 keeps as many as the limit allows.";
        "tls-session-cache-timeout" => tls_session_cache_timeout: u64,
            Int(0, INT), "300", Live, Works,
            "Seconds for which a TLS session can be resumed.";
        "max-new-tls-connections-per-cycle", Int(1, 1000), "1", Live, NoEffect(REDIS_ONLY),
            "TLS connections accepted in a turn of the event loop.";
    }
}
