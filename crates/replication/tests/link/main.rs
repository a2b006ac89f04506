//! The link against a model of a primary, in virtual time. `SIM_SEEDS=7` or `0..5000` picks seeds.

mod conversation;
mod primary;
mod world;

use std::ops::Range;

use slotwise_replication::link::Fault;
use world::World;

const TIMEOUT_SECONDS: u64 = 5;

fn seeds() -> Range<u64> {
    let given = std::env::var("SIM_SEEDS").unwrap_or("0..60".into());
    match given.split_once("..") {
        Some((first, end)) => first.parse().unwrap()..end.parse().unwrap(),
        None => given.parse().map(|seed| seed..seed + 1).unwrap(),
    }
}

/// Names the seed of a run that panics.
struct Witness(u64);

impl Drop for Witness {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("SIM_SEEDS={} replays this", self.0);
        }
    }
}

#[test]
fn the_replica_follows_through_cuts_silences_garbage_and_promotions() {
    for seed in seeds() {
        let (_witness, mut world) = (Witness(seed), World::new(seed));
        world.primary.has_long_values = seed % 8 == 0;
        let mut connection = world.connect();
        for _ in 0..400 {
            world.now = world.now.plus(world.rng.i64(0..30));
            world.exchange(&mut connection);
            let len = 1 << world.rng.usize(..12);
            world.deliver(&mut connection, len).unwrap();
            match world.rng.usize(..120) {
                0 | 1 => {}
                2 => world.primary.rename(),
                3 => world.primary.kept_from = world.primary.stream.len(),
                4 => {
                    world.now = world.now.plus(TIMEOUT_SECONDS as i64 * 1000 + 1);
                    let verdict = connection.link.check_silence(TIMEOUT_SECONDS, world.now);
                    assert_eq!(verdict, Err(Fault::Silence(TIMEOUT_SECONDS)));
                }
                5 => {
                    world.run(&mut connection, usize::MAX);
                    connection.wire.extend(b"SET inline 1\r\n");
                    let outcome = world.deliver(&mut connection, usize::MAX);
                    assert!(matches!(outcome, Err(Fault::Garbage(_))), "{outcome:?}");
                }
                _ => {
                    world.primary.add_unit();
                    continue;
                }
            }
            connection = world.connect();
        }
        world.run(&mut connection, usize::MAX);
        world.assert_in_step();
        let asked = world.primary.boundaries.iter().rfind(|boundary| boundary.asks);
        assert!(world.primary.acknowledged >= asked.map_or(0, |boundary| boundary.offset));
    }
}

/// Once the snapshot is whole, no cut costs another.
#[test]
fn a_cut_at_each_byte_of_a_connection_loses_nothing() {
    for seed in 0..3 {
        for cut in 0.. {
            let (_witness, mut world) = (Witness(seed), World::new(seed));
            (0..3).for_each(|_| world.primary.add_unit());
            let mut connection = world.connect();
            while world.primary.full_syncs == 0 {
                world.exchange(&mut connection);
                if world.primary.full_syncs == 0 {
                    world.deliver(&mut connection, usize::MAX).unwrap();
                }
            }
            (0..10).for_each(|_| world.primary.add_unit());
            let was_whole = world.run(&mut connection, cut);
            let had_snapshot = world.point.is_some();
            let mut connection = world.connect();
            world.run(&mut connection, usize::MAX);
            world.assert_in_step();
            assert_eq!(world.primary.full_syncs, if had_snapshot { 1 } else { 2 }, "cut at {cut}");
            if was_whole {
                break;
            }
        }
    }
}
