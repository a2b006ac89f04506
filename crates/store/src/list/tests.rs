use std::collections::VecDeque;

use fastrand::Rng;

use super::*;

fn random_text(rng: &mut Rng) -> Vec<u8> {
    match rng.u8(..40) {
        0 => vec![b'h'; rng.choice([4090, 4097, 8192, 8193]).unwrap()],
        1 => (0..200).map(|_| rng.u8(..)).collect(),
        2..10 => vec![rng.u8(b'a'..b'c'); rng.choice([60, 900]).unwrap()],
        10..20 => rng.i32(-3..3).to_string().into_bytes(),
        _ => vec![rng.u8(b'a'..b'e'); rng.usize(..3)],
    }
}

fn read(list: &List, from: End, skip: usize, count: usize) -> Vec<Vec<u8>> {
    let mut texts = Vec::new();
    list.for_each(from, skip, count, |element| texts.push(element.to_vec()));
    texts
}

fn numbered(count: usize, limits: ListLimits) -> List {
    let mut list = List::default();
    (0..count).for_each(|n| list.push(End::Head, format!("member:{n:08}").as_bytes(), limits));
    list
}

/// Applies one random change to both.
fn change(rng: &mut Rng, list: &mut List, model: &mut VecDeque<Vec<u8>>, limits: ListLimits) {
    let (end, text, len) =
        (rng.choice([End::Head, End::Tail]).unwrap(), random_text(rng), model.len());
    match rng.u8(..12) {
        0..2 => {
            let count = if rng.u8(..10) == 0 { rng.usize(..len + 2) } else { 1 };
            list.shorten(end, count, limits);
            let count = count.min(len);
            model.drain(if end == End::Head { 0..count } else { len - count..len });
        }
        2..4 if len > 0 => {
            let index = rng.usize(..len);
            list.set(index, &text, limits);
            model[index] = text;
        }
        4..6 if len > 0 => {
            let index = rng.usize(..len);
            list.insert(index, end, &text, limits);
            model.insert(index + usize::from(end == End::Tail), text);
        }
        6 => {
            let limit = rng.choice([1, 2, usize::MAX]).unwrap();
            let indices = (0..len).map(|step| end.index(step, len));
            let mut gone: Vec<_> = indices.filter(|&at| model[at] == text).take(limit).collect();
            assert_eq!(list.position(&text), model.iter().position(|other| *other == text));
            assert_eq!(list.remove(&text, end, limit, limits), gone.len());
            gone.sort_unstable();
            gone.iter().rev().for_each(|&at| drop(model.remove(at)));
        }
        _ => {
            list.push(end, &text, limits);
            model.insert(if end == End::Head { 0 } else { len }, text);
        }
    }
}

#[test]
fn behaves_like_a_deque() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let depth = seed as usize % 3;
        let limits = ListLimits::new([-2, -1, 0, 3, 8][seed as usize % 5], depth);
        let (mut list, mut model) = (List::default(), VecDeque::new());
        for _ in 0..300 {
            change(rng, &mut list, &mut model, limits);

            assert_eq!(list.len(), model.len(), "seed {seed}");
            assert_eq!(list.heap_bytes(), list.recount(), "seed {seed}");
            let (skip, count) = (rng.usize(..model.len() + 2), rng.usize(..8));
            let forward = model.iter().skip(skip).take(count);
            assert!(read(&list, End::Head, skip, count).iter().eq(forward), "seed {seed}");
            let backward = model.iter().rev().skip(skip).take(count);
            assert!(read(&list, End::Tail, skip, count).iter().eq(backward), "seed {seed}");

            let Form::Long(long) = &list.0 else { continue };
            for (at, node) in long.nodes().iter().enumerate() {
                let deep = depth > 0 && at >= depth && at + depth < long.nodes().len();
                assert!(deep || !node.is_compressed(), "seed {seed}");
                assert!((1..=limits.count).contains(&node.len()), "seed {seed}");
                if deep && !node.is_compressed() {
                    let mut again = node.clone();
                    again.compress();
                    assert!(!again.is_compressed(), "seed {seed}");
                }
            }
        }
        assert_eq!(model, read(&list.clone(), End::Head, 0, usize::MAX), "seed {seed}");
    }
}

#[test]
fn converts_at_the_limit_and_back_at_half() {
    let limits = ListLimits::new(8, 0);
    let mut list = numbered(8, limits);
    assert_eq!(list.encoding(), "listpack");
    list.push(End::Tail, b"ninth", limits);
    assert_eq!(list.encoding(), "quicklist");
    list.shorten(End::Tail, 4, limits);
    assert_eq!(list.encoding(), "quicklist");
    list.shorten(End::Tail, 1, limits);
    assert_eq!(list.encoding(), "listpack");
}

#[test]
fn a_flood_of_empty_strings_is_not_kept_in_one_piece() {
    let mut list = List::default();
    list.push_all(End::Head, std::iter::repeat_n(&b""[..], 40_000), ListLimits::new(-2, 0));
    assert_eq!((list.len(), list.piece_count()), (40_000, 10));
}

#[test]
fn a_long_list_costs_little_more_than_its_entries() {
    let count = 100_000;
    let entries = count * Element::new(b"member:00000000").encoded_len();
    assert!(numbered(count, ListLimits::new(-2, 0)).heap_bytes() < entries + entries / 50);
    assert!(numbered(count, ListLimits::new(-2, 1)).heap_bytes() < entries / 2);
}

#[test]
fn a_drained_list_gives_its_memory_back() {
    let limits = ListLimits::new(-2, 0);
    let mut list = numbered(50_000, limits);
    (0..49_000).for_each(|_| list.shorten(End::Tail, 1, limits));
    assert!(list.heap_bytes() < 24 * list.len(), "{}", list.heap_bytes());
}

/// If each edit looked at every node, this would take minutes.
#[test]
fn edits_near_an_end_leave_the_rest_alone() {
    let (count, limits) = (60_000, ListLimits::new(1, 1));
    let mut list = numbered(1, limits);
    (0..count).for_each(|_| list.insert(0, End::Tail, b"x", limits));
    for end in [End::Head, End::Tail] {
        assert!((0..count / 2).all(|_| list.remove(b"x", end, 1, limits) == 1));
    }
    assert_eq!(read(&list, End::Head, 0, usize::MAX), [b"member:00000000"]);
}
