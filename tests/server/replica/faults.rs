//! Primaries that break off, talk nonsense or fall silent.

use slotwise_testkit::{Client, Value, wait_until};

use super::puppet::{END_MARK, ID, Puppet, snapshot_of};
use crate::start;

const KEYS: usize = 20_000;

fn large_snapshot() -> Vec<u8> {
    snapshot_of([format!("EVAL \"for n = 1, {KEYS} do redis.call('SET', n, n) end\" 0")])
}

fn wait_for_keys(client: &mut Client, count: usize) {
    wait_until("it serves its keys", || client.call("DBSIZE") == Value::Integer(count as i64));
}

#[test]
fn half_a_snapshot_is_never_served() {
    let snapshot = large_snapshot();
    for (mode, is_counted, keeps_old_data) in [
        ("disabled", true, true),
        ("disabled", false, true),
        ("swapdb", false, true),
        ("on-empty-db", true, true),
        ("flushdb", true, false),
        ("flushdb", false, false),
    ] {
        let replica = start(&["--repl-diskless-load", mode]);
        let (mut client, mut earlier) = (replica.client(), replica.client());
        client.ok("SET old 1");
        earlier.pipeline(["MULTI", "DBSIZE"]);
        let (mut puppet, len) = (Puppet::of(&replica), is_counted.then_some(snapshot.len()));
        puppet.greet();
        puppet.begin_sync(len);
        puppet.link().write(&snapshot[..snapshot.len() - 100]);
        wait_until("most has come", || {
            let read = client.replication("master_sync_read_bytes");
            read.parse().is_ok_and(|read: usize| read > snapshot.len() - 200)
        });
        if keeps_old_data {
            assert_eq!(client.call("MGET old 1").to_string(), "1) \"1\"\n2) (nil)", "{mode}");
        } else {
            assert!(client.call("GET 1").error().starts_with("LOADING"));
            assert!(earlier.call("EXEC").error().contains("LOADING"));
        }

        let request = puppet.greet();
        assert_eq!(request, "PSYNC ? -1");
        assert_eq!(client.call("DBSIZE").integer(), i64::from(keeps_old_data), "{mode}");
        puppet.begin_sync(len);
        let end_mark = if is_counted { "" } else { END_MARK };
        puppet.link().write([&snapshot, end_mark.as_bytes()].concat());
        puppet.apply(["SET later 1"]);
        assert_eq!(client.call("DBSIZE").integer(), KEYS as i64 + 1, "{mode}");
        assert!(client.call("GET old").is_nil());
    }
}

#[test]
fn a_damaged_snapshot_leaves_no_data_and_no_history() {
    let (mut puppet, replica, mut client) = Puppet::with_replica(&[]);
    let sound = large_snapshot();
    let mut damaged = sound.clone();
    *damaged.last_mut().unwrap() ^= 1;
    for (snapshot, cause) in [
        (&damaged[..], "checksum"),
        (&sound[..sound.len() / 2], "cannot be loaded"),
        (&[&sound[..], b"more"].concat(), "4 bytes follow its end"),
    ] {
        puppet.sync(snapshot);
        replica.wait_for_log(cause);
        assert_eq!(puppet.greet(), "PSYNC ? -1");
        assert_eq!(client.call("DBSIZE").integer(), 0);
        assert_eq!(client.replication("slave_repl_offset"), "0", "Sentinel would prefer it");
    }
    puppet.sync(&sound);
    wait_for_keys(&mut client, KEYS);
}

#[test]
fn a_link_cut_inside_a_transaction_resumes_before_it() {
    let (mut puppet, _replica, mut client) = Puppet::with_replica(&[]);
    puppet.apply(["SELECT 3", "SET a 1"]);
    let offset = puppet.offset;
    puppet.stream(["MULTI", "INCR a", "SELECT 4"]);
    puppet.link().write("*2\r\n$4\r\nIN");
    assert_eq!(puppet.greet(), format!("PSYNC {ID} {}", offset + 1));
    assert_eq!(client.replication("master_link_status"), "down");
    client.ok("SELECT 3");
    assert_eq!(client.call("GET a"), Value::bulk("1"));

    let new_id = "b".repeat(40);
    puppet.offset = offset;
    puppet.link().write(format!("+CONTINUE {new_id}\r\n"));
    puppet.apply(["MULTI", "INCR a", "SELECT 4", "INCR a", "EXEC"]);
    assert_eq!(client.call("GET a"), Value::bulk("2"));
    assert_eq!(client.replication("master_replid"), new_id);
    assert_eq!(client.replication("master_replid2"), ID);
}

#[test]
fn garbage_drops_the_link_and_asks_for_a_full_sync() {
    let (mut puppet, replica, mut client) = Puppet::with_replica(&[]);
    puppet.apply(["SET a 1"]);
    puppet.link().write("FLUSHALL\r\n");
    replica.wait_for_log("\"FLUSHALL\\r\\n\" in place of a command");
    assert_eq!(puppet.greet(), "PSYNC ? -1");
    assert_eq!(client.call("GET a"), Value::bulk("1"));
}

#[test]
fn silence_drops_the_link() {
    let (mut puppet, replica, mut client) = Puppet::with_replica(&[]);
    client.ok("CONFIG SET repl-timeout 1 replica-serve-stale-data no");
    replica.wait_for_log("nothing came for 1 s (repl-timeout)");
    client.wait_for_link("down");
    assert!(client.call("GET a").error().starts_with("MASTERDOWN"));
    client.ok("CONFIG SET repl-timeout 60");
    assert!(puppet.greet().starts_with(&format!("PSYNC {ID}")));
}

#[test]
fn a_command_that_fails_is_loud_and_the_rest_is_applied() {
    let (mut puppet, mut replica, mut client) = Puppet::with_replica(&[]);
    puppet.apply(["SET a text", "INCR a", "SHUTDOWN", "JSON.SET doc $ 1", "SET b 1"]);
    assert_eq!(client.call("GET b"), Value::bulk("1"));
    assert_eq!(client.replication("replica_failed_commands"), "3");
    assert_eq!(client.info("unexpected_error_replies").integer(), 3);
    client.ok("CONFIG RESETSTAT");
    assert_eq!(client.info("unexpected_error_replies").integer(), 0);
    let latest = client.replication("replica_last_failure");
    assert!(latest.starts_with("JSON.SET: ERR unknown command"), "{latest}");
    replica.wait_for_log("incr: ERR value is not an integer");

    client.ok("CONFIG SET propagation-error-behavior panic");
    puppet.stream(["LPUSH a 1"]);
    assert!(!replica.wait_for_exit().success());
    assert!(replica.log().contains("lpush: WRONGTYPE"));
}
