//! What an operator does to a server on purpose.

use slotwise_testkit::cluster::Node;
use slotwise_testkit::{Value, wait_until};

use super::start_with_debug;
use crate::{PROGRAM, start};

#[test]
fn a_killed_subscriber_is_counted_by_no_later_publish() {
    let server = start(&[]);
    let mut admin = server.client();
    for _ in 0..50 {
        let mut listeners = [(); 3].map(|()| server.client());
        listeners.iter_mut().for_each(|listener| _ = listener.call("SUBSCRIBE news"));
        let replies =
            admin.pipeline(["CLIENT KILL TYPE pubsub", "PUBLISH news a", "PUBSUB CHANNELS"]);
        assert_eq!(replies[..2], [Value::Integer(3), Value::Integer(0)]);
        assert_eq!(replies[2].items(), []);
    }
}

#[test]
fn a_sleeping_replica_is_silent_towards_its_primary() {
    let primary = start(&["--repl-diskless-sync-delay", "0", "--shards", "1"]);
    let port = primary.address().port().to_string();
    let replica = start_with_debug(&["--replicaof", "127.0.0.1", &port]);
    let mut client = primary.client();
    client.ok("SET k v");
    assert_eq!(client.call("WAIT 1 0").integer(), 1);
    let mut sleeper = replica.client();
    sleeper.send("DEBUG SLEEP 100");
    // A replica that is awake reports every second, whether it has applied anything or not.
    wait_until("it lags", || {
        let line = client.info("slave0");
        super::figure(line.text(), "lag") >= 3.0
    });
}

/// The cores that do not run the command must send no ping either.
#[test]
fn a_sleeping_primary_is_silent_towards_its_replica() {
    let flags = ["--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"];
    let (primary, replica) = (start_with_debug(&flags), start(&["--shards", "1"]));
    replica.follow(&primary);
    let mut client = replica.client();
    client.wait_for_link("up");
    let mut sleeper = primary.client();
    sleeper.send("DEBUG SLEEP 100");
    wait_until("it hears nothing", || {
        client.replication("master_last_io_seconds_ago").parse::<i64>().unwrap() >= 3
    });
}

#[test]
fn a_sleeping_node_is_suspected_by_its_peer() {
    let flags =
        ["--shards", "2", "--cluster-node-timeout", "1500", "--enable-debug-command", "yes"];
    let [node, peer] = [(); 2].map(|()| Node::start(PROGRAM, &flags));
    node.meet(&peer);
    wait_until("they have met", || peer.view().iter().filter(|it| it.has("master")).count() == 2);
    let mut sleeper = node.client();
    sleeper.send("DEBUG SLEEP 100");
    wait_until("it is suspected", || peer.sees(&node).has("fail?"));
}

#[test]
fn a_pause_of_writes_lets_read_only_scripts_run_and_removes_no_expired_key() {
    let server = start(&[]);
    let mut client = server.client();
    client.pipeline(["MULTI", "SET k v PX 1", "CLIENT PAUSE 600000 WRITE", "EXEC"]);
    let script = r##"EVAL "#!lua flags=no-writes\nreturn redis.call('EXISTS', 'k')" 0"##;
    wait_until("the key is hidden", || client.call(script).integer() == 0);
    assert_eq!(client.pipeline(["MULTI", script, "EXEC"])[2].items(), [Value::Integer(0)]);
    assert_eq!(client.info("expired_keys").text(), "0");
    client.ok("CLIENT UNPAUSE");
    assert!(client.call("GET k").is_nil());
    assert_eq!(client.info("expired_keys").text(), "1");
}
