//! Joining, leaving, moving slots and passing messages on.

use std::collections::BTreeSet;

use slotwise_cluster::{Options, Published, SlotChange};

use crate::for_seeds;
use crate::world::{TIMEOUT, World, options};

#[test]
fn nodes_that_start_with_one_epoch_end_with_one_each() {
    for_seeds(0..10, |seed| {
        let mut world = World::cluster(seed, 1, 0, &options());
        for host in 1..10 {
            world.add(&options());
            world.meet(host, host - 1);
        }
        world.settle();
        world.until("the epochs differ", |world| {
            let epochs: BTreeSet<_> = world.view(0).nodes().map(|node| node.epoch).collect();
            epochs.len() == 10
        });
    });
}

#[test]
fn a_meet_that_nobody_answers_is_given_up() {
    let mut world = World::cluster(1, 1, 0, &options());
    let absent = world.add(&options());
    world.kill(absent);
    (0..2).for_each(|_| world.meet(0, absent));
    assert_eq!(world.view(0).nodes().len(), 2);
    world.run(2 * TIMEOUT);
    assert_eq!(world.view(0).nodes().len(), 1);
}

#[test]
fn one_forget_reaches_every_node_and_the_forgotten_cannot_come_back_unasked() {
    let mut world = World::cluster(1, 3, 2, &options());
    let id = world.hosts[4].id;
    (0..2).for_each(|_| world.act(0, |bus| bus.forget(id.as_bytes())).unwrap());
    let is_forgotten = |world: &World| (0..4).all(|host| world.view(host).get(id).is_none());
    world.until("all have forgotten it", is_forgotten);
    world.run(90_000);
    assert!(is_forgotten(&world));
    assert!(world.act(0, |bus| bus.forget(id.as_bytes())).is_err(), "the ban is over");
    world.act(4, |bus| bus.reset(false));
    world.meet(4, 0);
    world.settle();
}

#[test]
fn a_node_with_a_new_id_is_not_taken_for_the_old_one() {
    let mut world = World::cluster(1, 3, 1, &options());
    world.act(3, |bus| bus.reset(true));
    world.until("its address is struck off", |world| world.seen(0, 3).address.ip.is_empty());
    assert_eq!((world.view(0).nodes().len(), world.view(3).nodes().len()), (4, 1));
    assert_eq!(world.view(3).current_epoch, 0);
}

#[test]
fn a_moved_slot_is_known_to_all_even_to_a_node_that_was_away() {
    for_seeds(0..10, |seed| {
        let mut world = World::cluster(seed, 5, 0, &options());
        let [from, to] = [4, 0].map(|host| world.hosts[host].id);
        world.kill(2);
        world
            .act(0, |bus| bus.set_slot(16000, SlotChange::Importing(from.as_bytes()), false))
            .unwrap();
        world
            .act(4, |bus| bus.set_slot(16000, SlotChange::Migrating(to.as_bytes()), true))
            .unwrap();
        let hand_over = SlotChange::Node(to.as_bytes());
        assert!(world.act(4, |bus| bus.set_slot(16000, hand_over, true)).is_err());
        world.act(0, |bus| bus.set_slot(16000, hand_over, true)).unwrap();
        world.act(4, |bus| bus.set_slot(16000, hand_over, false)).unwrap();
        world.run(100);
        world.start(2);
        world.settle();
        assert_eq!(world.view(2).owner(16000).unwrap().id, to);
        assert!(world.view(0).open_slots.is_empty() && world.view(4).open_slots.is_empty());
    });
}

#[test]
fn an_announced_name_spreads_and_can_be_taken_back() {
    let mut world = World::cluster(1, 3, 0, &options());
    for hostname in ["a.example", ""] {
        world.act(0, |bus| bus.configure(Options { hostname: hostname.into(), ..options() }));
        world.until("it has spread", |world| world.seen(2, 0).hostname == hostname);
    }
}

fn published(in_shard: bool, message: &'static [u8]) -> Published {
    Published { in_shard, channel: "channel".into(), message: message.into() }
}

#[test]
fn a_message_reaches_all_nodes_or_those_of_its_shard() {
    let mut world = World::cluster(1, 2, 4, &options());
    world.act(2, |bus| bus.publish(published(false, b"all")));
    world.act(2, |bus| bus.publish(published(true, b"shard")));
    world.run(100);
    let heard: Vec<_> = world.hosts.iter().map(|host| host.messages.concat()).collect();
    assert_eq!(heard, ["allshard", "all", "", "all", "allshard", "all"].map(str::as_bytes));
}

#[test]
fn a_link_that_falls_too_far_behind_is_made_anew() {
    let mut world = World::cluster(1, 2, 0, &Options { send_limit: 100_000, ..options() });
    let info = world.act(0, |bus| {
        (0..100).for_each(|_| bus.publish(published(false, &[0; 10_000])));
        assert!(bus.link_memory() < 150_000);
        bus.info_text()
    });
    assert!(info.ends_with("total_cluster_links_buffer_limit_exceeded:1\r\n"));
    world.settle();
}
