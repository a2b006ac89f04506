//! Random data of every type goes from a peer to slotwise and back by DUMP and RESTORE.

use std::collections::BTreeSet;
use std::slice;

use slotwise_testkit::comparison::configure;
use slotwise_testkit::generator::Templates;
use slotwise_testkit::{Client, Contents, Server, Value};

use crate::{output_of, peer_tool, start_peer, start_slotwise};

const SEEDS: u64 = 4;
const UNITS: usize = 250;

fn call(client: &mut Client, words: &[&[u8]]) -> Value {
    client.require(words).unwrap_or_else(|fault| panic!("{fault}"))
}

/// Visits every key of the first client, with all the clients in its database.
fn for_each_key<const N: usize>(
    servers: [&Server; N],
    mut visit: impl FnMut(&mut [Client; N], &[u8]),
) {
    let mut clients = servers.map(Server::client);
    for db in 0..16 {
        clients.iter_mut().for_each(|client| client.ok(&format!("SELECT {db}")));
        let keys = clients[0].call("KEYS *");
        keys.items().iter().filter_map(Value::as_bytes).for_each(|key| visit(&mut clients, key));
    }
}

/// Returns the types that it met.
fn copy(from: &Server, to: &Server) -> BTreeSet<String> {
    let mut types = BTreeSet::new();
    for_each_key([from, to], |[from, to], key| {
        let deadline = call(from, &[b"PEXPIRETIME", key]).integer().max(0).to_string();
        let Value::Bulk(payload) = call(from, &[b"DUMP", key]) else { return };
        call(to, &[b"RESTORE", key, deadline.as_bytes(), &payload, b"ABSTTL", b"REPLACE"]);
        types.insert(call(to, &[b"TYPE", key]).text().to_owned());
    });
    types
}

/// Valkey refuses Redis's format for deadlines of fields. So they are compared here, and cleared.
fn settle_field_deadlines(valkey: &Server, slotwise: &Server) {
    for_each_key([valkey, slotwise], |clients, key| {
        let fields = clients[0].try_call(&[b"HKEYS", key]).unwrap();
        for field in fields.as_items().into_iter().flatten().filter_map(Value::as_bytes) {
            let [theirs, ours] = clients.each_mut().map(|client| {
                let ask =
                    |name: &str| call(client, &[name.as_bytes(), key, b"FIELDS", b"1", field]);
                ["HPEXPIRETIME", "HPERSIST"].map(ask)
            });
            assert_eq!(ours, theirs, "a field of {}", key.escape_ascii());
        }
    });
}

/// `on_arrival` checks slotwise's copy of the peer's data.
fn there_and_back(variable: &str, on_arrival: impl Fn(&Server, &Server, &str)) {
    let contents = |server: &Server| Contents::of(&mut server.client());
    let (peer, slotwise) = (start_peer(variable), start_slotwise("4"));
    let (files, mut types) = (Templates::family_files().unwrap(), BTreeSet::new());
    for (seed, file) in (0..SEEDS).flat_map(|seed| files.iter().map(move |file| (seed, file))) {
        let templates = Templates::load(slice::from_ref(file)).unwrap();
        let what = format!("{}, seed {seed}", file.display());
        for server in [&peer, &slotwise] {
            server.client().ok("FLUSHALL");
            // The later seeds run under low limits, and so reach the large forms.
            if seed >= SEEDS / 2 {
                configure(server.address(), &templates).unwrap();
            }
        }
        let mut client = peer.client();
        for command in templates.generate(seed).take(UNITS).flatten() {
            client.try_call(&command.words).unwrap();
        }
        peer.client().ok("FUNCTION FLUSH");
        // The peer's own RESTORE says what is not meant to survive one.
        copy(&peer, &peer);
        types.extend(copy(&peer, &slotwise));
        on_arrival(&peer, &slotwise, &what);
        let expected = contents(&peer);
        peer.client().ok("FLUSHALL");
        copy(&slotwise, &peer);
        contents(&peer).assert_same(&expected, &format!("back again: {what}"));
    }
    assert_eq!(Vec::from_iter(types), ["hash", "list", "set", "stream", "string", "zset"]);
}

#[test]
fn from_redis_and_back() {
    there_and_back("REDIS_SERVER", |redis, slotwise, what| {
        Contents::of(&mut slotwise.client()).assert_same(&Contents::of(&mut redis.client()), what);
    });
}

#[test]
fn from_valkey_and_back() {
    there_and_back("VALKEY_SERVER", |valkey, slotwise, _| settle_field_deadlines(valkey, slotwise));
}

/// Random commands make no sketches, which this file has.
#[test]
fn redis_check_rdb_accepts_every_type() {
    let fixture = Templates::directory().with_file_name("fixtures/every-type.rdb");
    let report = output_of(peer_tool("REDIS_SERVER", "redis-check-rdb").arg(fixture));
    assert!(report.contains("19 keys read"), "{report}");
}
