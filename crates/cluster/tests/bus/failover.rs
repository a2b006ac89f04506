//! Failures, elections and the rules on when a node serves.

use slotwise_cluster::{Failover, NodeFlags, Opening, Options, SlotChange};

use crate::for_seeds;
use crate::world::{TIMEOUT, World, options};

fn serves(world: &World, host: usize) -> bool {
    world.view(host).is_up && world.view(host).myself().is_voter()
}

#[test]
fn the_replica_with_most_data_takes_over_soon_and_the_others_follow() {
    for_seeds(0..20, |seed| {
        let mut world = World::cluster(seed, 3, 6, &options());
        world.hosts[6].replication.offset = 50;
        world.run(seed as i64 * 97);
        world.kill(0);
        let took = world.until("it has taken over", |world| serves(world, 6));
        assert!((TIMEOUT..TIMEOUT + 1200).contains(&took), "{took} ms");
        world.start(0);
        world.until("the old primary follows", |world| {
            assert!(!serves(world, 0));
            world.follows(0, 6)
        });
        world.settle();
        assert!(world.follows(3, 6));
        assert_eq!(world.view(0).myself().shard, world.view(6).myself().shard);
        assert_eq!(world.winners.len(), 1);
    });
}

#[test]
fn a_primary_in_a_minority_stops_within_the_timeout_and_before_its_successor_starts() {
    for_seeds(0..20, |seed| {
        let mut world = World::cluster(seed, 3, 3, &options());
        world.run(seed as i64 * 53);
        world.net.sides[0] = 1;
        assert!(world.until("it has stopped", |world| !serves(world, 0)) <= TIMEOUT + 10);
        assert!(!serves(&world, 3));
        world.until("its replica has taken over", |world| serves(world, 3));
        world.net.sides[0] = 0;
        world.until("it follows", |world| {
            assert!(!serves(world, 0));
            world.follows(0, 3)
        });
    });
}

#[test]
fn without_a_majority_only_a_takeover_promotes() {
    let mut world = World::cluster(1, 3, 3, &options());
    [0, 1].into_iter().for_each(|host| world.kill(host));
    world.run(10 * TIMEOUT);
    let refusal = world.act(3, |bus| bus.fail_over(Failover::Orderly)).unwrap_err();
    assert!(refusal.starts_with("Master is down"));
    world.act(3, |bus| bus.fail_over(Failover::Force)).unwrap();
    world.run(10 * TIMEOUT);
    assert!(world.winners.is_empty() && !world.view(2).is_up);
    world.act(3, |bus| bus.fail_over(Failover::Takeover)).unwrap();
    world.until("the new majority has elected the other", |it| serves(it, 3) && serves(it, 4));
}

#[test]
fn a_winner_whom_few_have_heard_of_makes_no_second_majority() {
    let mut world = World::cluster(1, 3, 3, &options());
    world.act(3, |bus| bus.fail_over(Failover::Force)).unwrap();
    while world.winners.is_empty() {
        world.run(1);
    }
    // One side counts on 0 and 1, the other on 3 and 2. Each has a replica of the other's.
    [3, 2, 4].into_iter().for_each(|host| world.net.sides[host] = 1);
    world.run(3 * TIMEOUT);
    assert!(!serves(&world, 3));
    world.kill(3);
    world.start(3);
    world.run(10 * TIMEOUT);
    assert!(serves(&world, 5) && world.follows(4, 1));
    world.net.sides.fill(0);
    world.settle();
}

#[test]
fn a_voter_that_cannot_save_casts_no_vote() {
    let mut world = World::cluster(1, 3, 3, &options());
    world.hosts[1].is_disk_full = true;
    world.kill(0);
    world.run(5 * TIMEOUT);
    assert!(world.seen(3, 0).is(NodeFlags::FAILED) && world.winners.is_empty());
    world.hosts[1].is_disk_full = false;
    world.until("it has taken over", |world| serves(world, 3));
}

#[test]
fn a_manual_failover_waits_until_the_replica_has_every_write() {
    let mut world = World::cluster(1, 3, 3, &options());
    world.hosts[0].replication.offset = 100;
    world.act(3, |bus| bus.fail_over(Failover::Orderly)).unwrap();
    world.run(TIMEOUT);
    assert!(world.act(0, |bus| bus.pauses_writes()) && world.winners.is_empty());
    world.run(3 * TIMEOUT);
    assert!(!world.act(0, |bus| bus.pauses_writes()) && world.winners.is_empty());

    world.act(3, |bus| bus.fail_over(Failover::Orderly)).unwrap();
    world.run(100);
    world.hosts[3].replication.offset = 100;
    assert!(world.until("they have changed places", |world| world.follows(0, 3)) < 300);
    assert!(serves(&world, 3) && !world.act(0, |bus| bus.pauses_writes()));
}

#[test]
fn a_replica_that_is_stale_or_told_not_to_stands_only_when_forced() {
    for (never_fails_over, data_age) in
        [(true, Some(0)), (false, Some(12 * TIMEOUT)), (false, None)]
    {
        let mut world = World::cluster(1, 3, 3, &Options { never_fails_over, ..options() });
        world.hosts[3].replication.data_age = data_age;
        world.kill(0);
        world.run(5 * TIMEOUT);
        assert!(world.winners.is_empty() && !world.view(1).is_up);
        world.act(3, |bus| bus.fail_over(Failover::Force)).unwrap();
        world.until("the cluster is up", |world| serves(world, 3) && serves(world, 1));
    }
}

#[test]
fn without_full_coverage_the_other_shards_go_on() {
    let mut world =
        World::cluster(1, 3, 0, &Options { requires_full_coverage: false, ..options() });
    world.kill(0);
    world.until("it has failed", |world| world.seen(1, 0).is(NodeFlags::FAILED));
    assert!(serves(&world, 1) && serves(&world, 2));
    world.kill(2);
    world.until("the last one has stopped", |world| !serves(world, 1));
}

#[test]
fn an_orphaned_primary_gets_one_spare_replica_if_the_settings_allow() {
    for (allows_replica_migration, migration_barrier, moved) in
        [(true, 1, 1), (true, 3, 0), (false, 1, 0)]
    {
        let options = Options { allows_replica_migration, migration_barrier, ..options() };
        let mut world = World::cluster(1, 3, 7, &options);
        [4, 7].into_iter().for_each(|host| world.kill(host));
        world.run(15 * TIMEOUT);
        let count = |hosts: &[usize]| hosts.iter().filter(|it| world.follows(**it, 1)).count();
        assert_eq!((count(&[3, 6, 9]), count(&[5, 8])), (moved, 0));
    }
}

#[test]
fn an_open_slot_follows_its_partner_through_a_failover() {
    let mut world = World::cluster(1, 3, 3, &options());
    let source = world.hosts[0].id;
    world.act(1, |bus| bus.set_slot(7, SlotChange::Importing(source.as_bytes()), false)).unwrap();
    world.kill(0);
    world.until("it knows the successor", |world| world.seen(1, 3).slots.contains(7));
    assert_eq!(world.view(1).open_slots[&7], Opening::ImportingFrom(world.hosts[3].id));
}
