//! Partitions, loss, delay and restarts at random. The world checks at each step that no epoch has
//! two winners, and that a vote is synced before it is sent.

use slotwise_cluster::{Failover, NodeFlags};
use slotwise_store::Slot;

use crate::for_seeds;
use crate::network::Weather;
use crate::world::{TIMEOUT, World, options};

fn upset(world: &mut World) {
    let (count, mut rng) = (world.hosts.len(), world.net.rng.fork());
    let mut some = || (0..rng.usize(1..=count.div_ceil(5))).map(|_| rng.usize(..count)).collect();
    let victims: Vec<usize> = some();
    match rng.u8(..10) {
        0 | 1 => victims.into_iter().for_each(|host| world.kill(host)),
        2 => victims.into_iter().for_each(|host| world.net.sides[host] = 1),
        3 => world.net.sides.fill_with(|| rng.u8(..2)),
        4 => world.net.sides.fill(0),
        5 => {
            let max_delay = rng.choice([3, 100, TIMEOUT / 2, TIMEOUT]).unwrap();
            world.net.weather =
                Weather { max_delay, loss: rng.f64() / 5.0, breakage: rng.f64() / 20.0 };
        }
        6 => world.net.weather = Weather::FAIR,
        7 => {
            for host in victims {
                let how = rng.choice([Failover::Orderly, Failover::Force]).unwrap();
                // A primary refuses, as does a replica that has lost its primary.
                _ = world.is_running(host) && world.act(host, |bus| bus.fail_over(how)).is_ok();
            }
        }
        _ => start_all(world),
    }
}

fn start_all(world: &mut World) {
    for host in 0..world.hosts.len() {
        if !world.is_running(host) {
            world.start(host);
        }
    }
}

fn heal(world: &mut World, shards: usize) {
    world.net.sides.fill(0);
    world.net.weather = Weather::FAIR;
    start_all(world);
    // Whatever was under way must end well too.
    world.run(TIMEOUT);
    world.settle();
    let view = world.view(0);
    assert_eq!((view.assigned_slots().len(), view.voters().count()), (Slot::COUNT, shards));
    let primaries = view.nodes().filter(|node| node.is(NodeFlags::PRIMARY));
    assert_eq!(primaries.count(), shards, "a former primary has not become a replica");
}

#[test]
fn small_clusters_agree_again_after_any_trouble() {
    let elections = std::cell::Cell::new(0);
    for_seeds(0..30, |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let shards = rng.usize(3..=5);
        let mut world = World::cluster(seed, shards, rng.usize(shards..=2 * shards), &options());
        for _ in 0..40 {
            upset(&mut world);
            let longest = rng.choice([50, TIMEOUT, 3 * TIMEOUT]).unwrap();
            world.run(rng.i64(0..longest));
        }
        heal(&mut world, shards);
        elections.set(elections.get() + world.winners.len());
    });
    assert!(elections.get() > 0);
}

#[test]
fn a_hundred_nodes_agree_again_after_any_trouble() {
    for_seeds(0..1, |seed| {
        let mut world = World::cluster(seed, 40, 60, &options());
        (0..4).for_each(|host| world.kill(host));
        world.net.sides[4..8].fill(1);
        world.until("eight replicas have taken over", |world| world.winners.len() >= 8);
        for _ in 0..6 {
            upset(&mut world);
            world.run(TIMEOUT / 2);
        }
        heal(&mut world, 40);
    });
}
