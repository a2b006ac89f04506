//! The bus in virtual time: its formats, single scenarios, and seeded chaos.
//!
//! A failure prints its seed. `SIM_SEEDS=7` replays that one, and `SIM_SEEDS=0..500` tries more.

mod chaos;
mod conf;
mod failover;
mod membership;
mod network;
mod packets;
mod world;

use std::ops::Range;

/// Runs `scenario` for each seed.
fn for_seeds(usual: Range<u64>, scenario: impl Fn(u64)) {
    let seeds = std::env::var("SIM_SEEDS").map_or(usual, |text| match text.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => text.parse().map(|seed| seed..seed + 1).unwrap(),
    });
    for seed in seeds {
        println!("seed {seed}");
        scenario(seed);
    }
}
