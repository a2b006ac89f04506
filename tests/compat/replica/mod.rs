//! slotwise as the replica of each peer, and of itself, under random writes.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::Path;

use slotwise_testkit::comparison::configure;
use slotwise_testkit::generator::{Templates, Unit};
use slotwise_testkit::{Client, Contents, Server, Signal, wait_until};

use crate::{SLOTWISE, peer};

const FLAGS: [&str; 4] = ["--enable-debug-command", "yes", "--repl-diskless-sync-delay", "0"];
/// So many run before the full sync, during it, and after each later event.
const UNITS: usize = 250;
/// Commands whose effect depends on chance or the clock, which a primary must spell out.
const CHANCE: &str = "../engine/tests/simulator/templates/chance.txt";

/// Sorting by it leaves ties in the order of a hash table, which is each process's own.
const TIES: &str = "nothing:*";

/// `COMPAT_SEEDS=500` searches further than the usual run.
fn seeds() -> std::ops::Range<u64> {
    0..env::var("COMPAT_SEEDS").map_or(1, |count| count.parse().unwrap())
}

fn start(program: impl AsRef<OsStr>, flags: &[&str]) -> Server {
    Server::start(program, &[&FLAGS[..], flags].concat()).unwrap()
}

fn start_peer(variable: &str) -> Server {
    start(peer(variable), &["--hz", "500"])
}

fn churn(client: &mut Client, units: &mut impl Iterator<Item = Unit>) {
    for command in units.take(UNITS).flatten() {
        client.try_call(&command.words).unwrap();
    }
}

fn counter(server: &Server, field: &str) -> i64 {
    server.client().info(field).integer()
}

/// Compares at a moment when nothing expires on the primary.
#[track_caller]
fn assert_same_data(replica: &Server, primary: &Server, what: &str) {
    let about = primary.client().call("INFO server");
    // Their digests leave out the deadlines of fields, or spell scores in another way.
    let reader = [("valkey_version", READ_HASH), ("redis_version:7.0", READ_SORTED_SET)]
        .into_iter()
        .find_map(|(mark, reader)| about.text().contains(mark).then_some(reader));
    let offset = || primary.client().replication("master_repl_offset");
    let mut seen = None;
    wait_until("the primary is at rest", || {
        let before = offset();
        replica.catch_up(primary);
        seen = Some([replica, primary].map(|server| digests(&mut server.client(), reader)));
        offset() == before
    });
    let [found, expected] = seen.unwrap();
    for key in found.keys().chain(expected.keys()) {
        assert_eq!(found.get(key), expected.get(key), "{what}: {key:?}");
    }
    assert_eq!(replica.client().replication("replica_last_failure"), "", "{what}");
}

/// The digest of each key, by database. The keys of one type can be read out by a script instead.
fn digests(client: &mut Client, reader: Option<(&str, &str)>) -> BTreeMap<(usize, String), String> {
    let mut digests = BTreeMap::new();
    for db in 0..16 {
        for key in client.pipeline([&*format!("SELECT {db}"), "KEYS *"])[1].items() {
            let name = key.as_bytes().unwrap();
            let mut digest = client.require(&[b"DEBUG" as &[u8], b"DIGEST-VALUE", name]);
            if let Some((kind, script)) = reader
                && client.require(&[b"TYPE", name]).unwrap().text() == kind
            {
                digest = client.require(&[b"EVAL", script.as_bytes(), b"1", name]);
            }
            digests.insert((db, key.to_string()), digest.unwrap().to_string());
        }
    }
    digests
}

const READ_SORTED_SET: (&str, &str) = (
    "zset",
    "local rows = redis.call('ZRANGE', KEYS[1], 0, -1, 'WITHSCORES')
    for at = 2, #rows, 2 do rows[at] = string.format('%.17g', tonumber(rows[at]) + 0) end
    return {rows, redis.call('PEXPIRETIME', KEYS[1])}",
);

const READ_HASH: (&str, &str) = (
    "hash",
    "local names, rows = redis.call('HKEYS', KEYS[1]), {}
    table.sort(names)
    for _, name in ipairs(names) do
        local deadline = redis.call('HPEXPIRETIME', KEYS[1], 'FIELDS', 1, name)
        table.insert(rows, {name, redis.call('HGET', KEYS[1], name), deadline})
    end
    return {rows, redis.call('PEXPIRETIME', KEYS[1])}",
);

/// Each family of commands in turn, on one pair of servers, with a full sync for each.
/// Units with one of the `avoided` words are left out.
fn follow_random_writes(primary: Server, shards: &str, avoided: &[&str]) {
    let mut files = Templates::family_files().unwrap();
    files.push(Path::new(env!("CARGO_MANIFEST_DIR")).join(CHANCE));
    for seed in seeds() {
        let replica = start(SLOTWISE, &["--shards", shards]);
        let (mut operator, mut client) = (primary.client(), replica.client());
        for (index, file) in files.iter().enumerate() {
            let (templates, turn) = (Templates::load(&[file]).unwrap(), index + seed as usize);
            let what = format!("{}, seed {seed}", file.display());
            let is_avoided = |word: &Vec<u8>| avoided.iter().any(|it| it.as_bytes() == word);
            let is_wanted = |unit: &Unit| !unit.iter().flat_map(|it| &it.words).any(is_avoided);
            let (mut units, mut writer) =
                (templates.generate(seed).filter(is_wanted), primary.client());
            // Trimming a stream, for one, depends on the settings. Old servers lack some.
            [&primary, &replica].iter().for_each(|it| _ = configure(it.address(), &templates));
            operator.ok(&format!("CONFIG SET repl-diskless-sync {}", ["yes", "no"][turn % 2]));
            let load = ["disabled", "flushdb", "swapdb"][turn % 3];
            client.ok(&format!("CONFIG SET repl-diskless-load {load}"));
            operator.ok("FLUSHALL");
            churn(&mut writer, &mut units);

            // The replica stands still from the cut on, so these writes fall within the full sync.
            let full_syncs = counter(&primary, "sync_full");
            client.pipeline(["REPLICAOF NO ONE", "SET stale 1"]);
            replica.follow(&primary);
            wait_until("it has asked", || counter(&primary, "sync_full") > full_syncs);
            replica.signal(Signal::STOP);
            churn(&mut writer, &mut units);
            replica.signal(Signal::CONT);
            replica.catch_up(&primary);
            churn(&mut writer, &mut units);
            assert_same_data(&replica, &primary, &what);

            operator.call("CLIENT KILL TYPE replica");
            churn(&mut writer, &mut units);
            assert_same_data(&replica, &primary, &what);
            assert_eq!(
                counter(&primary, "sync_full"),
                full_syncs + 1,
                "{what}: a cut link resumes"
            );
        }
    }
}

#[test]
fn it_follows_redis() {
    follow_random_writes(start_peer("REDIS_SERVER"), "4", &[TIES]);
}

#[test]
fn it_follows_redis_7() {
    // Later releases have other last digits in a distance.
    follow_random_writes(start_peer("REDIS7_SERVER"), "2", &["STOREDIST", TIES]);
}

#[test]
fn it_follows_valkey() {
    follow_random_writes(start_peer("VALKEY_SERVER"), "1", &[TIES]);
}

#[test]
fn it_follows_the_commands_that_only_valkey_has() {
    let (primary, replica) = (start_peer("VALKEY_SERVER"), start(SLOTWISE, &[]));
    replica.follow(&primary);
    replica.catch_up(&primary);
    let replies = primary.client().pipeline([
        "MSET a 1 b 1",
        "DELIFEQ a 1",
        "HSETEX hash NX FIELDS 1 f 1",
        "HSETEX hash XX FNX EX 1000 FIELDS 1 g 1",
    ]);
    assert!(replies[1..].iter().all(|reply| reply.integer() == 1));
    assert_same_data(&replica, &primary, "Valkey's own");
}

#[test]
fn it_follows_itself() {
    follow_random_writes(start(SLOTWISE, &["--shards", "2"]), "3", &[]);
}

/// A digest leaves out a stream's groups, the deadlines themselves, and functions.
#[test]
fn it_ends_with_what_a_redis_replica_does() {
    let (primary, model, replica) =
        (start_peer("REDIS_SERVER"), start_peer("REDIS_SERVER"), start(SLOTWISE, &[]));
    [&model, &replica].iter().for_each(|it| it.follow(&primary));
    [&model, &replica].iter().for_each(|it| it.catch_up(&primary));
    for (file, seed) in Templates::family_files()
        .unwrap()
        .iter()
        .flat_map(|file| seeds().map(move |seed| (file, seed)))
    {
        let (templates, mut writer) = (Templates::load(&[file]).unwrap(), primary.client());
        [&primary, &model, &replica]
            .iter()
            .for_each(|it| configure(it.address(), &templates).unwrap());
        writer.ok("FLUSHALL");
        let mut units = templates.generate(seed);
        (0..2).for_each(|_| churn(&mut writer, &mut units));
        let [expected, found] = [&model, &replica].map(|it| {
            it.catch_up(&primary);
            Contents::of(&mut it.client())
        });
        found.assert_same(&expected, &format!("{}, seed {seed}", file.display()));
    }
}

#[test]
fn either_side_may_be_killed_at_any_point() {
    let (templates, mut rng) = (Templates::all().unwrap(), fastrand::Rng::with_seed(1));
    let (mut units, home) = (templates.generate(1), tempfile::tempdir().unwrap());
    let flags = ["--appendonly", "yes", "--dir", home.path().to_str().unwrap()];
    let (mut primary, mut replica) = (start_peer("REDIS_SERVER"), start(SLOTWISE, &flags));
    for turn in 0..8 {
        churn(&mut primary.client(), &mut units);
        primary.client().ok(&format!("DEBUG POPULATE 5000 turn{turn}"));
        replica.client().wait_for_info("loading", 0);
        replica.client().pipeline(["REPLICAOF NO ONE", "SET stale 1"]);
        replica.follow(&primary);
        // Each look takes a while, so the kill comes at another stage of the sync.
        (0..rng.usize(..40)).for_each(|_| _ = counter(&replica, "loading"));
        if turn % 2 == 0 {
            drop(replica);
            replica = start(SLOTWISE, &flags);
        } else {
            primary = start_peer("REDIS_SERVER");
        }
        let mut keys = None;
        wait_until("it serves", || {
            keys = replica.client().require(&["EVAL", POPULATED, "0"]).ok();
            keys.is_some()
        });
        assert_eq!(keys.unwrap().integer() % 5000, 0, "it serves a part of a snapshot");
    }
    churn(&mut primary.client(), &mut units);
    replica.follow(&primary);
    assert_same_data(&replica, &primary, "after the kills");
}

const POPULATED: &str = "return #redis.call('KEYS', 'turn*')";
