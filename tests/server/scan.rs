//! SCAN returns every key that is there from its first call to its last.

use std::collections::BTreeSet;

use slotwise_testkit::{Client, SHARD_COUNTS};

use crate::{for_numbers, start};

const STEADY_KEYS: usize = 2000;
const PASSING_KEYS: usize = 40_000;
/// How many keys come or go between two calls.
const STEP: usize = 1000;

/// Scans to the end while `change` is applied to the passing keys, a step after each call.
fn assert_scan_is_complete(client: &mut Client, change: impl Fn(usize) -> String) {
    let mut steps = (0..PASSING_KEYS).step_by(STEP);
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    loop {
        let reply = client.call(&format!("SCAN {cursor} MATCH steady:* COUNT 40"));
        seen.extend(reply.items()[1].items().iter().cloned());
        cursor = reply.items()[0].text().to_owned();
        if cursor == "0" {
            break;
        }
        if let Some(first) = steps.next() {
            for_numbers(client, first..first + STEP, &change);
        }
    }
    assert_eq!(steps.next(), None, "the scan ended before the table had changed size");
    assert_eq!(seen.len(), STEADY_KEYS);
}

#[test]
fn no_key_is_missed_while_the_table_grows_and_shrinks() {
    for shards in SHARD_COUNTS {
        let server = start(&["--shards", shards]);
        let mut client = server.client();
        for_numbers(&mut client, 0..STEADY_KEYS, |n| format!("SET steady:{n} v"));
        assert_scan_is_complete(&mut client, |n| format!("SET passing:{n} v"));
        assert_scan_is_complete(&mut client, |n| format!("DEL passing:{n}"));
    }
}
