//! Each server with a replica of its own kind, on the same CPUs: the rate of SET, how soon the
//! replica has caught up, and what a full sync of two million keys costs.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::persist::{millis, under_overwrites};
use super::{Bench, KEYS, SET};
use crate::client::{Client, SILENCE_LIMIT};
use crate::host::Placement;
use crate::load::Load;
use crate::report::{self, Figures, Table, Target};
use crate::server::{Kind, Program, Server};

const SYNCS: usize = 3;
const POLL: Duration = Duration::from_millis(5);
/// The load after which the replica has to catch up.
const LONG_LOAD: Duration = Duration::from_secs(5);
/// No replica is dropped, so that falling behind shows as time.
const FLAGS: &[&str] =
    &["--repl-diskless-sync-delay", "0", "--client-output-buffer-limit", "replica", "0", "0", "0"];

const RATE: &str = "SET c50 p16, a second";
const CATCH_UP: &str = "catching up, ms";
const SYNC_TIME: &str = "full sync, ms";
const SYNC_MEMORY: &str = "full sync, % more memory";

struct Primary<'a> {
    server: Server,
    program: &'a Program,
    placement: &'a Placement,
}

pub fn run(bench: &Bench) -> Result<()> {
    let wanted = [RATE, CATCH_UP, SYNC_TIME, SYNC_MEMORY].map(|name| bench.wants(name));
    if wanted == [false; _] {
        return Ok(());
    }
    let placement = &Placement::sharing(bench.shards)?;
    let primaries = bench.programs.iter().map(|program| {
        let server = program.start(placement, FLAGS)?;
        server.fill(&Load::fill(SET, 0..KEYS)?).with_context(|| server.blame())?;
        Ok(Primary { server, program, placement })
    });
    let primaries = primaries.collect::<Result<Vec<_>>>()?;
    let mut sheet = Sheet {
        bench,
        primaries: &primaries,
        table: bench.table("With a replica").ratio_columns(),
    };
    let [rate, catch_up, sync_time, sync_memory] = wanted;
    // This goes first, so that it finds no memory that an earlier sync has left.
    if sync_memory {
        sheet.worst(SYNC_MEMORY, Primary::memory_growth, Target::AtMost(10.0))?;
    }
    if sync_time {
        let times = sheet.measure(SYNCS, Primary::sync_time, report::median)?;
        sheet.ratio(SYNC_TIME, &times, Target::AtMost(1.0), f64::min);
    }
    if rate || catch_up {
        let _replicas =
            primaries.iter().map(Primary::synced_replica).collect::<Result<Vec<_>>>()?;
        if rate {
            let turn = |primary: &Primary<'_>| Ok(primary.load(bench.turn)?.0);
            let rates = sheet.measure(bench.turns, turn, report::median)?;
            sheet.ratio(RATE, &rates, Target::AtLeast(1.2), f64::max);
        }
        if catch_up {
            sheet.worst(
                CATCH_UP,
                |primary| Ok(primary.load(LONG_LOAD)?.1),
                Target::AtMost(1000.0),
            )?;
        }
    }
    Ok(())
}

struct Sheet<'a> {
    bench: &'a Bench,
    primaries: &'a [Primary<'a>],
    table: Table,
}

impl<'a> Sheet<'a> {
    /// The servers take turns, so that a slow spell of the machine falls on all.
    fn measure(
        &self,
        turns: usize,
        measure: impl Fn(&Primary<'a>) -> Result<f64>,
        sum_up: fn(std::vec::IntoIter<f64>) -> f64,
    ) -> Result<Figures> {
        let mut figures = vec![Vec::new(); self.primaries.len()];
        for _ in 0..turns {
            for (primary, figures) in self.primaries.iter().zip(&mut figures) {
                figures.push(measure(primary).with_context(|| primary.server.blame())?);
            }
        }
        Ok(self.bench.figures(figures.into_iter().map(|figures| sum_up(figures.into_iter()))))
    }

    fn worst(
        &mut self,
        name: &str,
        measure: impl Fn(&Primary<'a>) -> Result<f64>,
        target: Target,
    ) -> Result<()> {
        let figures = self.measure(SYNCS, measure, |figures| figures.fold(0.0, f64::max))?;
        let verdict = [String::new(), target.verdict(figures.of(Kind::Slotwise))];
        self.table.row(name, figures.cells().chain(verdict));
        Ok(())
    }

    fn ratio(&mut self, name: &str, figures: &Figures, target: Target, best: fn(f64, f64) -> f64) {
        self.table.row(name, figures.cells().chain(target.ratio_cells(figures.ratio(best))));
    }
}

impl Primary<'_> {
    /// Makes `replica` one, and calls `watch` often until it has loaded the snapshot.
    fn sync(&self, replica: &Server, mut watch: impl FnMut() -> Result<()>) -> Result<()> {
        let (mut client, start) = (replica.client()?, Instant::now());
        client.call(&["REPLICAOF", "127.0.0.1", &self.server.address().port().to_string()])?;
        while !client.call(&["INFO", "replication"])?.contains("master_link_status:up") {
            ensure!(
                start.elapsed() < 3 * SILENCE_LIMIT,
                "the sync does not end: {}",
                replica.blame()
            );
            watch()?;
            thread::sleep(POLL);
        }
        ensure!(client.call(&["DBSIZE"])?.parse() == Ok(KEYS), "the replica lacks keys");
        Ok(())
    }

    fn synced_replica(&self) -> Result<Server> {
        let replica = self.program.start(self.placement, &[])?;
        self.sync(&replica, || Ok(()))?;
        await_replica(&mut self.server.client()?).map(|()| replica)
    }

    fn sync_time(&self) -> Result<f64> {
        let replica = self.program.start(self.placement, &[])?;
        millis(|| self.sync(&replica, || Ok(())))
    }

    /// Beyond the stream, as INFO gives that just after each reading.
    fn memory_growth(&self) -> Result<f64> {
        let (replica, mut client) =
            (self.program.start(self.placement, &[])?, self.server.client()?);
        let (mut before, mut peak) = (0.0, 0.0);
        let mut memory = || -> Result<f64> {
            Ok(self.server.proportional_bytes()?
                - client.info("memory", "mem_total_replication_buffers")?)
        };
        under_overwrites(&self.server, || {
            before = memory()?;
            self.sync(&replica, || memory().map(|bytes| peak = bytes.max(peak)))
        })?;
        Ok(100.0 * (peak / before - 1.0))
    }

    /// Gives the rate, and the milliseconds that the replica then needs.
    fn load(&self, duration: Duration) -> Result<(f64, f64)> {
        let load = Load::uniform(SET, KEYS)?;
        let mut client = self.server.client()?;
        let rate = self.server.run(&load, duration)?.per_second();
        Ok((rate, millis(|| await_replica(&mut client))?))
    }
}

fn await_replica(primary: &mut Client) -> Result<()> {
    primary.call(&["PUBLISH", "progress", "check"])?;
    ensure!(primary.call(&["WAIT", "1", "0"])? == "1", "there is not just one replica");
    Ok(())
}
