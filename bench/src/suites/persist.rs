//! Snapshots of two million keys: what BGSAVE costs under overwrites, and how long saving and
//! loading take. Each is measured over a few saves.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{Bench, KEYS, SET};
use crate::client::Client;
use crate::host::Placement;
use crate::load::Load;
use crate::report::{self, Target};
use crate::server::{Kind, Program, Server};

const SAVES: usize = 3;
/// The load runs in turns of this length, until the save has ended.
const TURN: Duration = Duration::from_secs(1);
/// How long the load runs before the save starts.
const LEAD: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(10);

/// A server that holds the keys, and the means to start another on its snapshot.
struct Subject<'a> {
    server: Server,
    program: &'a Program,
    placement: &'a Placement,
}

type Measure = fn(&Subject<'_>) -> Result<f64>;

/// A row with a target of its own shows its worst figure: the first save finds no memory that an
/// earlier one has left. The others show their medians, and aim at a ratio of at most 1.
const ROWS: [(&str, Measure, Option<Target>); 5] = [
    ("BGSAVE, % more memory", memory_growth, Some(Target::AtMost(10.0))),
    ("BGSAVE, longest wait ms", longest_wait, None),
    ("BGSAVE idle, ms", |it| millis(|| background_save(&mut it.server.client()?, || Ok(()))), None),
    ("SAVE, ms", |it| millis(|| it.server.client()?.call(&["SAVE"])), None),
    ("start and load, ms", load_time, None),
];

pub fn run(bench: &Bench) -> Result<()> {
    let rows: Vec<_> = ROWS.into_iter().filter(|row| bench.wants(row.0)).collect();
    if rows.is_empty() {
        return Ok(());
    }
    let placement = &Placement::sharing(bench.shards)?;
    let subjects = bench.programs.iter().map(|program| {
        let server = program.start(placement, &[])?;
        server.fill(&Load::fill(SET, 0..KEYS)?).with_context(|| server.blame())?;
        Ok(Subject { server, program, placement })
    });
    let subjects = subjects.collect::<Result<Vec<_>>>()?;
    let mut table = bench.table("Snapshots").ratio_columns();
    for (name, measure, target) in rows {
        let figures = subjects.iter().map(|subject| {
            let figures = (0..SAVES).map(|_| measure(subject)).collect::<Result<Vec<_>>>();
            let figures = figures.with_context(|| subject.server.blame())?.into_iter();
            Ok(if target.is_some() { figures.fold(0.0, f64::max) } else { report::median(figures) })
        });
        let figures = bench.figures(figures.collect::<Result<Vec<_>>>().context(name)?);
        let verdict = match target {
            Some(target) => [String::new(), target.verdict(figures.of(Kind::Slotwise))],
            None => Target::AtMost(1.0).ratio_cells(figures.ratio(f64::min)),
        };
        table.row(name, figures.cells().chain(verdict));
    }
    Ok(())
}

/// What `work` gives is dropped after the clock has stopped.
pub(super) fn millis<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    work().map(|_kept| start.elapsed().as_secs_f64() * 1e3)
}

/// Runs BGSAVE to its end, and calls `watch` often meanwhile.
fn background_save(client: &mut Client, mut watch: impl FnMut() -> Result<()>) -> Result<()> {
    client.call(&["BGSAVE"])?;
    loop {
        watch()?;
        let info = client.call(&["INFO", "persistence"])?;
        if info.contains("rdb_bgsave_in_progress:0") {
            ensure!(info.contains("rdb_last_bgsave_status:ok"), "the save failed");
            return Ok(());
        }
        thread::sleep(POLL);
    }
}

/// Runs `work` while keys are overwritten at full rate. Gives the longest wait, in milliseconds.
pub(super) fn under_overwrites(server: &Server, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let (load, is_over) = (Load::uniform(SET, KEYS)?, AtomicBool::new(false));
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut longest: f64 = 0.0;
            while !is_over.load(Relaxed) {
                longest = longest.max(server.run(&load, TURN)?.latency_micros(1.0) / 1e3);
            }
            Ok(longest)
        });
        thread::sleep(LEAD);
        let outcome = work();
        is_over.store(true, Relaxed);
        outcome.and(writer.join().expect("the load's thread panicked"))
    })
}

/// It has saves of its own, since reading a process's memory map delays that process.
fn memory_growth(Subject { server, .. }: &Subject<'_>) -> Result<f64> {
    let (mut before, mut peak) = (0.0, 0.0);
    under_overwrites(server, || {
        before = server.proportional_bytes()?;
        let watch = || server.proportional_bytes().map(|bytes| peak = bytes.max(peak));
        background_save(&mut server.client()?, watch)
    })?;
    Ok(100.0 * (peak / before - 1.0))
}

fn longest_wait(Subject { server, .. }: &Subject<'_>) -> Result<f64> {
    under_overwrites(server, || background_save(&mut server.client()?, || Ok(())))
}

fn load_time(Subject { server, program, placement }: &Subject<'_>) -> Result<f64> {
    let mut client = server.client()?;
    client.call(&["SAVE"])?;
    let directory = server.directory().to_str().context("the directory's name is not UTF-8")?;
    millis(|| {
        let loaded = program.start(placement, &["--dir", directory])?;
        ensure!(loaded.client()?.call(&["DBSIZE"])?.parse() == Ok(KEYS), "keys are missing");
        Ok(loaded)
    })
}
