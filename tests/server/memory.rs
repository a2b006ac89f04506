//! What keys and connections take, and that memory which is no longer needed goes back.

use std::process::Command;

use slotwise_testkit::{Client, Server, Value, wait_until};

use crate::{MIB, PROGRAM, figure, for_numbers, start};

/// Runs `call`, a line of Lua in which `n` is each number below `count`, where `test` holds.
fn in_lua(client: &mut Client, count: usize, test: &str, call: &str) {
    let script = format!(
        "math.randomseed(7) local long = string.rep('v', 2000) \
         for n = 0, {count} - 1 do if {test} then redis.call({call}) end end return 1"
    );
    assert_eq!(client.call(&format!("EVAL \"{script}\" 0")).integer(), 1);
}

/// A server, and its resident memory once its code and buffers are in use.
fn warm_server(flags: &[&str]) -> (Server, Client, usize) {
    let server = start(&[&["--shards", "2"], flags].concat());
    let mut client = server.client();
    in_lua(&mut client, 1000, "true", "'HSET', n, long, long");
    client.ok("FLUSHALL");
    client.ok("MEMORY PURGE");
    figure(&mut client, "used_memory");
    let empty = server.memory("VmRSS");
    (server, client, empty)
}

/// Writes `count` items, removes four in five, and expects the memory back while `read` goes on
/// giving the same replies.
fn defragments(count: usize, write: &str, remove: &str, read: fn(usize) -> String) {
    let (server, mut client, empty) =
        warm_server(&["--active-defrag-ignore-bytes", "1mb", "--active-defrag-cycle-min", "25"]);
    in_lua(&mut client, count, "true", write);
    in_lua(&mut client, count, "math.random(5) > 1", remove);
    client.ok("MEMORY PURGE");
    let used = figure(&mut client, "used_memory");
    let growth = || server.memory("VmRSS").saturating_sub(empty);
    assert!(growth() > 2 * used, "{} bytes for {used} are no test", growth());
    assert!(client.call("MEMORY DOCTOR").text().contains("activedefrag yes"));

    let reads: Vec<_> = (0..count).step_by(count / 200).map(read).collect();
    let replies = client.pipeline(&reads);
    client.ok("CONFIG SET activedefrag yes");
    wait_until("the memory is back", || {
        assert_eq!(client.pipeline(&reads), replies);
        client.ok("SET traffic v PX 10");
        growth() < used * 13 / 10
    });
    wait_until("the work is over", || figure(&mut client, "active_defrag_running") == 0);
    assert_eq!(client.pipeline(&reads), replies);
    assert!(figure(&mut client, "active_defrag_hits") > 0);
}

#[test]
fn defragments_strings_that_lie_in_their_entries() {
    let write = "'SETEX', n, 1000, string.rep(string.format('%09d', n), 100)";
    defragments(60_000, write, "'DEL', n", |n| format!("GET {n}"));
}

#[test]
fn defragments_small_values_in_the_allocator() {
    let write = "'RPUSH', n, n, long:sub(1, 1150)";
    defragments(50_000, write, "'DEL', n", |n| format!("LRANGE {n} 0 -1"));
}

#[test]
fn defragments_one_large_hash() {
    let write = "'HSET', 'h', n, n .. long:sub(1, 1200)";
    defragments(50_000, write, "'HDEL', 'h', n", |n| format!("HGET h {n}"));
}

#[test]
fn defragments_one_large_sorted_set() {
    let (write, remove) =
        ("'ZADD', 'z', n, n .. long:sub(1, 1200)", "'ZREM', 'z', n .. long:sub(1, 1200)");
    defragments(50_000, write, remove, |n| format!("ZRANGE z {0} {0} WITHSCORES", n / 6));
}

#[test]
fn an_idle_server_gives_back_what_was_flushed() {
    let (server, mut client, empty) = warm_server(&[]);
    for flush in ["FLUSHALL SYNC", "FLUSHALL ASYNC"] {
        in_lua(&mut client, 10_000, "true", "'SET', n, long .. long");
        in_lua(&mut client, 20_000, "true", "'SET', 'short' .. n, long:sub(1, 900)");
        assert!(server.memory("VmRSS") > empty + 50 * MIB);
        client.ok(flush);
        wait_until("the memory is back", || server.memory("VmRSS") < empty + 8 * MIB);
    }
    assert!(figure(&mut client, "used_memory_peak") > 50 * MIB);
    assert!(client.call("MEMORY DOCTOR").text().contains("very little memory"));
}

#[test]
fn purge_gives_memory_back_at_once() {
    // jemalloc then returns nothing by itself.
    let mut command = Command::new(PROGRAM);
    command.args(["--shards", "2"]).env("_RJEM_MALLOC_CONF", "dirty_decay_ms:-1");
    let server = Server::spawn(&mut command).and_then(Server::ready).unwrap();
    let mut client = server.client();
    in_lua(&mut client, 10_000, "true", "'SET', n, long .. long");
    client.ok("FLUSHALL");
    let before = server.memory("VmRSS");
    client.ok("MEMORY PURGE");
    assert!(server.memory("VmRSS") + 30 * MIB < before);
}

#[test]
fn purge_frees_the_spare_buffers_of_every_core() {
    let server = start(&["--shards", "4"]);
    let mut clients: Vec<_> = (0..4).map(|_| server.client()).collect();
    in_lua(&mut clients[0], 100, "true", "'SET', n, long");
    let allocated = |client: &mut Client| figure(client, "allocator_allocated");
    let before = allocated(&mut clients[0]);
    let get_all = format!("MGET{}", (0..500).map(|n| format!(" {}", n % 100)).collect::<String>());
    clients.iter_mut().for_each(|client| assert_eq!(client.call(&get_all).items().len(), 500));
    assert!(allocated(&mut clients[0]) > before + 3 * MIB);
    clients[0].ok("MEMORY PURGE");
    wait_until("they are freed", || allocated(&mut clients[0]) < before + MIB);
}

#[test]
fn the_sizes_of_keys_add_up_to_the_dataset() {
    let server = start(&[]);
    let mut client = server.client();
    for_numbers(&mut client, 0..500, |n| match n % 5 {
        0 => format!("SETRANGE {n} {} x", n * 10),
        1 => format!("SET {n} v EX 1000"),
        2 => format!("HSET {n} field {}", "v".repeat(n)),
        3 => format!("ZADD {n} 1 {}", "v".repeat(n)),
        _ => format!("XADD {n} * field value"),
    });
    let sizes = client.pipeline((0..500).map(|n| format!("MEMORY USAGE {n}")));
    assert!((4950..6000).contains(&sizes[495].integer()));
    let total: i64 = sizes.iter().map(Value::integer).sum();
    assert_eq!(client.info("used_memory_dataset").integer(), total);

    let stats = client.call("MEMORY STATS");
    let stat = |name| stats.field(name);
    assert_eq!((stat("keys.count").integer(), stat("dataset.bytes").integer()), (500, total));
    assert_eq!(stat("total.allocated").integer(), total + stat("overhead.total").integer());
    assert_eq!(stat("db.0").items()[3].integer(), 100 * 8);
    assert!(client.call("MEMORY MALLOC-STATS").text().contains("background_thread: true"));
}

#[test]
fn values_count_for_what_the_allocator_gives_them() {
    let (_server, mut client, _) = warm_server(&[]);
    for len in [5200, 17_000, 66_000, 1_100_000] {
        let mut figures = |command: &str, count: usize| {
            for_numbers(&mut client, 0..count, |n| command.replace('#', &n.to_string()));
            client.ok("MEMORY PURGE");
            ["used_memory", "allocator_allocated"].map(|field| figure(&mut client, field))
        };
        let count = 40 * MIB / len;
        let (full, empty) =
            (figures(&format!("SETRANGE # {len} x"), count), figures("DEL #", count));
        let (counted, given) = (full[0] - empty[0], full[1] - empty[1]);
        assert!(counted.abs_diff(given) < given / 16, "{len}: {counted} counted, {given} given");
    }
}

#[test]
fn debug_object_gives_the_encoding_and_the_saved_length() {
    let server = start(&["--enable-debug-command", "yes", "--list-max-listpack-size", "2"]);
    let mut client = server.client();
    client.pipeline(["SET string b", "RPUSH short a b", "RPUSH long a b c d e"]);
    for (key, words) in [
        ("string", " refcount:1 encoding:embstr serializedlength:2 lru:"),
        ("short", " refcount:1 encoding:listpack serializedlength:16 lru:"),
        ("long", " ql_nodes:3 ql_avg_node:1.67"),
    ] {
        let line = client.call(&format!("DEBUG OBJECT {key}"));
        assert!(line.text().contains(words), "{line:?}");
    }
    assert_eq!(client.call("DEBUG OBJECT missing").error(), "ERR no such key");
}

#[test]
fn each_lazyfree_setting_moves_its_own_freeing_to_the_background() {
    let server = start(&[]);
    let mut client = server.client();
    let mut frees_lazily = |setting: &str, command: &str| {
        client.ok(&format!("CONFIG SET {setting}"));
        client.call("SETRANGE large 100000 x");
        client.pipeline(["CONFIG RESETSTAT", command]);
        wait_until("the value is gone", || client.call("STRLEN large").integer() < 2);
        wait_until("it is freed", || figure(&mut client, "lazyfree_pending_objects") == 0);
        figure(&mut client, "lazyfreed_objects") == 1
    };
    assert!(frees_lazily("lazyfree-lazy-user-del no", "UNLINK large"));
    assert!(frees_lazily("lazyfree-lazy-user-flush no", "FLUSHALL ASYNC"));
    assert!(!frees_lazily("lazyfree-lazy-user-flush yes", "FLUSHALL SYNC"));
    for (setting, command) in [
        ("user-del", "DEL large"),
        ("user-flush", "FLUSHDB"),
        ("server-del", "SET large x"),
        ("server-del", "SUNIONSTORE large missing"),
        ("expire", "PEXPIRE large 1"),
    ] {
        assert!(frees_lazily(&format!("lazyfree-lazy-{setting} yes"), command), "{command}");
        assert!(!frees_lazily(&format!("lazyfree-lazy-{setting} no"), command), "{command}");
    }
}

#[test]
fn idle_connections_hold_no_buffers() {
    const CONNECTIONS: usize = 400;
    let server = start(&["--shards", "1"]);
    let set = slotwise_testkit::encode(&["SET", "large", &"v".repeat(128 << 10)]);
    let connect = |_| {
        let mut client = server.client();
        client.write(&set);
        assert_eq!(client.read(), Value::ok());
        assert_eq!(client.call("GET large").text().len(), 128 << 10);
        client
    };
    let mut first: Vec<_> = (0..20).map(connect).collect();
    let before = figure(&mut first[0], "allocator_allocated");
    let _idle: Vec<_> = (0..CONNECTIONS).map(connect).collect();
    let growth = figure(&mut first[0], "allocator_allocated").saturating_sub(before);
    assert!(growth < CONNECTIONS * 4096, "{} bytes each", growth / CONNECTIONS);
}
