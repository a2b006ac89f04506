//! What an operator does to a server on purpose.

use slotwise_testkit::{Value, wait_until};

use super::start_with_debug;
use crate::start;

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
