//! GET and SET on two million small strings, and what a server that holds them burns when idle.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Bench, KEY, KEYS, SET};
use crate::host::Placement;
use crate::load::Load;
use crate::race::{self, Fixture, Step};
use crate::report::Target;
use crate::server::{Kind, Server};

/// Connections and pipeline depth.
const SHAPES: [(usize, usize); 4] = [(1, 1), (50, 1), (50, 16), (50, 64)];
const IDLE_TIME: Duration = Duration::from_secs(2);

pub fn fixture(placement: &Placement) -> Result<Fixture> {
    Ok(Fixture::new(placement, vec![Step::Fill(Load::fill(SET, 0..KEYS)?)]))
}

pub fn run(bench: &Bench) -> Result<()> {
    let (apart, sharing) = (Placement::apart()?, Placement::sharing(bench.shards)?);
    let mut rows = Vec::new();
    for (placement, targets) in [(&apart, [0.95, 1.0, 1.5, 2.0]), (&sharing, [0.8, 0.8, 1.2, 1.8])]
    {
        let fixture = fixture(placement)?;
        for (command, template) in [("GET", &*format!("GET {KEY}")), ("SET", SET)] {
            for ((connections, pipeline), target) in SHAPES.into_iter().zip(targets) {
                let name = format!("{command} {} c{connections} p{pipeline}", placement.label());
                let load = Load { connections, pipeline, ..Load::uniform(template, KEYS)? };
                rows.push(fixture.row(&name, load, target));
            }
        }
    }
    race::run(bench, "Strings: operations a second", rows)?;
    idle(bench, &sharing)
}

fn idle(bench: &Bench, placement: &Placement) -> Result<()> {
    let name = format!("idle {}", placement.label());
    if !bench.wants(&name) {
        return Ok(());
    }
    let servers = fixture(placement)?.start(bench)?;
    let cpu_times = || servers.iter().map(Server::cpu_time).collect::<Result<Vec<_>>>();
    // Work left over from the fill, such as rehashing, is not idling.
    std::thread::sleep(IDLE_TIME);
    let (start, before) = (Instant::now(), cpu_times()?);
    std::thread::sleep(IDLE_TIME);
    let used = cpu_times()?.into_iter().zip(before).map(|(after, before)| after - before);
    let percent = bench.figures(used.map(|used| 100.0 * used.div_duration_f64(start.elapsed())));
    let verdict = Target::Under(1.0).verdict(percent.of(Kind::Slotwise));
    let mut table = bench.table("Idle: percent of a CPU").columns(["Target"], 10);
    table.row(&name, percent.cells().chain([verdict]));
    Ok(())
}
