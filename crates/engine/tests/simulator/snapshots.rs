//! A snapshot is the data at its cut, whatever runs meanwhile, and its buffer is bounded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;

use slotwise_config::Settings;
use slotwise_engine::System;
use slotwise_rdb::{Builder, Decoder, Loaded, Record};
use slotwise_store::{Collection, UnixMillis, Value};
use slotwise_testkit::encode;
use slotwise_testkit::generator::Templates;

use crate::calm::Calm;
use crate::client::{Exit, Script};
use crate::files::File;
use crate::host::MILLISECOND;
use crate::world::World;
use crate::{command, for_seeds, serial};

/// A value of this size ends a slice of the walk, so that clients get their turns within it.
const FILLER_BYTES: usize = 66_000;

type Contents = BTreeMap<(u64, String), (Option<UnixMillis>, Vec<u8>)>;

/// The keys of a file that are alive at `now`. Those that are not may have been reclaimed or not.
fn contents(file: &File, now: UnixMillis) -> Contents {
    let (mut decoder, mut builder) = (Decoder::default(), Builder::new(&Settings::default()));
    let mut contents = Contents::new();
    decoder.feed(&file.bytes);
    decoder.finish();
    loop {
        let key = match decoder.next_record().unwrap().unwrap() {
            Record::Key(key) if key.deadline.is_none_or(|deadline| deadline >= now) => key,
            Record::End => return contents,
            _ => continue,
        };
        let value = match builder.build(key.value).unwrap() {
            Loaded::Value(Value::Hash(mut hash)) => {
                hash.expire_members(now, usize::MAX, &mut |_| {});
                let mut fields: Vec<_> = hash.iter().map(|field| format!("{field:?}")).collect();
                fields.sort();
                fields.concat().into_bytes()
            }
            _ => key.value.bytes.to_vec(),
        };
        let name = (key.db, key.name.escape_ascii().to_string());
        let is_new = value.is_empty() || contents.insert(name, (key.deadline, value)).is_none();
        assert!(is_new, "the snapshot has a key twice");
    }
}

fn random_script(world: &World, templates: &Templates) -> Script {
    let units = templates.generate(world.rng().u64(..)).take(24);
    Script { commands: units.flatten().collect(), exit: Exit::Stay }
}

fn check(seed: u64, templates: &Templates) -> usize {
    let world = World::new(seed);
    world.ask(templates.settings().map(|(name, value)| format!("CONFIG SET {name} {value}")));
    world.ask(["CONFIG SET rdbcompression no"]);
    world.run((0..3).map(|_| random_script(&world, templates)));
    // Twice, since the marks of the entries alternate.
    for _ in 0..2 {
        world.ask((0..8).map(|number| format!("SETRANGE filler:{number} {FILLER_BYTES} x")));
        let mut scripts: Vec<_> = (0..5).map(|_| random_script(&world, templates)).collect();
        let pause = world.rng().usize(..3);
        scripts.insert(0, ["DBSIZE"].repeat(pause).into_iter().chain(["BGSAVE"]).collect());
        world.run(scripts);
    }
    let files = world.host().files.written.lock().clone();
    let serial = serial::check(&world.finish());
    let expected = serial.host.files.written.lock();
    assert_eq!((files.len(), expected.len()), (2, 2));
    // FLUSHALL gives a snapshot up.
    let whole = files.iter().zip(&*expected).filter(|(file, _)| file.is_whole);
    let compared = whole.inspect(|(file, expected)| {
        let [got, expected] = [file, expected].map(|it| contents(it, file.begun_at));
        let wrong = got.keys().chain(expected.keys()).find(|key| got.get(key) != expected.get(key));
        assert_eq!(wrong, None, "this key is not as it was at the cut");
    });
    compared.count()
}

#[test]
fn a_snapshot_is_the_serial_state_at_its_cut() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/simulator/templates");
    let own = |name| directory.join(format!("{name}.txt"));
    let mut files: Vec<Vec<PathBuf>> =
        vec![vec![own("expiry")], vec![own("spans"), own("wrappers")]];
    files.extend(files.clone());
    files
        .extend(Templates::family_files().unwrap().into_iter().map(|it| vec![it, own("wrappers")]));
    let templates: Vec<_> = files.iter().map(|files| Templates::load(files).unwrap()).collect();
    let (mut compared, mut seeds) = (0, 0);
    for_seeds(templates.len() as u64 * 2, |seed| {
        compared += check(seed, &templates[seed as usize % templates.len()]);
        seeds += 1;
    });
    assert!(compared >= seeds || seeds == 1, "only {compared} snapshots were finished");
}

/// Sends a command, and gives what the client has received since it last asked.
fn ask(server: &mut Calm, client: usize, line: &str) -> String {
    server.send(client, &encode(&command(line).words));
    String::from_utf8(std::mem::take(&mut server.outputs[client])).unwrap()
}

/// A server with 16 MiB in keys of 256 KiB, which is far more than the buffer holds.
fn large_server() -> Calm {
    let mut server = Calm::new(2, 2);
    ask(&mut server, 0, "CONFIG SET rdbcompression no");
    (0..64).for_each(|key| _ = ask(&mut server, 0, &format!("SETRANGE {key} 262143 x")));
    server
}

#[test]
fn a_stalled_disk_delays_writers_and_not_readers() {
    let mut server = large_server();
    server.host.files.is_stalled.store(true, Relaxed);
    ask(&mut server, 0, "BGSAVE");
    let accepted =
        (0..64).position(|key| ask(&mut server, 0, &format!("SET {key} new")).is_empty());
    assert!(accepted.is_some_and(|accepted| (16..=24).contains(&accepted)), "{accepted:?}");
    assert_eq!(ask(&mut server, 1, "GET 0"), "$3\r\nnew\r\n");

    server.host.files.is_stalled.store(false, Relaxed);
    assert_eq!(ask(&mut server, 1, "PING"), "+PONG\r\n");
    server.host.advance_to(server.host.unix_micros() + 2 * MILLISECOND);
    assert_eq!(ask(&mut server, 0, "PING"), "+OK\r\n+PONG\r\n");
    let saved = contents(&server.host.files.written.lock()[0], UnixMillis(0));
    assert_eq!(saved.values().filter(|(_, value)| value.len() > 262_144).count(), 64);
}

#[test]
fn eviction_waits_for_a_stalled_disk_and_takes_nothing_from_the_snapshot() {
    let mut server = large_server();
    server.host.files.is_stalled.store(true, Relaxed);
    ask(&mut server, 0, "BGSAVE");
    ask(&mut server, 0, "CONFIG SET maxmemory 1mb maxmemory-policy allkeys-lru");
    let keys = |server: &mut Calm| ask(server, 0, "DBSIZE")[1..].trim().parse::<usize>().unwrap();
    assert!((16..64).contains(&keys(&mut server)), "{}", keys(&mut server));
    server.host.files.is_stalled.store(false, Relaxed);
    ask(&mut server, 0, "PING");
    assert!(keys(&mut server) < 4);
    assert_eq!(contents(&server.host.files.written.lock()[0], UnixMillis(0)).len(), 64);
}

#[test]
fn a_snapshot_keeps_flushed_keys_and_the_numbers_of_swapped_databases() {
    let mut server = large_server();
    for line in ["SELECT 1", "SET moved 1", "SELECT 2", "SET flushed 2"] {
        ask(&mut server, 0, line);
    }
    server.host.files.is_stalled.store(true, Relaxed);
    for line in ["BGSAVE", "FLUSHDB", "SET flushed anew", "SWAPDB 0 1", "SELECT 1", "FLUSHDB"] {
        assert!(ask(&mut server, 0, line).starts_with('+'), "{line}");
    }
    server.host.files.is_stalled.store(false, Relaxed);
    ask(&mut server, 0, "PING");
    let saved = contents(&server.host.files.written.lock()[0], UnixMillis(0));
    assert_eq!(saved.keys().filter(|(db, _)| *db == 0).count(), 64);
    let others: Vec<_> =
        saved.iter().skip(64).map(|(key, (_, value))| (key.clone(), value)).collect();
    let (one, two) = (b"\xc0\x01".to_vec(), b"\xc0\x02".to_vec());
    assert_eq!(others, [((1, "moved".into()), &one), ((2, "flushed".into()), &two)]);
}

#[test]
fn save_points_fire_in_time_and_rest_after_a_failure() {
    let mut server = Calm::new(2, 1);
    let mut after = |seconds: i64, line| {
        server.host.advance_to(server.host.unix_micros() + seconds * 1000 * MILLISECOND);
        server.host.files.is_full.store(line == "ECHO full", Relaxed);
        let reply = ask(&mut server, 0, line);
        (
            reply.split([' ', '\r']).next().unwrap().to_owned(),
            server.host.files.written.lock().len(),
        )
    };
    let steps = [
        (0, "CONFIG SET save '100 1 10 3'", "+OK", 0),
        (0, "MSET a 1 b 2", "+OK", 0),
        (50, "SET c 3", "+OK", 0),
        (1, "GET none", "$-1", 1),
        (200, "GET none", "$-1", 1),
        (0, "SET d 4", "+OK", 1),
        (1, "ECHO full", "$4", 2),
        (4, "SET e 5", "-MISCONF", 2),
        (0, "GET d", "$1", 2),
        (1, "GET d", "$1", 3),
        (0, "SET e 5", "+OK", 3),
    ];
    for (seconds, line, reply, files) in steps {
        assert_eq!(after(seconds, line), (reply.into(), files), "{line}");
    }
}
