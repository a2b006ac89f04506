//! Random commands must cause the same keyspace events and invalidations as on Redis.

use std::collections::{BTreeMap, BTreeSet};

use slotwise_testkit::comparison::configure;
use slotwise_testkit::generator::{Templates, Unit};
use slotwise_testkit::{Client, Protocol, Server, Value};

use crate::random::seeds;
use crate::{start_peer, start_slotwise};

const UNITS_PER_SEED: usize = 50;
const EVERY_EVENT: &str = "KSAmnoc";
/// SWAPDB, and a BITFIELD whose writes all fail: see `docs/differences.md`.
const DIFFERENT_ON_PURPOSE: &[&str] = &["SWAPDB", "FAIL"];

/// What one unit made the listeners hear.
#[derive(Debug, PartialEq)]
struct Heard {
    events: Vec<String>,
    /// Invalidations are sets, as their grouping is not promised.
    changed: BTreeSet<String>,
    changed_since_read: BTreeSet<String>,
}

struct Stage {
    actor: Client,
    subscriber: Client,
    broadcasts: Client,
    /// Gets the actor's invalidations.
    inbox: Client,
    _server: Server,
}

impl Stage {
    fn new(server: Server, templates: &Templates) -> Self {
        configure(server.address(), templates).unwrap();
        let [mut subscriber, mut broadcasts, mut inbox] =
            [(); 3].map(|()| Client::connect_with(server.address(), Protocol::Resp3).unwrap());
        let mut actor = server.client();
        actor.ok(&format!("CONFIG SET notify-keyspace-events {EVERY_EVENT}"));
        actor.ok(&format!("CLIENT TRACKING ON REDIRECT {}", inbox.call("CLIENT ID").integer()));
        subscriber.call("PSUBSCRIBE __*");
        broadcasts.ok("CLIENT TRACKING ON BCAST");
        Self { actor, subscriber, broadcasts, inbox, _server: server }
    }

    fn play(&mut self, unit: &Unit) -> Heard {
        let replies: Vec<_> =
            unit.iter().map(|one| self.actor.try_call(&one.words).unwrap()).collect();
        let event = |push: &Value| format!("{} {}", push.items()[2], push.items()[3]);
        let mut events: Vec<_> = pushes(&mut self.subscriber).iter().map(event).collect();
        // Redis looks no further than a key of the wrong type.
        if replies.iter().any(|reply| reply.to_string().contains("WRONGTYPE")) {
            events.retain(|event| !event.contains("keymiss"));
        }
        // SORT looks up the weights of a set in the set's order, which is not promised.
        if mentions(unit, &["SORT", "SORT_RO"]) {
            events.sort();
        }
        Heard {
            events,
            changed: invalidated(&mut self.broadcasts),
            changed_since_read: invalidated(&mut self.inbox),
        }
    }
}

fn mentions(unit: &Unit, words: &[&str]) -> bool {
    let mut all = unit.iter().flat_map(|command| &command.words);
    all.any(|word| words.iter().any(|wanted| wanted.as_bytes() == word))
}

/// All that has been pushed to a client so far.
fn pushes(client: &mut Client) -> Vec<Value> {
    client.send("PING");
    std::iter::repeat_with(|| client.read())
        .take_while(|frame| matches!(frame, Value::Push(_)))
        .collect()
}

fn invalidated(client: &mut Client) -> BTreeSet<String> {
    let keys = |push: &Value| push.items()[1].as_items().unwrap_or(&[Value::Null]).to_vec();
    pushes(client).iter().flat_map(keys).map(|key| key.to_string()).collect()
}

#[test]
fn events_and_invalidations_agree_with_redis() {
    // One example for each command.
    let mut faults = BTreeMap::new();
    for file in Templates::family_files().unwrap() {
        let templates = Templates::load(&[&file]).unwrap();
        let mut stages = [start_peer("REDIS_SERVER"), start_slotwise("4")]
            .map(|server| Stage::new(server, &templates));
        let units = seeds().flat_map(|seed| templates.generate(seed).take(UNITS_PER_SEED));
        for unit in units.filter(|unit| !mentions(unit, DIFFERENT_ON_PURPOSE)) {
            let [expected, got] = stages.each_mut().map(|stage| stage.play(&unit));
            if expected != got {
                let commands: String = unit.iter().map(|one| format!("> {one}\n")).collect();
                let fault = format!("{commands}expected {expected:?}\n     got {got:?}\n");
                faults.entry(unit[0].words[0].clone()).or_insert(fault);
                // So that one fault does not show as many.
                let flush = vec![vec![b"FLUSHALL".to_vec()].into()];
                stages.iter_mut().for_each(|stage| _ = stage.play(&flush));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.into_values().collect::<Vec<_>>().join("\n"));
}
