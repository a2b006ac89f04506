//! Groups of slotwise servers that change their roles.

use slotwise_testkit::{Contents, Server, Value};

use crate::home::Home;
use crate::{for_numbers, start};

const QUICK: [&str; 2] = ["--repl-diskless-sync-delay", "0"];

fn node(shards: &str) -> Server {
    start(&[&QUICK[..], &["--shards", shards]].concat())
}

fn write(primary: &Server, list: &str) {
    for_numbers(&mut primary.client(), 0..200, |number| {
        format!("RPUSH {list}:{} {number}", number % 9)
    });
}

#[track_caller]
fn assert_in_step(replica: &Server, primary: &Server) {
    replica.catch_up(primary);
    Contents::of(&mut replica.client())
        .assert_same(&Contents::of(&mut primary.client()), "replica");
}

/// How many full syncs it has served, and how many partial ones.
fn syncs(primary: &Server) -> [i64; 2] {
    ["sync_full", "sync_partial_ok"].map(|field| primary.client().info(field).integer())
}

#[test]
fn a_chain_passes_the_stream_on_with_its_database() {
    let [first, second, third] = ["2", "3", "1"].map(node);
    second.follow(&first);
    second.catch_up(&first);
    let mut client = first.client();
    client.pipeline(["SELECT 7", "SET a 1"]);
    second.catch_up(&first);
    third.follow(&second);
    third.catch_up(&first);
    client.ok("SET b 1");
    write(&first, "list");
    assert_in_step(&third, &first);

    second.client().ok("REPLICAOF NO ONE");
    write(&second, "later");
    assert_in_step(&third, &second);
    assert_eq!(syncs(&second), [1, 1]);
}

#[test]
fn after_a_promotion_the_old_primary_and_its_replicas_resume() {
    let [old, new, other] = ["2", "4", "1"].map(node);
    [&new, &other].iter().for_each(|replica| replica.follow(&old));
    [&new, &other].iter().for_each(|replica| replica.catch_up(&old));
    // A ping after the promotion would part the histories.
    old.client().ok("CONFIG SET repl-ping-replica-period 3600");
    write(&old, "before");
    [&new, &other].iter().for_each(|replica| replica.catch_up(&old));
    new.client().ok("REPLICAOF NO ONE");
    write(&new, "after");
    for replica in [&other, &old] {
        replica.follow(&new);
        assert_in_step(replica, &new);
    }
    assert_eq!(syncs(&new), [0, 2]);
    let hello = old.client().call("HELLO");
    assert!(hello.items().windows(2).any(|pair| pair == ["role", "replica"].map(Value::bulk)));
}

#[test]
fn a_replica_that_has_failed_a_command_refuses_to_take_over() {
    let (primary, replica) = (node("2"), start(&["--databases", "4"]));
    replica.follow(&primary);
    replica.catch_up(&primary);
    let mut client = primary.client();
    client.pipeline(["SELECT 9", "SET a 1"]);
    replica.wait_for_log("A command from the primary has failed");
    client.ok("FAILOVER");
    primary.wait_for_log("the replica has refused to take over");
    assert_eq!(client.call("INCR a").integer(), 2);

    replica.client().ok("REPLICAOF NO ONE");
    replica.wait_for_log("Commands from the old primary have failed here");
}

#[test]
fn a_primary_that_went_on_alone_loses_those_writes_to_a_full_sync() {
    let [old, new] = ["2", "4"].map(node);
    new.follow(&old);
    new.catch_up(&old);
    new.client().ok("REPLICAOF NO ONE");
    write(&old, "lost");
    write(&new, "kept");
    old.follow(&new);
    assert_in_step(&old, &new);
    assert_eq!(syncs(&new), [1, 0]);
}

#[test]
fn a_primary_that_restarts_cleanly_is_resumed() {
    let (home, replica) = (Home::new(), node("3"));
    let (mut primary, mut client) = home.start(&QUICK);
    replica.follow(&primary);
    replica.catch_up(&primary);
    write(&primary, "list");
    client.send("SHUTDOWN SAVE");
    primary.wait_for_exit();
    let (primary, _) = home.start(&QUICK);
    write(&primary, "list");
    replica.follow(&primary);
    assert_in_step(&replica, &primary);
    assert_eq!(syncs(&primary), [0, 1]);
}

#[test]
fn a_trim_that_passes_unacknowledged_entries_goes_as_far_on_the_replica() {
    let [primary, replica] = ["1", "2"].map(node);
    for server in [&primary, &replica] {
        server.client().ok("CONFIG SET stream-node-max-entries 3");
    }
    replica.follow(&primary);
    replica.catch_up(&primary);
    let mut client = primary.client();
    for_numbers(&mut client, 1..10, |number| format!("XADD log {number}-0 f v"));
    client.pipeline([
        "XGROUP CREATE log g 0",
        "XREADGROUP GROUP g c STREAMS log >",
        "XACK log g 5-0",
    ]);
    assert_eq!(client.call("XTRIM log MAXLEN 1 ACKED").integer(), 1);
    replica.catch_up(&primary);
    assert_eq!(replica.client().call("XRANGE log - +"), client.call("XRANGE log - +"));
}

#[test]
fn the_link_is_a_client_that_only_a_kill_of_its_type_closes() {
    let [primary, replica] = ["1", "2"].map(node);
    replica.follow(&primary);
    replica.catch_up(&primary);
    let mut client = replica.client();
    client.call("CLIENT KILL TYPE normal");
    let line = client.call("CLIENT LIST TYPE master");
    assert!(line.text().contains(&format!(" addr={} ", primary.address())), "{line}");
    assert!(line.text().contains(" flags=M "), "{line}");
    assert_eq!(client.call("CLIENT KILL TYPE master").integer(), 1);
    replica.wait_for_log("stream resumes");
    write(&primary, "list");
    assert_in_step(&replica, &primary);
    assert_eq!(syncs(&primary), [1, 1]);
}

#[test]
fn it_logs_in_and_announces_itself_as_the_settings_say() {
    let (primary, replica) = (node("1"), start(&["--replica-announce-port", "1234"]));
    let (mut operator, mut client) = (primary.client(), replica.client());
    operator.ok("ACL SETUSER copier on >right +psync +replconf +ping");
    operator.ok("CONFIG SET requirepass other");
    client.ok("CONFIG SET masteruser copier masterauth wrong replica-announce-ip replica.example");
    replica.follow(&primary);
    replica.wait_for_log("refused AUTH: WRONGPASS");
    client.ok("CONFIG SET masterauth right");
    client.wait_for_link("up");
    let seen = operator.replication("slave0");
    assert!(seen.starts_with("ip=replica.example,port=1234,"), "{seen}");
}
