//! What the stream holds, and how a replica shows.

use std::fs;

use slotwise_testkit::{SHARD_COUNTS, Value, wait_until};

use super::follower::{Follower, PORT};
use super::start;

#[test]
fn it_has_effects_and_messages_in_order() {
    for shards in SHARD_COUNTS {
        let (server, mut client) = start(&["--shards", shards]);
        let mut follower = Follower::synced(&server);
        client.pipeline([
            "SADD s x",
            "GET a",
            "SPOP s",
            "DEL missing",
            "PUBLISH news hello",
            "SPUBLISH news hello",
            "EVAL \"redis.call('SET', 'a', 1); redis.call('SELECT', 2); redis.call('SET', 'b', 2)\" 0",
            "SET brief 1 PX 1",
        ]);
        let (first, last) = (follower.commands(10), follower.commands(3));
        assert_eq!(
            first[..5],
            ["SELECT 0", "SADD s x", "SREM s x", "PUBLISH news hello", "SPUBLISH news hello"]
        );
        assert_eq!(first[5..], ["MULTI", "SET a 1", "SELECT 2", "SET b 2", "EXEC"]);
        assert!(last[1].starts_with("SET brief 1 PXAT "));
        assert_eq!([&last[0], &last[2]], ["SELECT 0", "DEL brief"]);
        assert_eq!(client.info("master_repl_offset").integer() as usize, follower.offset);
    }
}

#[test]
fn the_aof_and_the_replicas_each_get_what_is_meant_for_them() {
    let (server, mut client) = start(&["--appendonly", "yes"]);
    client.wait_for_info("loading", 0);
    let mut follower = Follower::synced(&server);
    let script = "for _, to in ipairs({'AOF', 'REPLICA', 'NONE', 'ALL'}) do \
        redis.set_repl(redis['REPL_' .. to]); redis.call('SET', 'for', to) end";
    client.pipeline([&format!("EVAL \"{script}\" 0"), "PUBLISH news hello", "SET end 1"]);
    let expected = [
        "SELECT 0",
        "MULTI",
        "SET for REPLICA",
        "SET for ALL",
        "EXEC",
        "PUBLISH news hello",
        "SET end 1",
    ];
    assert_eq!(follower.commands(7), expected);
    let files =
        fs::read_dir(server.dir().join("appendonlydir")).unwrap().map(|file| file.unwrap().path());
    let texts =
        files.filter(|path| path.to_string_lossy().ends_with("incr.aof")).map(fs::read_to_string);
    let aof: String = texts.map(Result::unwrap).collect();
    let words = ["AOF", "REPLICA", "NONE", "ALL", "hello", "end"];
    assert_eq!(words.map(|word| aof.contains(word)), [true, false, false, true, false, true]);

    client.pipeline([
        "CONFIG SET appendonly no",
        "SET without 1",
        "CONFIG SET appendonly yes",
        "SET with 1",
    ]);
    assert_eq!(follower.commands(2), ["SET without 1", "SET with 1"]);
}

#[test]
fn an_idle_stream_has_pings() {
    let (server, mut client) = start(&[]);
    let mut follower = Follower::synced(&server);
    client.ok("CONFIG SET repl-ping-replica-period 1");
    assert_eq!(follower.commands(1), ["ping"]);
}

#[test]
fn a_replica_shows_in_info_role_and_client_list() {
    let (server, mut client) = start(&[]);
    let mut follower = Follower::connect(&server, "ip-address replica.example");
    follower.begin_full_sync();
    follower.snapshot();
    client.ok("SET a 1");
    follower.commands(2);
    follower.acknowledge();
    let line =
        format!("ip=replica.example,port={PORT},state=online,offset={},lag=", follower.offset);
    wait_until("INFO has its offset", || client.info("slave0").text().starts_with(&line));
    let expected = ["replica.example".into(), PORT.to_string(), follower.offset.to_string()];
    assert_eq!(client.call("ROLE").items()[2].items()[0].items(), expected.map(Value::bulk));
    let listed = client.call("CLIENT LIST TYPE replica");
    assert!(listed.text().lines().count() == 1 && listed.text().contains(" flags=S "));
    client.wait_for_info("connected_clients", 1);
    assert!(client.call("REPLCONF ip-address a,port=9").error().contains("neither a host name"));
}

#[test]
fn a_replica_that_asks_for_replies_is_closed() {
    let (server, _) = start(&[]);
    let mut follower = Follower::synced(&server);
    follower.send("RESET");
    follower.read_to_close();
}

#[test]
fn a_replica_with_no_client_applies_a_flush() {
    let (primary, mut client) = start(&[]);
    let (replica, _) = start(&["--replicaof", "127.0.0.1", &primary.address().port().to_string()]);
    assert_eq!(client.pipeline(["SET a 1", "WAIT 1 0"])[1].integer(), 1);
    assert_eq!(client.pipeline(["FLUSHDB", "FLUSHALL", "WAIT 1 50000"])[2].integer(), 1);
    assert_eq!(replica.client().call("DBSIZE").integer(), 0);
}
