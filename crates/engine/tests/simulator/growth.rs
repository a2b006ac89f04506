//! Ten times the arguments or clients take about ten times the work. The measure is the bytes that
//! are allocated, which no other load on the machine changes.

use slotwise_testkit::encode;

use crate::calm::Calm;

const SMALL: usize = 200;
/// Buffers grow by doubling, so a size may catch them at their fullest or their emptiest.
const MOST_GROWTH: u64 = 25;

/// A command in which each `[...]` stands `size` times, with its `#` counting up.
fn expand(template: &str, size: usize) -> Vec<u8> {
    let mut line = String::new();
    for (index, piece) in template.split(['[', ']']).enumerate() {
        for turn in 0..if index % 2 == 1 { size } else { 1 } {
            line += &format!(" {}", piece.replace('#', &turn.to_string()));
        }
    }
    let line = line.replace('%', &size.to_string());
    line.split(';').flat_map(|one| encode(&Vec::from_iter(one.split_whitespace()))).collect()
}

/// Each step is a client's number and what it sends. There are `size` clients.
#[track_caller]
fn assert_linear(steps: &[(usize, &str)]) {
    for shards in [1, 4] {
        let [small, large] = [SMALL, 10 * SMALL].map(|size| {
            let mut server = Calm::new(shards, size);
            let inputs = Vec::from_iter(steps.iter().map(|(by, text)| (*by, expand(text, size))));
            let send = || inputs.iter().for_each(|(by, input)| server.send(*by, input));
            let bytes = allocation_counter::measure(send).bytes_total;
            let output = String::from_utf8(server.outputs.concat()).unwrap();
            assert_eq!(output.lines().find(|line| line.starts_with('-')), None, "{steps:?}");
            bytes
        });
        assert!(large <= small * MOST_GROWTH, "{steps:?}, {shards} shards: {small}, then {large}");
    }
}

#[test]
fn commands_with_many_arguments() {
    for commands in [
        "MSET [k# v]; MGET [k#]; DEL [k#]",
        "SADD s [m#]; ZADD z [# m#]; HSET h [f# v]; LPUSH l [e#]; XADD x * [f# v]",
        "[SADD k# a b#;] SINTER [k#]; SUNION [k#]; ZUNION % [k#]",
        "SUBSCRIBE [c#]; UNSUBSCRIBE",
        "WATCH [k#]; MULTI; [SET k# v;] EXEC",
        "EVAL return(KEYS) % [k#]",
    ] {
        assert_linear(&[(0, commands)]);
    }
}

#[test]
fn a_waiter_whose_keys_all_change_in_vain() {
    let add = "MULTI; [XADD x# 1-0 f v;] EXEC";
    assert_linear(&[(0, "XREAD BLOCK 0 STREAMS [x#] [5-0]"), (1, add)]);
}

#[test]
fn clients_killed_one_by_one() {
    assert_linear(&[(0, "[CLIENT KILL ID 1#;] PING")]);
}
