//! Many cores at the memory limit. Which keys go is left open, so these are judged by rules.

use std::collections::BTreeSet;

use fastrand::Rng;
use slotwise_testkit::Value;

use crate::client::{Exit, Record, Script};
use crate::for_seeds;
use crate::world::World;

const LIMIT: usize = 200_000;

fn info(world: &World, field: &str) -> usize {
    let report = world.ask(["INFO memory stats"]).remove(0);
    let value = report.text().lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    value.expect("INFO has the field").parse().unwrap()
}

fn keys(world: &World) -> Vec<String> {
    world.ask(["KEYS *"])[0].items().iter().map(|key| key.text().into()).collect()
}

fn replies(records: &[Record]) -> impl Iterator<Item = &Value> {
    records.iter().flat_map(|record| &record.heard.replies).map(|(_, reply)| reply)
}

/// Commands that make each of their keys once, and add them to `made`. Now and then a value is so
/// large that eviction falls behind, and writers wait.
fn writer(rng: &mut Rng, made: &mut Vec<String>) -> Script {
    let tag = ["", "{a}", "{b}"][rng.usize(..3)];
    let mut lines = Vec::new();
    for _ in 0..rng.usize(5..25) {
        let [a, b] = [0, 1].map(|next| format!("key:{tag}{}", made.len() + next));
        let size = if rng.u8(..12) == 0 { 3 * LIMIT } else { rng.usize(..20_000) };
        let (first, second) = (format!("SETRANGE {a} {size} x"), format!("RPUSH {b} x"));
        match rng.u8(..4) {
            0 => lines.push(format!("MSET {a} 1 {b} 2")),
            1 => lines.extend(["MULTI".into(), first, second, "EXEC".into()]),
            2 => lines.push(format!(
                "EVAL \"redis.call('SETRANGE', KEYS[1], {size}, 'x') \
                 redis.call('SET', KEYS[2], 1)\" 2 {a} {b}"
            )),
            _ => lines.extend([first, second]),
        }
        made.extend([a, b]);
    }
    lines.into_iter().collect()
}

#[test]
fn each_key_stays_or_is_reported_once_and_no_write_is_refused() {
    for_seeds(40, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        let policy = ["lru", "lfu", "lrm", "random", "adaptive"][rng.usize(..5)];
        world.ask([
            format!("CONFIG SET maxmemory {LIMIT} maxmemory-policy allkeys-{policy}"),
            format!("CONFIG SET maxmemory-eviction-tenacity {}", rng.u8(..12)),
            "CONFIG SET notify-keyspace-events Ee".into(),
            "SET watched 1".into(),
        ]);
        let listener = world.next_id() - 1;
        world.run([Script::from_iter(["SUBSCRIBE __keyevent@0__:evicted"])]);
        world.run([Script::from_iter(["HELLO 3", "CLIENT TRACKING ON", "GET watched"])]);
        let mut made = vec!["watched".to_owned()];
        let mut scripts: Vec<_> = (0..rng.usize(1..6)).map(|_| writer(rng, &mut made)).collect();
        scripts.push(Script::from_iter(["CONFIG SET maxmemory-samples 3", "CLIENT PAUSE 2 WRITE"]));
        let records = world.run(scripts);
        assert!(records.iter().all(|record| record.waiting_at().is_none()), "a writer still waits");
        assert_eq!(replies(&records).find(|reply| matches!(reply, Value::Error(_))), None);

        assert!(info(&world, "used_memory") <= LIMIT);
        world.ask(["CONFIG SET maxmemory 0"]);
        let (mut found, evicted) = (keys(&world), info(&world, "evicted_keys"));
        let clients = world.finish().clients;
        let events = &clients[listener].heard.pushes;
        assert_eq!(events.len(), evicted);
        let invalidations = clients[listener + 1].heard.pushes.len();
        assert_eq!(invalidations, usize::from(!found.contains(&made[0])));
        found.extend(events.iter().map(|(_, event)| event.items()[2].text().into()));
        found.sort();
        made.sort();
        assert_eq!(found, made);
    });
}

#[test]
fn writers_that_leave_while_they_wait_leave_nothing() {
    for_seeds(30, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        world.ask([format!("CONFIG SET maxmemory {LIMIT} maxmemory-policy allkeys-lru")]);
        let mut made = Vec::new();
        let exits = [Exit::Reset, Exit::HangUp, Exit::Reset, Exit::Stay];
        let mut scripts = exits.map(|exit| Script { exit, ..writer(rng, &mut made) }).to_vec();
        let change = ["maxmemory 0", "maxmemory-policy noeviction", "maxmemory 50000"];
        scripts.push(Script::from_iter([format!("CONFIG SET {}", change[rng.usize(..3)])]));
        assert!(world.run(scripts)[3].waiting_at().is_none(), "a writer still waits");
        world.finish();
    });
}

#[test]
fn a_full_server_takes_a_unit_whole_or_not_at_all() {
    for_seeds(30, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        world.ask([format!("CONFIG SET maxmemory {}", LIMIT / 4)]);
        let mut made = Vec::new();
        let mut pairs = |_| {
            let lines = (0..12).flat_map(|_| {
                let [a, b] = [0, 1].map(|next| format!("key:{}", made.len() + next));
                made.extend([a.clone(), b.clone()]);
                match rng.bool() {
                    true => vec![format!("MSET {a} 1 {b} 2")],
                    false => {
                        ["MULTI", &format!("SETRANGE {a} 9000 x"), &format!("SET {b} 1"), "EXEC"]
                            .map(String::from)
                            .to_vec()
                    }
                }
            });
            lines.collect::<Script>()
        };
        world.run((0..4).map(&mut pairs).collect::<Vec<_>>());
        let found = BTreeSet::from_iter(keys(&world));
        assert!(made.chunks(2).all(|pair| found.contains(&pair[0]) == found.contains(&pair[1])));
        // A deletion makes room for the very next command, even in the same round.
        let after = world.ask(["SET more 1", "FLUSHALL", "SET more 1"]);
        assert!(after[0].error().starts_with("OOM "));
        assert_eq!(after[2], Value::ok());
        world.finish();
    });
}
