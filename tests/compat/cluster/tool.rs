//! Stock `redis-cli --cluster`.

use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::{Value, wait_until};

use super::Kind::{self, Redis, Slotwise};
use crate::{output_of, peer_tool};

#[track_caller]
fn tool(line: &str) -> String {
    let mut command = peer_tool("REDIS_SERVER", "redis-cli");
    output_of(command.arg("--cluster").args(line.split(' ')).arg("--cluster-yes"))
}

fn create_grow_and_shrink(host: &str, kinds: [Kind; 6]) {
    let address = |node: &Node| format!("{host}:{}", node.port());
    let mut cluster = Cluster { nodes: kinds.map(|kind| kind.start(&[])).into() };
    let addresses: Vec<String> = cluster.nodes.iter().map(address).collect();
    tool(&format!("create {} --cluster-replicas 1", addresses.join(" ")));
    cluster.settle();
    assert_eq!(cluster[0].view().iter().filter(|seen| seen.has("slave")).count(), 3);
    for key in ["a", "b", "c"] {
        assert_eq!(cluster.call(&format!("SET {key} 1")), Value::ok());
    }
    let report = tool(&format!("check {}", addresses[0]));
    assert!(report.contains("3 keys in 3 masters") && report.contains("All 16384 slots covered"));

    let newcomer = Slotwise.start(&[]);
    let (new, old, primary) = (address(&newcomer), &addresses[1], &cluster[1].id);
    tool(&format!("add-node {new} {old} --cluster-slave --cluster-master-id {primary}"));
    newcomer.wait_to_follow(&cluster[1]);
    assert_eq!(newcomer.call("DBSIZE").integer(), 1);
    cluster.nodes.push(newcomer);
    cluster.settle();

    let leaver = cluster.nodes.pop().unwrap();
    tool(&format!("del-node {} {}", addresses[0], leaver.id));
    cluster.settle();
    wait_until("it is on its own", || leaver.view().len() == 1);
    assert_eq!(leaver.call("DBSIZE").integer(), 0);
}

#[test]
fn it_manages_slotwise_nodes_by_hostname() {
    create_grow_and_shrink("localhost", [Slotwise; 6]);
}

#[test]
fn it_manages_a_mixed_cluster_by_address() {
    create_grow_and_shrink("127.0.0.1", [Slotwise, Redis, Slotwise, Redis, Slotwise, Redis]);
}
