//! A snapshot gets each key once, as it was at the cut, while the dicts split, merge and move.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use slotwise_store::set::{Limits, Set};
use slotwise_store::{Defragmenter, Expiry, Item, Keeper, Keyspace, Shard, SlotMap, UnixMillis};

const DBS: usize = 2;
const KEYS: u32 = 4000;
const KEY_COST: usize = 100;

/// By database and key: the deadline, and the string or the size of the set.
type Contents = BTreeMap<(usize, Vec<u8>), (Option<UnixMillis>, Vec<u8>)>;

fn note(contents: &mut Contents, db: usize, item: Item<'_>) {
    let value = match item.collection::<Set>() {
        Ok(set) => set.len().to_string().into(),
        Err(_) => item.string().unwrap().bytes().to_vec(),
    };
    assert!(contents.insert((db, item.key().into()), (item.deadline(), value)).is_none());
}

struct Notes {
    db: usize,
    contents: Arc<Mutex<Contents>>,
}

impl Keeper for Notes {
    fn keep(&mut self, item: Item<'_>) -> usize {
        note(&mut self.contents.lock().unwrap(), self.db, item);
        KEY_COST
    }

    fn is_abandoned(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) {}
}

/// Changes a key. Of a hundred such changes, `removals` remove it.
fn change(keys: &mut Keyspace, rng: &mut Rng, removals: u8) {
    let [key, other] = [(); 2].map(|()| rng.u32(..KEYS).to_string().into_bytes());
    let (string, soon) = (vec![rng.u8(..); rng.usize(..40)], keys.now().plus(rng.i64(0..400)));
    keys.select(rng.usize(..DBS));
    match rng.u8(..12) {
        _ if rng.u8(..100) < removals => _ = keys.open(&key).delete(),
        0..6 => keys.open(&key).set_string(string[..].into(), Expiry::Never),
        6 => keys.open(&key).set_deadline(rng.bool().then_some(soon)),
        7 => _ = keys.open(&key).edit_string(rng.usize(1..2000)).map(|bytes| bytes[0] ^= 1),
        8 => keys.open(&key).take().into_iter().for_each(|taken| keys.open(&other).put(taken)),
        9 => keys.expire_due(5),
        _ => {
            let limits = Limits::from(&slotwise_config::Settings::default());
            _ = keys.write_or_create::<Set>(&key).map(|mut set| set.insert(&other, limits));
        }
    }
}

#[test]
fn each_key_is_kept_once_as_it_was_at_the_cut() {
    check_cuts(SlotMap::new(2));
}

#[test]
fn so_it_is_with_keys_kept_by_slot() {
    check_cuts(SlotMap::for_mode(2, slotwise_config::ClusterMode::Yes));
}

fn check_cuts(map: SlotMap) {
    let mut rng = Rng::with_seed(1);
    let mut keys = Keyspace::new(map, Arc::default());
    map.shards().for_each(|id| keys.attach(Box::new(Shard::of(id, map, false))));
    keys.set_now(UnixMillis(1_800_000_000_000));
    (0..3000).for_each(|_| change(&mut keys, &mut rng, 0));
    for (removals, flushes) in [(0, false), (10, false), (97, false), (0, false), (30, true)] {
        let (mut expected, kept) = (Contents::new(), Arc::<Mutex<Contents>>::default());
        for db in 0..DBS {
            let visit = |item: Item<'_>| {
                note(&mut expected, db, item);
                Ok::<(), ()>(())
            };
            keys.try_for_each(db, visit).unwrap();
            assert_eq!(expected.keys().filter(|key| key.0 == db).count(), keys.size(db).keys);
        }
        keys.cut(|db| Box::new(Notes { db, contents: kept.clone() }));
        let mut slices = 0;
        while keys.walk(60 * KEY_COST) {
            slices += 1;
            keys.set_now(keys.now().plus(10));
            (0..600).for_each(|_| change(&mut keys, &mut rng, removals));
            match slices % 8 {
                1 => keys.swap_dbs(0, 1),
                2 if flushes => keys.flush(Some(0), rng.bool()),
                3 => keys.shards_mut().for_each(|shard| {
                    let mut pass = Defragmenter::new(true);
                    while pass.step(shard, 1 << 20) {}
                }),
                _ => {}
            }
        }
        assert!(slices > 3 && *kept.lock().unwrap() == expected, "{slices} slices");
        // Every keeper has been let go.
        assert_eq!(Arc::strong_count(&kept), 1);
    }
}
