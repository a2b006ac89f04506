//! A replica that logs in as a user with few rights, and whose own rules don't touch the stream.

use slotwise_testkit::{Value, wait_until};

use super::log_in;
use crate::start;

#[test]
fn a_replica_needs_three_commands_and_applies_what_its_own_users_may_not() {
    let primary = start(&[
        "--shards",
        "2",
        "--repl-diskless-sync-delay",
        "0",
        "--requirepass",
        "secret",
        "--user replica on >hunter2 +psync +replconf +ping",
    ]);
    let mut writer = log_in(&primary, "default");
    writer.ok("SET early 1");
    let replica = start(&[
        "--replicaof",
        "127.0.0.1",
        &primary.address().port().to_string(),
        "--masteruser",
        "replica",
        "--masterauth",
        "hunter2",
        "--user default on nopass ~* +@all -@write",
        "--rename-command",
        "incr",
        "",
    ]);
    let mut reader = replica.client();
    wait_until("it has the snapshot", || reader.call("GET early") == Value::bulk("1"));
    writer.pipeline(["MULTI", "INCR late", "SET early 2", "EXEC"]);
    assert_eq!(writer.call("WAIT 1 0"), Value::Integer(1));
    assert_eq!(reader.call("MGET early late").items(), ["2", "1"].map(Value::bulk));
    assert_eq!(writer.call("ACL LOG").items(), []);

    // Its link is a connection of that user like any other.
    assert!(writer.call("CLIENT LIST TYPE replica").text().contains(" user=replica "));
    assert_eq!(writer.call("ACL DELUSER replica"), Value::Integer(1));
    wait_until("it is turned away", || writer.info("acl_access_denied_auth").integer() > 0);
    assert_eq!(reader.info("master_link_status").text(), "down");
    assert!(!(primary.log() + &replica.log()).contains("hunter2"));
}

#[test]
fn a_password_that_the_primary_quotes_back_is_not_logged() {
    let primary = start(&["--rename-command", "auth", ""]);
    let port = primary.address().port().to_string();
    let replica = start(&["--replicaof", "127.0.0.1", &port, "--masterauth", "hunter2"]);
    replica.wait_for_log("refused AUTH: ERR unknown command");
    assert!(!replica.log().contains("hunter2"), "{}", replica.log());
}
