//! Compares throughput: the servers hold the same data, and take short turns under the same load.
//!
//! Turns rotate, so that a slow spell of the machine falls on all servers, and each figure is a
//! median over a server's turns.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::host::Placement;
use crate::load::{Load, Outcome};
use crate::report::{self, Figures, Table, Target};
use crate::server::{Kind, Program, Server};
use crate::suites::Bench;

/// How servers are started and what they are given, untimed.
#[derive(Clone, PartialEq)]
pub struct Fixture {
    pub placement: Placement,
    pub flags: &'static [&'static str],
    pub steps: Vec<Step>,
}

#[derive(Clone, PartialEq)]
pub enum Step {
    Call(Vec<&'static str>),
    Fill(Load),
    ExpectEvictions,
}

pub struct Row {
    pub name: String,
    /// Neighbouring rows with equal fixtures share their servers.
    pub fixture: Fixture,
    /// For loads that use up or pile up data.
    pub before_turn: Vec<Step>,
    pub load: Load,
    pub target: Target,
}

impl Fixture {
    pub fn new(placement: &Placement, steps: Vec<Step>) -> Self {
        Self { placement: placement.clone(), flags: &[], steps }
    }

    pub fn row(&self, name: &str, load: Load, least_ratio: f64) -> Row {
        let (name, target) = (name.to_owned(), Target::AtLeast(least_ratio));
        Row { name, fixture: self.clone(), before_turn: Vec::new(), load, target }
    }

    pub fn start(&self, bench: &Bench) -> Result<Vec<Server>> {
        let start = |program: &Program| self.prepare(program.start(&self.placement, self.flags)?);
        bench.programs.iter().map(start).collect()
    }

    pub fn prepare(&self, server: Server) -> Result<Server> {
        if server.kind != Kind::Limit {
            take_steps(&server, &self.steps).with_context(|| server.blame())?;
        }
        Ok(server)
    }
}

fn take_steps(server: &Server, steps: &[Step]) -> Result<()> {
    steps.iter().try_for_each(|step| match step {
        Step::Call(command) => server.client()?.call(command).map(drop),
        Step::Fill(load) => server.fill(load),
        Step::ExpectEvictions => server.client()?.expect_evictions(),
    })
}

pub struct Turn {
    pub outcome: Outcome,
    server_cpu: Duration,
}

impl Row {
    fn turn(&self, server: &Server, duration: Duration) -> Result<Turn> {
        server.set_resting(false)?;
        take_steps(server, &self.before_turn)?;
        let cpu_before = server.cpu_time()?;
        let outcome = server.run(&self.load, duration)?;
        let server_cpu = server.cpu_time()? - cpu_before;
        server.set_resting(true)?;
        Ok(Turn { outcome, server_cpu })
    }

    /// Each server's turns, after a shorter one to warm it up.
    pub fn turns(&self, bench: &Bench, servers: &[Server]) -> Result<Vec<Vec<Turn>>> {
        let mut turns: Vec<Vec<Turn>> = servers.iter().map(|_| Vec::new()).collect();
        for round in 0..=bench.turns {
            for index in (0..servers.len()).map(|index| (index + round) % servers.len()) {
                let duration = if round == 0 { bench.turn / 2 } else { bench.turn };
                let server = &servers[index];
                let turn = self.turn(server, duration).with_context(|| server.blame())?;
                if round > 0 {
                    turns[index].push(turn);
                }
            }
        }
        Ok(turns)
    }
}

/// A table of throughput, and what is in it.
pub struct Standings {
    table: Table,
    ratios: Vec<f64>,
    columns: usize,
    /// Each row's name and rates.
    pub rates: Vec<(String, Figures)>,
    /// Those of the last row, which still run.
    pub servers: Vec<Server>,
}

impl Standings {
    pub fn print_geometric_mean(mut self, target: Target) {
        if self.ratios.len() > 1 {
            let name = format!("Geometric mean of {}", self.ratios.len());
            let cells = target.ratio_cells(Some(report::geometric_mean(&self.ratios)));
            self.table.row(&name, vec![String::new(); self.columns].into_iter().chain(cells));
        }
    }
}

/// Each server's median of a figure, over its turns.
pub fn medians(bench: &Bench, turns: &[Vec<Turn>], figure: impl Fn(&Turn) -> f64) -> Figures {
    bench.figures(turns.iter().map(|turns| report::median(turns.iter().map(&figure))))
}

/// Measures and prints those of `rows` that were asked for.
pub fn run(bench: &Bench, title: &'static str, rows: Vec<Row>) -> Result<Standings> {
    run_with(bench, title, rows, |fixture| fixture.start(bench))
}

/// Like [`run`], where `start` gives a server for each of the programs.
pub fn run_with(
    bench: &Bench,
    title: &'static str,
    mut rows: Vec<Row>,
    start: impl Fn(&Fixture) -> Result<Vec<Server>>,
) -> Result<Standings> {
    let count = bench.programs.len();
    let mut table = bench
        .table(title)
        .ratio_columns()
        .columns(["CPU µs/op", "p50 µs", "p99 µs"], 8 * count - 3)
        .columns(["Spread", "Load"], 4);
    let (mut ratios, mut all_rates, mut servers) = (Vec::new(), Vec::new(), Vec::new());
    rows.retain(|row| bench.wants(&row.name));
    for group in rows.chunk_by(|a, b| a.fixture == b.fixture) {
        servers.clear();
        servers = start(&group[0].fixture).with_context(|| group[0].name.clone())?;
        for row in group {
            let turns = row.turns(bench, &servers).with_context(|| row.name.clone())?;
            let medians = |figure: fn(&Turn) -> f64| medians(bench, &turns, figure);
            let rates = medians(|turn| turn.outcome.per_second());
            let ratio = rates.ratio(f64::max);
            let details = [
                medians(|turn| {
                    turn.server_cpu.as_secs_f64() * 1e6 / turn.outcome.operations as f64
                }),
                medians(|turn| turn.outcome.latency_micros(0.5)),
                medians(|turn| turn.outcome.latency_micros(0.99)),
            ];
            let spreads = bench.figures(turns.iter().map(|turns| spread_percent(turns)));
            let doubts = [spreads, medians(|turn| turn.outcome.busy_percent())]
                .map(|each| format!("{:.0}%", each.0.iter().map(|f| f.1).fold(0.0, f64::max)));
            let cells = rates.cells().chain(row.target.ratio_cells(ratio));
            table.row(&row.name, cells.chain(details.iter().map(Figures::joined)).chain(doubts));
            ratios.extend(ratio);
            all_rates.push((row.name.clone(), rates));
        }
    }
    Ok(Standings { table, ratios, columns: count, rates: all_rates, servers })
}

/// How far a typical turn's rate is from the median rate.
fn spread_percent(turns: &[Turn]) -> f64 {
    let rates = turns.iter().map(|turn| turn.outcome.per_second());
    let middle = report::median(rates.clone());
    100.0 * report::median(rates.map(|rate| (rate - middle).abs())) / middle
}
