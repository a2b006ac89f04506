//! Whether time and memory grow faster than the work: each job at its usual size, and at ten times
//! that, in a fresh server.

use anyhow::{Context, Result};

use super::{Bench, SET};
use crate::client::Client;
use crate::host::Placement;
use crate::load::Load;
use crate::report::{Table, Target, rounded};
use crate::server::Server;

const FACTOR: usize = 10;
const RUNS: usize = 3;
/// Caches serve the smaller job better, so its cost for each unit of work is a little lower.
const MOST_GROWTH: f64 = 1.5;

/// A name, the larger size, and the job.
type Job = (&'static str, usize, fn(&Server, usize) -> Result<()>);

const JOBS: [Job; 5] = [
    ("20M keys", 20_000_000, |server, keys| server.fill(&Load::fill(SET, 0..keys as u32)?)),
    ("10,000 clients", 10_000, |server, count| {
        let mut clients = (0..count).map(|_| server.client()).collect::<Result<Vec<Client>>>()?;
        (0..10).try_for_each(|_| {
            clients.iter_mut().try_for_each(|it| it.call(&["INCR", "n"]).map(drop))
        })
    }),
    ("512MiB value", 512 << 20, |server, len| {
        let mut client = server.client()?;
        client.call(&["SET", "key", &"v".repeat(len)])?;
        client.call(&["GET", "key"]).map(drop)
    }),
    ("1M arguments MSET", 1_000_000, |server, count| with_arguments(server, &["MSET"], count)),
    ("1M arguments SADD", 1_000_000, |server, count| {
        with_arguments(server, &["SADD", "set"], count)
    }),
];

fn with_arguments(server: &Server, start: &[&str], count: usize) -> Result<()> {
    let numbers: Vec<String> = (0..count).map(|number| format!("{number:016}")).collect();
    let words: Vec<&str> =
        start.iter().copied().chain(numbers.iter().map(String::as_str)).collect();
    server.client()?.call(&words).map(drop)
}

pub fn run(bench: &Bench) -> Result<()> {
    let Some(program) = bench.slotwise() else { return Ok(()) };
    let placement = Placement::sharing(bench.shards)?;
    let mut table = Table::new("slotwise at ten times the size");
    table = table.columns(["A tenth", "Whole"], 8).ratio_columns();
    for (name, size, job) in JOBS.into_iter().filter(|job| bench.wants(job.0)) {
        let once = |size| -> Result<[f64; 2]> {
            let server = program.start(&placement, &["--maxclients", "10100"])?;
            let (cpu, resident) = (server.cpu_time()?, server.resident_bytes()?);
            job(&server, size).with_context(|| server.blame())?;
            let millis = (server.cpu_time()? - cpu).as_secs_f64() * 1e3;
            Ok([millis, (server.peak_bytes()? - resident) / f64::from(1 << 20)])
        };
        let runs = (0..RUNS).map(|_| Ok([once(size / FACTOR)?, once(size)?]));
        let runs = runs.collect::<Result<Vec<_>>>().context(name)?;
        for (figure, unit) in ["CPU ms", "peak MiB"].into_iter().enumerate() {
            // Noise only adds: a virtual machine's first use of a page can cost five times its next.
            let least =
                |size: usize| runs.iter().map(|run| run[size][figure]).fold(f64::MAX, f64::min);
            let [tenth, whole] = [0, 1].map(least);
            let verdict =
                Target::AtMost(MOST_GROWTH).ratio_cells(Some(whole / tenth / FACTOR as f64));
            table.row(
                &format!("{name}, {unit}"),
                [tenth, whole].map(rounded).into_iter().chain(verdict),
            );
        }
    }
    Ok(())
}
