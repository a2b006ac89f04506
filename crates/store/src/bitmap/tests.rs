use fastrand::Rng;

use super::*;

/// Long runs of one filler with a few other bytes, so that searches cross whole blocks.
fn random_bytes(rng: &mut Rng, max_len: usize) -> Vec<u8> {
    let (filler, odds) = (if rng.bool() { 0 } else { 0xff }, [1, 3, 300][rng.usize(..3)]);
    let len = rng.usize(..=max_len);
    (0..len).map(|_| if rng.u32(..odds) == 0 { rng.u8(..) } else { filler }).collect()
}

fn bits(bytes: &[u8]) -> Vec<bool> {
    bytes.iter().flat_map(|byte| (0..8).rev().map(move |at| byte >> at & 1 == 1)).collect()
}

#[test]
fn counts_and_positions_match_a_list_of_bits() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..1500 {
        let max_len = if rng.bool() { 3 } else { 500 };
        let bytes = random_bytes(&mut rng, max_len);
        let model = bits(&bytes);
        let start = rng.usize(..=model.len());
        let end = rng.usize(start..=model.len());
        let (part, range) = (&model[start..end], start as u64..end as u64);
        assert_eq!(count(&bytes, range.clone()), part.iter().filter(|&&bit| bit).count() as u64);
        for bit in [false, true] {
            let expected = part.iter().position(|&it| it == bit).map(|at| (start + at) as u64);
            assert_eq!(position(&bytes, range.clone(), bit), expected);
        }
    }
}

#[test]
fn operators_match_their_definitions() {
    use Operator::*;
    let mut rng = Rng::with_seed(2);
    for operator in [And, Or, Xor, Not, Diff, Diff1, AndOr, One].repeat(40) {
        let sources = if operator == Not { 1 } else { rng.usize(1..6) };
        let sources: Vec<_> = (0..sources).map(|_| random_bytes(&mut rng, 150)).collect();
        let mut combination = Combination::new(operator, &sources[0]);
        sources[1..].iter().for_each(|source| combination.add(source));

        let expected = (0..8 * sources.iter().map(Vec::len).max().unwrap() as u64).map(|at| {
            let first = get(&sources[0], at);
            let total = sources.iter().filter(|source| get(source, at)).count();
            match operator {
                And => total == sources.len(),
                Or => total > 0,
                Xor => total % 2 == 1,
                Not => !first,
                Diff => first && total == 1,
                Diff1 => !first && total > 0,
                AndOr => first && total > 1,
                One => total == 1,
            }
        });
        assert_eq!(bits(&combination.finish()), expected.collect::<Vec<_>>(), "{operator:?}");
    }
}

#[test]
fn a_field_is_its_bits_and_no_others() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..3000 {
        let Some(field) = Field::new(rng.bool(), rng.u32(0..66)) else { continue };
        let (offset, raw) = (rng.u64(..40), rng.i64(..));
        let value = field.assigned(raw, Overflow::Wrap).unwrap();
        let mut bytes = random_bytes(&mut rng, 14);
        let before = field.get(&bytes, offset);
        bytes.resize(bytes.len().max(field.end(offset)), 0);
        assert_eq!(field.get(&bytes, offset), before);

        let mut model = bytes.clone();
        for (at, place) in (offset..).zip((0..field.width()).rev()) {
            set(&mut model, at, raw >> place & 1 == 1);
        }
        field.set(&mut bytes, offset, value);
        assert_eq!((&bytes, field.get(&bytes, offset)), (&model, value));
    }
}

#[test]
fn overflow_wraps_saturates_or_fails() {
    let outcomes = |is_signed, width, value, increment| {
        let field = Field::new(is_signed, width).unwrap();
        [Overflow::Wrap, Overflow::Saturate, Overflow::Fail].map(|o| field.sum(value, increment, o))
    };
    assert_eq!(outcomes(true, 8, 126, 1), [Some(127); 3]);
    assert_eq!(outcomes(true, 8, 127, 1), [Some(-128), Some(127), None]);
    assert_eq!(outcomes(true, 1, -1, -1), [Some(0), Some(-1), None]);
    assert_eq!(outcomes(false, 4, 0, -1), [Some(15), Some(0), None]);
    assert_eq!(outcomes(true, 64, i64::MIN, -1), [Some(i64::MAX), Some(i64::MIN), None]);
    assert_eq!(outcomes(false, 63, i64::MAX, 1), [Some(0), Some(i64::MAX), None]);
}
