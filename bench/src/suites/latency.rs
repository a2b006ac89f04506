//! The tail of the latency at half of Redis's peak rate, with requests sent on a schedule.

use anyhow::{Context, Result};

use super::{Bench, GET_AND_SET, KEYS, strings};
use crate::host::Placement;
use crate::load::{Load, Outcome};
use crate::race::{self, Turn};
use crate::report::{Target, rounded};
use crate::server::Kind;

/// A 99.9th percentile needs more samples than a rate does.
const TURN_FACTOR: u32 = 4;

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = bench.table("Latency at half of Redis's peak: µs").ratio_columns();
    table = table.columns(["A second"], 8);
    let longer = Bench { turn: bench.turn * TURN_FACTOR, ..bench.clone() };
    for placement in [Placement::apart()?, Placement::sharing(bench.shards)?] {
        let fixture = strings::fixture(&placement)?;
        let mut servers = Vec::new();
        for (command, template) in GET_AND_SET {
            let name = format!("{command} {} open-loop", placement.label());
            if !bench.wants(&name) {
                continue;
            }
            if servers.is_empty() {
                servers = fixture.start(bench)?;
            }
            let mut row =
                fixture.row(&name, Load { pipeline: 1, ..Load::uniform(template, KEYS)? }, 1.0);
            let peaks = race::medians(bench, &row.turns(bench, &servers)?, |turn| {
                turn.outcome.per_second()
            });
            let rate = peaks.of(Kind::Redis).context("this suite needs Redis")? / 2.0;
            row.load.rate = Some(rate);
            let turns = row.turns(&longer, &servers)?;
            for (label, quantile) in [("p99", 0.99), ("p99.9", 0.999)] {
                let figure = |turn: &Turn| Outcome::latency_micros(&turn.outcome, quantile);
                let micros = race::medians(bench, &turns, figure);
                let ratio =
                    micros.of(Kind::Slotwise).zip(micros.of(Kind::Redis)).map(|(a, b)| a / b);
                let cells = micros.cells().chain(Target::AtMost(1.0).ratio_cells(ratio));
                table.row(&format!("{name} {label}"), cells.chain([rounded(rate)]));
            }
        }
    }
    Ok(())
}
