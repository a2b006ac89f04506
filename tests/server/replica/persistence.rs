//! A replica's own files.

use std::fs;

use slotwise_testkit::cluster::Node;
use slotwise_testkit::{Client, Contents, Port, Server, Value, wait_until};

use super::puppet::{EMPTY_SNAPSHOT, ID, Puppet, snapshot_of};
use crate::home::Home;
use crate::{PROGRAM, for_numbers, start};

const AOF: [&str; 4] = ["--appendonly", "yes", "--appendfsync", "always"];

#[test]
fn the_aof_holds_the_snapshot_and_the_stream_and_nothing_older() {
    let home = Home::new();
    let (replica, mut client) = home.start(&AOF);
    client.ok("SET older 1");
    let mut puppet = Puppet::of(&replica);
    puppet.sync(&snapshot_of(["SET base 1"]));
    puppet.apply(["SELECT 2", "MULTI", "RPUSH list a", "INCR count", "EXEC", "PUBLISH news 1"]);
    let synced = format!("FACK {}", puppet.offset);
    wait_until("all is synced", || puppet.hear().ends_with(&synced));
    let expected = Contents::of(&mut client);
    assert_eq!(expected.keys(), 3);
    drop(replica);
    Contents::of(&mut home.start(&AOF).1).assert_same(&expected, "after a kill");
}

#[test]
fn a_kill_during_a_full_sync_leaves_the_old_aof_whole() {
    let home = Home::new();
    let (replica, mut client) =
        home.start(&[&AOF[..], &["--repl-diskless-load", "flushdb"]].concat());
    client.ok("SET older 1");
    let (mut puppet, snapshot) = (Puppet::of(&replica), snapshot_of(["SET base 1"]));
    puppet.greet();
    puppet.begin_sync(Some(snapshot.len()));
    puppet.link().write(&snapshot[..snapshot.len() - 5]);
    client.wait_for_info("loading", 1);
    drop(replica);
    assert_eq!(home.start(&AOF).1.call("KEYS *").items(), [Value::bulk("older")]);
}

/// Has the server save a key, and then lose it to a full sync that breaks off.
fn emptied(home: &Home, flags: &[&str]) -> (Server, Client) {
    let (replica, mut client) = home.start(flags);
    client.pipeline(["SET older 1", "SAVE"]);
    let mut puppet = Puppet::of(&replica);
    puppet.sync(&EMPTY_SNAPSHOT[..12]);
    puppet.greet();
    assert_eq!(client.call("DBSIZE").integer(), 0);
    (replica, client)
}

#[test]
fn a_full_sync_that_breaks_off_leaves_the_files_as_they_were() {
    for flags in [&AOF[..], &["--save", "1 0"]] {
        let home = Home::new();
        let (mut replica, mut client) = emptied(&home, flags);
        client.send("SHUTDOWN");
        replica.wait_for_exit();
        assert_eq!(home.start(flags).1.call("KEYS *").items(), [Value::bulk("older")]);
    }
}

#[test]
fn a_promotion_after_a_broken_full_sync_starts_the_aof_again() {
    let home = Home::new();
    let (replica, mut client) = emptied(&home, &AOF);
    let replies = client.pipeline(["REPLICAOF NO ONE", "SET newer 1", "WAITAOF 1 0 0"]);
    assert_eq!(replies[2].items()[0].integer(), 1);
    drop(replica);
    assert_eq!(home.start(&AOF).1.call("KEYS *").items(), [Value::bulk("newer")]);
}

#[test]
fn a_restart_after_a_failed_command_needs_a_full_sync() {
    let home = Home::new();
    let (mut puppet, replica, mut client) = Puppet::with_replica(&home.flags(&[]));
    puppet.apply(["JSON.SET doc $ 1"]);
    replica.wait_for_log("CRITICAL");
    client.ok("SAVE");
    let port = client.replication("master_port");
    drop(replica);
    let _replica = home.start(&["--replicaof", "127.0.0.1", &port]);
    assert_eq!(puppet.greet(), "PSYNC ? -1");
}

#[test]
fn the_stream_waits_while_the_aof_cannot_be_written() {
    let (mut puppet, replica, mut client) = Puppet::with_replica(&AOF);
    wait_until("it has a base", || puppet.hear().contains("FACK"));
    replica.limit_file_size(Some(1 << 14));
    puppet.stream([format!("SET long {}", "x".repeat(1 << 15))]);
    client.wait_for_info("aof_last_write_status", "err");
    puppet.stream(["SET later 1"]);
    let read = puppet.offset.to_string();
    wait_until("it has read on", || client.replication("slave_read_repl_offset") == read);
    assert!(client.call("GET later").is_nil());
    client.ok("CONFIG SET replica-ignore-disk-write-errors yes");
    wait_until("it goes on", || !client.call("GET later").is_nil());
}

#[test]
fn after_a_clean_restart_it_offers_where_it_was() {
    let (home, saving) = (Home::new(), ["--save", "3600 1"]);
    let (mut puppet, mut replica, mut client) = Puppet::with_replica(&home.flags(&saving));
    puppet.apply(["SELECT 5", "SET hidden 1 PXAT 1"]);
    let port = client.replication("master_port");
    client.send("SHUTDOWN");
    replica.wait_for_exit();

    let (_replica, mut client) = home.start(&["--replicaof", "127.0.0.1", &port]);
    assert_eq!(puppet.greet(), format!("PSYNC {ID} {}", puppet.offset + 1));
    puppet.link().write("+CONTINUE\r\n");
    puppet.apply(["PERSIST hidden"]);
    client.ok("SELECT 5");
    assert_eq!(client.call("GET hidden"), Value::bulk("1"));
}

#[test]
fn a_snapshot_from_the_middle_of_a_round_claims_no_offset() {
    let home = Home::new();
    let (mut puppet, replica, mut client) =
        Puppet::with_replica(&home.flags(&["--save", "3600 1"]));
    puppet.apply(["SET a 1", "FLUSHALL", "SET b 1"]);
    let port = client.replication("master_port");
    drop(replica);
    let _replica = home.start(&["--replicaof", "127.0.0.1", &port]);
    assert_eq!(puppet.greet(), "PSYNC ? -1");
}

#[test]
fn save_points_count_a_full_sync() {
    let replica = start(&["--save", "1 100"]);
    let primary = start(&["--repl-diskless-sync-delay", "0"]);
    for_numbers(&mut primary.client(), 0..100, |number| format!("SET {number} 1"));
    replica.follow(&primary);
    wait_until("it has saved", || replica.dir().join("dump.rdb").exists());
}

#[test]
fn config_rewrite_keeps_the_role() {
    let home = Home::new();
    let file = home.path().join("slotwise.conf");
    fs::write(&file, "shards 2\n").unwrap();
    let restart = || {
        Server::start(PROGRAM, &[&[file.to_str().unwrap()], &home.flags(&[])[..]].concat()).unwrap()
    };
    let primary = start(&[]);
    let port = primary.address().port().to_string();
    for (target, role) in [(format!("127.0.0.1 {port}"), "slave"), ("NO ONE".into(), "master")] {
        let change = ["MULTI", &format!("SLAVEOF {target}"), "CONFIG REWRITE", "EXEC"];
        let replies = restart().client().pipeline(change);
        assert_eq!(replies[3].items(), [Value::ok(), Value::ok()]);
        assert_eq!(restart().client().call("ROLE").items()[0].text(), role);
    }
}

#[test]
fn config_rewrite_leaves_a_nodes_role_to_the_cluster() {
    let (home, bus, primary) = (Home::new(), Port::reserve().unwrap(), Node::start(PROGRAM, &[]));
    let file = home.path().join("slotwise.conf");
    fs::write(&file, format!("cluster-enabled yes\ncluster-port {}\n", bus.address().port()))
        .unwrap();
    let replica = Server::start(PROGRAM, &[file.to_str().unwrap()]).unwrap();
    let mut client = replica.client();
    client.ok(&format!("CLUSTER MEET 127.0.0.1 {} {}", primary.port(), primary.bus_port()));
    let replicate = format!("CLUSTER REPLICATE {}", primary.id);
    wait_until("it knows the primary", || client.call(&replicate) == Value::ok());
    client.wait_for_link("up");
    client.ok("CONFIG REWRITE");
    assert!(!fs::read_to_string(&file).unwrap().contains("replicaof"));
}
