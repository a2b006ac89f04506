//! The AOF gives the same data on another shard count, and a crash loses nothing acknowledged.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_aof::{Commands, Keeper, Kind, Manifest, Reader, manifest_name};
use slotwise_config::{Fsync, Settings};
use slotwise_engine::{Loader, Source, System};
use slotwise_rdb::Decoder;
use slotwise_store::UnixMillis;
use slotwise_testkit::generator::Templates;
use slotwise_testkit::words::{self, Word};
use slotwise_testkit::{Contents, Value, encode};

use crate::calm::Calm;
use crate::client::{Exit, Record, Script};
use crate::disk::{FlakyDisk, Image};
use crate::histories::own;
use crate::host::{Host, Moment, local_peer, moment_of};
use crate::world::World;
use crate::{command, for_seeds};

/// The keeper's thread. It runs only when the runtime would wake it.
pub struct Thread {
    keeper: RefCell<Keeper<FlakyDisk>>,
    due: Cell<UnixMillis>,
}

impl Thread {
    pub fn due(&self, host: &Host) -> Moment {
        if host.is_keeper_woken.load(Relaxed) { 0 } else { moment_of(self.due.get()) }
    }

    pub fn step(&self, host: &Host) {
        host.is_keeper_woken.store(false, Relaxed);
        self.due.set(self.keeper.borrow_mut().step(host.now()));
    }
}

/// A server that begins an AOF, and rewrites it when it has grown by a few commands.
fn start(seed: u64, appendfsync: Fsync, rewrites: bool) -> (Rc<World>, FlakyDisk) {
    let settings = Settings {
        appendonly: true,
        appendfsync,
        aof_use_rdb_preamble: !seed.is_multiple_of(3),
        aof_timestamp_enabled: seed.is_multiple_of(5),
        auto_aof_rewrite_min_size: if rewrites { 1500 } else { u64::MAX },
        ..Settings::default()
    };
    let world = World::with(settings, seed);
    let host = world.host().clone();
    let disk = FlakyDisk::new(host.clone(), seed);
    let mut keeper = Keeper::new(host.shared(), disk.clone());
    keeper.begin_empty().unwrap();
    world.attach(Thread { keeper: keeper.into(), due: UnixMillis::NEVER.into() });
    (world, disk)
}

/// Another server, started on these files at this moment.
fn load(image: &Image, shards: usize, moment: Moment) -> impl FnMut(&[Word]) -> Value + use<> {
    let mut calm = Calm::new(shards, 1);
    calm.host.advance_to(moment);
    let (shared, settings) = (calm.host.shared(), Settings::default());
    let file = |name: &str| &image[&slotwise_aof::directory(&settings).join(name)][..];
    let manifest = Manifest::parse(file(&manifest_name(&settings.appendfilename))).unwrap();
    let mut is_torn = false;
    shared.begin_loading(0);
    for mut bytes in manifest.live_files().map(|listed| file(&listed.name)) {
        assert!(!is_torn || bytes.is_empty(), "a file follows one that is torn");
        if Decoder::recognizes(bytes) {
            let mut loader = Loader::new(shared.clone(), Source::Aof);
            assert!(loader.feed(bytes).unwrap() || loader.feed(&[]).unwrap());
            calm.send(0, b"");
            assert!(!loader.is_busy().unwrap());
            bytes = &bytes[loader.offset() as usize..];
        }
        let (mut reader, mut commands) = (Reader::new(0), Commands::default());
        reader.feed(bytes, &mut commands).unwrap();
        if let Err(damage) = reader.finish(&mut commands) {
            assert!(damage.is_torn_tail, "{damage}");
            is_torn = true;
        }
        shared.replay(commands.replay, |failures| assert_eq!(failures, []));
        calm.send(0, b"");
    }
    shared.end_loading();
    move |words| {
        calm.send(0, &encode(words));
        Value::read(&mut &std::mem::take(&mut calm.outputs[0])[..]).unwrap()
    }
}

fn contents(world: &World) -> Contents {
    let mut select = "SELECT 0".to_owned();
    Contents::read(|words| match &words[0][..] {
        b"SELECT" => {
            select = words::join(words);
            Value::ok()
        }
        _ => world.ask([&select, &words::join(words)]).remove(1),
    })
}

fn check_replay(seed: u64, templates: &Templates) {
    let (world, disk) = start(seed, Fsync::ALL[seed as usize % 3], seed.is_multiple_of(2));
    world.ask(templates.settings().map(|(name, value)| format!("CONFIG SET {name} {value}")));
    let script = |_| {
        let units = templates.generate(world.rng().u64(..)).take(40);
        Script { commands: units.flatten().collect(), exit: Exit::Stay }
    };
    world.run((0..5).map(script));
    let (expected, image) = (contents(&world), disk.0.borrow_mut().image());
    let loaded = load(&image, 5, world.host().unix_micros());
    Contents::read(loaded).assert_same(&expected, "after the replay");
    world.finish();
}

#[test]
fn every_family_replays_on_another_shard_count() {
    let mut files = Templates::family_files().unwrap();
    files.extend(["spans", "queues", "streams", "expiry", "chance"].map(own));
    let load = |file| Templates::load(&[file, file, &own("wrappers")]).unwrap();
    let families: Vec<_> = files.iter().map(load).collect();
    for_seeds(families.len() as u64 * 2, |seed| {
        check_replay(seed, &families[seed as usize / 2 % families.len()]);
    });
}

const WRITERS: usize = 4;

/// It counts up two keys together, by a transaction or by a script.
fn writer(number: usize) -> Script {
    let [a, b] = ["a", "b"].map(|key| format!("{key}:{number}"));
    let source = "return {redis.call('INCR', KEYS[1]), redis.call('INCR', KEYS[2])}";
    let lines = match number % 2 {
        0 => vec!["MULTI".into(), format!("INCR {a}"), format!("INCR {b}"), "EXEC".into()],
        _ => vec![format!("EVAL \"{source}\" 2 {a} {b}")],
    };
    [&lines; 25].into_iter().flatten().collect()
}

/// The highest count that anyone had heard of by `moment`, if only by reading it.
fn heard_of(records: &[Record], number: usize, moment: Moment) -> i64 {
    let counted = records[number].exchanges().filter(|(_, _, answered, _)| *answered <= moment);
    counted.filter_map(|(.., reply)| Some(reply.as_items()?[0].integer())).max().unwrap_or(0)
}

fn check_crashes(seed: u64, appendfsync: Fsync, loses_power: bool) {
    let (world, disk) = start(seed, appendfsync, true);
    let mut state = disk.0.borrow_mut();
    (state.loses_power, state.crash_rate) = (loses_power, 0.08);
    state.fault_rate = [0.0, 0.03][seed as usize % 2];
    drop(state);
    let records = world.run((0..WRITERS).map(writer));
    let mut crashes = std::mem::take(&mut disk.0.borrow_mut().crashes);
    crashes.push((Moment::MAX, disk.0.borrow_mut().image()));
    for (moment, image) in crashes {
        let mut call = load(&image, 2, world.host().unix_micros());
        for number in 0..WRITERS {
            let [a, b] =
                ["a", "b"].map(|key| call(&command(format!("INCRBY {key}:{number} 0")).words));
            assert_eq!(a, b, "half of a unit was kept");
            assert!(a.integer() >= heard_of(&records, number, moment), "a write was lost");
        }
    }
    let is_served = |record: &Record| record.waiting_at().is_none();
    assert!(seed % 2 == 1 || records.iter().all(is_served), "a client is stuck");
}

#[test]
fn a_loss_of_power_takes_no_acknowledged_write_under_always() {
    for_seeds(16, |seed| check_crashes(seed, Fsync::Always, true));
}

#[test]
fn a_killed_process_takes_no_acknowledged_write_under_any_policy() {
    for_seeds(12, |seed| check_crashes(seed, Fsync::ALL[seed as usize % 3], false));
}

#[test]
#[should_panic(expected = "a write was lost")]
fn the_check_notices_that_power_loss_takes_writes_that_were_not_synced() {
    (0..8).for_each(|seed| check_crashes(seed, Fsync::No, true));
}

#[test]
fn what_waitaof_confirms_outlasts_a_loss_of_power() {
    for_seeds(8, |seed| {
        let (world, disk) = start(seed, [Fsync::No, Fsync::EverySecond][seed as usize % 2], false);
        disk.0.borrow_mut().loses_power = true;
        let replies = world.ask(["MSET a 1 b 2", "WAITAOF 1 0 0", "WAITAOF 1 1 20", "SET a 3"]);
        let confirmed = Value::Array(vec![Value::Integer(1), Value::Integer(0)]);
        assert_eq!(replies[1..3], [confirmed.clone(), confirmed]);
        let image = disk.0.borrow_mut().image();
        assert_eq!(load(&image, 3, 0)(&command("GET b").words), Value::bulk("2"));
        world.finish();
    });
}

#[test]
fn a_clock_that_is_set_back_puts_off_no_sync() {
    let settings = Settings { appendonly: true, ..Settings::default() };
    let mut calm = Calm::with(settings, 1, [local_peer()]);
    let mut keeper = Keeper::new(calm.host.shared(), FlakyDisk::new(calm.host.clone(), 0));
    keeper.begin_empty().unwrap();
    let now = calm.host.now();
    for written_at in [now.plus(3_600_000), now] {
        calm.send(0, b"INCR n\r\n");
        let mut synced_at = written_at;
        while let due = keeper.step(synced_at)
            && due != UnixMillis::NEVER
        {
            synced_at = due;
        }
        assert!(synced_at.since(written_at) < 1100, "{synced_at:?} for {written_at:?}");
    }
    calm.send(0, b"");
    assert_eq!(calm.outputs[0], b":1\r\n:2\r\n");
}

#[test]
fn no_crash_leaves_an_old_base_that_the_manifest_has_forgotten() {
    let (world, disk) = start(1, Fsync::No, true);
    disk.0.borrow_mut().crash_rate = 1.0;
    world.run((0..WRITERS).map(writer));
    let (settings, mut latest) = (Settings::default(), 0);
    let (directory, stem) = (slotwise_aof::directory(&settings), &settings.appendfilename);
    for (_, image) in &disk.0.borrow().crashes {
        let manifest = Manifest::parse(&image[&directory.join(manifest_name(stem))]).unwrap();
        latest = manifest.last(Kind::Base).unwrap().sequence;
        for name in (1..latest).map(|sequence| format!("{stem}.{sequence}.base.rdb")) {
            let is_listed = manifest.files.iter().any(|file| file.name == name);
            assert!(is_listed || !image.contains_key(&directory.join(&name)), "{name} is lost");
        }
    }
    assert!(latest > 1);
}
