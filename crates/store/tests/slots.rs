//! In cluster mode, each slot's keys are counted, weighed and listed, whatever happens to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use slotwise_config::{ClusterMode, EvictionPolicy, Settings};
use slotwise_store::{Expiry, Keyspace, Shard, Slot, SlotMap, UnixMillis};

fn keyspace(map: SlotMap) -> Keyspace {
    let settings = Settings { maxmemory_policy: EvictionPolicy::AllKeysLru, ..Settings::default() };
    let mut keys = Keyspace::new(map, Arc::new(settings));
    map.shards().for_each(|id| keys.attach(Box::new(Shard::of(id, map, true))));
    keys.set_now(UnixMillis(1_800_000_000_000));
    keys
}

fn set(keys: &mut Keyspace, name: &str, len: usize) {
    keys.open(name.as_bytes()).set_string(vec![b'v'; len][..].into(), Expiry::Never);
}

fn check(keys: &Keyspace) {
    let mut expected = BTreeMap::<Slot, (BTreeSet<Vec<u8>>, usize)>::new();
    let noted = keys.try_for_each(0, |item| {
        let (names, bytes) = expected.entry(Slot::of(item.key())).or_default();
        *bytes += item.used_bytes();
        names.insert(item.key().to_vec()).then_some(()).ok_or(())
    });
    assert_eq!(noted, Ok(()));
    for slot in Slot::all() {
        let (names, bytes) = expected.remove(&slot).unwrap_or_default();
        assert_eq!((keys.slot_len(slot), keys.slot_bytes(slot)), (names.len(), bytes));
        if names.len() > 9 || slot.index() % 100 == 0 {
            assert_eq!(
                keys.in_slot(slot).map(|it| it.key().to_vec()).collect::<BTreeSet<_>>(),
                names
            );
        }
    }
    keys.shards().for_each(|shard| assert_eq!(shard.used_bytes(), shard.recount()));
}

#[test]
fn the_census_matches_a_recount() {
    for (shards, mode) in [(1, ClusterMode::Yes), (3, ClusterMode::Yes), (3, ClusterMode::Cores)] {
        let (mut keys, mut rng) = (keyspace(SlotMap::for_mode(shards, mode)), Rng::with_seed(1));
        for removals in [1, 6] {
            for _ in 0..15_000 {
                let name = format!("{}{}", ["", "{hot}"][rng.usize(..2)], rng.u32(..3000));
                let deadline = keys.now().plus(rng.i64(..1000).rem_euclid(2000));
                match rng.u8(..6 + removals) {
                    0..4 => set(&mut keys, &name, rng.usize(..1500)),
                    4 => _ = keys.open(name.as_bytes()).edit_string(rng.usize(..3000)).unwrap(),
                    5 => keys.open(name.as_bytes()).set_deadline(rng.bool().then_some(deadline)),
                    _ => _ = keys.open(name.as_bytes()).delete(),
                }
            }
            keys.set_now(keys.now().plus(1000));
            keys.expire_due(usize::MAX);
            keys.evict(0, 20_000, 0.0);
            check(&keys);
        }
        keys.flush(None, false);
        set(&mut keys, "after", 1);
        check(&keys);
    }
}

#[test]
fn eviction_spares_a_hash_tag_that_is_in_use() {
    let mut keys = keyspace(SlotMap::for_mode(1, ClusterMode::Yes));
    (0..6000).for_each(|number| set(&mut keys, &format!("{{cold}}{number}"), 8));
    keys.set_now(keys.now().plus(600_000));
    (0..3000).for_each(|number| set(&mut keys, &format!("{{hot}}{number}"), 8));
    while keys.size(0).keys > 6000 {
        keys.evict(0, usize::MAX, 0.0);
    }
    assert_eq!(keys.slot_len(Slot::of(b"hot")), 3000);
}
