//! GET and SET on two million small strings, and what a server that holds them burns when idle.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Bench, GET, KEYS, SET};
use crate::chart;
use crate::host::Placement;
use crate::load::Load;
use crate::race::{self, Fixture, Row, Step};
use crate::report::Target;
use crate::server::{Kind, Program, Server};

/// Connections and pipeline depth.
const SHAPES: [(usize, usize); 4] = [(1, 1), (50, 1), (50, 16), (50, 64)];
/// Redis does not start with more.
const MAX_IO_THREADS: usize = 128;
const IDLE_TIME: Duration = Duration::from_secs(2);

pub fn fixture(placement: &Placement) -> Result<Fixture> {
    Ok(Fixture::new(placement, vec![Step::Fill(Load::fill(SET, 0..KEYS)?)]))
}

pub fn run(bench: &Bench) -> Result<()> {
    let (apart, sharing) = (Placement::apart()?, Placement::sharing(bench.shards)?);
    let both = |placement, targets: [f64; 4]| -> Result<Vec<Row>> {
        let targets = targets.map(Target::AtLeast);
        let mut all = rows("GET", GET, placement, targets)?;
        all.extend(rows("SET", SET, placement, targets)?);
        Ok(all)
    };
    let title = "Strings on one shard: operations a second";
    let mut rates = race::run(bench, title, both(&apart, [1.0, 1.1, 2.0, 3.0])?)?.rates;
    let title = "Strings on several shards: operations a second";
    rates.extend(
        race::run(&with_io_threads(bench), title, both(&sharing, [0.9, 0.9, 1.4, 2.4])?)?.rates,
    );
    if !rates.is_empty() {
        chart::draw(&bench.chart, "Operations a second", &rates)?;
    }

    if let Some(slotwise) = bench.slotwise() {
        let pair = Bench { programs: vec![slotwise.clone(), bench.limit.clone()], ..bench.clone() };
        let title = "GET beside the same sockets with a constant reply: operations a second";
        race::run(&pair, title, rows("limit", GET, &apart, [Target::None; 4])?)?;
    }
    idle(bench, &sharing)
}

fn rows(
    name: &str,
    template: &str,
    placement: &Placement,
    targets: [Target; 4],
) -> Result<Vec<Row>> {
    let fixture = fixture(placement)?;
    let row = |((connections, pipeline), target)| {
        let name = format!("{name} {} c{connections} p{pipeline}", placement.label());
        let load = Load { connections, pipeline, ..Load::uniform(template, KEYS)? };
        Ok(Row { target, ..fixture.row(&name, load, 0.0) })
    };
    SHAPES.into_iter().zip(targets).map(row).collect()
}

/// Adds each peer once more, with threads for I/O, so that a ratio is to whichever suits it better.
fn with_io_threads(bench: &Bench) -> Bench {
    let flags = ["--io-threads", &bench.shards.min(MAX_IO_THREADS).to_string()];
    let threaded = |program: &Program| Some(program.variant(program.kind.threaded()?, &flags));
    let programs = bench.programs.iter().cloned().chain(bench.programs.iter().filter_map(threaded));
    Bench { programs: programs.collect(), ..bench.clone() }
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
