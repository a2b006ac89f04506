//! What freeing, growing and defragmenting cost other clients, and how much memory comes back.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::types::SADD;
use super::{Bench, KEY, SET};
use crate::load::Load;
use crate::report::{Figures, Target};
use crate::server::{Kind, Server};

const MOST_DELAY_MILLIS: f64 = 10.0;
const MOST_FRAGMENTATION: f64 = 1.3;
/// The other client rests this long between its requests.
const PROBE_REST: Duration = Duration::from_micros(200);
const POLL: Duration = Duration::from_millis(100);
/// Long enough for free pages to go back to the kernel.
const SETTLE: Duration = Duration::from_secs(2);
/// How long a server gets to free or to defragment.
const PATIENCE: Duration = Duration::from_secs(20);
const DEFRAG_FLAGS: &[&str] = &["--active-defrag-ignore-bytes", "10mb"];

/// A row's name, what it writes and how often, and what is then done while a client is timed.
type PauseRow = (&'static str, &'static str, u32, fn(&Server) -> Result<()>);

const PAUSES: [PauseRow; 4] = [
    ("nothing", SET, 1, |_| settle()),
    ("UNLINK of 10M members", SADD, 10_000_000, |server| free(server, &["UNLINK", "set"])),
    ("FLUSHALL ASYNC of 5M hashes", "HSET key:0000######## name <12>", 5_000_000, |server| {
        free(server, &["FLUSHALL", "ASYNC"])
    }),
    ("growth to 20M keys", SET, 1, |server| server.fill(&Load::fill(SET, 0..20_000_000)?)),
];

/// A row's name, what it writes, and how often.
const DEFRAGS: [(&str, &str, u32); 3] = [
    ("defrag strings", SET, 10_000_000),
    ("defrag hashes", "HSET key:0000######## name <12> email <20> about <60>", 4_000_000),
    ("defrag 1200-byte strings", "SET key:0000######## <1200>", 600_000),
];

pub fn run(bench: &Bench) -> Result<()> {
    let cells = |target: Target, figures: Figures| {
        figures.cells().chain([target.verdict(figures.of(Kind::Slotwise))]).collect::<Vec<_>>()
    };
    let mut table = bench.table("Longest delay of another client, ms").columns(["Target"], 12);
    for (name, write, count, work) in PAUSES.into_iter().filter(|row| bench.wants(row.0)) {
        let delays = bench.each_fresh_server(&[], |server| {
            server.fill(&Load::fill(write, 0..count)?)?;
            longest_delay(server, work)
        });
        table.row(name, cells(Target::AtMost(MOST_DELAY_MILLIS), delays.context(name)?));
    }
    let mut table = bench.table("Resident memory over used_memory").columns(["Target"], 12);
    for (name, write, count) in DEFRAGS.into_iter().filter(|row| bench.wants(row.0)) {
        let ratios =
            bench.each_fresh_server(DEFRAG_FLAGS, |server| defragment(server, write, count));
        table.row(name, cells(Target::AtMost(MOST_FRAGMENTATION), ratios.context(name)?));
    }
    Ok(())
}

/// In milliseconds, for a client that reads keys of every shard, one at a time, during `work`.
fn longest_delay(server: &Server, work: fn(&Server) -> Result<()>) -> Result<f64> {
    let mut client = server.client()?;
    thread::scope(|scope| {
        let (worker, mut longest) = (scope.spawn(|| work(server)), Duration::ZERO);
        for number in (0u8..=u8::MAX).cycle().take_while(|_| !worker.is_finished()) {
            let (key, sent) = (format!("probe:{number}"), Instant::now());
            client.call(&["GET", &key])?;
            longest = longest.max(sent.elapsed());
            thread::sleep(PROBE_REST);
        }
        worker.join().expect("the work panicked")?;
        Ok(longest.as_secs_f64() * 1000.0)
    })
}

/// Sends `command`, and waits until what it dropped is freed.
fn free(server: &Server, command: &[&str]) -> Result<()> {
    let (mut client, started) = (server.client()?, Instant::now());
    client.call(command)?;
    while client.info("memory", "lazyfree_pending_objects")? > 0.0 {
        ensure!(started.elapsed() < PATIENCE, "the server is still freeing");
        thread::sleep(POLL);
    }
    settle()
}

fn settle() -> Result<()> {
    thread::sleep(SETTLE);
    Ok(())
}

/// Deletes four keys in five, and gives the ratio that defragmenting reaches under traffic.
fn defragment(server: &Server, write: &str, count: u32) -> Result<f64> {
    server.fill(&Load::fill(write, 0..count)?)?;
    // So many uniform draws miss one key in five.
    let limit = Some((f64::from(count) * 5f64.ln()) as u64);
    server.fill(&Load { limit, ..Load::uniform(&format!("DEL {KEY}"), count)? })?;
    let (mut client, started) = (server.client()?, Instant::now());
    client.call(&["CONFIG", "SET", "activedefrag", "yes"])?;
    let traffic = Load::uniform(&format!("EXPIRE {KEY} 3600; SET other:#### <32>"), count)?;
    let traffic = Load { rate: Some(20_000.0), pipeline: 1, ..traffic };
    let mut ratio = f64::INFINITY;
    while started.elapsed() < PATIENCE {
        server.run(&traffic, Duration::from_secs(2))?;
        let before = ratio;
        ratio = server.resident_bytes()? / client.info("memory", "used_memory")?;
        if ratio > before - 0.01 && client.info("memory", "active_defrag_running")? == 0.0 {
            break;
        }
    }
    Ok(ratio)
}
