//! FAILOVER between two of these servers.

use slotwise_testkit::{Client, Server, Signal, Value, wait_until};

use super::follower::Follower;
use super::start;

/// A primary and its replica, each with a client.
fn pair() -> [(Server, Client); 2] {
    let (mut primary, replica) = (start(&[]), start(&["--shards", "1"]));
    replica.0.follow(&primary.0);
    assert_eq!(primary.1.call("WAIT 1 0").integer(), 1);
    [primary, replica]
}

#[test]
fn the_two_change_places_with_no_full_sync_and_a_held_write_is_refused() {
    let [(primary, mut old), (replica, mut new)] = pair();
    replica.signal(Signal::STOP);
    old.ok("SET a 1");
    old.ok("FAILOVER");
    let mut writer = primary.client();
    writer.send("SET late 1");
    assert_eq!(old.info("master_failover_state").text(), "waiting-for-sync");
    assert_eq!(old.call("FAILOVER").error(), "ERR FAILOVER already in progress.");
    assert_eq!(
        old.call("REPLICAOF NO ONE").error(),
        "ERR REPLICAOF not allowed while failing over."
    );
    replica.signal(Signal::CONT);
    assert!(writer.read().error().starts_with("READONLY"));
    old.wait_for_info("master_failover_state", "no-failover");
    assert_eq!([old.info("role").text(), new.info("role").text()], ["slave", "master"]);
    assert_eq!(
        new.pipeline(["INCR a", "WAIT 1 0"]).iter().map(Value::integer).collect::<Vec<_>>(),
        [2, 1]
    );
    assert_eq!(old.call("GET a"), Value::bulk("2"));
    assert_eq!(new.info("sync_full").integer(), 0);
}

#[test]
fn keys_that_expire_meanwhile_are_left_to_the_new_primary() {
    let [(_primary, mut old), (replica, mut new)] = pair();
    replica.signal(Signal::STOP);
    old.pipeline(["MULTI", "SET brief 1 PX 20", "FAILOVER", "EXEC"]);
    wait_until("the key is hidden", || old.call("GET brief").is_nil());
    assert_eq!(old.call("DBSIZE").integer(), 1);
    replica.signal(Signal::CONT);
    wait_until("the key is gone", || old.call("DBSIZE").integer() == 0);
    assert_eq!(new.info("expired_keys").integer(), 1);
}

#[test]
fn a_timeout_or_abort_leaves_the_primary_as_it_was() {
    let [(primary, mut old), (replica, _)] = pair();
    replica.signal(Signal::STOP);
    old.ok("SET a 1");
    old.ok("FAILOVER TIMEOUT 20");
    old.ok("SET a 2");
    assert!(primary.log().contains("no replica caught up in time"));
    old.ok(&format!("FAILOVER TO 127.0.0.1 {}", replica.address().port()));
    old.ok("FAILOVER ABORT");
    old.ok("SET a 3");

    old.ok(&format!("FAILOVER TO 127.0.0.1 {} FORCE TIMEOUT 1", replica.address().port()));
    old.wait_for_info("master_failover_state", "failover-in-progress");
    old.ok("FAILOVER ABORT");
    old.ok("SET a 4");
    assert_eq!(old.info("role").text(), "master");
}

#[test]
fn a_target_that_refuses_gives_the_role_back() {
    let ((primary, mut old), (other, _)) = (start(&[]), start(&[]));
    let mut follower =
        Follower::connect(&primary, &format!("listening-port {}", other.address().port()));
    follower.begin_full_sync();
    follower.snapshot();
    follower.acknowledge();
    old.call("WAIT 1 0");
    assert_eq!(
        old.call("FAILOVER TO 127.0.0.1 2").error(),
        "ERR FAILOVER target HOST and PORT is not a replica."
    );
    old.ok("SET a 1");
    old.ok("FAILOVER");
    while follower.commands(1) != ["SET a 1"] {}
    follower.answer_next_request();
    old.wait_for_info("master_failover_state", "no-failover");
    assert!(primary.log().contains("refused to take over"));
    assert_eq!(old.call("INCR a").integer(), 2);
}
