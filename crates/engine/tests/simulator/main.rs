//! The simulator: real cores on one thread, in virtual time, under a seeded scheduler.
//!
//! `world` runs clients against the cores, and gives a history. `serial` replays that history on
//! one shard, a command at a time. The other modules are the tests; `docs/testing.md` has more.

mod accounting;
mod allocations;
mod aof;
mod calm;
mod client;
mod disk;
mod eviction;
mod fairness;
mod files;
mod growth;
mod histories;
mod host;
mod invariants;
mod remote;
mod serial;
mod snapshots;
mod world;

use std::ops::Range;
use std::{env, thread};

use slotwise_testkit::generator::Command;
use slotwise_testkit::words;

/// `7` replays one seed, and `0..5000` tries so many.
const SEEDS_VARIABLE: &str = "SIM_SEEDS";

/// Names the seed if the test fails, whether in a check or inside the engine.
struct Running(u64);

impl Drop for Running {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("To replay this failure, run its test with {SEEDS_VARIABLE}={}", self.0);
        }
    }
}

fn parse_seeds(text: &str) -> Option<Range<u64>> {
    match text.split_once("..") {
        Some((start, end)) => Some(start.parse().ok()?..end.parse().ok()?),
        None => text.parse().ok().map(|seed| seed..seed + 1),
    }
}

/// Runs `test` with the first `count` seeds, or with those that the environment names.
fn for_seeds(count: u64, mut test: impl FnMut(u64)) {
    let seeds = env::var(SEEDS_VARIABLE).map_or(Some(0..count), |text| parse_seeds(&text));
    for seed in seeds.expect("SIM_SEEDS is a number, or a range such as 0..100") {
        let _running = Running(seed);
        test(seed);
    }
}

/// A command, quoted as for redis-cli.
fn command(line: impl AsRef<str>) -> Command {
    words::split(line.as_ref()).expect("the quotes match").into()
}
