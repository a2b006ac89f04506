//! Sets and hashes under requests that are too large for a transcript.

use slotwise_testkit::wait_until;

use crate::{assert_serves, for_numbers, start};

#[test]
fn an_absurd_number_of_random_picks_is_refused() {
    let server = start(&[]);
    let mut client = server.client();
    client.pipeline(["SADD set a", "HSET hash a 1"]);
    for command in ["SRANDMEMBER set", "HRANDFIELD hash"] {
        for count in [-10_000_001, -i64::MAX] {
            let reply = client.call(&format!("{command} {count}"));
            assert_eq!(reply.error(), "ERR value is out of range");
        }
    }
}

#[test]
fn a_value_repeated_past_the_output_limit_closes_only_that_connection() {
    let server = start(&["--client-output-buffer-limit", "normal", "4mb", "0", "0"]);
    let mut other = server.client();
    other.call(&format!("HSET hash a {}", "v".repeat(1 << 20)));
    let fields = " a".repeat(100_000);
    for command in [
        "HRANDFIELD hash -10000000 WITHVALUES".to_owned(),
        format!("HMGET hash{fields}"),
        format!("HGETEX hash FIELDS 100000{fields}"),
    ] {
        let mut client = server.client();
        client.send(&command);
        assert_eq!(client.read_to_close(), []);
        assert_serves(&mut other);
    }
}

#[test]
fn many_fields_expiring_together_go_though_nobody_reads_them() {
    let server = start(&[]);
    let mut client = server.client();
    // Time stands still within a transaction, so these all get the same deadline.
    client.ok("MULTI");
    for_numbers(&mut client, 0..20_000, |n| format!("HSETEX hash PX 1 FIELDS 1 {n} v"));
    client.call("DBSIZE");
    assert_eq!(client.call("EXEC").items()[20_000].integer(), 1);
    wait_until("the hash is gone", || client.call("DBSIZE").integer() == 0);
}
