//! Keys that nobody reads again are reclaimed.

use slotwise_testkit::{SHARD_COUNTS, Value, wait_until};

use crate::{for_numbers, start};

#[test]
fn many_keys_expiring_together_go_while_clients_are_served() {
    const KEYS: usize = 100_000;
    for shards in SHARD_COUNTS {
        let server = start(&["--shards", shards]);
        let mut client = server.client();
        for_numbers(&mut client, 0..100, |n| format!("SET lasting:{n} v EX 10000"));
        // Time stands still within a transaction, so these all get the same deadline.
        client.ok("MULTI");
        for_numbers(&mut client, 0..KEYS, |n| format!("SET brief:{n} v PX 1"));
        assert_eq!(client.call("EXEC").items().len(), KEYS);
        wait_until("only the lasting keys are left", || client.call("DBSIZE").integer() == 100);
        assert_eq!(client.info("expired_keys").integer(), KEYS as i64);
    }
}

#[test]
fn clients_are_served_between_the_slices_of_a_mass_expiry() {
    const KEYS: usize = 50_000;
    let server = start(&["--shards", "1", "--enable-debug-command", "yes"]);
    let mut client = server.client();
    client.ok("DEBUG SET-ACTIVE-EXPIRE 0");
    for_numbers(&mut client, 0..KEYS, |n| format!("SET {n} v PX 1"));
    client.ok("DEBUG SLEEP 0.005");
    // INFO has a round to itself, so each DBSIZE is in another.
    let probes = ["INFO cluster", "DBSIZE"].repeat(20);
    let replies = client.pipeline([vec!["DEBUG SET-ACTIVE-EXPIRE 1"], probes].concat());
    let sizes: Vec<_> = replies.iter().skip(2).step_by(2).map(Value::integer).collect();
    assert!(sizes.iter().any(|size| (1..KEYS as i64).contains(size)), "{sizes:?}");
}

#[test]
fn an_idle_server_wakes_to_expire_keys_in_any_database() {
    let server = start(&["--notify-keyspace-events", "Ex"]);
    let (mut writer, mut listener) = (server.client(), server.client());
    listener.call("SUBSCRIBE __keyevent@9__:expired");
    writer.ok("SELECT 9");
    for_numbers(&mut writer, 0..20, |n| format!("SET {n} v PX 50"));
    let mut expired: Vec<_> = (0..20).map(|_| listener.read().items()[2].integer()).collect();
    expired.sort_unstable();
    assert_eq!(expired, Vec::from_iter(0..20));
}
