//! What the real server costs at each shard count: idle, and in threads put to sleep under load.
//!
//! Shards beyond the host's CPUs share them, so their rates say nothing of a larger host.

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Bench, GET, SET};
use crate::host::Placement;
use crate::load::Load;
use crate::report::{self, Table, rounded};
use crate::server::Server;

const SHARD_COUNTS: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
const KEYS: u32 = 100_000;
const IDLE_TIME: Duration = Duration::from_secs(2);

pub fn run(bench: &Bench) -> Result<()> {
    let Some(program) = bench.slotwise() else { return Ok(()) };
    let mut table = Table::new("slotwise at each shard count")
        .columns(["Empty, MiB", "Idle, sleeps a second"], 0)
        .columns(["GET a second", "Sleeps each", "GET p16 a second", "Sleeps each"], 0);
    for shards in SHARD_COUNTS {
        let mut placement = Placement::sharing(bench.shards.min(shards.max(2)))?;
        placement.server_cpus = placement.load_cpus.iter().copied().cycle().take(shards).collect();
        if bench.wants(&placement.label()) {
            let server = program.start(&placement, &[])?;
            let figures = measure(bench, &server).with_context(|| server.blame())?;
            table.row(&placement.label(), figures.into_iter().map(rounded));
        }
    }
    Ok(())
}

fn measure(bench: &Bench, server: &Server) -> Result<Vec<f64>> {
    // Threads are still starting, and the allocator gives back what that took.
    std::thread::sleep(IDLE_TIME);
    let mut figures = vec![server.resident_bytes()? / f64::from(1 << 20)];
    let before = server.sleeps()?;
    std::thread::sleep(IDLE_TIME);
    figures.push((server.sleeps()? - before) / IDLE_TIME.as_secs_f64());

    server.fill(&Load::fill(SET, 0..KEYS)?)?;
    for pipeline in [1, 16] {
        let load = Load { pipeline, ..Load::uniform(GET, KEYS)? };
        let turn = |_| {
            let (before, outcome) = (server.sleeps()?, server.run(&load, bench.turn)?);
            Ok([outcome.per_second(), (server.sleeps()? - before) / outcome.operations as f64])
        };
        let turns = (0..bench.turns).map(turn).collect::<Result<Vec<_>>>()?;
        figures.extend([0, 1].map(|index| report::median(turns.iter().map(|turn| turn[index]))));
    }
    Ok(figures)
}
