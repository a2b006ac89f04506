//! Keys that nobody reads again are reclaimed.

use slotwise_testkit::{SHARD_COUNTS, wait_until};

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
