//! Sets of hash slots.

use std::fmt;
use std::ops::RangeInclusive;

use slotwise_store::Slot;

const WORDS: usize = Slot::COUNT / 64;

#[derive(Clone, PartialEq, Eq)]
pub struct SlotSet {
    len: usize,
    words: Box<[u64; WORDS]>,
}

impl Default for SlotSet {
    fn default() -> Self {
        Self { len: 0, words: Box::new([0; WORDS]) }
    }
}

impl SlotSet {
    /// The size of the bitmap that packets carry.
    pub(crate) const BYTES: usize = Slot::COUNT / 8;

    fn from_words(word: impl FnMut(usize) -> u64) -> Self {
        let words: Box<[u64; WORDS]> = Box::new(std::array::from_fn(word));
        Self { len: words.iter().map(|word| word.count_ones() as usize).sum(), words }
    }

    pub(crate) fn from_bitmap(bitmap: &[u8; Self::BYTES]) -> Self {
        let (words, _) = bitmap.as_chunks();
        Self::from_words(|index| u64::from_le_bytes(words[index]))
    }

    pub(crate) fn write_bitmap(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.words.map(u64::to_le_bytes).as_flattened());
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, slot: u16) -> bool {
        self.words[usize::from(slot / 64)] >> (slot % 64) & 1 == 1
    }

    /// Whether it was missing.
    pub fn insert(&mut self, slot: u16) -> bool {
        let is_new = !self.contains(slot);
        self.words[usize::from(slot / 64)] |= 1 << (slot % 64);
        self.len += usize::from(is_new);
        is_new
    }

    pub fn with(&self, other: &Self) -> Self {
        Self::from_words(|index| self.words[index] | other.words[index])
    }

    pub fn without(&self, other: &Self) -> Self {
        Self::from_words(|index| self.words[index] & !other.words[index])
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.len.min(other.len) > 0
            && self.words.iter().zip(&*other.words).any(|(one, other)| one & other != 0)
    }

    /// The first slot from `start` on that is in the set, or that is not.
    fn next(&self, start: usize, is_in: bool) -> Option<usize> {
        (start / 64..WORDS).find_map(|index| {
            let word = if is_in { self.words[index] } else { !self.words[index] };
            let word = word & (u64::MAX << start.saturating_sub(index * 64));
            (word != 0).then(|| index * 64 + word.trailing_zeros() as usize)
        })
    }

    /// Its runs of neighbouring slots, in order.
    pub fn ranges(&self) -> impl Iterator<Item = RangeInclusive<u16>> {
        let mut end = if self.is_empty() { Slot::COUNT } else { 0 };
        std::iter::from_fn(move || {
            let start = self.next(end, true)?;
            end = self.next(start, false).unwrap_or(Slot::COUNT);
            Some(start as u16..=end as u16 - 1)
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = u16> {
        self.ranges().flatten()
    }
}

impl FromIterator<u16> for SlotSet {
    fn from_iter<I: IntoIterator<Item = u16>>(slots: I) -> Self {
        let mut set = Self::default();
        slots.into_iter().for_each(|slot| _ = set.insert(slot));
        set
    }
}

impl fmt::Debug for SlotSet {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.ranges()).finish()
    }
}
