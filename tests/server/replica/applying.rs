//! What a replica's clients see of the stream.

use std::thread;

use slotwise_testkit::{Client, Server, Value, wait_until};

use super::puppet::{EMPTY_SNAPSHOT, Puppet};
use crate::start;

/// Runs `read` over and over on a client of its own, for as long as `write` takes.
fn read_during(replica: &Server, read: impl Fn(&mut Client), write: impl FnOnce() + Send) {
    let mut client = replica.client();
    thread::scope(|scope| {
        let writer = scope.spawn(write);
        while !writer.is_finished() {
            read(&mut client);
        }
    });
}

#[test]
fn readers_see_no_half_transaction_and_no_write_before_an_earlier_one() {
    let (mut puppet, replica, mut client) = Puppet::with_replica(&[]);
    puppet.apply(["MSET a 0 b 0 c 0 first 0 second 0"]);
    let read = |client: &mut Client| {
        let later = client.call("GET second").integer();
        assert!(client.call("GET first").integer() >= later);
        let values = client.call("MGET a b c");
        assert!(values.items().windows(2).all(|pair| pair[0] == pair[1]), "{values}");
    };
    let unit = ["INCR first", "MULTI", "INCR a", "INCR b", "INCR c", "EXEC", "INCR second"];
    read_during(&replica, read, || (0..100).for_each(|count| puppet.apply(unit.repeat(count))));
    assert_eq!(client.call("GET second").integer(), (0..100).sum::<i64>());
}

#[test]
fn a_function_is_replaced_between_two_calls() {
    let (mut puppet, replica, _) = Puppet::with_replica(&[]);
    let load = |key: &str| {
        let callback = format!("function(keys) return redis.call('GET', {key}) end");
        let body = format!("function_name='read', flags={{'no-writes'}}, callback={callback}");
        format!("FUNCTION LOAD REPLACE \"#!lua name=lib\\nredis.register_function{{{body}}}\"")
    };
    puppet.apply(["MSET a 1 b 1".into(), load("keys[1]")]);
    let read = |client: &mut Client| assert_eq!(client.call("FCALL read 1 a"), Value::bulk("1"));
    read_during(&replica, read, || {
        (0..30).for_each(|_| ["'b'", "keys[1]"].iter().for_each(|key| puppet.apply([load(key)])));
    });
}

#[test]
fn what_has_expired_is_hidden_until_the_primary_deletes_it() {
    for packed_fields in ["128", "0"] {
        let flags = ["--hash-max-listpack-entries", packed_fields];
        let (mut puppet, _replica, mut client) = Puppet::with_replica(&flags);
        puppet.apply([
            "SET counter 1 PXAT 1",
            "SET doomed 1 PXAT 1",
            "HSET hash old 1 young 2",
            "HPEXPIREAT hash 1 FIELDS 1 old",
            "RPUSH list hash",
        ]);
        for (read, expected) in [
            ("GET counter", "(nil)"),
            ("EXISTS counter doomed", "(integer) 0"),
            ("TTL counter", "(integer) -2"),
            ("PFCOUNT counter", "(integer) 0"),
            ("BITFIELD_RO counter GET u8 0", "1) (integer) 0"),
            ("KEYS *o*", "(empty array)"),
            ("HGET hash old", "(nil)"),
            ("HEXISTS hash old", "(integer) 0"),
            ("HKEYS hash", "1) \"young\""),
            ("HRANDFIELD hash -2", "1) \"young\"\n2) \"young\""),
            ("HSCAN hash 0 NOVALUES", "1) \"0\"\n2) 1) \"young\""),
            ("HTTL hash FIELDS 1 old", "1) (integer) -2"),
            ("SORT_RO list BY nosort GET *->old", "1) (nil)"),
            ("DBSIZE", "(integer) 4"),
        ] {
            assert_eq!(client.call(read).to_string(), expected, "{read}");
        }
        puppet.apply(["INCR counter", "PERSIST counter", "HPERSIST hash FIELDS 1 old"]);
        assert_eq!(client.call("GET counter"), Value::bulk("2"));
        assert_eq!(client.call("HGET hash old"), Value::bulk("1"));
        client.ok("REPLICAOF NO ONE");
        wait_until("it reclaims the key itself", || client.call("DBSIZE").integer() == 3);
    }
}

#[test]
fn fields_that_a_demoted_primary_had_yet_to_reclaim_are_the_new_primarys() {
    const FIELDS: usize = 1000;
    let replica = start(&["--enable-debug-command", "yes"]);
    let (mut puppet, mut client) = (Puppet::of(&replica), replica.client());
    puppet.sync(EMPTY_SNAPSHOT);
    puppet.apply((0..FIELDS).map(|field| format!("HSETEX hash PXAT 1 FIELDS 1 {field} v")));
    let port = client.replication("master_port");
    client.pipeline(["DEBUG SET-ACTIVE-EXPIRE 0", "REPLICAOF NO ONE", "HGET hash 0"]);
    client.ok(&format!("REPLICAOF 127.0.0.1 {port}"));
    puppet.offset = puppet.greet().rsplit(' ').next().unwrap().parse::<usize>().unwrap() - 1;
    puppet.link().write("+CONTINUE\r\n");
    puppet.apply((0..FIELDS).map(|field| format!("HDEL hash {field}")));
    assert_eq!(client.call("DBSIZE").integer(), 0);
}

#[test]
fn listeners_watchers_and_blocked_readers_hear_of_the_stream() {
    let (mut puppet, replica, mut client) =
        Puppet::with_replica(&["--notify-keyspace-events", "E$"]);
    let [mut listener, mut cache, mut reader] = [(); 3].map(|()| replica.client());
    listener.pipeline(["SUBSCRIBE news", "SUBSCRIBE __keyevent@0__:set"]);
    cache.pipeline(["HELLO 3", "CLIENT TRACKING ON", "GET a"]);
    client.pipeline(["WATCH a", "MULTI", "GET a"]);
    reader.send("XREAD BLOCK 0 STREAMS log $");
    replica.client().wait_for_info("blocked_clients", 1);

    puppet.apply(["PUBLISH news hello", "SET a 1"]);
    puppet.apply(["MULTI", "XADD log 1-1 f 1", "XADD log 2-2 f 2", "EXEC"]);
    assert_eq!(listener.read().items()[2], Value::bulk("hello"));
    assert_eq!(listener.read().items()[2], Value::bulk("a"));
    assert_eq!(cache.read().items()[1].items(), [Value::bulk("a")]);
    assert!(client.call("EXEC").is_nil());
    assert_eq!(reader.read().items()[0].items()[1].items().len(), 2);
}

#[test]
fn a_writable_replica_keeps_its_writes_and_their_deadlines_to_itself() {
    let (mut puppet, _replica, mut client) = Puppet::with_replica(&["--replica-read-only", "no"]);
    puppet.apply(["SET theirs 5 PXAT 1", "SET overwritten 5 PXAT 1"]);
    client.pipeline([
        "SET brief 1 PX 1",
        "SET lasting 1 EX 1000",
        "SET kept 1 EX 9",
        "PERSIST kept",
    ]);
    assert_eq!(client.call("INCR overwritten").integer(), 1);
    wait_until("its own key is reclaimed", || client.call("DBSIZE").integer() == 4);
    assert_eq!(client.info("slave_expires_tracked_keys").integer(), 1);
    assert_eq!(client.replication("master_repl_offset"), puppet.offset.to_string());
}

#[test]
fn eviction_is_left_to_the_primary_unless_the_setting_says_otherwise() {
    let flags = ["--maxmemory", "1", "--maxmemory-policy", "allkeys-lru"];
    let (mut puppet, _replica, mut client) = Puppet::with_replica(&flags);
    puppet.apply((0..1000).map(|number| format!("SET {number} value")));
    assert_eq!(client.call("DBSIZE").integer(), 1000);
    assert_eq!(client.info("maxmemory").integer(), 1);
    client.ok("CONFIG SET replica-ignore-maxmemory no");
    wait_until("it has evicted", || client.call("DBSIZE").integer() == 0);
}

#[test]
fn a_string_grows_as_far_as_the_primary_let_it() {
    let (mut puppet, _replica, mut client) = Puppet::with_replica(&["--proto-max-bulk-len", "1mb"]);
    puppet.apply([
        "SETRANGE a 2000000 x",
        "APPEND a y",
        "SETBIT b 16000000 1",
        "BITFIELD c SET u8 #2000000 1",
    ]);
    let lengths = ["a", "b", "c"].map(|key| client.call(&format!("STRLEN {key}")).integer());
    assert_eq!(lengths, [2_000_002, 2_000_001, 2_000_001]);
}

#[test]
fn a_paused_replica_reads_little_ahead() {
    const COUNT: usize = 200;
    let (mut puppet, _replica, mut client) = Puppet::with_replica(&[]);
    client.ok("CLIENT PAUSE 600000 WRITE");
    let (start, value) = (puppet.offset, "x".repeat(40_000));
    thread::scope(|scope| {
        scope.spawn(|| puppet.apply((0..COUNT).map(|number| format!("SET {number} {value}"))));
        let mut ahead = || client.replication("slave_read_repl_offset").parse::<usize>().unwrap();
        wait_until("it has read ahead", || ahead() > start + (512 << 10));
        let (ahead, keys) = (ahead() - start, client.call("DBSIZE").integer());
        client.ok("CLIENT UNPAUSE");
        assert!(ahead < 2 << 20 && keys == 0, "{ahead} bytes ahead, {keys} keys");
    });
    assert_eq!(client.call("DBSIZE").integer(), COUNT as i64);
}
