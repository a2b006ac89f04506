//! Finds the patterns or prefixes that may cover a name, without a look at each of the others.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

/// The entries of `map` in order, less runs of those that part from `name` before their first
/// wildcard. The caller still has to check each.
pub(super) fn candidates<'a, V>(
    map: &'a BTreeMap<Box<[u8]>, V>,
    name: &[u8],
    is_wildcard: fn(u8) -> bool,
) -> impl Iterator<Item = (&'a [u8], &'a V)> {
    let mut rest = Some(map.range::<[u8], _>(..));
    // The start of the latest entry, up to the byte that ruled it out.
    let mut wrong_start: Option<&[u8]> = None;
    std::iter::from_fn(move || {
        let mut entry = rest.as_mut()?.next()?;
        if let Some(start) = wrong_start.filter(|start| entry.0.starts_with(start)) {
            let after = |first: Vec<u8>| map.range::<[u8], _>((Included(&*first), Unbounded));
            rest = first_after(start).map(after);
            entry = rest.as_mut()?.next()?;
        }
        let mut literals = entry.0.iter().take_while(|byte| !is_wildcard(**byte)).enumerate();
        let wrong = literals.find(|(index, byte)| name.get(*index) != Some(byte));
        wrong_start = wrong.map(|(index, _)| &entry.0[..=index]);
        Some((&**entry.0, entry.1))
    })
}

/// The least text that is above all those that begin with `start`.
fn first_after(start: &[u8]) -> Option<Vec<u8>> {
    let last = start.iter().rposition(|byte| *byte < u8::MAX)?;
    Some([&start[..last], &[start[last] + 1]].concat())
}

#[cfg(test)]
mod tests {
    use slotwise_resp::glob;

    use super::*;

    #[test]
    fn no_match_is_passed_over() {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut text = || -> Box<[u8]> {
            (0..rng.usize(..5)).map(|_| *rng.choice(b"\0aab*?[]\\\xfe\xff").unwrap()).collect()
        };
        let map: BTreeMap<_, _> = (0..1000).map(|_| (text(), ())).collect();
        let all = || map.keys().map(|text| &**text);
        for name in (0..500).map(|_| text()) {
            let found = |is_wildcard| candidates(&map, &name, is_wildcard).map(|(text, ())| text);
            let matches = |pattern: &&[u8]| glob::matches(pattern, &name);
            assert!(found(glob::is_special).filter(matches).eq(all().filter(matches)));
            let starts = |prefix: &&[u8]| name.starts_with(prefix);
            assert!(found(|_| false).filter(starts).eq(all().filter(starts)));
        }
    }

    #[test]
    fn few_of_many_are_looked_at() {
        let pattern = |user| (format!("user:{user}:*").into_bytes().into(), ());
        let map: BTreeMap<_, _> = (0..10_000).map(pattern).collect();
        // One for each byte that follows a start of the name.
        assert!(candidates(&map, b"user:4567:inbox", glob::is_special).count() <= 4 * 11);
        assert_eq!(candidates(&map, b"news", glob::is_special).count(), 1);
    }
}
