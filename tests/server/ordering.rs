//! What a reader may see while another client writes across shards.

use std::sync::Arc;
use std::thread;

use slotwise_testkit::{Client, Value};

use crate::{SPREAD, start};

const READERS: usize = 3;
const ROUNDS: usize = 400;

/// Runs `write` for each round, while several other clients run `check` without a pause.
fn race(
    setup: &str,
    write: impl Fn(&mut Client, usize) + Sync,
    check: impl Fn(&mut Client) + Sync,
) {
    let server = start(&[]);
    server.client().ok(setup);
    thread::scope(|scope| {
        let readers: Vec<_> = (0..READERS).map(|_| server.client()).collect();
        // Dropped when the writer ends, by a panic too, which stops the readers.
        let writing = Arc::new(());
        for mut reader in readers {
            let (writing, check) = (Arc::downgrade(&writing), &check);
            scope.spawn(move || {
                check(&mut reader);
                while writing.strong_count() > 0 {
                    check(&mut reader);
                }
            });
        }
        let mut writer = server.client();
        (0..ROUNDS).for_each(|round| write(&mut writer, round));
    });
}

fn snapshots(client: &mut Client) -> Vec<Value> {
    client.pipeline(["MGET b c d a"; 4])
}

fn integers(reply: &Value) -> Vec<i64> {
    reply.items().iter().map(Value::integer).collect()
}

#[test]
fn a_pipeline_takes_effect_in_the_order_sent() {
    race(
        "MSET b 0 c 0 d 0 a 0",
        |writer, round| {
            let replies = writer.pipeline(SPREAD.repeat(8).iter().map(|key| format!("INCR {key}")));
            assert_eq!(replies.last().unwrap().integer(), 8 * (round as i64 + 1));
        },
        |reader| {
            for counts in snapshots(reader).iter().map(integers) {
                assert!(counts.is_sorted_by(|earlier, later| earlier >= later), "{counts:?}");
                assert!(counts[0] - counts[3] <= 1, "{counts:?}");
            }
        },
    );
}

#[test]
fn nobody_sees_half_an_mset() {
    race(
        "MSET b 0 c 0 d 0 a 0",
        |writer, round| {
            let values = round * 8..(round + 1) * 8;
            writer.pipeline(values.map(|n| format!("MSET b {n} c {n} d {n} a {n}")));
        },
        |reader| {
            for values in snapshots(reader).iter().map(integers) {
                assert_eq!(values, [values[0]; 4]);
            }
        },
    );
}

#[test]
fn a_renamed_value_is_always_in_exactly_one_place() {
    race(
        "SET b token",
        |writer, _| {
            let replies = writer.pipeline(["RENAME b c", "RENAME c d", "RENAME d a", "RENAME a b"]);
            assert_eq!(replies, vec![Value::ok(); 4]);
        },
        |reader| {
            for places in snapshots(reader) {
                assert_eq!(places.items().iter().filter(|place| !place.is_nil()).count(), 1);
            }
            assert_eq!(reader.call("DBSIZE").integer(), 1);
        },
    );
}

#[test]
fn what_one_client_was_told_another_sees() {
    let server = start(&[]);
    let mut clients: Vec<_> = (0..5).map(|_| server.client()).collect();
    for round in 0..ROUNDS {
        let key = SPREAD[round % SPREAD.len()];
        clients[round % 5].ok(&format!("SET {key} {round}"));
        assert_eq!(clients[(round + 1) % 5].call(&format!("GET {key}")).integer(), round as i64);
    }
}

#[test]
fn of_two_rival_msetnx_exactly_one_wins() {
    let server = start(&[]);
    let claim = |owner: &str| {
        let claims = (0..ROUNDS).map(|n| format!("MSETNX x{n} {owner} y{n} {owner} z{n} {owner}"));
        server.client().pipeline(claims)
    };
    let (first, second) = thread::scope(|scope| {
        let first = scope.spawn(|| claim("first"));
        (claim("second"), first.join().unwrap())
    });
    assert!(first.iter().zip(&second).all(|(one, other)| one.integer() + other.integer() == 1));
}
