//! Following a Redis or Valkey primary that drops whole slots. The key `b` is in slot 3300.

use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::wait_until;

use crate::{SLOTWISE, peer, start_slotwise};

/// The first of two primaries has a replica in the cluster, and one outside it.
fn replicas_drop_the_slot(variable: &str, drop_slot: impl Fn(&Cluster)) {
    let mut nodes: Vec<_> = (0..2).map(|_| Node::start(peer(variable), &[])).collect();
    let flags = ["--shards", "3", "--appendonly", "yes"];
    nodes.push(Node::start(SLOTWISE, &flags));
    let (cluster, outsider) = (Cluster::form(nodes, 2), start_slotwise("3"));
    outsider.client().call(&format!("REPLICAOF 127.0.0.1 {}", cluster[0].port()));
    let both_have = |count| {
        let mut clients = [cluster[2].client(), outsider.client()];
        wait_until("the replicas agree", || {
            clients.iter_mut().all(|client| client.call("DBSIZE") == count)
        });
    };
    let pairs: String = (0..1500).map(|number| format!(" {{b}}{number} x")).collect();
    cluster[0].ok(&format!("MSET{pairs}"));
    cluster[0].ok("SET c stays");
    both_have(cluster[0].call("DBSIZE"));
    drop_slot(&cluster);
    wait_until("the slot is empty", || cluster[0].call("DBSIZE").integer() == 1);
    both_have(cluster[0].call("DBSIZE"));
    assert_eq!(outsider.client().call("GET c").text(), "stays");
}

#[test]
fn a_slot_that_redis_migrates_atomically_leaves_its_replicas() {
    replicas_drop_the_slot("REDIS_SERVER", |cluster| {
        cluster[1].call("CLUSTER MIGRATION IMPORT 3300 3300");
    });
}

#[test]
fn a_slot_that_valkey_flushes_leaves_its_replicas() {
    replicas_drop_the_slot("VALKEY_SERVER", |cluster| cluster[0].ok("CLUSTER FLUSHSLOT 3300"));
}
