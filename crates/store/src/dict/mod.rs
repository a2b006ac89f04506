//! A hash table that grows and shrinks one small segment at a time (extendible hashing).
//!
//! Thirty-two bits of an element's hash are its *position*. Each segment holds one aligned range
//! of positions, and the directory maps the leading bits of a position to its segment. A scan's
//! cursor is a position, so it means the same however segments split and merge meanwhile.
//!
//! The dict keeps no hashes and knows nothing of keys: callers pass a hash, a test for equality,
//! and a function that hashes an element again when it has to move.

mod directory;
mod groups;

use std::sync::OnceLock;

use directory::Directory;
pub(crate) use groups::{group_of, hash_in_group};
use hashbrown::HashTable;

use crate::alloc::{alloc_size, prefetch};
use crate::huge_pages::Pages;

/// The hash of a key or member. It is keyed per process, so clients cannot force collisions.
#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    use std::hash::{BuildHasher, Hasher};
    let mut hasher = HASH_KEY.get_or_init(ahash::RandomState::new).build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

static HASH_KEY: OnceLock<ahash::RandomState> = OnceLock::new();

/// What a table of 1024 buckets holds. A full segment of this size splits.
const SEGMENT_CAPACITY: usize = 896;
/// Two halves of a range merge when they hold no more than this between them.
const MERGE_LEN: usize = 384;
/// From about this many splits on, a dict's tables cover more small pages than the CPU can map.
const HUGE_DEPTH: u32 = 10;
const POSITION_BITS: u32 = 32;
const TAG_BITS: u32 = 7;
/// The leading bits of a position that are its group, in a dict that has [`groups`].
const GROUP_BITS: u32 = 14;

/// The bits below the seven that hashbrown takes for its tags; it takes the lowest for buckets.
#[inline]
fn position(hash: u64) -> u64 {
    (hash << TAG_BITS) >> (64 - POSITION_BITS)
}

#[derive(Debug)]
struct Segment<T> {
    table: HashTable<T, Pages>,
    /// The first position of its range.
    start: u32,
    /// How many leading bits the positions in its range share.
    depth: u32,
    /// Where the table's buckets end and its tags begin. Only a hint for prefetching.
    middle: usize,
}

impl<T> Segment<T> {
    fn new(start: u64, depth: u32, capacity: usize) -> Self {
        let is_huge = depth >= HUGE_DEPTH && capacity > SEGMENT_CAPACITY / 2;
        let pages = if is_huge { Pages::Huge } else { Pages::Ordinary };
        Self {
            table: HashTable::with_capacity_in(capacity, pages),
            start: start as u32,
            depth,
            middle: 0,
        }
    }

    fn width(&self) -> u64 {
        1 << (POSITION_BITS - self.depth)
    }

    /// The position that follows its range.
    fn end(&self) -> u64 {
        u64::from(self.start) + self.width()
    }

    fn heap_bytes(&self) -> usize {
        self.table.allocator().cost(self.table.allocation_size())
    }

    #[inline]
    fn insert(&mut self, hash: u64, element: T, hasher: impl Fn(&T) -> u64) -> &mut T {
        let entry = self.table.insert_unique(hash, element, hasher);
        let index = entry.bucket_index();
        let element = entry.into_mut();
        self.middle = middle(element, index);
        element
    }
}

/// Where the buckets end, given the element in the bucket at `index`.
#[inline]
fn middle<T>(element: &T, index: usize) -> usize {
    std::ptr::from_ref(element).addr() + (index + 1) * size_of::<T>()
}

impl<T: Clone> Clone for Segment<T> {
    fn clone(&self) -> Self {
        let table = self.table.clone();
        let hint = |index| Some(middle(table.get_bucket(index)?, index));
        let middle = table.iter_buckets().find_map(hint).unwrap_or(0);
        Self { table, middle, ..*self }
    }
}

#[derive(Clone, Debug)]
pub struct Dict<T> {
    directory: Directory,
    segments: Vec<Segment<T>>,
    len: usize,
    table_bytes: usize,
}

impl<T> Default for Dict<T> {
    fn default() -> Self {
        Self { directory: Directory::default(), segments: Vec::new(), len: 0, table_bytes: 0 }
    }
}

impl<T> Dict<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The memory of the tables, not counting what the elements point to.
    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.table_bytes
            + self.directory.heap_bytes()
            + alloc_size(self.segments.capacity() * size_of::<Segment<T>>())
    }

    #[inline]
    fn index_at(&self, position: u64) -> Option<usize> {
        self.directory.get(position)
    }

    #[inline]
    fn segment_at(&self, position: u64) -> Option<&Segment<T>> {
        self.segments.get(self.index_at(position)?)
    }

    #[inline]
    pub fn find(&self, hash: u64, eq: impl FnMut(&T) -> bool) -> Option<&T> {
        self.segment_at(position(hash))?.table.find(hash, eq)
    }

    #[inline]
    pub fn find_mut(&mut self, hash: u64, eq: impl FnMut(&T) -> bool) -> Option<&mut T> {
        let index = self.index_at(position(hash))?;
        self.segments[index].table.find_mut(hash, eq)
    }

    /// Starts loading what [`Self::prefetch`] reads.
    #[inline]
    pub fn prefetch_segment(&self, hash: u64) {
        if let Some(segment) = self.segment_at(position(hash)) {
            prefetch((&raw const segment.table).cast::<u8>());
            prefetch((&raw const segment.middle).cast::<u8>());
        }
    }

    /// Starts loading the part of the table that a lookup of `hash` reads first.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        if let Some(segment) = self.segment_at(position(hash)) {
            let bucket = hash as usize & (segment.table.num_buckets() - 1);
            let middle = std::ptr::without_provenance::<u8>(segment.middle);
            // Tags are read 16 at a time, and an element may lie a few buckets on.
            prefetch(middle.wrapping_add(bucket));
            prefetch(middle.wrapping_add(bucket + 15));
            prefetch(middle.wrapping_sub((bucket + 1) * size_of::<T>()));
            prefetch(middle.wrapping_sub((bucket + 4) * size_of::<T>()));
        }
    }

    /// The first element that a lookup of `hash` would compare, for prefetching what it points to.
    #[inline]
    pub fn candidate(&self, hash: u64) -> Option<&T> {
        self.segment_at(position(hash))?.table.find(hash, |_| true)
    }

    /// Adds an element that the caller knows to be missing.
    #[inline]
    pub fn insert_unique(&mut self, hash: u64, element: T, hasher: impl Fn(&T) -> u64) -> &mut T {
        let index = loop {
            match self.index_at(position(hash)) {
                Some(index) if self.has_room(index) => break index,
                index => self.make_room(index, &hasher),
            }
        };
        self.len += 1;
        self.segments[index].insert(hash, element, hasher)
    }

    #[inline]
    fn has_room(&self, index: usize) -> bool {
        self.segments[index].table.len() < self.segments[index].table.capacity()
    }

    #[cold]
    fn make_room(&mut self, index: Option<usize>, hasher: &impl Fn(&T) -> u64) {
        let Some(index) = index else {
            self.segments = vec![Segment::new(0, 0, 1)];
            self.point_at(0);
            self.table_bytes = self.segments[0].heap_bytes();
            return;
        };
        let len = self.segments[index].table.len();
        // A table can also be full of the marks that removals leave, which rebuilding clears.
        if len < SEGMENT_CAPACITY * 7 / 8 {
            self.rebuild(index, (len * 3 / 2).min(SEGMENT_CAPACITY).max(len + 1), hasher);
        } else if self.segments[index].depth == POSITION_BITS {
            // One group has hundreds of millions of elements.
            self.rebuild(index, len * 3 / 2, hasher);
        } else {
            self.split(index, hasher);
        }
    }

    /// Swaps in `segment` at `index`, and returns the one that was there.
    fn replace(&mut self, index: usize, segment: Segment<T>) -> Segment<T> {
        self.table_bytes += segment.heap_bytes();
        let old = std::mem::replace(&mut self.segments[index], segment);
        self.table_bytes -= old.heap_bytes();
        old
    }

    /// Puts the elements of a segment that was taken out into the segments that now cover it.
    fn scatter(&mut self, old: Segment<T>, hasher: &impl Fn(&T) -> u64) {
        // Hashing all of them first lets the cache misses of many elements overlap.
        let hashes = old.table.iter().map(hasher).collect();
        self.scatter_hashed(old, hashes, hasher);
    }

    fn scatter_hashed(&mut self, old: Segment<T>, hashes: Vec<u64>, hasher: &impl Fn(&T) -> u64) {
        for (element, hash) in old.table.into_iter().zip(hashes) {
            let index = self.index_at(position(hash)).expect("the directory is not empty");
            self.segments[index].insert(hash, element, hasher);
        }
    }

    fn rebuild(&mut self, index: usize, capacity: usize, hasher: &impl Fn(&T) -> u64) {
        let Segment { start, depth, .. } = self.segments[index];
        let old = self.replace(index, Segment::new(start.into(), depth, capacity));
        self.scatter(old, hasher);
    }

    fn split(&mut self, index: usize, hasher: &impl Fn(&T) -> u64) {
        let (start, depth) =
            (u64::from(self.segments[index].start), self.segments[index].depth + 1);
        let middle = start + self.segments[index].width() / 2;
        let hashes: Vec<u64> = self.segments[index].table.iter().map(hasher).collect();
        let lower_len = hashes.iter().filter(|hash| position(**hash) < middle).count();
        // Only groups leave a half with few elements, or none.
        let room = |len| if len > SEGMENT_CAPACITY / 4 { SEGMENT_CAPACITY } else { len };
        let old = self.replace(index, Segment::new(start, depth, room(lower_len)));
        let upper = Segment::new(middle, depth, room(hashes.len() - lower_len));
        self.table_bytes += upper.heap_bytes();
        self.segments.push(upper);
        self.point_at(self.segments.len() - 1);
        self.scatter_hashed(old, hashes, hasher);
    }

    /// Makes the directory lead to the segment at `index` for all of its range.
    fn point_at(&mut self, index: usize) {
        let Segment { start, depth, .. } = self.segments[index];
        self.directory.point(start.into(), depth, index);
    }

    pub fn remove(
        &mut self,
        hash: u64,
        eq: impl FnMut(&T) -> bool,
        hasher: impl Fn(&T) -> u64,
    ) -> Option<T> {
        let index = self.index_at(position(hash))?;
        let table = &mut self.segments[index].table;
        let (element, _) = table.find_entry(hash, eq).ok()?.remove();
        self.len -= 1;
        if table.len() <= MERGE_LEN / 2 {
            self.shrink(index, &hasher);
        }
        Some(element)
    }

    fn shrink(&mut self, index: usize, hasher: &impl Fn(&T) -> u64) {
        let segment = &self.segments[index];
        let len = segment.table.len();
        let other_half =
            self.index_at(u64::from(segment.start) ^ segment.width()).filter(|other| {
                let other = &self.segments[*other];
                other.depth == segment.depth && other.table.len() + len <= MERGE_LEN
            });
        if self.len == 0 {
            *self =
                Self { directory: Directory::new(self.directory.is_grouped()), ..Self::default() };
        } else if let Some(other) = other_half {
            self.merge(index.min(other), index.max(other), hasher);
        } else if (len + 1) * 8 < segment.table.num_buckets() {
            self.rebuild(index, len * 2, hasher);
        }
    }

    fn merge(&mut self, kept: usize, dropped: usize, hasher: &impl Fn(&T) -> u64) {
        let second = self.segments.swap_remove(dropped);
        self.table_bytes -= second.heap_bytes();
        if dropped < self.segments.len() {
            self.point_at(dropped);
        }
        let start = u64::from(second.start) & !second.width();
        let len = self.segments[kept].table.len() + second.table.len();
        let first = self.replace(kept, Segment::new(start, second.depth - 1, len));
        self.point_at(kept);
        self.scatter(first, hasher);
        self.scatter(second, hasher);
        if self.directory.shrink(start, self.segments.len()) {
            self.segments.shrink_to_fit();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.segments.iter().flat_map(|segment| segment.table.iter())
    }

    /// Visits about `count` elements from `cursor` on, and returns the cursor to go on from: 0 at
    /// the end, else below 2^32. An element that is there throughout a scan is visited once.
    pub fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        hasher: impl Fn(&T) -> u64,
        mut visit: impl FnMut(&'a T),
    ) -> u64 {
        let (mut from, mut wanted) = (cursor, count.max(1));
        while let Some(segment) = self.segment_at(from).filter(|_| wanted > 0) {
            if self.directory.is_grouped() {
                let (to, visited) = segment.visit_first(from, wanted, &hasher, &mut visit);
                (from, wanted) = (to, wanted.saturating_sub(visited.max(1)));
                continue;
            }
            let (start, end, len) = (u64::from(segment.start), segment.end(), segment.table.len());
            // Positions are spread evenly, so a share of the range holds that share of elements.
            let to = match wanted < len {
                true => end.min(from + (segment.width() * wanted as u64).div_ceil(len as u64)),
                false => end,
            };
            if (from, to) == (start, end) {
                segment.table.iter().for_each(&mut visit);
            } else {
                let in_range = |element: &&T| (from..to).contains(&position(hasher(element)));
                segment.table.iter().filter(in_range).for_each(&mut visit);
            }
            let expected = ((to - from) * len as u64).div_ceil(segment.width());
            wanted = wanted.saturating_sub(expected.max(1) as usize);
            from = to;
        }
        if self.segment_at(from).is_some() { from } else { 0 }
    }

    /// The whole segment that holds the position `cursor`, and the position that follows it.
    pub fn segment_from(&self, cursor: u64) -> Option<(impl Iterator<Item = &T>, u64)> {
        let segment = self.segment_at(cursor)?;
        Some((segment.table.iter(), segment.end()))
    }

    /// Allocates the segment at `position` again, and moves `position` past it. Returns whether
    /// there was one.
    pub fn renew(&mut self, position: &mut u64) -> bool
    where
        T: Clone,
    {
        let Some(index) = self.index_at(*position) else { return false };
        let copy = self.segments[index].clone();
        *position = copy.end();
        self.replace(index, copy);
        true
    }

    /// Any element, each with nearly the same chance.
    pub fn random(&self, rng: &mut fastrand::Rng) -> Option<&T> {
        if self.directory.is_grouped() && self.segments.len() > 1 {
            return Some(self.random_by_bucket(rng));
        }
        loop {
            let table = &self.segment_at(rng.u32(..).into())?.table;
            while !table.is_empty() {
                if let Some(element) = table.get_bucket(rng.usize(..table.num_buckets())) {
                    return Some(element);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn hash(value: &u32) -> u64 {
        fastrand::Rng::with_seed((*value).into()).u64(..)
    }

    fn toggle(dict: &mut Dict<u32>, model: &mut BTreeSet<u32>, value: u32, present: bool) {
        assert_eq!(dict.find(hash(&value), |v| *v == value), model.get(&value));
        if !present {
            assert_eq!(dict.remove(hash(&value), |v| *v == value, hash), model.take(&value));
        } else if model.insert(value) {
            dict.insert_unique(hash(&value), value, hash);
        }
    }

    #[test]
    fn follows_a_model_through_growth_and_shrinkage() {
        let (mut dict, mut model) = (Dict::default(), BTreeSet::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for percent in [95, 50, 2, 70] {
            for _ in 0..40_000 {
                toggle(&mut dict, &mut model, rng.u32(..12_000), rng.u8(..100) < percent);
            }
            assert_eq!(dict.len(), model.len());
            assert_eq!(dict.iter().copied().collect::<BTreeSet<_>>(), model);
            assert_eq!(dict.table_bytes, dict.segments.iter().map(Segment::heap_bytes).sum());
            assert!(dict.heap_bytes() < model.len() * 32);
            assert!(model.contains(dict.random(&mut rng).unwrap()));
        }
        (0..12_000).for_each(|value| toggle(&mut dict, &mut model, value, false));
        assert_eq!((dict.heap_bytes(), dict.random(&mut rng)), (0, None));
    }

    #[test]
    fn a_scan_sees_each_lasting_element_once() {
        for (count, growing) in [(7, true), (7, false), (100, true), (100, false)] {
            let (mut dict, mut model) = (Dict::default(), BTreeSet::new());
            let mut passing = 1000..15_000;
            let at_first = if growing { 0..1000 } else { 0..15_000 };
            at_first.for_each(|value| toggle(&mut dict, &mut model, value, true));
            let (mut cursor, mut seen) = (0, Vec::new());
            loop {
                cursor = dict.scan(cursor, count, hash, |value| seen.push(*value));
                for value in passing.by_ref().take(count * 20) {
                    toggle(&mut dict, &mut model, value, growing);
                }
                if cursor == 0 {
                    break;
                }
            }
            seen.retain(|value| *value < 1000);
            seen.sort_unstable();
            assert!(seen.into_iter().eq(0..1000));
        }
    }

    #[test]
    fn the_prefetch_hint_is_where_the_buckets_end() {
        let mut dict = Dict::default();
        for value in 0..5000 {
            dict.insert_unique(hash(&value), value, hash);
        }
        for segment in dict.segments.iter().chain(&dict.clone().segments) {
            for index in segment.table.iter_buckets() {
                let address = std::ptr::from_ref(segment.table.get_bucket(index).unwrap()).addr();
                assert_eq!(address, segment.middle - (index + 1) * size_of::<u32>());
            }
        }
    }
}
