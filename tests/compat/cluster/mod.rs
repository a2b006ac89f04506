//! Clusters of slotwise nodes together with Redis's, or with Valkey's. Those two do not mix: Valkey
//! takes one of Redis's extensions for an address.

mod commands;
mod failover;
mod tls;
mod tool;

use std::env;
use std::path::{Path, PathBuf};

use slotwise_testkit::cluster::{Cluster, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Slotwise,
    Redis,
    Valkey,
}

impl Kind {
    fn program(self) -> String {
        match self {
            Self::Slotwise => env!("CARGO_BIN_EXE_slotwise").into(),
            Self::Redis => env::var("REDIS_SERVER").expect("REDIS_SERVER is set"),
            Self::Valkey => env::var("VALKEY_SERVER").expect("VALKEY_SERVER is set"),
        }
    }

    fn start(self, flags: &[&str]) -> Node {
        let shards: &[&str] = if self == Self::Slotwise { &["--shards", "2"] } else { &[] };
        Node::start(self.program(), &[shards, flags].concat())
    }
}

fn redis_cli() -> PathBuf {
    Path::new(&Kind::Redis.program()).with_file_name("redis-cli")
}

/// Three primaries, and then a replica for each in turn.
fn cluster(kinds: &[Kind], flags: &[&str]) -> Cluster {
    Cluster::form(kinds.iter().map(|kind| kind.start(flags)).collect(), 3)
}
