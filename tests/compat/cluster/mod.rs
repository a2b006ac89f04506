//! Clusters of slotwise nodes together with Redis's, or with Valkey's. Those two do not mix: Valkey
//! takes one of Redis's extensions for an address.

mod commands;
mod failover;
mod tool;

use slotwise_testkit::cluster::{Cluster, Node};

use crate::{SLOTWISE, peer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Slotwise,
    Redis,
    Valkey,
}

impl Kind {
    fn program(self) -> String {
        match self {
            Self::Slotwise => SLOTWISE.into(),
            Self::Redis => peer("REDIS_SERVER"),
            Self::Valkey => peer("VALKEY_SERVER"),
        }
    }

    fn start(self, flags: &[&str]) -> Node {
        let shards: &[&str] = if self == Self::Slotwise { &["--shards", "2"] } else { &[] };
        Node::start(self.program(), &[shards, flags].concat())
    }
}

/// Three primaries, and then a replica for each in turn.
fn cluster(kinds: &[Kind], flags: &[&str]) -> Cluster {
    Cluster::form(kinds.iter().map(|kind| kind.start(flags)).collect(), 3)
}
