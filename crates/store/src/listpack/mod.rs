//! A sequence of short strings and integers in one allocation, in Redis's listpack format.
//!
//! The bytes are a 32-bit total length, a 16-bit count, the entries and an end mark. The
//! allocation is exactly that long, and the owner is one word. Every entry is in its shortest
//! encoding, so equal sequences have equal entries.
//!
//! Each change costs one reallocation and one move of what follows it: change several neighbours
//! with one call. A listpack cannot pass 4 GiB: ask [`Listpack::can_grow_by`] before adding input
//! whose size only a setting bounds.

mod buffer;
mod element;
pub(crate) mod entry;
mod iter;
#[cfg(test)]
mod tests;

use std::fmt;
use std::iter::successors;
use std::ops::Range;

use buffer::{Buffer, PREFIX};
pub use element::{Element, Text};
use entry::Encoded;
pub use iter::{Iter, Position};

use crate::alloc_size;

const HEADER: usize = PREFIX + size_of::<u16>();
const END_MARK: u8 = 0xFF;
/// The count in the header of a listpack that has this many elements or more.
const UNCOUNTED: u16 = u16::MAX;

/// The bytes that an empty listpack takes.
pub(crate) const OVERHEAD: usize = HEADER + 1;
/// The size past which a collection leaves its packed form, whatever the settings say.
pub(crate) const MAX_BYTES: usize = 1 << 30;

#[derive(Clone)]
pub struct Listpack(Buffer);

impl Listpack {
    pub fn new() -> Self {
        Self::from_entries(&[], 0)
    }

    /// A listpack of `count` elements that are already encoded.
    pub(crate) fn from_entries(entries: &[u8], count: usize) -> Self {
        Self(Buffer::concat(&[&count_field(count), entries, &[END_MARK]]))
    }

    /// Copies a listpack from untrusted bytes; `None` if they are malformed in any way.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (total, rest) = bytes.split_first_chunk()?;
        let (declared, rest) = rest.split_first_chunk()?;
        let entries = rest.strip_suffix(&[END_MARK])?;
        if u32::from_le_bytes(*total) as usize != bytes.len() {
            return None;
        }
        let canonical = |element| match element {
            Element::Bytes(text) => Element::new(text),
            int @ Element::Int(_) => int,
        };
        let (mut rest, mut count, mut shortest) = (entries, 0, true);
        while !rest.is_empty() {
            let len = entry::checked_len(rest)?;
            let element = entry::read(rest).0;
            shortest &= canonical(element) == element && element.encoded_len() == len;
            rest = &rest[len..];
            count += 1;
        }
        let declared = u16::from_le_bytes(*declared);
        if declared != UNCOUNTED && usize::from(declared) != count {
            return None;
        }
        if shortest {
            return Some(Self::from_entries(entries, count));
        }
        let starts = successors(Some(entries), |rest| Some(&rest[entry::checked_len(rest)?..]));
        Some(starts.take(count).map(|rest| canonical(entry::read(rest).0)).collect())
    }

    /// The listpack as Redis would hold it, header and end mark included.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    #[inline]
    pub(crate) fn heap_bytes(&self) -> usize {
        alloc_size(self.as_bytes().len())
    }

    /// The encoded elements, without header and end mark.
    #[inline]
    pub(crate) fn entries(&self) -> &[u8] {
        &self.as_bytes()[HEADER..self.end().0]
    }

    /// Whether `bytes` more would leave it within [`MAX_BYTES`].
    #[inline]
    pub(crate) fn can_grow_by(&self, bytes: usize) -> bool {
        self.as_bytes().len().saturating_add(bytes) <= MAX_BYTES
    }

    /// Whether a collection of `members` may stay in this listpack under these settings.
    pub(crate) fn fits(&self, members: usize, max_members: usize, max_len: usize) -> bool {
        members <= max_members
            && self.can_grow_by(0)
            && self.iter().all(|element| element.text().len() <= max_len)
    }

    /// The number of elements. From 65,535 on this walks them.
    #[inline]
    pub fn len(&self) -> usize {
        self.counted().unwrap_or_else(|| self.iter().count())
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.as_bytes().len() == OVERHEAD
    }

    /// The position of the first element, which in an empty listpack is the end.
    #[inline]
    pub fn start(&self) -> Position {
        Position(HEADER)
    }

    /// The position after the last element.
    #[inline]
    pub fn end(&self) -> Position {
        Position(self.as_bytes().len() - 1)
    }

    /// The position of element number `index`, or the end. Walks from the nearer side.
    pub fn seek(&self, index: usize) -> Position {
        // With no count to go by, the front is taken for the nearer.
        self.iter().seek(index, self.counted().unwrap_or(usize::MAX))
    }

    /// The element at `at`; `None` at the end.
    #[inline]
    pub fn get(&self, at: Position) -> Option<Element<'_>> {
        self.iter_from(at).next()
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        self.iter_from(self.start())
    }

    #[inline]
    pub(crate) fn iter_from(&self, at: Position) -> Iter<'_> {
        self.range(at..self.end())
    }

    #[inline]
    pub fn range(&self, range: Range<Position>) -> Iter<'_> {
        Iter::new(&self.as_bytes()[range.start.0..range.end.0], range.start)
    }

    /// The first `needle`, passing over `skip` elements after each that is compared: with a
    /// `skip` of one, only the fields of field and value pairs are searched.
    #[inline]
    pub fn find(&self, needle: Element, skip: usize) -> Option<Position> {
        entry::find(self.entries(), needle, skip).map(|offset| Position(HEADER + offset))
    }

    #[inline]
    pub fn push(&mut self, element: Element) {
        self.insert(self.end(), &[element]);
    }

    /// Puts `elements` before the element at `at`.
    #[inline]
    pub fn insert(&mut self, at: Position, elements: &[Element]) {
        self.splice(at, 0, elements);
    }

    /// Overwrites the element at `at`; in place if the new one takes as many bytes.
    #[inline]
    pub fn replace(&mut self, at: Position, element: Element) {
        self.splice(at, 1, &[element]);
    }

    /// Removes up to `count` elements from `at` on. What followed them is then at `at`.
    #[inline]
    pub fn remove(&mut self, at: Position, count: usize) {
        self.splice(at, count, &[]);
    }

    /// Replaces up to `count` elements from `at` on with `elements`.
    pub fn splice(&mut self, at: Position, count: usize, elements: &[Element]) {
        let (mut rest, mut removed) = (self.iter_from(at), 0);
        while removed < count && !rest.is_empty() {
            rest.skip_front(1);
            removed += 1;
        }
        let bytes = elements.iter().map(|element| element.encoded_len()).sum();
        let mut gap = self.0.splice(at.0..rest.front().0, bytes);
        for &element in elements {
            let encoded = Encoded::new(element);
            encoded.write(gap.split_off_mut(..encoded.len()).expect("the gap fits them all"));
        }
        self.adjust_count(elements.len(), removed);
    }

    /// Keeps the elements that `keep` accepts, in one pass.
    pub fn retain(&mut self, mut keep: impl FnMut(Element) -> bool) {
        let len = self.entries().len();
        let entries = &mut self.0.tail_mut(HEADER)[..len];
        let (mut read, mut write, mut removed) = (0, 0, 0);
        while read < len {
            let (element, size) = entry::read(&entries[read..]);
            let next = read + size;
            if keep(element) {
                if write != read {
                    entries.copy_within(read..next, write);
                }
                write += size;
            } else {
                removed += 1;
            }
            read = next;
        }
        self.0.splice(HEADER + write..HEADER + len, 0);
        self.adjust_count(0, removed);
    }

    #[inline]
    fn counted(&self) -> Option<usize> {
        let field = &self.as_bytes()[PREFIX..HEADER];
        let count = u16::from_le_bytes([field[0], field[1]]);
        (count != UNCOUNTED).then_some(count.into())
    }

    #[inline]
    fn adjust_count(&mut self, added: usize, removed: usize) {
        let count = match self.counted() {
            Some(count) => count + added - removed,
            None if added >= removed => return,
            None => self.iter().take(UNCOUNTED.into()).count(),
        };
        self.0.tail_mut(PREFIX)[..HEADER - PREFIX].copy_from_slice(&count_field(count));
    }
}

fn count_field(count: usize) -> [u8; 2] {
    u16::try_from(count).unwrap_or(UNCOUNTED).to_le_bytes()
}

impl Default for Listpack {
    fn default() -> Self {
        Self::new()
    }
}

impl PartialEq for Listpack {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Listpack {}

impl fmt::Debug for Listpack {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<'a> FromIterator<Element<'a>> for Listpack {
    fn from_iter<I: IntoIterator<Item = Element<'a>>>(elements: I) -> Self {
        let (mut entries, mut count) = (Vec::new(), 0);
        for encoded in elements.into_iter().map(Encoded::new) {
            let start = entries.len();
            entries.resize(start + encoded.len(), 0);
            encoded.write(&mut entries[start..]);
            count += 1;
        }
        Self::from_entries(&entries, count)
    }
}
