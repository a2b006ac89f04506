//! Random commands from many clients at once, each history checked against one shard.

use std::path::{Path, PathBuf};

use slotwise_testkit::Mask;
use slotwise_testkit::generator::{Command, Templates};

use crate::client::{Exit, Script};
use crate::serial::{self, timeout_of};
use crate::world::World;
use crate::{command, for_seeds};

/// A file of the simulator's own templates, which may depend on time and on other clients.
pub fn own(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/simulator/templates/{name}.txt"))
}

fn random_script(world: &World, templates: &Templates, resp3_only: bool) -> Script {
    let mut rng = world.rng();
    let hello = (resp3_only || rng.bool()).then(|| command("HELLO 3"));
    let units = templates.generate(rng.u64(..)).take(rng.usize(2..24));
    let commands: Vec<Command> = hello.into_iter().chain(units.flatten()).collect();
    // Whether a wait was served cannot be told if its connection fails.
    let may_block = commands.iter().any(|command| timeout_of(command).is_some());
    let exit = match rng.u8(..8) {
        0 if !may_block => Exit::Reset,
        0 | 1 => Exit::HangUp,
        _ => Exit::Stay,
    };
    Script { commands, exit }
}

/// A listener's leaving has no place in the reported order, so the replay cannot count the others.
fn hide_listener_counts(command: &mut Command) {
    if matches!(&command.words[0][..], b"PUBLISH" | b"SPUBLISH" | b"PUBSUB" | b"EXEC" | b"EVAL") {
        command.add_mask(Mask::Shape);
    }
}

fn check(seed: u64, templates: &Templates, has_listeners: bool) {
    let world = World::new(seed);
    world.ask(templates.settings().map(|(name, value)| format!("CONFIG SET {name} {value}")));
    let clients = world.rng().usize(2..10);
    let mut scripts: Vec<_> =
        (0..clients).map(|_| random_script(&world, templates, has_listeners)).collect();
    if has_listeners && seed.is_multiple_of(2) {
        scripts.iter_mut().for_each(|script| script.exit = Exit::Stay);
    } else if has_listeners {
        scripts.iter_mut().flat_map(|script| &mut script.commands).for_each(hide_listener_counts);
    }
    world.run(scripts);
    world.run([Script { commands: templates.inspections().concat(), exit: Exit::Stay }]);
    serial::check(&world.finish());
}

fn check_own(names: &[&str], seeds: u64) {
    let files: Vec<_> = names.iter().copied().map(own).collect();
    let templates = Templates::load(&files).unwrap();
    let has_listeners = matches!(names, ["messages" | "tracking"]);
    for_seeds(seeds, |seed| check(seed, &templates, has_listeners));
}

#[test]
fn every_family_alone_and_inside_transactions_and_scripts() {
    let load = |file: &PathBuf| Templates::load(&[file, file, &own("wrappers")]).unwrap();
    let families: Vec<_> = Templates::family_files().unwrap().iter().map(load).collect();
    for_seeds(families.len() as u64 * 3, |seed| {
        check(seed, &families[seed as usize % families.len()], false);
    });
}

#[test]
fn commands_that_span_shards() {
    check_own(&["spans", "wrappers"], 40);
}

#[test]
fn blocking_commands() {
    check_own(&["queues"], 60);
}

#[test]
fn blocking_on_streams() {
    check_own(&["streams"], 30);
}

#[test]
fn keys_that_expire_meanwhile() {
    check_own(&["expiry"], 30);
}

#[test]
fn settings_and_pauses_change_at_one_point() {
    check_own(&["gate"], 30);
}

#[test]
fn rights_change_at_one_point() {
    check_own(&["users"], 30);
}

#[test]
fn messages_and_keyspace_events() {
    check_own(&["messages"], 40);
}

#[test]
fn invalidations() {
    check_own(&["tracking"], 40);
}
