//! The suites: what is measured, and the target for each figure.

mod acl;
mod aof;
mod atomic;
mod cluster;
mod density;
mod evict;
mod freeing;
mod latency;
mod persist;
mod replicate;
mod shards;
mod sizes;
mod strings;
mod tls;
mod trace;
mod types;

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::host::Placement;
use crate::report::{Figures, Table};
use crate::server::{Kind, Program, Server};

/// The usual key, of 16 bytes, and commands that read it and give it the usual value.
const KEY: &str = "key:0000########";
const GET: &str = "GET key:0000########";
const SET: &str = "SET key:0000######## <32>";
const GET_AND_SET: [(&str, &str); 2] = [("GET", GET), ("SET", SET)];
const KEYS: u32 = 2_000_000;
/// The size of a large collection.
const MEMBERS: u32 = 1_000_000;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Suite {
    /// GET and SET at each depth, on one shard and several; the sockets' limit; idle CPU
    Strings,
    /// The slowest GETs and SETs at half of Redis's peak rate
    Latency,
    /// Hashes, lists, sets, sorted sets, streams, HyperLogLog and large values
    Types,
    /// Scripts, transactions, MGET and PUBLISH
    Atomic,
    /// Resident bytes for each key, member and connection
    Density,
    /// SET at the memory limit, and miss ratios
    Evict,
    /// Memory and waits during BGSAVE; saving and loading
    Persist,
    /// Delays from freeing and growth, and what defragmenting wins back
    Freeing,
    /// SET with the append-only file, synced each second and always
    Aof,
    /// SET with a replica attached, its catching up, and a full sync
    Replicate,
    /// GET and SET as a user with rules, against the default user
    Acl,
    /// GET and SET over TLS
    Tls,
    /// A load that routes by slot, and the cost of cluster mode
    Cluster,
    /// Time and memory at ten times the usual sizes
    Sizes,
    /// Idle memory and wake-ups, GET's rate and sleeping threads, at 1 to 64 shards
    Shards,
}

impl Suite {
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Strings => strings::run(bench),
            Self::Latency => latency::run(bench),
            Self::Cluster => cluster::run(bench),
            Self::Sizes => sizes::run(bench),
            Self::Shards => shards::run(bench),
            Self::Types => types::run(bench),
            Self::Atomic => atomic::run(bench),
            Self::Density => density::run(bench),
            Self::Persist => persist::run(bench),
            Self::Evict => evict::run(bench),
            Self::Acl => acl::run(bench),
            Self::Replicate => replicate::run(bench),
            Self::Tls => tls::run(bench),
            Self::Aof => aof::run(bench),
            Self::Freeing => freeing::run(bench),
        }
    }
}

/// What the user chose to compare, and how patiently.
#[derive(Clone)]
pub struct Bench {
    pub programs: Vec<Program>,
    pub limit: Program,
    pub chart: PathBuf,
    /// A row is wanted if its name has all the words of any of these.
    pub filters: Vec<String>,
    pub turn: Duration,
    pub turns: usize,
    /// Shards and CPUs, in the rows that have several.
    pub shards: usize,
    pub matched_a_row: Rc<Cell<bool>>,
}

impl Bench {
    /// slotwise with these flags, beside itself without them.
    pub fn against_itself(&self, flags: &[&str]) -> Self {
        let both = |program: &Program| {
            [program.variant(Kind::Slotwise, flags), program.variant(Kind::Plain, &[])]
        };
        Self { programs: self.slotwise().into_iter().flat_map(both).collect(), ..self.clone() }
    }

    pub fn slotwise(&self) -> Option<&Program> {
        self.programs.iter().find(|program| program.kind == Kind::Slotwise)
    }

    pub fn wants(&self, name: &str) -> bool {
        let wanted = self.filters.is_empty() || self.filters.iter().any(|f| has_words(name, f));
        self.matched_a_row.update(|matched| matched || wanted);
        wanted
    }

    /// A table that starts with a column for each server.
    pub fn table(&self, title: &'static str) -> Table {
        Table::new(title).columns(self.programs.iter().map(|program| program.kind.name()), 6)
    }

    /// Measures each program in turn, in a server of several shards that is started for this.
    pub fn each_fresh_server(
        &self,
        flags: &[&str],
        measure: impl Fn(&Server) -> Result<f64>,
    ) -> Result<Figures> {
        let placement = Placement::sharing(self.shards)?;
        let figures = self.programs.iter().map(|program| {
            let server = program.start(&placement, flags)?;
            measure(&server).with_context(|| server.blame())
        });
        Ok(self.figures(figures.collect::<Result<Vec<_>>>()?))
    }

    /// Labels figures that are in the order of `programs`.
    pub fn figures(&self, figures: impl IntoIterator<Item = f64>) -> Figures {
        Figures(self.programs.iter().map(|program| program.kind).zip(figures).collect())
    }
}

fn has_words(name: &str, words: &str) -> bool {
    let has = |word| name.split(' ').any(|own| own.eq_ignore_ascii_case(word));
    words.split_whitespace().all(has)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_matches_whole_words_in_any_order_and_case() {
        assert!(has_words("GET 1-shard c50 p16", "p16 get"));
        assert!(!has_words("GET 1-shard c50 p16", "get p1"));
        assert!(!has_words("HGET", "get"));
    }
}
