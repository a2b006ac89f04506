//! Life at the memory limit: how fast SET is while it evicts, and how well the victims are chosen.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};

use super::trace::{Cache, ExactLru, Trace};
use super::{Bench, KEYS, SET};
use crate::client::Client;
use crate::host::{self, Placement};
use crate::load::Load;
use crate::race::{self, Fixture, Step};
use crate::report::{Table, Target, rounded};
use crate::server::{Kind, Program};

/// So many that nearly every SET makes a key, and so evicts one.
const FRESH_KEYS: u32 = 100_000_000;
const TRACE_MEMORY: &str = "32mb";
const TRACE_VALUE: usize = 100;

pub fn run(bench: &Bench) -> Result<()> {
    let placement = Placement::apart()?;
    let steps = vec![Step::Fill(Load::fill(SET, 0..KEYS)?), Step::ExpectEvictions];
    let flags = &["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"];
    let fixture = Fixture { flags, ..Fixture::new(&placement, steps) };
    let row = fixture.row("SET evicting", Load::uniform(SET, FRESH_KEYS)?, 1.5);
    race::run(bench, "At the memory limit: operations a second", vec![row])?;

    let mut table = Table::new("Miss ratios")
        .columns(["Cache"], 25)
        .columns(["Keys held", "Misses %"], 0)
        .columns(["slotwise, points more", "Target"], 10);
    for trace in [Trace::Zipf, Trace::Scans, Trace::Drift] {
        if bench.wants(trace.name()) {
            compare(bench, &placement, trace, &mut table).context(trace.name())?;
        }
    }
    Ok(())
}

struct Score {
    cache: String,
    keys_held: NonZeroUsize,
    miss_percent: f64,
    /// For slotwise's miss ratio less this one.
    target: Option<Target>,
}

fn compare(bench: &Bench, placement: &Placement, trace: Trace, table: &mut Table) -> Result<()> {
    let keys = trace.keys();
    let (mut scores, mut own) = (Vec::new(), None);
    for program in &bench.programs {
        let play = |policy| play(program, placement, policy, &keys);
        match program.kind {
            Kind::Slotwise => {
                let score = play("allkeys-adaptive")?;
                own = Some(score.miss_percent);
                scores.push(score);
            }
            Kind::Baseline => scores.push(play("allkeys-adaptive")?),
            Kind::Redis => {
                let target = Some(Target::Under(0.0));
                let (lru, lfu) = (play("allkeys-lru")?, play("allkeys-lfu")?);
                let exact = Score {
                    cache: "exact LRU, simulated".to_owned(),
                    keys_held: lru.keys_held,
                    miss_percent: ExactLru::new(lru.keys_held).miss_percent(&keys)?,
                    target: Some(Target::AtMost(2.0)),
                };
                scores.extend([Score { target, ..lru }, Score { target, ..lfu }, exact]);
            }
            // It has Redis's policies.
            _ => {}
        }
    }
    for score in scores {
        let excess = own.zip(score.target).map(|(own, _)| own - score.miss_percent);
        let cells = [
            score.cache,
            rounded(score.keys_held.get() as f64),
            format!("{:.2}", score.miss_percent),
            excess.map_or_else(String::new, |excess| format!("{excess:+.2}")),
            score.target.map_or_else(String::new, |target| target.verdict(excess)),
        ];
        table.row(trace.name(), cells);
    }
    Ok(())
}

fn play(program: &Program, placement: &Placement, policy: &str, keys: &[u32]) -> Result<Score> {
    let flags = ["--maxmemory", TRACE_MEMORY, "--maxmemory-policy", policy];
    let server = program.start(placement, &flags)?;
    let score = host::pinned(&placement.load_cpus, || {
        let mut client = server.client()?;
        let miss_percent = client.miss_percent(keys)?;
        client.expect_evictions()?;
        let cache = format!("{} {policy}", program.kind.name());
        Ok(Score {
            cache,
            keys_held: client.call(&["DBSIZE"])?.parse()?,
            miss_percent,
            target: None,
        })
    });
    score.with_context(|| server.blame())
}

impl Cache for Client {
    fn serve(&mut self, keys: &[u32]) -> Result<usize> {
        let names: Vec<String> = keys.iter().map(|key| format!("key:{key:012}")).collect();
        names.iter().try_for_each(|name| self.queue(&["GET", name]))?;
        let mut missing = Vec::new();
        for name in &names {
            if self.reply()?.is_none() {
                missing.push(name);
            }
        }
        let value = "v".repeat(TRACE_VALUE);
        missing.iter().try_for_each(|name| self.queue(&["SET", name, &value]))?;
        missing.iter().try_for_each(|_| self.reply().map(drop))?;
        Ok(missing.len())
    }
}
