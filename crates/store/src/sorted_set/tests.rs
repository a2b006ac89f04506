use fastrand::Rng;

use super::*;

const PACKED: Limits = Limits { members: usize::MAX, member_bytes: usize::MAX };
const INDEXED: Limits = Limits { members: 0, member_bytes: 0 };

/// Scores and members, in order.
type Model = Vec<(f64, Vec<u8>)>;

fn listed<'a>(members: impl Iterator<Item = Member<'a>>) -> Model {
    members.map(|member| (member.score(), member.name.to_vec())).collect()
}

fn any_name(rng: &mut Rng, names: u32) -> Vec<u8> {
    match rng.u32(..names) {
        n if n % 3 == 0 => n.to_string(),
        n if n % 50 == 1 => format!("{n:x>width$}", width = 250 + n as usize / 50 % 10),
        n => format!("m{n}"),
    }
    .into_bytes()
}

fn any_score(rng: &mut Rng) -> f64 {
    match rng.u8(..20) {
        0 => f64::INFINITY,
        1 => f64::NEG_INFINITY,
        2..10 => rng.i8(-3..3).into(),
        _ => rng.f64() * 100.0 - 50.0,
    }
}

fn any_cut<T>(rng: &mut Rng, value: impl FnOnce(&mut Rng) -> T) -> Cut<T> {
    match rng.u8(..10) {
        0 => Cut::Start,
        1 => Cut::End,
        2..6 => Cut::Before(value(rng)),
        _ => Cut::After(value(rng)),
    }
}

fn any_ranks(rng: &mut Rng, len: usize, most: usize) -> Range<usize> {
    let start = rng.usize(..=len);
    start..len.min(start + rng.usize(..=most))
}

fn change_both(set: &mut SortedSet, model: &mut Model, name: Vec<u8>, score: Option<f64>) {
    let rank = set.rank(&name);
    if let Some((rank, score)) = rank {
        assert_eq!(model.remove(rank), (score, name.clone()));
    }
    let Some(score) = score else { return assert_eq!(set.remove(&name), rank.is_some()) };
    set.insert(&name, score, PACKED);
    let new = (score, name);
    model.insert(model.partition_point(|other| *other < new), new);
}

fn follow_a_model(limits: Limits, names: u32, seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let (mut set, mut model) = (SortedSet::default(), Model::new());
    set.expect_batch(1, limits);
    let at_first = set.heap_bytes();
    for _ in 0..60 {
        for _ in 0..names / 20 {
            let score = (rng.u8(..5) > 0).then(|| any_score(rng));
            change_both(&mut set, &mut model, any_name(rng, names), score);
        }
        let most = if rng.u8(..10) == 0 { model.len() / 2 } else { 4 };
        let ranks = any_ranks(rng, model.len(), most);
        set.remove_ranks(ranks.clone());
        model.drain(ranks).for_each(|(_, name)| assert_eq!(set.score(&name), None));

        let ranks = any_ranks(rng, model.len(), 600);
        let mut wanted = model[ranks.clone()].to_vec();
        assert_eq!(listed(set.range(ranks.clone(), Direction::Ascending)), wanted, "seed {seed}");
        wanted.reverse();
        assert_eq!(listed(set.range(ranks, Direction::Descending)), wanted, "seed {seed}");

        let (from, to) = (any_cut(rng, any_score), any_cut(rng, any_score));
        let inside = model.iter().filter(|(score, _)| !from.is_past(*score) && to.is_past(*score));
        assert!(inside.eq(&model[set.ranks_by_score(from, to)]), "seed {seed}");
        assert_eq!((set.len(), set.heap_bytes()), (model.len(), set.recount()), "seed {seed}");
    }
    let copy = set.clone();
    set.remove_ranks(0..set.len());
    assert_eq!(listed(copy.iter()), model, "seed {seed}");
    assert!(set.heap_bytes() <= at_first + 32, "seed {seed}");
}

#[test]
fn a_packed_set_follows_a_model() {
    (0..4).for_each(|seed| follow_a_model(PACKED, 200, seed));
}

#[test]
fn an_indexed_set_follows_a_model() {
    (0..4).for_each(|seed| follow_a_model(INDEXED, 200, seed));
    follow_a_model(INDEXED, 12_000, 4);
}

#[test]
fn ranges_of_names_follow_a_model() {
    let rng = &mut Rng::with_seed(5);
    let mut names: Vec<_> = (0..600).map(|_| any_name(rng, 1000)).collect();
    names.sort();
    names.dedup();
    let members: Vec<_> = names.iter().map(|name| Member::new(&name[..], 0.0)).collect();
    for set in [PACKED, INDEXED].map(|limits| SortedSet::from_members(members.clone(), limits)) {
        for _ in 0..200 {
            let (low, high) = (any_name(rng, 1000), any_name(rng, 1000));
            let (from, to) = (any_cut(rng, |_| &low[..]), any_cut(rng, |_| &high[..]));
            let inside = names.iter().filter(|name| !from.is_past(name) && to.is_past(name));
            assert!(inside.eq(&names[set.ranks_by_name(from, to)]), "{from:?} to {to:?}");
        }
    }
}

#[test]
fn a_large_set_takes_under_70_bytes_a_member() {
    let (mut set, rng) = (SortedSet::default(), &mut Rng::with_seed(6));
    // At this size, as at a million, the dict has just split all of its segments.
    for n in 0..62_500 {
        set.insert(format!("{n:016}").as_bytes(), rng.f64(), INDEXED);
    }
    assert!(set.heap_bytes() < 70 * set.len(), "{} bytes", set.heap_bytes());
}
