//! A dict whose elements come in groups, such as the keys of one slot. A group's number is the
//! leading bits of its elements' positions, so they lie side by side and can be listed.
//!
//! Positions are then spread unevenly, and a segment may hold one group alone. Whatever wants a
//! fair share of the elements goes by buckets here, rather than by positions.

use super::{Dict, Directory, GROUP_BITS, POSITION_BITS, Segment, TAG_BITS, position};

const GROUP_SHIFT: u32 = u64::BITS - TAG_BITS - GROUP_BITS;
const GROUP_MASK: u64 = ((1 << GROUP_BITS) - 1) << GROUP_SHIFT;
/// The buckets of a segment of full size.
const FULL_BUCKETS: usize = 1024;
/// A sweep cuts each table into this many stripes.
const STRIPES: usize = 64;
/// A prime above any number of segments, so that steps of it visit each segment once.
const SEGMENT_STRIDE: usize = 2_654_435_761;

/// The hash that puts an element with this `hash` in `group`, which is below `1 << GROUP_BITS`.
#[inline]
pub(crate) fn hash_in_group(hash: u64, group: usize) -> u64 {
    hash & !GROUP_MASK | (group as u64) << GROUP_SHIFT
}

#[inline]
pub(crate) fn group_of(hash: u64) -> usize {
    ((hash & GROUP_MASK) >> GROUP_SHIFT) as usize
}

impl<T> Dict<T> {
    /// An empty dict for the hashes of [`hash_in_group`].
    pub(crate) fn grouped() -> Self {
        Self { directory: Directory::new(true), ..Self::default() }
    }

    /// The elements of a group. At most one segment's worth of others is passed over.
    pub(crate) fn group(
        &self,
        group: usize,
        hasher: impl Fn(&T) -> u64,
    ) -> impl Iterator<Item = &T> {
        let start = |group: usize| (group as u64) << (POSITION_BITS - GROUP_BITS);
        let next = move |segment: &&Segment<T>| {
            Some(segment.end())
                .filter(|at| *at < start(group + 1))
                .and_then(|at| self.segment_at(at))
        };
        let first = self.segment_at(start(group));
        let is_shared = first.is_some_and(|segment| segment.depth < GROUP_BITS);
        let elements = std::iter::successors(first, next).flat_map(|segment| segment.table.iter());
        elements.filter(move |element| !is_shared || group_of(hasher(element)) == group)
    }

    /// Visits the elements that must be hashed again if one with this `hash` is added.
    #[inline]
    pub(crate) fn before_moving(&self, hash: u64, visit: impl FnMut(&T)) {
        if let Some(index) = self.index_at(position(hash)).filter(|index| !self.has_room(*index)) {
            self.segments[index].table.iter().for_each(visit);
        }
    }

    /// Adds about `wanted` elements, all different, from many segments. Each element is added once
    /// in a turn of `hand`.
    pub(crate) fn sweep(&self, hand: &mut u64, wanted: usize, sample: &mut Vec<T>)
    where
        T: Copy,
    {
        let (segments, enough) = (self.segments.len(), sample.len() + wanted);
        for _ in 0..segments * STRIPES {
            if sample.len() >= enough {
                break;
            }
            *hand = (*hand + 1) % (segments * STRIPES) as u64;
            let (stripe, turn) = (*hand as usize / segments, *hand as usize % segments);
            let table = &self.segments[turn * SEGMENT_STRIDE % segments].table;
            // Small tables take their turns at different times.
            let stripe = (stripe + turn) % STRIPES;
            let width = table.num_buckets().max(FULL_BUCKETS) / STRIPES;
            let buckets = stripe * width..table.num_buckets().min((stripe + 1) * width);
            sample.extend(buckets.filter_map(|bucket| table.get_bucket(bucket)));
        }
        sample.truncate(enough);
    }

    /// Any element of a dict that has several segments, each with the same chance.
    pub(super) fn random_by_bucket(&self, rng: &mut fastrand::Rng) -> &T {
        loop {
            let table = &self.segments[rng.usize(..self.segments.len())].table;
            if let Some(element) =
                table.get_bucket(rng.usize(..table.num_buckets().max(FULL_BUCKETS)))
            {
                return element;
            }
        }
    }
}

impl<T> Segment<T> {
    /// Visits the first `wanted` elements from the position `from` on, and any at the same position
    /// as the last. Returns the position to go on from, and how many it visited.
    pub(super) fn visit_first<'a>(
        &'a self,
        from: u64,
        wanted: usize,
        hasher: impl Fn(&T) -> u64,
        visit: impl FnMut(&'a T),
    ) -> (u64, usize) {
        let placed = self.table.iter().map(|element| (position(hasher(element)), element));
        let mut rest: Vec<_> = placed.filter(|(at, _)| *at >= from).collect();
        let to = match wanted < rest.len() {
            true => rest.select_nth_unstable_by_key(wanted - 1, |(at, _)| *at).1.0 + 1,
            false => self.end(),
        };
        rest.retain(|(at, _)| *at < to);
        rest.iter().map(|(_, element)| *element).for_each(visit);
        (to, rest.len())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Half of all values are in group 77, a quarter in group 78, and the rest anywhere.
    fn hash(value: &u32) -> u64 {
        let hash = fastrand::Rng::with_seed((*value).into()).u64(..);
        hash_in_group(hash, [77, 77, 78, group_of(hash)][*value as usize % 4])
    }

    fn filled(values: impl IntoIterator<Item = u32>) -> Dict<u32> {
        let mut dict = Dict::grouped();
        values.into_iter().for_each(|value| _ = dict.insert_unique(hash(&value), value, hash));
        dict
    }

    #[test]
    fn groups_follow_a_model_through_growth_and_shrinkage() {
        let (mut dict, mut model) = (Dict::grouped(), BTreeSet::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for percent in [95, 30, 1, 70, 0, 0] {
            for _ in 0..50_000 {
                let value = rng.u32(..12_000);
                if rng.u8(..100) >= percent {
                    assert_eq!(
                        dict.remove(hash(&value), |v| *v == value, hash),
                        model.take(&value)
                    );
                } else if model.insert(value) {
                    dict.insert_unique(hash(&value), value, hash);
                }
            }
            for group in [77, 78, group_of(hash(&3))] {
                let expected = model.iter().filter(|value| group_of(hash(value)) == group);
                assert_eq!(dict.group(group, hash).collect::<BTreeSet<_>>(), expected.collect());
            }
            assert!(dict.heap_bytes() <= model.len() * 32 + (80 << 10), "{}", dict.heap_bytes());
        }
        model.iter().for_each(|value| _ = dict.remove(hash(value), |v| v == value, hash));
        assert_eq!((dict.len(), dict.heap_bytes()), (0, 0));
    }

    #[test]
    fn one_huge_group_costs_no_more_than_an_even_spread() {
        let dict = filled((0..100_000).map(|value| value * 4));
        assert!(dict.heap_bytes() < 100_000 * 13, "{}", dict.heap_bytes());
    }

    #[test]
    fn a_scan_keeps_to_its_count_and_sees_each_element_once() {
        let (dict, mut cursor, mut seen) = (filled(0..4000), 0, Vec::new());
        loop {
            let before = seen.len();
            cursor = dict.scan(cursor, 50, hash, |value| seen.push(*value));
            if cursor == 0 {
                break;
            }
            assert!((30..55).contains(&(seen.len() - before)));
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..4000));
    }

    #[test]
    fn samples_and_random_picks_give_each_group_its_share() {
        let (dict, mut rng) = (filled(0..20_000), fastrand::Rng::with_seed(1));
        let share = |sample: &[u32]| sample.iter().filter(|value| *value % 4 < 2).count();
        let picks: Vec<_> = (0..1000).map(|_| *dict.random(&mut rng).unwrap()).collect();
        assert!((420..580).contains(&share(&picks)));
        let (mut hand, mut all) = (0, BTreeSet::new());
        for _ in 0..20 {
            let mut sample = Vec::new();
            dict.sweep(&mut hand, 1000, &mut sample);
            assert_eq!(sample.iter().collect::<BTreeSet<_>>().len(), 1000);
            assert!((350..650).contains(&share(&sample)));
            all.extend(sample);
        }
        assert!(all.len() > 19_600);
    }
}
