//! `Keyspace` against a `BTreeMap`, under seeded random changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use slotwise_store::{Defragmenter, Expiry, Keyspace, Shard, SlotMap, UnixMillis};

const DBS: usize = 2;
/// An entry of up to about this size holds its value inline.
const INLINE_LIMIT: usize = 1024;
/// A key longer than this is kept outside its entry.
const SHORT_KEY_LIMIT: usize = 512;
/// Timers ring no later than this after their deadline.
const TIMER_SLACK: i64 = 128;

#[derive(Clone, Debug, Default, PartialEq)]
struct Held {
    string: Vec<u8>,
    deadline: Option<UnixMillis>,
}

struct Trial {
    keys: Keyspace,
    model: [BTreeMap<Vec<u8>, Held>; DBS],
    rng: Rng,
    context: String,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let map = SlotMap::new(1 + seed as usize % 3);
        let mut keys = Keyspace::new(map, Arc::default());
        map.shards().for_each(|id| keys.attach(Box::new(Shard::new(id))));
        keys.set_now(UnixMillis(1_800_000_000_000));
        let (rng, context) = (Rng::with_seed(seed), format!("seed {seed}"));
        Self { keys, model: Default::default(), rng, context }
    }

    fn key(&mut self) -> Vec<u8> {
        let lengths = [0, 1, 7, 16, 255, 256, SHORT_KEY_LIMIT, SHORT_KEY_LIMIT + 1, 70_000];
        let length = if self.rng.bool() { 12 } else { lengths[self.rng.usize(..lengths.len())] };
        vec![self.rng.u8(..if length == 12 { 60 } else { 2 }); length]
    }

    fn string(&mut self, key: &[u8]) -> Vec<u8> {
        let length = match self.rng.u8(..8) {
            0..3 => self.rng.usize(..40),
            3..6 => self.rng.usize(INLINE_LIMIT - 48..INLINE_LIMIT + 16).saturating_sub(key.len()),
            6 => self.rng.usize(..2 * INLINE_LIMIT),
            _ => self.rng.usize(..20_000),
        };
        let mut string = vec![0; length];
        self.rng.fill(&mut string);
        string
    }

    fn deadline(&mut self) -> UnixMillis {
        self.keys.now().plus(self.rng.i64(0..2000))
    }

    fn set(&mut self, key: &[u8], string: Vec<u8>, expiry: Expiry) {
        self.keys.open(key).set_string(string[..].into(), expiry);
        let held = self.model[self.keys.db()].entry(key.into()).or_default();
        held.string = string;
        match expiry {
            Expiry::Never => held.deadline = None,
            Expiry::Keep => {}
            Expiry::At(deadline) => held.deadline = Some(deadline),
        }
    }

    fn append(&mut self, key: &[u8], tail: &[u8]) {
        let string = &mut self.model[self.keys.db()].entry(key.into()).or_default().string;
        let mut opened = self.keys.open(key);
        opened.edit_string(string.len() + tail.len()).unwrap()[string.len()..]
            .copy_from_slice(tail);
        string.extend(tail);
    }

    fn rename(&mut self, key: &[u8], target: &[u8]) {
        if let Some(record) = self.keys.open(key).take() {
            self.keys.open(target).put(record);
        }
        let model = &mut self.model[self.keys.db()];
        if let Some(held) = model.remove(key) {
            model.insert(target.into(), held);
        }
    }

    fn pass_time(&mut self, millis: i64) {
        let now = self.keys.now().plus(millis);
        self.keys.set_now(now);
        for model in &mut self.model {
            model.retain(|_, held| held.deadline.is_none_or(|deadline| deadline >= now));
        }
    }

    /// Does the upkeep that the shards ask for, and no more.
    fn ring_timers(&mut self) {
        while self.keys.shards().any(|shard| shard.next_due() <= self.keys.now()) {
            self.keys.expire_due(self.rng.usize(1..20));
        }
    }

    fn step(&mut self) {
        let (db, key, deadline) = (self.rng.usize(..DBS), self.key(), self.deadline());
        let string = self.string(&key);
        self.keys.select(db);
        match self.rng.u16(..400) {
            0..160 => {
                let expiry =
                    [Expiry::Never, Expiry::Keep, Expiry::At(deadline)][self.rng.usize(..3)];
                self.set(&key, string, expiry);
            }
            160..220 => self.append(&key, &string[..string.len().min(24)]),
            220..230 => self.append(&key, &string),
            230..280 => {
                let deadline = self.rng.bool().then_some(deadline);
                self.keys.open(&key).set_deadline(deadline);
                self.model[db].entry(key.clone()).and_modify(|held| held.deadline = deadline);
            }
            280..320 => {
                let existed = self.keys.open(&key).delete_freeing(self.rng.bool());
                assert_eq!(existed, self.model[db].remove(&key).is_some(), "{}", self.context);
            }
            320..350 => {
                let target = self.key();
                self.rename(&key, &target);
            }
            350..385 => self.pass_time(deadline.since(self.keys.now()) / 20),
            385..396 => self.ring_timers(),
            396..399 => {
                self.keys.swap_dbs(0, 1);
                self.model.swap(0, 1);
            }
            _ => {
                self.keys.flush(Some(db), self.rng.bool());
                self.model[db].clear();
            }
        }
        let found = self.keys.lookup(&key).map(held);
        assert!(found.as_ref() == self.model[db].get(&key), "{}", self.context);
    }

    fn check(&mut self) {
        for (db, model) in self.model.iter().enumerate() {
            self.keys.select(db);
            let found = self.keys.iter().map(|item| (item.key().to_vec(), held(item)));
            assert!(found.collect::<BTreeMap<_, _>>() == *model, "{}", self.context);
        }
        for shard in self.keys.shards() {
            assert_eq!(shard.used_bytes(), shard.recount(), "{}", self.context);
        }
    }

    /// Lets every deadline pass, then deletes what remains.
    fn empty(&mut self) {
        self.pass_time(2000 + TIMER_SLACK);
        self.ring_timers();
        for (db, model) in std::mem::take(&mut self.model).into_iter().enumerate() {
            let size = self.keys.size(db);
            let counts = (size.keys, size.volatile, size.deadline_sum);
            assert_eq!(counts, (model.len(), 0, 0), "{}", self.context);
            self.keys.select(db);
            model.keys().for_each(|key| assert!(self.keys.open(key).delete()));
        }
        self.check();
        let used: usize = self.keys.shards().map(Shard::used_bytes).sum();
        assert_eq!(used, 0, "{}", self.context);
    }
}

fn held(item: slotwise_store::Item<'_>) -> Held {
    Held { string: item.string().unwrap().bytes().to_vec(), deadline: item.deadline() }
}

#[test]
fn random_changes_match_a_map() {
    for seed in 0..6 {
        let mut trial = Trial::new(seed);
        for _ in 0..20 {
            (0..100).for_each(|_| trial.step());
            trial.check();
        }
        trial.empty();
    }
}

#[test]
fn defragmenting_frees_pages_and_keeps_keys_and_timers() {
    let waste = |trial: &Trial| trial.keys.shards().map(Shard::slab_waste).sum::<usize>();
    let mut trial = Trial::new(0);
    let key =
        |n: usize| format!("{n:0$}", if n.is_multiple_of(100) { SHORT_KEY_LIMIT + 1 } else { 8 });
    for n in 0..30_000 {
        let expiry = if n % 3 == 0 { Expiry::At(trial.deadline()) } else { Expiry::Never };
        trial.set(key(n).as_bytes(), vec![n as u8; if n % 50 == 1 { 2000 } else { 200 }], expiry);
    }
    for key in (0..30_000).map(key) {
        if trial.rng.u8(..5) > 0 {
            assert!(trial.keys.open(key.as_bytes()).delete());
            trial.model[0].remove(key.as_bytes());
        }
    }
    let (before, mut pass) = (waste(&trial), Defragmenter::new(true));
    while pass.step(trial.keys.shards_mut().next().unwrap(), 5) {
        let n = trial.rng.usize(..30_000);
        trial.set(key(n).as_bytes(), vec![1; 200], Expiry::Keep);
    }
    assert!(waste(&trial) < before / 8, "{} of {before} bytes are still wasted", waste(&trial));
    trial.check();
    trial.empty();
}

#[test]
fn every_length_around_the_inline_limit_keeps_its_bytes() {
    let mut trial = Trial::new(0);
    for key_length in [0, 5, SHORT_KEY_LIMIT, SHORT_KEY_LIMIT + 1] {
        let key = vec![b'k'; key_length];
        for length in 0..INLINE_LIMIT + 16 {
            trial.context = format!("a key of {key_length} bytes and a string of {length}");
            let deadline = trial.deadline();
            trial.set(&key, (0..length).map(|index| index as u8).collect(), Expiry::Never);
            // A deadline makes the entry longer.
            trial.keys.open(&key).set_deadline(Some(deadline));
            trial.model[0].entry(key.clone()).and_modify(|held| held.deadline = Some(deadline));
            trial.append(&key, b"!");
            trial.check();
            trial.keys.select(0);
        }
        trial.empty();
        trial.keys.select(0);
    }
}

#[test]
fn a_prefetched_key_is_found_as_it_is_now() {
    fn set(keys: &mut Keyspace, key: &[u8], string: &str) {
        keys.open(key).set_string(string.as_bytes().into(), Expiry::Never);
    }
    type Change = fn(&mut Keyspace);
    let changes: [(Change, Option<&str>); 8] = [
        (|_| {}, Some("old")),
        (|keys| set(keys, b"k", "new"), Some("new")),
        (|keys| set(keys, b"k", "in a larger block"), Some("in a larger block")),
        (|keys| _ = keys.open(b"k").delete(), None),
        (|keys| keys.open(b"k").set_deadline(Some(UnixMillis(1_900_000_000_000))), Some("old")),
        (|keys| keys.flush(None, false), None),
        (|keys| keys.swap_dbs(0, 1), Some("other")),
        (|keys| keys.select(1), Some("other")),
    ];
    for (index, (change, expected)) in changes.into_iter().enumerate() {
        let (mut keys, key) = (Trial::new(0).keys, b"k".to_vec());
        keys.in_db(1, |keys| {
            set(keys, b"first", "takes the block that k has in the other database");
            set(keys, b"k", "other");
        });
        set(&mut keys, b"k", "old");
        keys.announce(0, &key);
        keys.prefetch();
        change(&mut keys);
        let found = keys.read_string(&key).unwrap().map(|string| string.bytes());
        assert_eq!(found, expected.map(str::as_bytes), "change {index}");
    }
}
