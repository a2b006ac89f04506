//! Clients that keep what they read until they are told to drop it.

use std::collections::BTreeMap;

use slotwise_testkit::{Client, Protocol, Server, Value, wait_until};

use crate::{crowd, start};

const KEYS: usize = 12;

/// The local tier of a two-level cache.
struct Cache {
    client: Client,
    kept: BTreeMap<String, Value>,
}

impl Cache {
    fn new(server: &Server, options: &str) -> Self {
        let mut client = Client::connect_with(server.address(), Protocol::Resp3).unwrap();
        client.ok(&format!("CLIENT TRACKING ON {options}"));
        Self { client, kept: BTreeMap::new() }
    }

    /// Gives the reply, having obeyed the invalidations that came before it.
    fn call(&mut self, line: &str) -> Value {
        self.client.send(line);
        loop {
            let frame = self.client.read();
            let Value::Push(push) = &frame else { return frame };
            match push[1].as_items() {
                Some(keys) => keys.iter().for_each(|key| _ = self.kept.remove(key.text())),
                None => self.kept.clear(),
            }
        }
    }

    fn fetch(&mut self, key: &str) {
        let value = self.call(&format!("GET {key}"));
        self.kept.insert(key.to_owned(), value);
    }

    /// How many values it keeps, once it has heard all that was sent to it.
    fn settled_len(&mut self) -> usize {
        self.call("PING");
        self.kept.len()
    }
}

#[test]
fn a_tracking_client_never_keeps_a_stale_value() {
    let server = start(&[]);
    let modes = ["", "", "OPTOUT", "BCAST", "BCAST PREFIX key:", "NOLOOP"];
    let checked = crowd(&server, modes.len(), |number, writer| {
        let (mut cache, mut checked) = (Cache::new(&server, modes[number]), 0);
        let mut rng = fastrand::Rng::with_seed(number as u64);
        for _ in 0..150 {
            let [key, other] = [(); 2].map(|()| format!("key:{}", rng.usize(..KEYS)));
            // The write races with the read, as do those of the other clients.
            writer.send(&match rng.u8(..30) {
                0 => "FLUSHALL".to_owned(),
                1..5 => format!("RENAME {key} {other}"),
                5..10 => format!("MSET {key} {0} {other} {0}", rng.u32(..)),
                10..15 => format!("EVAL \"redis.call('INCR', ARGV[1])\" 0 {key}"),
                _ => format!("INCR {key}"),
            });
            cache.fetch(&key);
            writer.read();
            // Whatever this read sees, its invalidation comes before the reply.
            let names: Vec<_> = cache.kept.keys().cloned().collect();
            let now = cache.call(&format!("MGET {}", names.join(" ")));
            for (name, value) in names.iter().zip(now.items()) {
                assert_eq!(cache.kept.get(name).unwrap_or(value), value, "{name} is stale");
            }
            checked += cache.kept.len();
        }
        checked
    });
    assert!(checked.iter().all(|count| *count > 0), "nothing was kept, which shows nothing");
}

#[test]
fn expiry_invalidates_even_under_noloop() {
    let server = start(&[]);
    for options in ["NOLOOP", "BCAST NOLOOP"] {
        let mut cache = Cache::new(&server, options);
        wait_until("a live value is kept", || {
            cache.call("SET a 1 PX 30");
            cache.fetch("a");
            !cache.kept["a"].is_nil()
        });
        wait_until("it is dropped", || cache.settled_len() == 0);
    }
}

#[test]
fn a_swap_of_databases_invalidates_everything() {
    let server = start(&[]);
    let mut cache = Cache::new(&server, "");
    cache.fetch("a");
    server.client().ok("SWAPDB 0 1");
    wait_until("it is dropped", || cache.settled_len() == 0);
}

#[test]
fn a_full_table_invalidates_keys_early() {
    let server = start(&["--tracking-table-max-keys", "20"]);
    let (mut cache, mut admin) = (Cache::new(&server, ""), server.client());
    (0..100).for_each(|number| cache.fetch(&format!("key:{number}")));
    wait_until("20 keys are kept", || cache.settled_len() == 20);
    admin.ok("CONFIG SET tracking-table-max-keys 3");
    wait_until("3 keys are kept", || cache.settled_len() == 3);
    assert_eq!(admin.info("tracking_total_keys").integer(), 3);
}

#[test]
fn a_key_that_never_changes_forgets_the_readers_that_left() {
    let server = start(&[]);
    let mut staying = Cache::new(&server, "");
    staying.fetch("a");
    for _ in 0..200 {
        server.client().pipeline(["CLIENT TRACKING ON", "GET a", "CLIENT TRACKING OFF"]);
    }
    let mut admin = server.client();
    assert!(admin.info("tracking_total_items").integer() <= 32);
    admin.ok("SET a 1");
    assert_eq!((staying.settled_len(), admin.info("tracking_total_items").integer()), (0, 0));
}

#[test]
fn a_client_has_a_bounded_number_of_prefixes() {
    let prefixes: String = (0..=10_000).map(|number| format!(" PREFIX {number}:")).collect();
    let server = start(&[]);
    let refusal = server.client().call(&format!("CLIENT TRACKING ON BCAST{prefixes}"));
    assert_eq!(refusal.error(), "ERR A client can track at most 10000 prefixes");
}
