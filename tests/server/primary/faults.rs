//! Replicas that stall, fall silent or go away, and a disk that is full.

use slotwise_testkit::{Client, Contents, Value};

use super::follower::{Follower, load};
use super::{overfill_sockets, start};
use crate::for_numbers;

fn write_megabytes(client: &mut Client, count: usize) {
    let command = slotwise_testkit::encode(&[&b"SET"[..], b"k", &vec![b'x'; 1 << 20]]);
    for _ in 0..count {
        client.write(&command);
        assert_eq!(client.read(), Value::ok());
    }
}

#[test]
fn a_stalled_replica_is_dropped_at_its_limit() {
    for limit in ["replica 8mb 0 0", "replica 0 2mb 1"] {
        let (server, mut client) = start(&[]);
        client.ok(&format!("CONFIG SET client-output-buffer-limit '{limit}'"));
        let mut stalled = Follower::synced(&server);
        write_megabytes(&mut client, 40);
        client.wait_for_info("connected_slaves", 0);
        stalled.read_to_close();
        assert_eq!(client.info("client_output_buffer_limit_disconnections").integer(), 1);
        assert!(client.info("mem_total_replication_buffers").integer() < 2 << 20);
        assert!(server.log().contains("too far behind"));
    }
}

#[test]
fn stalled_replicas_share_one_copy_for_which_nothing_is_evicted() {
    let (server, mut client) = start(&[]);
    let _stalled = [(); 4].map(|()| Follower::synced(&server));
    let limit = client.info("used_memory").integer() + (12 << 20);
    client.ok(&format!("CONFIG SET maxmemory {limit} maxmemory-policy allkeys-lru"));
    write_megabytes(&mut client, 48);
    assert_eq!(client.info("connected_slaves").integer(), 4);
    assert_eq!(client.info("evicted_keys").integer(), 0);
    assert!((12 << 20..49 << 20).contains(&client.info("mem_not_counted_for_evict").integer()));
    assert!(client.info("used_memory").integer() > limit);
    assert!(server.memory("VmRSS") < 140 << 20);
}

#[test]
fn writers_go_on_while_a_snapshot_stalls_and_it_still_arrives_whole() {
    let (server, mut client) = start(&[]);
    overfill_sockets(&mut client);
    let expected = Contents::of(&mut client);
    let mut follower = Follower::connect(&server, "capa eof");
    follower.begin_full_sync();
    for_numbers(&mut client, 0..400, |number| format!("SET big:{number} small"));
    Contents::of(&mut load(&follower.snapshot().0).2).assert_same(&expected, "the snapshot");
}

#[test]
fn old_values_count_towards_the_limit_of_a_stalled_snapshot() {
    let (server, mut client) = start(&[]);
    client.ok("CONFIG SET client-output-buffer-limit 'replica 4mb 0 0'");
    overfill_sockets(&mut client);
    let mut follower = Follower::connect(&server, "capa eof");
    follower.begin_full_sync();
    for_numbers(&mut client, 0..400, |number| format!("SET big:{number} small"));
    client.wait_for_info("connected_slaves", 0);
    follower.read_to_close();
    assert_eq!(client.call("BGSAVE").text(), "Background saving started");
}

#[test]
fn a_snapshot_goes_on_for_the_others_when_one_replica_stalls_or_leaves() {
    let (server, mut client) = start(&["--repl-timeout", "1"]);
    client.ok("CONFIG SET repl-diskless-sync-delay 3600 repl-diskless-sync-max-replicas 3");
    overfill_sockets(&mut client);
    let mut followers = [(); 3].map(|()| Follower::connect(&server, "capa eof"));
    followers.iter_mut().for_each(|follower| follower.send("PSYNC ? -1"));
    let [leaving, mut stalled, mut reading] = followers;
    reading.read_full_sync_header();
    drop(leaving);
    assert_eq!(load(&reading.snapshot().0).2.call("DBSIZE").integer(), 400);
    stalled.read_to_close();
    assert!(server.log().contains("takes no more of its snapshot"));
}

#[test]
fn a_silent_replica_is_dropped() {
    let (server, mut client) = start(&[]);
    let mut follower = Follower::synced(&server);
    client.ok("CONFIG SET repl-timeout 1");
    follower.read_to_close();
    assert!(server.log().contains("fallen silent"));
}

#[test]
fn a_full_disk_fails_the_sync_and_not_the_writes() {
    let (server, mut client) = start(&["--repl-diskless-sync", "no", "--rdbcompression", "no"]);
    client.call("SETRANGE k 1000000 x");
    server.limit_file_size(Some(100_000));
    let mut follower = Follower::connect(&server, "");
    follower.send("PSYNC ? -1");
    follower.read_to_close();
    assert!(server.log().contains("A full sync has failed"));
    client.ok("SET k small");
    assert_eq!(
        load(&{
            let mut follower = Follower::connect(&server, "");
            follower.begin_full_sync();
            follower.snapshot().0
        })
        .2
        .call("GET k"),
        Value::bulk("small")
    );
}
