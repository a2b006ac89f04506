use std::collections::BTreeMap;

use fastrand::Rng;

use super::*;
use crate::UnixMillis;

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

const DEFAULT_LIMITS: NodeLimits = NodeLimits { max_bytes: 4096, max_entries: 100 };

fn append(stream: &mut Stream, id: StreamId, fields: &Fields, limits: NodeLimits) {
    stream.log_mut().append(id, fields.iter().map(|(name, value)| (&name[..], &value[..])), limits);
}

fn fields(pairs: &[(&str, &str)]) -> Fields {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn owned(entry: Entry) -> (StreamId, Fields) {
    (entry.id, entry.fields().map(|(name, value)| (name.to_vec(), value.to_vec())).collect())
}

fn random_fields(rng: &mut Rng) -> Fields {
    let value = |rng: &mut Rng| match rng.u8(..20) {
        0 => vec![b'x'; rng.usize(..5000)],
        1..10 => (rng.i64(..) >> rng.u8(..64)).to_string().into_bytes(),
        _ => vec![rng.u8(..); rng.usize(..5)],
    };
    let names: &[&str] = [&["a", "7"][..], &["a", "7"], &["a", "b"], &["a"]][rng.usize(..4)];
    names.iter().map(|&name| (name.into(), value(rng))).collect()
}

#[test]
fn a_node_has_the_bytes_that_redis_dumps() {
    let mut stream = Stream::default();
    let mut add = |ms, seq, pairs: &[_]| {
        append(&mut stream, StreamId::new(ms, seq), &fields(pairs), DEFAULT_LIMITS);
    };
    add(5, 3, &[("a", "1"), ("b", "x")]);
    add(5, 4, &[("a", "2"), ("b", "y")]);
    add(900, 0, &[("c", "-7")]);
    add(70000, 1, &[("a", "3"), ("b", "z")]);
    stream.delete(StreamId::new(5, 4), References::Keep);

    let dumped = b"R\0\0\0\x1f\0\x03\x01\x01\x01\x02\x01\x81a\x02\x81b\x02\0\x01\
        \x02\x01\0\x01\0\x01\x01\x01\x81x\x02\x05\x01\
        \x03\x01\0\x01\x01\x01\x02\x01\x81y\x02\x05\x01\
        \0\x01\xc3\x7f\x02\xdf\xfd\x02\x01\x01\x81c\x02\xdf\xf9\x02\x06\x01\
        \x02\x01\xf2k\x11\x01\x04\xdf\xfe\x02\x03\x01\x81z\x02\x05\x01\xff";
    let nodes: Vec<_> = stream.log().packed_nodes().collect();
    assert_eq!(nodes.len(), 1);
    assert_eq!((nodes[0].0, nodes[0].1.as_bytes()), (StreamId::new(5, 3), &dumped[..]));
}

#[test]
fn the_log_matches_an_ordered_map() {
    for seed in 0..30 {
        let mut rng = Rng::with_seed(seed);
        let limits = NodeLimits {
            max_bytes: [0, 100, 4096][rng.usize(..3)],
            max_entries: [0, 1, 4, 200][rng.usize(..4)],
        };
        let (mut stream, mut model) = (Stream::default(), BTreeMap::new());
        for _ in 0..300 {
            let last = stream.log().last_id();
            let pick = |rng: &mut Rng| match model.keys().nth(rng.usize(..=model.len())) {
                Some(id) if rng.bool() => *id,
                near => StreamId::new(near.unwrap_or(&last).ms, rng.u64(..3)),
            };
            let (one, other) = (pick(&mut rng), pick(&mut rng));
            match rng.u8(..40) {
                0 => {
                    let max = rng.usize(..60);
                    let excess = model.len().saturating_sub(max);
                    assert_eq!(
                        stream.trim(exact(Threshold::MaxLen(max)), References::Keep).count,
                        excess
                    );
                    (0..excess).for_each(|_| _ = model.pop_first());
                }
                1 => {
                    stream.trim(exact(Threshold::MinId(one)), References::Keep);
                    model = model.split_off(&one);
                }
                2 => {
                    let trim = Trim { whole_nodes: true, limit: 9, ..exact(Threshold::MaxLen(5)) };
                    let removed = stream.trim(trim, References::Keep).count;
                    assert!(removed <= model.len().saturating_sub(5).min(9), "seed {seed}");
                    (0..removed).for_each(|_| _ = model.pop_first());
                }
                3 => stream = stream.clone(),
                4..12 => assert_eq!(stream.log_mut().delete(one), model.remove(&one).is_some()),
                _ => {
                    let step = rng.u64(..) >> rng.u8(12..64);
                    let id = match rng.bool() {
                        true => last.successor().unwrap(),
                        false => StreamId::new(last.ms + 1 + step, rng.u64(..) >> rng.u8(..64)),
                    };
                    let fields = random_fields(&mut rng);
                    append(&mut stream, id, &fields, limits);
                    model.insert(id, fields);
                }
            }
            let log = stream.log();
            let within = model.iter().filter(|(id, _)| (one..=other).contains(id));
            let within: Vec<_> = within.map(|(id, fields)| (*id, fields.clone())).collect();
            assert!(log.range(one..=other).map(owned).eq(within.iter().cloned()), "seed {seed}");
            assert!(log.range_rev(one..=other).map(owned).eq(within.into_iter().rev()));
            assert_eq!(log.get(other).map(|entry| owned(entry).1).as_ref(), model.get(&other));
            assert_eq!(log.after(one).count(), model.keys().filter(|id| **id > one).count());
            assert_eq!(log.len(), model.len());
            assert_eq!(log.last().map(|entry| entry.id).as_ref(), model.keys().last());
            assert_eq!(stream.heap_bytes(), stream.recount(), "seed {seed}");
        }
    }
}

fn exact(threshold: Threshold) -> Trim {
    Trim { threshold, whole_nodes: false, limit: usize::MAX }
}

#[test]
fn a_group_matches_a_list_in_order_of_assignment() {
    for seed in 0..10 {
        let mut rng = Rng::with_seed(seed);
        let mut stream = Stream::default();
        let empty = stream.heap_bytes();
        stream.add_group(b"g", Progress::default());
        let mut model: Vec<(StreamId, Option<[u8; 1]>, i64)> = Vec::new();
        for _ in 0..400 {
            let (id, name) = (StreamId::new(rng.u64(1..30), 0), [rng.u8(..3)]);
            let (action, time) = (rng.u8(..20), rng.i64(0..4));
            let before = model.len();
            model.retain(|held| if action == 0 { held.1 != Some(name) } else { held.0 != id });
            let mut group = stream.group_mut(b"g").unwrap();
            match action {
                0 => assert_eq!(group.remove_consumer(&name).unwrap_or(0), before - model.len()),
                1..5 => assert_eq!(group.acknowledge(id), model.len() < before),
                5..8 => {
                    group.release(id, 1);
                    model.push((id, None, -1));
                }
                _ => {
                    group.add_consumer(&name, UnixMillis(time));
                    let owner = group.attend(&name, UnixMillis(time));
                    group.assign(id, &owner, UnixMillis(time), 1);
                    model.push((id, Some(name), time));
                }
            }
            model.sort_by_key(|held| held.2);
            let ids = |keep: &dyn Fn(Option<[u8; 1]>) -> bool| -> Vec<_> {
                model.iter().filter(|held| keep(held.1)).map(|held| held.0).collect()
            };
            assert!(
                group.pending_by_idleness().map(|(id, _)| id).eq(ids(&|_| true)),
                "seed {seed}"
            );
            let mut its_own = ids(&|owner| owner == Some(name));
            its_own.sort();
            assert!(
                group.pending_of(&name, StreamId::ALL).map(|(id, _)| id).eq(its_own),
                "seed {seed}"
            );
            assert_eq!(group.released_len(), ids(&|owner| owner.is_none()).len());
            drop(group);
            assert_eq!(stream.heap_bytes(), stream.recount());
        }
        stream.remove_group(b"g");
        assert_eq!(stream.heap_bytes(), empty);
    }
}

#[test]
fn a_lag_that_is_known_is_the_number_of_undelivered_entries() {
    let mut known = 0;
    for seed in 0..50 {
        let mut rng = Rng::with_seed(seed);
        let (mut stream, mut progress) = (Stream::default(), Progress::default());
        for ms in 1..100 {
            let next = stream.log().after(progress.last_delivered).next().map(|entry| entry.id);
            match (rng.u8(..10), next) {
                (0, _) => _ = stream.trim(exact(Threshold::MaxLen(4)), References::Keep),
                (1..5, Some(id)) => progress.advance(stream.log(), id),
                _ => {
                    append(&mut stream, StreamId::new(ms, 0), &fields(&[("a", "")]), DEFAULT_LIMITS)
                }
            }
            if let Some(lag) = progress.lag(stream.log()) {
                let undelivered = stream.log().after(progress.last_delivered).count();
                assert_eq!(lag, undelivered as i64, "seed {seed}");
                known += 1;
            }
        }
    }
    assert!(known > 4000);
}

#[test]
fn an_entry_below_the_base_of_an_emptied_node_is_found() {
    let (mut stream, id) = (Stream::default(), |ms| StreamId::new(ms, 0));
    let add = |stream: &mut _, ms| append(stream, id(ms), &fields(&[("a", "")]), DEFAULT_LIMITS);
    add(&mut stream, 5);
    add(&mut stream, 9);
    stream.log_mut().delete(id(9));
    stream.trim(exact(Threshold::MinId(id(7))), References::Keep);
    assert_eq!((stream.log().len(), stream.log().node_count()), (0, 1));
    stream.log_mut().set_counters(id(1), 0, StreamId::ZERO);
    add(&mut stream, 2);
    assert!(stream.log().get(id(2)).is_some());
}

#[test]
fn appends_seldom_reallocate() {
    let (mut stream, entry) = (Stream::default(), fields(&[("sensor", "temperature")]));
    let resizes = (1..=10_000).filter(|&ms| {
        let before = stream.heap_bytes();
        append(&mut stream, StreamId::new(ms, 0), &entry, DEFAULT_LIMITS);
        stream.heap_bytes() != before
    });
    assert!(resizes.count() < 120, "about one for each node of a hundred");
}
