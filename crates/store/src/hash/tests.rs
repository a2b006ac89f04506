use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::{Keyspace, Shard, ShardId, SlotMap};

const LIMITS: Limits = Limits { listpack_entries: 16, listpack_value: 300 };

type Contents = (Vec<u8>, Option<UnixMillis>);

fn contents(field: Field) -> Contents {
    (field.value.to_vec(), field.deadline)
}

fn text(number: usize) -> Vec<u8> {
    format!("{number:0width$}", width = [0, 3, 126, 127, 240][number % 5]).into_bytes()
}

/// Everything that a scan visits.
fn scanned(hash: &Hash) -> BTreeMap<Vec<u8>, Contents> {
    let (mut seen, mut cursor) = (BTreeMap::new(), 0);
    loop {
        cursor =
            hash.scan(cursor, 5, |field| _ = seen.insert(field.name.to_vec(), contents(field)));
        if cursor == 0 {
            return seen;
        }
    }
}

#[test]
fn follows_a_model_in_every_form() {
    let mut encodings = BTreeSet::new();
    for seed in 0..40 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut hash, mut model) = (Hash::default(), BTreeMap::<_, Contents>::new());
        let (names, timed, mut now) = (rng.usize(4..60), seed % 4 != 0, UnixMillis(1));
        for _ in 0..300 {
            let (name, value) = (text(rng.usize(..names)), text(rng.usize(..1000)));
            let later = (timed && rng.bool()).then(|| now.plus(rng.i64(1..40)));
            let old = model.get(&name).cloned();
            assert_eq!(hash.field(&name).map(contents), old);
            match (rng.u8(..12), old) {
                (0, _) => {
                    now = now.plus(rng.i64(0..20));
                    hash.expire_members(now, rng.usize(..3), &mut |_| {});
                    model.retain(|_, (_, deadline)| deadline.is_none_or(|time| time >= now));
                }
                (1..3, _) => assert_eq!(hash.remove(&name), model.remove(&name).is_some()),
                (3..6, Some((value, _))) => {
                    hash.set_deadline(&name, later);
                    model.insert(name, (value, later));
                }
                (choice, old) => {
                    let (expiry, deadline) = match choice {
                        6 => (Expiry::Keep, old.as_ref().and_then(|old| old.1)),
                        _ => (later.map_or(Expiry::Never, Expiry::At), later),
                    };
                    assert_eq!(hash.set(&name, &value, expiry, LIMITS), old.is_none());
                    model.insert(name, (value, deadline));
                }
            }
            assert_eq!(hash.next_deadline(), hash.iter().filter_map(|field| field.deadline).min());
            assert_eq!(hash.heap_bytes(), hash.recount());
        }
        assert_eq!(scanned(&hash), model);
        hash.expire_members(now, usize::MAX, &mut |name| assert!(!model.contains_key(name)));
        assert_eq!(hash.len(), model.len());
        let numbered = (0..).map_while(|index| hash.nth(index));
        assert!(numbered.map(contents).eq(hash.iter().map(contents)));
        encodings.insert(hash.encoding());
    }
    assert_eq!(encodings.len(), 3);
}

#[test]
fn a_field_set_after_the_clock_went_back_is_found() {
    let (mut hash, limits) = (Hash::default(), Limits { listpack_entries: 0, ..LIMITS });
    hash.set(b"lasting", b"1", Expiry::Never, limits);
    hash.expire_members(UnixMillis(5000), 1, &mut |_| {});
    hash.set(b"brief", b"2", Expiry::At(UnixMillis(2000)), limits);
    assert_eq!(hash.get(b"brief").as_deref(), Some(&b"2"[..]));
}

#[test]
fn three_short_fields_take_64_bytes() {
    let mut hash = Hash::default();
    for (name, value) in
        [("name", "Ada Lovelace"), ("email", "countess@example.org"), ("visits", "42")]
    {
        hash.set(name.as_bytes(), value.as_bytes(), Expiry::Never, LIMITS);
    }
    assert_eq!(hash.heap_bytes(), 64);
}

#[test]
fn a_lookup_reclaims_some_expired_fields_and_hides_the_rest() {
    let mut keys = Keyspace::new(SlotMap::new(1), Default::default());
    keys.attach(Box::new(Shard::new(ShardId::new(0))));
    let mut hash = keys.write_or_create::<Hash>(b"h").unwrap();
    hash.set(b"lasting", b"1", Expiry::Never, LIMITS);
    for number in 0..1000 {
        hash.set(&text(number), b"1", Expiry::At(UnixMillis(100 + number as i64)), LIMITS);
    }
    drop(hash);

    keys.set_now(UnixMillis(5000));
    let mut hash = keys.write::<Hash>(b"h").unwrap().unwrap();
    let len = hash.len();
    assert!((500..1000).contains(&len));
    assert_eq!(scanned(&hash).len(), 1);
    assert!(hash.get(&text(999)).is_none());
    hash.reclaim(&text(999));
    hash.reclaim(b"lasting");
    assert_eq!(hash.len(), len - 1);
    drop(hash);

    assert_eq!(keys.read_whole(b"h").unwrap().map(Hash::len), Some(1));
    let shard = keys.detach().unwrap();
    assert_eq!((shard.stats.expired_members, shard.used_bytes()), (1000, shard.recount()));
}
