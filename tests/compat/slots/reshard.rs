//! Stock `redis-cli --cluster` moves slots while clients write.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::{Client, SetOnDrop, Value, wait_until};

use crate::{SLOTWISE, output_of, peer, peer_tool};

/// The tools move the lowest slots first, so the keys are put among these.
const BUSY_SLOTS: i64 = 40;

/// `--cluster` with this subcommand, on the first node. It must succeed.
fn cli(cluster: &Cluster, subcommand: &str, options: &str) {
    let mut command = peer_tool("REDIS_SERVER", "redis-cli");
    command.args(["--cluster", subcommand, &format!("127.0.0.1:{}", cluster[0].port())]);
    output_of(command.arg("--cluster-yes").args(options.split_whitespace()));
    cluster.settle();
}

/// A client that follows redirections, and starts each command at the same node.
struct Follower(u16, HashMap<u16, Client>);

impl Follower {
    fn of(node: &Node) -> Self {
        Self(node.port(), HashMap::new())
    }

    fn call(&mut self, line: &str) -> Value {
        let (mut port, mut asks, mut reply) = (self.0, false, Value::Null);
        wait_until(line, || {
            for _ in 0..3 {
                let connect = || Client::connect(("127.0.0.1", port)).unwrap();
                let lines = asks.then_some("ASKING").into_iter().chain([line]);
                reply = self.1.entry(port).or_insert_with(connect).pipeline(lines).pop().unwrap();
                let Value::Error(error) = &reply else { return true };
                (port, asks) = match error.split([' ', ':']).collect::<Vec<_>>()[..] {
                    [code @ ("MOVED" | "ASK"), _, _, to] => (to.parse().unwrap(), code == "ASK"),
                    ["TRYAGAIN", ..] => (self.0, false),
                    _ => panic!("{line}: {error}"),
                };
            }
            false
        });
        reply
    }
}

/// Keys in the lowest slots, several in each.
fn busy_keys(node: &Node) -> Vec<String> {
    let slots = node.client().pipeline((0..10_000).map(|tag| format!("CLUSTER KEYSLOT {tag}")));
    let tags = (0..).zip(slots).filter(|(_, slot)| slot.integer() < BUSY_SLOTS);
    tags.flat_map(|(tag, _)| (0..15).map(move |number| format!("{{{tag}}}{number}"))).collect()
}

fn total_keys(cluster: &Cluster) -> usize {
    cluster.nodes.iter().map(|node| node.call("DBSIZE").integer() as usize).sum()
}

/// Runs `work` while counters are raised in turn. Each reply must be the next number.
fn under_load(cluster: &Cluster, work: impl FnOnce()) {
    let (keys, is_over) = (busy_keys(&cluster[0]), AtomicBool::new(false));
    cluster[0].client().pipeline(keys.iter().map(|key| format!("SET {key} 0")));
    thread::scope(|scope| {
        for share in keys.chunks(keys.len().div_ceil(2)) {
            let (mut client, is_over) = (Follower::of(&cluster[0]), &is_over);
            scope.spawn(move || {
                for round in 1.. {
                    let is_last = is_over.load(Relaxed);
                    for key in share {
                        assert_eq!(client.call(&format!("INCR {key}")).integer(), round, "{key}");
                    }
                    if is_last {
                        break;
                    }
                }
            });
        }
        let _stop = SetOnDrop(&is_over);
        work();
    });
    assert_eq!(total_keys(cluster), keys.len());
}

/// The busy slots go round all nodes, and back by a rebalance.
fn reshard_and_rebalance(nodes: Vec<Node>) {
    let cluster = Cluster::form(nodes, 3);
    under_load(&cluster, || {
        for (from, to) in [(0, 1), (1, 2)] {
            let (source, target) = (&cluster[from].id, &cluster[to].id);
            let options = format!(
                "--cluster-from {source} --cluster-to {target} --cluster-slots {BUSY_SLOTS}"
            );
            cli(&cluster, "reshard", &options);
            assert_eq!(cluster[from].call("DBSIZE").integer(), 0);
        }
        cli(&cluster, "rebalance", "--cluster-threshold 0.1");
    });
    assert!(cluster[0].call("DBSIZE").integer() > 0);
    cli(&cluster, "check", "");
}

fn slotwise(flags: &[&str]) -> Node {
    Node::start(SLOTWISE, &[&["--shards", "2"], flags].concat())
}

#[test]
fn slots_move_under_load_among_slotwise_nodes() {
    reshard_and_rebalance((0..3).map(|_| slotwise(&[])).collect());
}

#[test]
fn slots_move_under_load_to_and_from_redis() {
    reshard_and_rebalance(vec![
        slotwise(&[]),
        Node::start(peer("REDIS_SERVER"), &[]),
        slotwise(&[]),
    ]);
}

#[test]
fn slots_move_under_load_to_and_from_valkey() {
    reshard_and_rebalance(vec![
        slotwise(&[]),
        Node::start(peer("VALKEY_SERVER"), &[]),
        slotwise(&[]),
    ]);
}

/// Slot 5061 is half moved when `victim` is killed. One key has reached the target, but the source
/// has not heard so.
fn fix_after_a_kill(nodes: Vec<Node>, victim: usize) {
    let mut cluster = Cluster::form(nodes, 3);
    let (source, target) = (&cluster[0], &cluster[1]);
    source.client().pipeline((0..200).map(|number| format!("SET {{bar}}{number} {number}")));
    target.ok(&format!("CLUSTER SETSLOT 5061 IMPORTING {}", source.id));
    source.ok(&format!("CLUSTER SETSLOT 5061 MIGRATING {}", target.id));
    let half: Vec<_> = (0..100).map(|number| format!("{{bar}}{number}")).collect();
    let migrate = format!(r#"MIGRATE 127.0.0.1 {} "" 0 60000"#, target.port());
    source.ok(&format!("{migrate} KEYS {}", half.join(" ")));
    source.ok(&format!("{migrate} COPY KEYS {{bar}}100"));
    cluster[victim].restart();
    cluster.settle();
    cli(&cluster, "fix", "--cluster-replace");
    cli(&cluster, "check", "");
    let mut client = Follower::of(&cluster[2]);
    (0..200).for_each(|number| {
        assert_eq!(client.call(&format!("GET {{bar}}{number}")).integer(), number)
    });
    assert_eq!(total_keys(&cluster), 200);
}

const DURABLE: [&str; 2] = ["--appendonly", "yes"];

#[test]
fn fix_recovers_from_a_killed_source() {
    fix_after_a_kill((0..3).map(|_| slotwise(&DURABLE)).collect(), 0);
}

#[test]
fn fix_recovers_from_a_killed_target_whose_source_is_redis() {
    let redis = Node::start(peer("REDIS_SERVER"), &DURABLE);
    fix_after_a_kill(vec![redis, slotwise(&DURABLE), slotwise(&DURABLE)], 1);
}
