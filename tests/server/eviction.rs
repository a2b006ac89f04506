//! `maxmemory` holds, the right keys go, and `maxmemory-clients` closes the right connections.

use std::ops::Range;

use slotwise_testkit::{Client, SHARD_COUNTS, Server, Value, wait_until};

use crate::{MIB, assert_serves, figure, for_numbers, start};

/// Sets `maxmemory` to so much more than is used now.
fn leave_room(client: &mut Client, bytes: usize) -> usize {
    let limit = figure(client, "used_memory") + bytes;
    client.ok(&format!("CONFIG SET maxmemory {limit}"));
    limit
}

/// Makes strings of 900 bytes with short requests.
fn fill(client: &mut Client, prefix: &str, numbers: Range<usize>) {
    for_numbers(client, numbers, |n| format!("SETRANGE {prefix}{n} 899 x"));
}

fn survivors(client: &mut Client, prefix: &str, numbers: Range<usize>) -> usize {
    let replies = client.pipeline(numbers.map(|n| format!("EXISTS {prefix}{n}")));
    replies.iter().map(|reply| reply.integer() as usize).sum()
}

fn under(policy: &str) -> (Server, Client) {
    let server = start(&["--maxmemory-policy", policy]);
    let client = server.client();
    (server, client)
}

/// Fills the server under one hash tag with strings of `len` bytes, and then under another.
fn flood_two_tags(len: usize) {
    const LIMIT: usize = 128 * MIB;
    let server = start(&["--maxmemory", "128mb", "--maxmemory-policy", "allkeys-adaptive"]);
    let (empty, mut client, keys) = (server.memory("VmRSS"), server.client(), LIMIT / len);
    for_numbers(&mut client, 0..keys, |n| format!("SETRANGE {{a}}{n} {} x", len - 1));
    assert!(figure(&mut client, "used_memory") > LIMIT - MIB, "one shard can use the whole budget");
    for_numbers(&mut client, 0..keys * 2 / 3, |n| format!("SETRANGE {{b}}{n} {} x", len - 1));
    wait_until("the limit is reached", || figure(&mut client, "used_memory") <= LIMIT);
    let peak = server.memory("VmHWM") - empty;
    assert!(peak < LIMIT * 115 / 100, "{peak} bytes were resident");
    let left = survivors(&mut client, "{a}", 0..1000);
    assert!(left < 450, "the idle shard kept {left} in 1000 of its keys");
}

#[test]
fn slab_pages_follow_a_flood_to_another_shard() {
    flood_two_tags(960);
}

#[test]
fn the_allocators_pages_follow_a_flood_to_another_shard() {
    flood_two_tags(7000);
}

#[test]
fn a_pipeline_stops_at_the_limit_when_nothing_may_be_evicted() {
    for shards in SHARD_COUNTS {
        let server = start(&["--shards", shards]);
        let (mut client, value) = (server.client(), "v".repeat(100));
        let limit = leave_room(&mut client, 100_000);
        let replies = client.pipeline((0..2000).map(|n| format!("SET {n} {value}")));
        let taken = replies.iter().filter(|reply| **reply == Value::ok()).count();
        assert!(replies.iter().all(|it| *it == Value::ok() || it.error().starts_with("OOM ")));
        assert_eq!(client.call("DBSIZE").integer() as usize, taken);
        assert!(taken < 2000 && figure(&mut client, "used_memory") < limit + 16_000);
        assert_eq!(figure(&mut client, "evicted_keys"), 0);
    }
}

#[test]
fn short_commands_that_add_much_stop_at_the_limit_too() {
    let server = start(&["--shards", "4"]);
    let mut client = server.client();
    for line in [
        "SETRANGE ? 100000 x",
        "SETBIT ? 800000 1",
        "BITFIELD ? SET u32 #25000 1",
        "COPY source ?",
        "BITOP NOT ? source",
        "BF.RESERVE ? 0.01 80000",
    ] {
        client.pipeline(["CONFIG SET maxmemory 0", "FLUSHALL", "SETRANGE source 100000 x"]);
        let limit = leave_room(&mut client, 1_000_000);
        let replies = client.pipeline((0..100).map(|n| line.replace('?', &n.to_string())));
        assert!(replies[99].error().starts_with("OOM "), "{line}");
        assert!(figure(&mut client, "used_memory").abs_diff(limit) < 250_000, "{line}");
    }
}

#[test]
fn a_lowered_limit_is_reached_in_slices_while_writes_go_on() {
    let (_server, mut client) = under("allkeys-random");
    fill(&mut client, "key:", 0..30_000);
    client.ok("CONFIG SET maxmemory 3mb maxmemory-eviction-tenacity 0");
    let replies = client.pipeline(["MULTI", "SET new 1", "DBSIZE", "EXEC"]);
    assert_eq!(replies[3].items()[0], Value::ok());
    wait_until("the limit is reached", || figure(&mut client, "used_memory") <= 3 * MIB);
    assert!(client.call("DBSIZE").integer() > 1000, "more went than had to");
    assert_eq!(figure(&mut client, "current_eviction_exceeded_time"), 0);
    assert!(figure(&mut client, "total_eviction_exceeded_time") > 0);
}

#[test]
fn each_policy_spares_the_keys_that_it_should() {
    const EACH: usize = 1000;
    let cases = [
        ("allkeys-lru", "STRLEN", ""),
        ("volatile-lru", "STRLEN", ""),
        ("allkeys-lrm", "SETRANGE", "0 y"),
        ("volatile-lrm", "SETRANGE", "0 y"),
        ("allkeys-lfu", "STRLEN", ""),
        ("volatile-lfu", "STRLEN", ""),
        ("allkeys-adaptive", "STRLEN", ""),
        ("volatile-ttl", "EXPIRE", "9000"),
    ];
    // All are filled first, so that they share the wait. The keys to be spared are the older.
    let servers = cases.map(|(policy, ..)| {
        let (server, mut client) = under(policy);
        client.ok("CONFIG SET lfu-decay-time 0 lfu-log-factor 0");
        for db in [1, 0] {
            client.ok(&format!("SELECT {db}"));
            fill(&mut client, "key:", 0..EACH);
            for_numbers(&mut client, 0..EACH, |n| format!("EXPIRE key:{n} 1000"));
        }
        (server, client)
    });
    for ((policy, favour, rest), (_server, mut client)) in cases.into_iter().zip(servers) {
        if policy.contains("-lr") {
            let newest = format!("OBJECT IDLETIME key:{}", EACH - 1);
            wait_until("a second has passed", || client.call(&newest).integer() > 0);
        }
        if favour == "SETRANGE" {
            for_numbers(&mut client, 0..EACH, |n| format!("STRLEN key:{n}"));
        }
        client.ok("SELECT 1");
        for_numbers(&mut client, 0..EACH, |n| format!("{favour} key:{n} {rest}"));
        let limit = figure(&mut client, "used_memory") - EACH * 900 / 2;
        client.ok(&format!("CONFIG SET maxmemory {limit}"));
        wait_until("the limit is reached", || figure(&mut client, "used_memory") <= limit);
        assert!(figure(&mut client, "evicted_keys") > EACH / 3, "{policy}");
        assert_eq!(survivors(&mut client, "key:", 0..EACH), EACH, "{policy}");
    }
}

#[test]
fn a_scan_does_not_push_out_what_the_adaptive_policy_has_seen_used() {
    let (_server, mut client) = under("allkeys-adaptive");
    leave_room(&mut client, 4 * MIB);
    fill(&mut client, "hot:", 0..1000);
    for_numbers(&mut client, 0..3000, |n| format!("STRLEN hot:{}", n % 1000));
    assert_eq!(client.call("OBJECT FREQ hot:0").integer(), 4);
    fill(&mut client, "scan:", 0..15_000);
    assert_eq!(survivors(&mut client, "hot:", 0..1000), 1000);
}

#[test]
fn a_large_victim_is_freed_in_the_background_if_asked() {
    for (lazily, handed_over) in [("no", 0), ("yes", 1)] {
        let (_server, mut client) = under("allkeys-lru");
        client.call("SETRANGE large 1000000 x");
        client.ok(&format!("CONFIG SET maxmemory 1 lazyfree-lazy-eviction {lazily}"));
        wait_until("it is evicted", || figure(&mut client, "evicted_keys") == 1);
        wait_until("it is freed", || figure(&mut client, "lazyfreed_objects") == handed_over);
    }
}

#[test]
fn a_percentage_is_a_share_of_what_the_process_may_have() {
    let server = start(&["--maxmemory", "100%"]);
    let mut client = server.client();
    let whole = figure(&mut client, "maxmemory");
    assert!((MIB..=figure(&mut client, "total_system_memory")).contains(&whole));
    client.ok("CONFIG SET maxmemory 75%");
    assert_eq!(figure(&mut client, "maxmemory"), whole * 75 / 100);
    assert_eq!(client.call("CONFIG GET maxmemory").items()[1].text(), "75%");
}

#[test]
fn the_largest_clients_are_closed_unless_they_ask_to_be_spared() {
    let server = start(&["--maxmemory", "100mb", "--maxmemory-clients", "10%"]);
    let mut operator = server.client();
    let before = figure(&mut operator, "used_memory");
    let holding = |mebibytes: usize, spared: bool| {
        let mut client = server.client();
        client.ok(if spared { "CLIENT NO-EVICT ON" } else { "CLIENT NO-EVICT OFF" });
        client.ok("MULTI");
        client.try_call(&["ECHO", &"x".repeat(mebibytes * MIB)]).unwrap();
        client
    };
    let (mut spared, mut large, mut small) =
        (holding(4, true), holding(3, false), holding(2, false));
    wait_until("they are counted", || figure(&mut operator, "used_memory") >= before + 9 * MIB);
    assert_eq!(figure(&mut operator, "evicted_clients"), 0);

    let mut last = holding(2, false);
    assert_eq!(large.read_to_close(), []);
    assert_eq!(figure(&mut operator, "evicted_clients"), 1);
    last.ok("DISCARD");

    operator.ok("CONFIG SET maxmemory-clients 5mb");
    assert_eq!(small.read_to_close(), []);
    spared.ok("DISCARD");
    assert_serves(&mut last);
    drop((spared, last));
    wait_until("nothing of them is counted", || figure(&mut operator, "used_memory") == before);
}

#[test]
fn replies_that_share_a_value_evict_nothing() {
    let (server, mut client) = under("allkeys-lru");
    client.call("SETRANGE large 8000000 x");
    leave_room(&mut client, MIB);
    let mut readers = [(); 4].map(|()| server.client());
    readers.iter_mut().for_each(|reader| reader.send("GET large"));
    wait_until("all have been served", || figure(&mut client, "keyspace_hits") == 4);
    assert_eq!(figure(&mut client, "evicted_keys"), 0);
}

#[test]
fn hotkeys_finds_the_key_that_takes_the_time_and_stops_by_itself() {
    let server = start(&[]);
    let mut client = server.client();
    client.call("SETRANGE heavy 4000000 x");
    client.ok("HOTKEYS START METRICS 1 CPU COUNT 2 DURATION 1");
    let commands = ["MULTI", "BITCOUNT heavy", "MGET a b c", "EXEC"];
    server.client().pipeline(commands.iter().cycle().take(40));
    wait_until("it has stopped", || figure(&mut client, "hotkeys-tracking-active") == 0);
    let report = client.call("HOTKEYS GET");
    let field = |name| report.items()[0].field(name);
    assert_eq!(field("collection-duration-ms").integer(), 1000);
    let ranking = field("by-cpu-time-us").items();
    assert_eq!((ranking.len(), ranking[0].text()), (4, "heavy"));
}
