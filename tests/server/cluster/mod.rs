//! Nodes of a cluster: membership, failover, and what they keep on disk.

mod failover;
mod membership;
mod nodes_file;

use slotwise_testkit::cluster::{Cluster, Node};

use crate::PROGRAM;

const QUICK_TO_FAIL: &[&str] = &["--cluster-node-timeout", "1500"];

fn node(flags: &[&str]) -> Node {
    Node::start(PROGRAM, &[&["--shards", "2"], flags].concat())
}

fn cluster(primaries: usize, replicas: usize, flags: &[&str]) -> Cluster {
    Cluster::form((0..primaries + replicas).map(|_| node(flags)).collect(), primaries)
}
