//! Walking a run of entries from either end.

use super::{Element, entry};

/// Where an entry starts in its listpack, or the end of the listpack.
///
/// A change keeps the positions up to and including its own, and voids those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub(crate) usize);

/// The elements between two positions.
#[derive(Clone, Debug, Default)]
pub struct Iter<'a> {
    rest: &'a [u8],
    /// Kept instead of the start, so that a forward walk updates `rest` alone.
    end: usize,
}

impl<'a> Iter<'a> {
    /// Walks `entries`, the first of which is at `start`.
    #[inline]
    pub(crate) fn new(entries: &'a [u8], start: Position) -> Self {
        Self { rest: entries, end: start.0 + entries.len() }
    }

    /// The position of what `next` would return.
    #[inline]
    pub fn front(&self) -> Position {
        Position(self.end - self.rest.len())
    }

    /// The position of what `next_back` last returned: the end of what is left.
    #[inline]
    pub fn back(&self) -> Position {
        Position(self.end)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Passes over up to `count` elements at the front without decoding them.
    #[inline]
    pub(crate) fn skip_front(&mut self, count: usize) {
        for _ in 0..count {
            if self.rest.is_empty() {
                break;
            }
            self.rest = &self.rest[entry::first_len(self.rest)..];
        }
    }

    /// Passes over up to `count` elements at the back without decoding them.
    #[inline]
    pub(crate) fn skip_back(&mut self, count: usize) {
        for _ in 0..count {
            if self.take_last().is_none() {
                break;
            }
        }
    }

    /// The position of element number `index` of the `len` that are left, or the end. Walks from
    /// the nearer side.
    #[inline]
    pub(crate) fn seek(mut self, index: usize, len: usize) -> Position {
        if index > len / 2 {
            self.skip_back(len.saturating_sub(index));
            self.back()
        } else {
            self.skip_front(index);
            self.front()
        }
    }

    /// What is left, cut in two at `at`.
    #[inline]
    pub(crate) fn split_at(self, at: Position) -> (Self, Self) {
        let (before, after) = self.rest.split_at(at.0 - self.front().0);
        (Self { rest: before, end: at.0 }, Self { rest: after, end: self.end })
    }

    /// The next `N` elements, such as a field and its value.
    #[inline]
    pub fn next_group<const N: usize>(&mut self) -> Option<[Element<'a>; N]> {
        let mut group = [Element::Int(0); N];
        for element in &mut group {
            *element = self.next()?;
        }
        Some(group)
    }

    /// The last `N` elements, in their stored order.
    #[inline]
    pub(crate) fn next_group_back<const N: usize>(&mut self) -> Option<[Element<'a>; N]> {
        let mut group = [Element::Int(0); N];
        for element in group.iter_mut().rev() {
            *element = self.next_back()?;
        }
        Some(group)
    }

    #[inline]
    fn take_last(&mut self) -> Option<&'a [u8]> {
        if self.rest.is_empty() {
            return None;
        }
        let last;
        (self.rest, last) = self.rest.split_at(self.rest.len() - entry::last_len(self.rest));
        self.end -= last.len();
        Some(last)
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = Element<'a>;

    #[inline]
    fn next(&mut self) -> Option<Element<'a>> {
        if self.rest.is_empty() {
            return None;
        }
        let (element, len) = entry::read(self.rest);
        self.rest = &self.rest[len..];
        Some(element)
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<Element<'a>> {
        self.skip_front(n);
        self.next()
    }
}

impl<'a> DoubleEndedIterator for Iter<'a> {
    #[inline]
    fn next_back(&mut self) -> Option<Element<'a>> {
        self.take_last().map(|last| entry::read(last).0)
    }

    #[inline]
    fn nth_back(&mut self, n: usize) -> Option<Element<'a>> {
        self.skip_back(n);
        self.next_back()
    }
}
