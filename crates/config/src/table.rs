//! Every setting, one row each. To make one work, give its row a field and the class `Works`.

use std::path::PathBuf;

use crate::setting::Class::{NoEffect, Refused, Works};
use crate::setting::settings;
use crate::syntax::Syntax;
use crate::syntax::choice::{Access, EvictionPolicy, LogLevel, OneOf, SomeOf, YesNo};
use crate::syntax::events::{EventLetters, KeyspaceEvents};
use crate::syntax::limits::{LimitsByClass, OutputLimits};
use crate::syntax::network::{Addresses, BindAddress, CpuList, Cpus};
use crate::syntax::number::{Budget, FileMode, Int, Size, SizeOrPercent};
use crate::syntax::text::{OptionalPath, Path, Text};

pub const MAX_SHARDS: usize = 256;
const MAX_DATABASES: usize = 65_536;

// Redis's upper bounds, which its error texts quote.
const INT: u64 = i32::MAX as u64;
const LONG: u64 = i64::MAX as u64;
const COUNT: usize = i32::MAX as usize;
const SIZE: usize = i64::MAX as usize;

const NO_EVICTION: &str = "slotwise has no memory limit or eviction";
const NO_PERSISTENCE: &str = "slotwise keeps data in memory only";

settings! {
    "Network" {
        "bind" => bind: Vec<BindAddress>, Addresses, "127.0.0.1 -::1", Fixed, Works,
            "Addresses to listen on. * is all of IPv4 and ::* all of IPv6; a leading - makes one optional.";
        "port" => port: u16, Int(0, u16::MAX), "6379", Fixed, Works,
            "The TCP port; 0 turns TCP off.";
        "unixsocket" => unixsocket: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "A Unix socket to listen on.";
        "unixsocketperm" => unixsocketperm: u32, FileMode, "0", Fixed, Works,
            "The Unix socket's permissions; 0 leaves them to the umask.";
        "tcp-backlog" => tcp_backlog: i32, Int(0, i32::MAX), "511", Fixed, Works,
            "Connections that the kernel queues before they are accepted.";
        "tcp-keepalive" => tcp_keepalive: u64, Int(0, INT), "300", Live, Works,
            "Seconds of silence before a new connection's peer is probed; 0 never probes.";
    }
    "Access" {
        "protected-mode" => protected_mode: bool, YesNo, "yes", Live, Works,
            "While there is no password, serve only clients on loopback or the Unix socket.";
        "requirepass" => requirepass: Option<Vec<u8>>, Text, "", Live, Works,
            "The password that clients must give with AUTH or HELLO.";
        "enable-debug-command" => enable_debug_command: Access, OneOf(Access::ALL), "no", Fixed, Works,
            "Who may run DEBUG: nobody, everybody, or local clients.";
    }
    "Clients" {
        "maxclients" => maxclients: usize, Int(1, u32::MAX as usize), "10000", Live, Works,
            "Connections served at once; further ones get an error.";
        "timeout" => timeout: u64, Int(0, INT), "0", Live, Works,
            "Seconds after which an idle connection is closed; 0 never closes it.";
        "proto-max-bulk-len" => proto_max_bulk_len: usize, Size(1 << 20, SIZE), "512mb", Live, Works,
            "The longest argument, and the longest string that a command may build.";
        "client-query-buffer-limit" => client_query_buffer_limit: usize, Size(1 << 20, SIZE), "1gb", Live, Works,
            "Input that a connection may have waiting before it is closed.";
        "client-output-buffer-limit" => client_output_buffer_limit: OutputLimits, LimitsByClass,
            "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60", Live, Works,
            "Unsent output that closes a connection: the hard size at once, the soft size after so many seconds; 0 is no limit.";
        "tracking-table-max-keys" => tracking_table_max_keys: usize, Int(0, SIZE), "1000000", Live, Works,
            "Keys remembered for client-side caching; past it some are invalidated early. 0 is no limit.";
        "notify-keyspace-events" => notify_keyspace_events: KeyspaceEvents, EventLetters, "", Live, Works,
            "Which keyspace events are published, in Redis's letters: KEA is nearly all, Ex is expiries.";
    }
    "Process" {
        "shards" => shards: usize, Int(0, MAX_SHARDS), "0", Fixed, Works,
            "Serving threads, each with its share of the keys; 0 is one for each CPU that the process may use.";
        "server-cpulist" | "server_cpulist" => server_cpulist: CpuList, Cpus, "", Fixed, Works,
            "The CPUs that the serving threads run on; empty is all that the process may use.";
        "databases" => databases: usize, Int(1, MAX_DATABASES), "16", Fixed, Works,
            "How many databases SELECT can choose from.";
        "dir" => dir: PathBuf, Path, ".", Protected, Works,
            "The working directory, from which relative paths start.";
        "pidfile" => pidfile: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "A file that holds the process id while the server runs.";
        "shutdown-on-sigint", SomeOf(&["default", "save", "nosave", "now", "force"]), "default", Live, NoEffect(NO_PERSISTENCE),
            "How SIGINT shuts the server down.";
    }
    "Logs" {
        "loglevel" => loglevel: LogLevel, OneOf(LogLevel::ALL), "notice", Live, Works,
            "The least severe lines that are logged.";
        "logfile" => logfile: Option<PathBuf>, OptionalPath, "", Fixed, Works,
            "The file that the log is appended to; empty is standard output.";
        "slowlog-log-slower-than" => slowlog_log_slower_than: i64, Int(-1, i64::MAX), "10000", Live, Works,
            "Microseconds from which a command enters the slow log; 0 logs all, -1 none.";
        "slowlog-max-len" => slowlog_max_len: usize, Int(0, SIZE), "128", Live, Works,
            "Entries that the slow log keeps.";
        "slowlog-entry-max-argc" => slowlog_entry_max_argc: usize, Int(2, COUNT), "32", Live, Works,
            "Arguments kept in a slow log entry.";
        "slowlog-entry-max-string-len" => slowlog_entry_max_string_len: usize, Int(1, SIZE), "128", Live, Works,
            "Bytes kept of each argument in a slow log entry.";
    }
    "Encodings" {
        "hash-max-listpack-entries" | "hash-max-ziplist-entries" => hash_max_listpack_entries: usize, Int(0, SIZE), "512", Live, Works,
            "The most fields in a packed hash.";
        "hash-max-listpack-value" | "hash-max-ziplist-value" => hash_max_listpack_value: usize, Size(0, SIZE), "64", Live, Works,
            "The longest field or value in a packed hash.";
        "list-max-listpack-size" | "list-max-ziplist-size" => list_max_listpack_size: i64, Int(i32::MIN as i64, i32::MAX as i64), "-2", Live, Works,
            "The size of a list's nodes: so many elements, or from -1 to -5 for 4, 8, 16, 32 or 64 KiB.";
        "list-compress-depth" => list_compress_depth: usize, Int(0, COUNT), "0", Live, Works,
            "Nodes at each end of a list that stay uncompressed; 0 compresses none.";
        "set-max-intset-entries" => set_max_intset_entries: usize, Int(0, SIZE), "512", Live, Works,
            "The most members in a packed set of integers.";
        "set-max-listpack-entries" => set_max_listpack_entries: usize, Int(0, SIZE), "128", Live, Works,
            "The most members in a packed set of strings.";
        "set-max-listpack-value" => set_max_listpack_value: usize, Int(0, SIZE), "64", Live, Works,
            "The longest member in a packed set of strings.";
        "zset-max-listpack-entries" | "zset-max-ziplist-entries" => zset_max_listpack_entries: usize, Int(0, SIZE), "128", Live, Works,
            "The most members in a packed sorted set.";
        "zset-max-listpack-value" | "zset-max-ziplist-value" => zset_max_listpack_value: usize, Size(0, SIZE), "64", Live, Works,
            "The longest member in a packed sorted set.";
        "stream-node-max-bytes" => stream_node_max_bytes: usize, Size(0, SIZE), "4kb", Live, Works,
            "The most bytes in a stream's node; 0 is no limit.";
        "stream-node-max-entries" => stream_node_max_entries: usize, Int(0, SIZE), "100", Live, Works,
            "The most entries in a stream's node; 0 is no limit.";
        "hll-sparse-max-bytes" => hll_sparse_max_bytes: usize, Size(0, SIZE), "3000", Live, Works,
            "The size past which a HyperLogLog turns dense.";
    }
    "Scripts" {
        "busy-reply-threshold" | "lua-time-limit" => busy_reply_threshold: u64, Int(0, LONG), "5000", Live, Works,
            "Milliseconds that a script runs before other clients get BUSY and SCRIPT KILL works; 0 is never.";
        "lua-memory-limit" => lua_memory_limit: usize, Size(0, SIZE), "1gb", Live, Works,
            "Memory that a Lua interpreter may hold; past it the script fails. 0 is no limit.";
        "lua-declared-keys-only" => lua_declared_keys_only: bool, YesNo, "no", Live, Works,
            "Promises that scripts touch only their KEYS, so that each holds up only those keys' shards.";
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
        "maxmemory" => maxmemory: Budget, SizeOrPercent, "0", Live, Refused(NO_EVICTION),
            "Memory for data, in bytes or as a share of the machine's; 0 is no limit.";
        "maxmemory-policy" => maxmemory_policy: EvictionPolicy, OneOf(EvictionPolicy::ALL), "noeviction", Live, Refused(NO_EVICTION),
            "Which keys go when memory is full.";
        "maxmemory-clients" => maxmemory_clients: Budget, SizeOrPercent, "0", Live, Refused(NO_EVICTION),
            "Memory for all connections' buffers, in bytes or as a share of maxmemory; 0 is no limit.";
    }
}
