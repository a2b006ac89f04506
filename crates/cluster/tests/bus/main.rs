//! The bus in virtual time: its formats, single scenarios, and seeded chaos.
//!
//! A failure prints its seed. `SIM_SEEDS=7` replays that one with the nodes' logs, and
//! `SIM_SEEDS=0..500` tries more.

mod chaos;
mod conf;
mod failover;
mod membership;
mod network;
mod packets;
mod world;

use std::ops::Range;

thread_local! {
    /// The time, and the node that is running.
    static SPEAKER: std::cell::Cell<(i64, usize)> = const { std::cell::Cell::new((0, 0)) };
}

struct Printer;

impl log::Log for Printer {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let (now, node) = SPEAKER.get();
        println!("{now} node {node}: {}", record.args());
    }

    fn flush(&self) {}
}

/// Runs `scenario` for each seed.
fn for_seeds(usual: Range<u64>, scenario: impl Fn(u64)) {
    let seeds = std::env::var("SIM_SEEDS").map_or(usual, |text| match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    });
    if seeds.clone().count() == 1 && std::env::var_os("SIM_SEEDS").is_some() {
        log::set_logger(&Printer).map(|()| log::set_max_level(log::LevelFilter::Info)).ok();
    }
    for seed in seeds {
        println!("seed {seed}");
        scenario(seed);
    }
}
