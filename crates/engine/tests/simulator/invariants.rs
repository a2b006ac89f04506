//! Scenarios that are judged by what must hold, with no second server. They reach what a replay
//! cannot: clients that are killed or fail while they wait, and faults that one shard has too.

use std::collections::BTreeMap;

use fastrand::Rng;
use slotwise_testkit::Value;

use crate::client::{Exit, Record, Script};
use crate::for_seeds;
use crate::host::{MILLISECOND, Moment};
use crate::world::World;

const KEYS: usize = 5;

fn key(rng: &mut Rng) -> String {
    format!("key:{}", rng.usize(..KEYS))
}

fn one_of<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn script(rng: &mut Rng, exits: &[Exit], mut line: impl FnMut(&mut Rng) -> String) -> Script {
    let exit = one_of(rng, exits);
    Script { exit, ..(0..rng.usize(1..12)).map(|_| line(rng)).collect() }
}

const ANY_EXIT: &[Exit] = &[Exit::Stay, Exit::HangUp, Exit::Reset];

/// Clients that close the gate, wait, watch and borrow, and may leave at any stage. They are the
/// next to be added, and the last script kills some of them.
fn troublemakers(world: &World, rng: &mut Rng) -> Vec<Script> {
    let victims = world.next_id()..world.next_id() + 4;
    let trouble = |rng: &mut Rng| match rng.u8(..8) {
        0 => format!("CONFIG SET list-max-listpack-size {}", rng.u8(1..9)),
        1 => format!("WATCH {} {}", key(rng), key(rng)),
        2 => one_of(rng, &["MULTI", "EXEC", "EXEC", "RESET"]).into(),
        3 => format!("CLIENT PAUSE {} WRITE", rng.u8(1..3)),
        _ => {
            format!("BLMOVE {} {} LEFT RIGHT {}", key(rng), key(rng), one_of(rng, &["0", "0.002"]))
        }
    };
    let mut scripts: Vec<_> = victims.clone().map(|_| script(rng, ANY_EXIT, trouble)).collect();
    scripts.push(script(rng, ANY_EXIT, |rng| {
        let verb = one_of(rng, &["KILL ID", "UNBLOCK", "UNBLOCK"]);
        format!("CLIENT {verb} {}", rng.usize(victims.clone()))
    }));
    scripts
}

#[test]
fn no_element_is_lost_or_doubled() {
    for_seeds(150, |seed| {
        let (world, mut pushed) = (World::new(seed), Vec::new());
        let rng = &mut world.rng().fork();
        let mut scripts = troublemakers(&world, rng);
        for _ in 0..2 {
            scripts.push(script(rng, &[Exit::Stay], |rng| {
                pushed.push(Value::bulk(pushed.len().to_string()));
                format!("RPUSH {} {}", key(rng), pushed.len() - 1)
            }));
            scripts.push(script(rng, &[Exit::Stay, Exit::HangUp], |rng| {
                format!("BLPOP {} {} {}", key(rng), key(rng), one_of(rng, &["0", "0.001", "0.003"]))
            }));
        }
        let records = world.run(scripts);
        let lists = world.ask((0..KEYS).map(|index| format!("LRANGE key:{index} 0 -1")));
        let mut found: Vec<_> = lists.iter().flat_map(Value::items).cloned().collect();
        for record in records.iter().filter(|record| record.script.commands[0].words[0] == b"BLPOP")
        {
            let popped = record.heard.replies.iter().filter_map(|(_, reply)| reply.as_items());
            found.extend(popped.map(|pair| pair[1].clone()));
            if let Some(waiting) = record.waiting_at() {
                let mut full = (0..KEYS).filter(|index| !lists[*index].items().is_empty());
                let is_awaited = |index| waiting.words.contains(&format!("key:{index}").into());
                assert!(!full.any(is_awaited), "`{waiting}` waits beside an element");
            }
        }
        found.sort();
        pushed.sort();
        assert_eq!(found, pushed);
        world.finish();
    });
}

#[test]
fn waiters_are_served_in_the_order_they_came() {
    for_seeds(40, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        // The elements reach the waiters through a chain of moves.
        let (links, waiters) = (rng.usize(..4), rng.usize(2..6));
        for link in (0..links).flat_map(|link| [link; 5]) {
            world.run([Script::from_iter([format!(
                "BLMOVE link:{link} link:{} LEFT RIGHT 0",
                link + 1
            )])]);
        }
        let first = world.next_id() - 1;
        for _ in 0..waiters {
            let other = if rng.bool() { key(rng) } else { String::new() };
            world.run([Script::from_iter([format!("BLPOP {other} link:{links} 0")])]);
        }
        let pushes =
            (0..waiters).flat_map(|index| [format!("RPUSH link:0 {index}"), "LPOP link:0".into()]);
        assert!(world.ask(pushes).chunks(2).all(|pair| pair[1].is_nil()), "a waiter was passed");
        let clients = world.finish().clients;
        let served =
            clients[first..][..waiters].iter().map(|it| it.heard.replies[0].1.items()[1].integer());
        assert_eq!(served.collect::<Vec<_>>(), Vec::from_iter(0..waiters as i64));
    });
}

#[test]
fn a_killed_waiter_takes_no_element() {
    for_seeds(30, |seed| {
        let world = World::new(seed);
        world.run([Script::from_iter(["BLPOP jobs 0"])]);
        let replies = world.ask(["CLIENT KILL ID 1", "RPUSH jobs a", "LLEN jobs"]);
        assert_eq!(replies.iter().map(Value::integer).collect::<Vec<_>>(), [1, 1, 1]);
        world.finish();
    });
}

#[test]
fn a_group_reader_hears_that_its_stream_went_even_if_it_comes_back() {
    for_seeds(30, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        let create = |key| format!("XGROUP CREATE {key} group $ MKSTREAM");
        world.ask(["a", "b"].map(create));
        world.run([Script::from_iter(["XREADGROUP GROUP group me BLOCK 0 STREAMS a b > >"])]);
        let removal = one_of(rng, &["DEL a", "DEL a c", "SET a 1", "MSET a 1 c 2"]);
        world.ask([removal, "DEL a c", &create("a")]);
        let replies = &world.finish().clients[1].heard.replies;
        assert!(matches!(replies[..], [(_, Value::Error(_))]), "it still waits after {removal}");
    });
}

#[test]
fn a_key_lives_until_its_deadline_and_is_then_reclaimed_once() {
    const LIFE: Moment = 3 * MILLISECOND;
    for_seeds(30, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        world.ask(["CONFIG SET notify-keyspace-events Ex"]);
        world.run([Script::from_iter(["SUBSCRIBE __keyevent@0__:expired"])]);
        let writer = (0..KEYS).map(|index| format!("SET key:{index} 1 PX 3")).collect();
        let reader = |rng: &mut Rng| (0..30).map(|_| format!("GET {}", key(rng))).collect();
        let records = world.run([writer, reader(rng), reader(rng)]);
        for (set, set_sent, set_answered, _) in records[0].exchanges() {
            let reads = records[1..].iter().flat_map(Record::exchanges);
            for (_, sent, answered, value) in reads.filter(|(get, ..)| get.words[1] == set.words[1])
            {
                let must_live = set_answered < sent && answered < set_sent + LIFE;
                let must_be_gone = sent > set_answered + LIFE + MILLISECOND;
                assert!(!if value.is_nil() { must_live } else { must_be_gone }, "{set}: {value}");
            }
        }
        assert_eq!(world.ask(["DBSIZE"]), [Value::Integer(0)]);
        let pushes = &world.finish().clients[1].heard.pushes;
        let mut expired: Vec<_> = pushes.iter().map(|(_, push)| push.items()[2].text()).collect();
        expired.sort_unstable();
        assert_eq!(expired, Vec::from_iter((0..KEYS).map(|index| format!("key:{index}"))));
    });
}

#[test]
fn no_write_takes_effect_during_a_pause() {
    for_seeds(40, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        let mut scripts = troublemakers(&world, rng);
        let writer = |index| vec![format!("INCR count:{index}"); 30].into_iter().collect();
        scripts.extend((0..3).map(writer));
        let looks = ["MGET count:0 count:1 count:2"; 8];
        scripts.push(["CLIENT PAUSE 1000 WRITE"].into_iter().chain(looks).collect());
        let records = world.run(scripts);
        let pauser = records.last().unwrap();
        let counts: Vec<_> = pauser.heard.replies[1..].iter().map(|(_, counts)| counts).collect();
        assert_eq!(counts, [counts[0]; 8]);
        assert_eq!(world.ask([looks[0]])[0].items(), vec![Value::bulk("30"); 3]);
        world.finish();
    });
}

#[test]
fn a_busy_script_can_be_killed_whatever_waits_for_it() {
    for_seeds(20, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        world.ask(["CONFIG SET busy-reply-threshold 1"]);
        let others = [0; 3].map(|_| {
            script(rng, ANY_EXIT, |rng| match rng.u8(..4) {
                0 => "CONFIG SET maxclients 1000".into(),
                1 => format!("RENAME {} {}", key(rng), key(rng)),
                _ => format!("INCR {}", key(rng)),
            })
        });
        let body = one_of(rng, &["redis.call('GET', KEYS[1])", "redis.call('GET', ARGV[1])"]);
        let spin = format!("EVAL \"{body} while true do end\" 1 {} {}", key(rng), key(rng));
        world.when_busy(Script::from_iter(["SCRIPT KILL"]));
        let records = world.run(others.into_iter().chain([Script::from_iter([spin])]));
        assert!(records[3].heard.replies[0].1.error().contains("killed"));
        for record in records.iter().filter(|record| record.script.exit == Exit::Stay) {
            assert_eq!(record.waiting_at(), None);
        }
        world.finish();
    });
}

/// What a client would hold if it kept each value that it read until that is invalidated.
fn cache(record: &Record) -> BTreeMap<&[u8], &Value> {
    let mut cache = BTreeMap::new();
    let mut pushes = record.heard.pushes.iter().peekable();
    let mut exchanges = record.exchanges();
    for heard in 0..=record.heard.replies.len() {
        while let Some((_, push)) = pushes.next_if(|(before, _)| *before == heard) {
            let keys = push.items()[1].as_items();
            cache.retain(|key, _| keys.is_some_and(|keys| !keys.contains(&Value::bulk(key))));
        }
        if let Some((command, _, _, reply)) = exchanges.next() {
            let keys = command.words[1..].iter().map(Vec::as_slice);
            match &command.words[0][..] {
                b"GET" => cache.extend(keys.zip([reply])),
                b"MGET" => cache.extend(keys.zip(reply.items())),
                _ => {}
            }
        }
    }
    cache
}

#[test]
fn a_tracking_client_keeps_no_stale_value() {
    let mut values_kept = 0;
    for_seeds(150, |seed| {
        let world = World::new(seed);
        let rng = &mut world.rng().fork();
        let write = |rng: &mut Rng| match rng.u8(..12) {
            0 => "FLUSHALL".into(),
            1 => format!("RENAME {} {}", key(rng), key(rng)),
            2 => format!("MSET {} {} {} {}", key(rng), rng.u32(..), key(rng), rng.u32(..)),
            3 => format!("PEXPIRE {} 2", key(rng)),
            _ => format!("INCR {}", key(rng)),
        };
        let mut scripts = Vec::new();
        for _ in 0..3 {
            let mode = one_of(rng, &["", "", "BCAST", "BCAST PREFIX key:"]);
            let start = Script::from_iter(["HELLO 3".into(), format!("CLIENT TRACKING ON {mode}")]);
            let mut reader = script(rng, &[Exit::Stay], |rng| match rng.u8(..5) {
                0 => write(rng),
                1 => format!("MGET {} {}", key(rng), key(rng)),
                _ => format!("GET {}", key(rng)),
            });
            reader.commands.splice(..0, start.commands);
            scripts.extend([reader, script(rng, ANY_EXIT, write)]);
        }
        let records = world.run(scripts);
        let values = world.ask(
            ["HELLO 3".into()].into_iter().chain((0..KEYS).map(|index| format!("GET key:{index}"))),
        );
        for (key, kept) in records.iter().step_by(2).flat_map(cache) {
            let index = usize::from(key[key.len() - 1] - b'0');
            assert_eq!(kept, &values[1 + index], "a stale copy of key:{index}");
            values_kept += 1;
        }
        world.finish();
    });
    assert!(values_kept > 0, "everything was invalidated, which shows nothing");
}
