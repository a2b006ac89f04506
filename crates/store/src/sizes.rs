//! How many keys there are of each type and length, for `INFO keysizes`. It is kept up as keys
//! change, so reading it takes no scan.

use crate::Value;

/// A length of 0, and each power of two up to 2³⁸. The last also takes all that is longer.
const BINS: usize = 40;

/// The types that are counted. A string's length is in bytes, and the others' in members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SizedType {
    String,
    List,
    Set,
    SortedSet,
    Hash,
}

/// Where the keys of all other types are counted.
const OTHERS: usize = (SizedType::Hash as usize + 1) * BINS;

/// A type, and a length rounded down to a power of two.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct SizeClass(u8);

impl SizeClass {
    #[inline]
    pub(crate) fn new(kind: SizedType, len: usize) -> Self {
        let bin = (usize::BITS - len.leading_zeros()) as usize;
        Self((kind as usize * BINS + bin.min(BINS - 1)) as u8)
    }

    #[inline]
    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::String(string) => Self::new(SizedType::String, string.len()),
            Value::List(list) => Self::new(SizedType::List, list.len()),
            Value::Set(set) => Self::new(SizedType::Set, set.len()),
            Value::SortedSet(set) => Self::new(SizedType::SortedSet, set.len()),
            Value::Hash(hash) => Self::new(SizedType::Hash, hash.len()),
            Value::Stream(_) | Value::Bloom(_) | Value::CountMin(_) => Self(OTHERS as u8),
        }
    }
}

/// One database's counts on one shard, which has fewer than 2³² keys. One that never had a key
/// takes no room for them.
#[derive(Default)]
pub(crate) struct Sizes(Option<Box<[u32; 256]>>);

impl Sizes {
    #[inline]
    fn count_mut(&mut self, class: SizeClass) -> &mut u32 {
        &mut self.0.get_or_insert_with(|| Box::new([0; _]))[usize::from(class.0)]
    }

    #[inline]
    pub(crate) fn add(&mut self, class: SizeClass) {
        *self.count_mut(class) += 1;
    }

    #[inline]
    pub(crate) fn remove(&mut self, class: SizeClass) {
        *self.count_mut(class) -= 1;
    }

    #[inline]
    pub(crate) fn change(&mut self, before: SizeClass, after: SizeClass) {
        if before != after {
            self.remove(before);
            self.add(after);
        }
    }

    pub(crate) fn counts(&self) -> &[u32; 256] {
        self.0.as_deref().unwrap_or(&[0; _])
    }

    /// The least length of each class of this type that has keys in any of `all`, and their number.
    pub(crate) fn sum<'a>(all: impl Iterator<Item = &'a Self>, kind: SizedType) -> Vec<(u64, u64)> {
        let mut sums = [0; BINS];
        for counts in all.filter_map(|sizes| sizes.0.as_deref()) {
            let counts = &counts[kind as usize * BINS..];
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += u64::from(*count));
        }
        (0..).map(|bin| (1 << bin) / 2).zip(sums).take(BINS).filter(|(_, keys)| *keys > 0).collect()
    }
}
