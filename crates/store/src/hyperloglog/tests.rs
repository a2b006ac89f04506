use fastrand::Rng;

use super::*;

fn of_numbers(numbers: std::ops::Range<u32>, sparse_max: usize) -> HyperLogLog<'static> {
    let mut hll = HyperLogLog::empty();
    for number in numbers {
        hll.add(Observation::of(&number.to_le_bytes()), sparse_max).unwrap();
    }
    hll
}

#[test]
fn one_element_gives_the_bytes_that_redis_writes() {
    let mut hll = HyperLogLog::empty();
    assert_eq!(hll.count(), Ok(0));
    hll.add(Observation::of(b"a"), 3000).unwrap();
    assert_eq!(hll.into_bytes(), b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80q\xa6\x84NW");
}

#[test]
fn both_encodings_hold_the_highest_rank_of_each_register() {
    let mut rng = Rng::with_seed(1);
    for (spread, top_rank, sparse_max) in [
        (40, 3, 3000),
        (600, 2, 3000),
        (REGISTERS, 32, usize::MAX),
        (REGISTERS, 32, 500),
        (REGISTERS, MAX_RANK, 3000),
    ] {
        let (mut hll, mut model) = (HyperLogLog::empty(), [0; REGISTERS]);
        let first = rng.usize(..=REGISTERS - spread);
        for step in 0..1500 {
            let seen =
                Observation { index: first + rng.usize(..spread), rank: rng.u8(1..=top_rank) };
            hll.add(seen, sparse_max).unwrap();
            model[seen.index] = model[seen.index].max(seen.rank);
            if step % 100 == 99 {
                let registers = hll.registers().unwrap();
                assert!(*registers.ranks() == model);
                assert_eq!(hll.count(), Ok(registers.count()));
                assert!(hll.is_dense() || hll.0.len() <= sparse_max);
            }
        }
        assert_eq!(hll.is_dense(), sparse_max == 500 || top_rank == MAX_RANK);
    }
}

#[test]
fn estimates_are_within_three_standard_errors() {
    for count in [10, 1000, 40_000, 300_000] {
        let estimate = of_numbers(0..count, 3000).count().unwrap() as f64;
        assert!((estimate / f64::from(count) - 1.0).abs() < 3.0 * 0.0081, "{estimate} for {count}");
    }
}

#[test]
fn a_union_equals_adding_everything() {
    let expected = of_numbers(0..900, 0).registers().unwrap();
    for (left_max, right_max) in [(3000, 3000), (0, 3000), (3000, 0)] {
        let (mut left, right) = (of_numbers(0..500, left_max), of_numbers(400..900, right_max));
        let mut union = left.registers().unwrap();
        union.merge(&right).unwrap();
        left.become_union(&union, 3000).unwrap();
        assert!(left.registers().unwrap().ranks() == expected.ranks());
        assert_eq!(left.is_dense(), left_max != right_max);
    }
}

#[test]
fn the_cached_count_lasts_until_a_register_changes() {
    for sparse_max in [0, 3000] {
        let mut bytes = of_numbers(0..5, sparse_max).into_bytes();
        cache_count(&mut bytes, 5);
        let mut hll = HyperLogLog::parse(&bytes).unwrap();
        hll.add(Observation::of(&[0; 4]), sparse_max).unwrap();
        assert_eq!((hll.is_changed(), hll.cached_count()), (false, Some(5)));
        hll.add(Observation::of(b"new"), sparse_max).unwrap();
        assert_eq!((hll.is_changed(), hll.cached_count()), (true, None));
    }
}

#[test]
fn damage_is_an_error_or_a_count_but_never_a_panic() {
    let mut rng = Rng::with_seed(2);
    let intact = of_numbers(0..150, 3000).into_bytes();
    let mut corrupt = 0;
    for _ in 0..1000 {
        let mut bytes = intact.clone();
        match rng.u8(..3) {
            0 => bytes[rng.usize(..intact.len())] = rng.u8(..),
            1 => bytes.truncate(rng.usize(..intact.len())),
            _ => bytes.extend((0..rng.u8(1..40)).map(|_| rng.u8(..))),
        }
        let Some(mut hll) = HyperLogLog::parse(&bytes) else { continue };
        let is_intact = hll.count().is_ok();
        corrupt += usize::from(!is_intact);
        let seen = Observation { index: rng.usize(..REGISTERS), rank: rng.u8(1..=MAX_RANK) };
        assert!(hll.add(seen, 3000).is_ok() || !is_intact);
        assert_eq!(hll.registers().is_ok(), is_intact);
    }
    assert!(corrupt > 800);
}
