//! Redirections, and moving keys between nodes.

mod migrate;

use slotwise_testkit::cluster::dialogue::{brief, play};
use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::{SHARD_COUNTS, wait_until};

use crate::PROGRAM;

/// A cluster of one node.
fn whole(flags: &[&str]) -> Node {
    let node = Node::start(PROGRAM, &[&["--shards", "4"], flags].concat());
    node.ok("CLUSTER ADDSLOTSRANGE 0 16383");
    wait_until("it is up", || node.is_up());
    node
}

#[test]
fn one_node_answers_as_redis_does() {
    for shards in SHARD_COUNTS {
        play(
            include_str!("../../dialogues/alone.txt"),
            &[Node::start(PROGRAM, &["--shards", shards])],
        );
    }
}

#[test]
fn a_slot_moves_as_in_redis() {
    let nodes = SHARD_COUNTS.iter().rev().map(|shards| Node::start(PROGRAM, &["--shards", shards]));
    play(include_str!("../../dialogues/moving.txt"), &Cluster::form(nodes.collect(), 2).nodes);
}

#[test]
fn a_replica_serves_reads_as_in_redis() {
    let cluster = Cluster::start(PROGRAM, 2, 1, &["--shards", "3"]);
    play(include_str!("../../dialogues/replica.txt"), &cluster.nodes);
}

#[test]
fn keys_that_had_yet_to_move_outlast_a_claim_on_their_slot() {
    let cluster = Cluster::start(PROGRAM, 2, 0, &["--shards", "2"]);
    let dialogue = "\
a> SET bar 1 => OK
b> CLUSTER SETSLOT 5061 IMPORTING $a => OK
a> CLUSTER SETSLOT 5061 MIGRATING $b => OK
b> CLUSTER SETSLOT 5061 NODE $b => OK
a> until GET bar => MOVED 5061 @b
a> MIGRATE %b bar 0 60000 => OK
b> GET bar => 1";
    play(dialogue, &cluster.nodes);
}

#[test]
fn a_script_with_keys_keeps_to_their_slot_and_borrows_one_shard() {
    let node = whole(&[]);
    let (mut client, script) =
        (node.client(), r#"EVAL "return redis.call('incr', ARGV[1])" 1 bar"#);
    assert_eq!(client.call(&format!("{script} {{bar}}n")).integer(), 1);
    let loans = client.info("total_loans");
    assert_eq!(client.call(&format!("{script} {{bar}}n")).integer(), 2);
    let strayed = brief(&client.call(&format!("{script} foo")));
    assert!(strayed.contains("do not hash to the same slot"), "{strayed}");
    // INFO itself borrows every shard.
    assert_eq!(client.info("total_loans").integer(), loans.integer() + 1);
}

#[test]
fn any_range_of_slots_uses_every_shard() {
    let node = whole(&[]);
    let mut client = node.client();
    for key in (0..4000).map(|number| format!("key:{number}")).collect::<Vec<_>>().chunks(1000) {
        let slots = client.pipeline(key.iter().map(|key| format!("CLUSTER KEYSLOT {key}")));
        let low = key.iter().zip(slots).filter(|(_, slot)| slot.integer() < 1000);
        client.pipeline(low.map(|(key, _)| format!("SET {key} 1")));
    }
    let info = client.call("INFO shards");
    let counts = info.text().split(":keys=").skip(1).map(|rest| rest.split(',').next().unwrap());
    assert_eq!(counts.filter(|keys| keys.parse::<u32>().unwrap() > 20).count(), 4, "{info:?}");
}

#[test]
fn slots_are_counted_and_weighed_across_a_restart() {
    let mut node = whole(&["--cluster-slot-stats-enabled", "yes"]);
    node.client().pipeline((0..3000).map(|number| format!("SET {{bar}}{number} value")));
    node.client().pipeline((0..500).map(|number| format!("RPUSH foo element-{number}")));
    let top = |node: &Node, metric| {
        let rows = node.call(&format!("CLUSTER SLOT-STATS ORDERBY {metric} LIMIT 2"));
        let figure = |row: &[_]| -> Vec<i64> {
            let figures = slotwise_testkit::Value::items(&row[1]).iter().skip(1).step_by(2);
            [&row[0]].into_iter().chain(figures).map(|number| number.integer()).collect()
        };
        rows.items().iter().map(|row| figure(row.items())).collect::<Vec<_>>()
    };
    assert!(top(&node, "cpu-usec").iter().all(|row| row[3] > 0 && row[4] > row[5]));
    node.ok("SAVE");
    node.restart();
    wait_until("it is up", || node.is_up());
    let rows = top(&node, "memory-bytes");
    assert_eq!((&rows[0][..2], &rows[1][..2]), (&[5061, 3000][..], &[12182, 1][..]));
    assert!((3000 * 16..3000 * 40).contains(&rows[0][2]) && rows[1][2] > 5000, "{rows:?}");
    let mut listed = node.call("CLUSTER GETKEYSINSLOT 5061 5000").items().to_vec();
    listed.sort();
    listed.dedup();
    assert_eq!(listed.len(), 3000);
}
