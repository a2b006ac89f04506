//! CLUSTER's replies and nodes.conf, beside those of Redis and Valkey.

use slotwise_testkit::cluster::{Cluster, Node};
use slotwise_testkit::{Client, Mask, Protocol, wait_until};

use super::Kind::{self, Redis, Slotwise, Valkey};
use super::cluster;

const CONVERSATION: &str = "
    NODES; SLOTS; SHARDS; LINKS; MYID; REPLICAS <id>; SLAVES nobody; COUNT-FAILURE-REPORTS <id>
    COUNT-FAILURE-REPORTS nobody; SET-CONFIG-EPOCH x; SET-CONFIG-EPOCH -1; SET-CONFIG-EPOCH 5
    SET-CONFIG-EPOCH 6; BUMPEPOCH; ADDSLOTS 1 2 2; ADDSLOTS 1 x; ADDSLOTS 16384; ADDSLOTS -1
    ADDSLOTS 1 2 4; ADDSLOTS 3 4; ADDSLOTSRANGE 9 8; ADDSLOTSRANGE 8 9 10; ADDSLOTSRANGE 8 9 9 10
    ADDSLOTSRANGE 8 x; ADDSLOTSRANGE 63 64 16000 16383; DELSLOTS 3; DELSLOTS 2 2; DELSLOTS 2
    DELSLOTSRANGE 1 4; DELSLOTSRANGE 1 2 3; DELSLOTSRANGE 16001 16002; NODES; SLOTS; SHARDS
    SETSLOT x STABLE; SETSLOT 1 stable; SETSLOT 1 STABLE x; SETSLOT 1 NODE; SETSLOT 1 OTHER x
    SETSLOT 1 NODE nobody; SETSLOT 1 MIGRATING nobody; SETSLOT 2 MIGRATING <id>
    SETSLOT 1 IMPORTING <id>; SETSLOT 2 IMPORTING nobody; SETSLOT 2 NODE <id>; NODES
    FORGET nobody; FORGET <id>; REPLICATE nobody; REPLICATE <id>; FAILOVER; FAILOVER force
    FAILOVER x; FAILOVER FORCE x; MEET nowhere 1; MEET 127.0.0.1 x; MEET 127.0.0.1 1 x
    MEET 127.0.0.1 0; MEET 127.0.0.1 60000; MEET 127.0.0.1 1 70000; MEET 127.0.0.1 1 2 3
    SAVECONFIG; FLUSHSLOTS; NODES; RESET x; RESET SOFT x; ADDSLOTS 1; RESET soft; NODES; BUMPEPOCH";

/// Each reply, without the node's id and ports.
fn converse(node: &Node, protocol: Protocol) -> Vec<String> {
    let mut client = Client::connect_with(node.server().address(), protocol).unwrap();
    let lines = CONVERSATION.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty());
    let mut ask = |line: &str| client.call(&format!("CLUSTER {}", line.replace("<id>", &node.id)));
    let replies = lines.map(|line| format!("{line}: {}", ask(line)).replace(&node.id, "<id>"));
    replies.collect()
}

#[test]
fn a_lone_node_answers_as_redis_does() {
    let flags = [
        ["--cluster-announce-port", "1"],
        ["--cluster-announce-bus-port", "2"],
        ["--cluster-announce-hostname", "a.example"],
    ];
    for (endpoint, protocol) in [
        ("ip", Protocol::Resp2),
        ("hostname", Protocol::Resp3),
        ("unknown-endpoint", Protocol::Resp3),
    ] {
        let flags =
            [flags.as_flattened(), &["--cluster-preferred-endpoint-type", endpoint]].concat();
        let [expected, got] = [Redis, Slotwise].map(|kind| converse(&kind.start(&flags), protocol));
        let differences: Vec<_> = expected.iter().zip(&got).filter(|(one, it)| one != it).collect();
        assert!(differences.is_empty(), "Redis's, then slotwise's: {differences:#?}");
    }
}

#[test]
fn a_mixed_cluster_has_one_map_and_passes_messages_every_way() {
    [Redis, Valkey].into_iter().for_each(mix_with);
}

fn mix_with(peer: Kind) {
    let kinds = [Slotwise, peer, peer, peer, Slotwise, Slotwise];
    let cluster = cluster(
        &kinds,
        &["--cluster-announce-hostname", "localhost", "--cluster-node-timeout", "3000"],
    );
    let slots = |node: &Node| Mask::apply_all(&[Mask::Unordered(1)], node.call("CLUSTER SLOTS"));
    wait_until("all list the replicas alike", || {
        let expected = slots(&cluster[1]);
        expected.items().iter().all(|range| range.items().len() == 4)
            && [0, 4].iter().all(|node| slots(&cluster[*node]) == expected)
    });
    for (primary, replica) in [(0, 3), (1, 4), (2, 5)] {
        let shard = |node: usize| cluster[node].call("CLUSTER MYSHARDID");
        wait_until("they share a shard", || shard(primary) == shard(replica));
    }

    let mut listeners: Vec<Client> = cluster.nodes.iter().map(Node::client).collect();
    listeners.iter_mut().for_each(|listener| drop(listener.call("SUBSCRIBE news")));
    for node in &cluster.nodes {
        node.call(&format!("PUBLISH news {}", node.id));
        listeners.iter_mut().for_each(|it| assert_eq!(it.read().items()[2].text(), node.id));
    }
    for (primary, channel) in ["b", "c", "a"].into_iter().enumerate() {
        listeners[primary + 3].call(&format!("SSUBSCRIBE {channel}"));
        cluster[primary].call(&format!("SPUBLISH {channel} hello"));
        assert_eq!(listeners[primary + 3].read().items()[0].text(), "smessage");
    }
}

#[test]
fn each_kind_carries_on_from_the_file_of_another() {
    for peer in [Redis, Valkey] {
        let nodes = [peer, Slotwise, peer, Slotwise].map(|kind| Node::start(kind.program(), &[]));
        let mut cluster = Cluster::form(nodes.into(), 3);
        for (node, kind) in [(0, Slotwise), (1, peer), (3, peer)] {
            cluster[node].restart_as(kind.program());
            assert_eq!(cluster[node].call("CLUSTER MYID").text(), cluster[node].id);
        }
        cluster[3].wait_to_follow(&cluster[0]);
        cluster.settle();
    }
}
