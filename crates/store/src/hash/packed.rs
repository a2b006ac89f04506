//! The small forms of a hash: the entries of the listpack that Redis would hold. Its header and end
//! mark are left out, since small hashes come by the million and those often cost a size class.
//!
//! Untimed, it holds a name and a value for each field, oldest first. Timed, each field has its
//! deadline too, or zero, and those that have one come first, soonest first.

use std::ops::Range;

use super::Field;
use crate::listpack::entry::{self, Encoded};
use crate::listpack::{self, Element, Iter, Listpack, Position};
use crate::{Expiry, ThinBytes, UnixMillis};

const NO_DEADLINE: i64 = 0;

fn read_deadline(element: Element) -> Option<UnixMillis> {
    element.as_int().filter(|millis| *millis != NO_DEADLINE).map(UnixMillis)
}

#[derive(Clone, Debug)]
pub(super) struct Packed {
    entries: ThinBytes,
    fields: u32,
    timed: bool,
}

impl Default for Packed {
    fn default() -> Self {
        Self { entries: ThinBytes::new(&[]), fields: 0, timed: false }
    }
}

impl Packed {
    /// An untimed hash of names and values that are already encoded.
    pub(super) fn from_pairs(entries: &[u8], fields: usize) -> Self {
        Self { entries: ThinBytes::new(entries), fields: fields as u32, timed: false }
    }

    pub(super) fn to_listpack(&self) -> Listpack {
        Listpack::from_entries(&self.entries, self.len() * self.stride())
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.fields as usize
    }

    pub(super) fn is_timed(&self) -> bool {
        self.timed
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.entries.heap_bytes()
    }

    #[inline]
    pub(super) fn can_grow_by(&self, bytes: usize) -> bool {
        self.entries.len() + bytes <= listpack::MAX_BYTES
    }

    /// The elements to a field.
    #[inline]
    fn stride(&self) -> usize {
        2 + usize::from(self.timed)
    }

    #[inline]
    fn elements_from(&self, at: usize) -> Iter<'_> {
        Iter::new(&self.entries[at..], Position(at))
    }

    /// The bytes of `count` elements from `at` on.
    #[inline]
    fn span(&self, at: usize, count: usize) -> Range<usize> {
        let mut elements = self.elements_from(at);
        elements.skip_front(count);
        at..elements.front().0
    }

    /// Puts `elements` in the place of the bytes in `range`.
    fn splice(&mut self, range: Range<usize>, elements: &[Element]) {
        let len: usize = elements.iter().map(|element| element.encoded_len()).sum();
        if len != range.len() {
            self.entries = self.entries.with_gap(range.clone(), len);
        }
        let mut at = range.start;
        for encoded in elements.iter().copied().map(Encoded::new) {
            encoded.write(&mut self.entries[at..][..encoded.len()]);
            at += encoded.len();
        }
    }

    #[inline]
    fn find(&self, name: Element) -> Option<usize> {
        entry::find(&self.entries, name, self.stride() - 1)
    }

    #[inline]
    fn next_field<'a>(&self, elements: &mut Iter<'a>) -> Option<Field<'a>> {
        let [name, value] = elements.next_group()?.map(Element::text);
        let deadline = if self.timed { elements.next().and_then(read_deadline) } else { None };
        Some(Field { name, value, deadline })
    }

    #[inline]
    fn deadline_at(&self, at: usize) -> Option<UnixMillis> {
        self.timed.then(|| self.elements_from(at).nth(2))?.and_then(read_deadline)
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.next_field(&mut self.elements_from(self.find(name.into())?))
    }

    pub(super) fn nth(&self, index: usize) -> Option<Field<'_>> {
        let before = self.span(0, index.saturating_mul(self.stride()));
        self.next_field(&mut self.elements_from(before.end))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        let mut elements = self.elements_from(0);
        std::iter::from_fn(move || self.next_field(&mut elements))
    }

    pub(super) fn make_timed(&mut self) {
        if !self.timed {
            let untimed = std::mem::replace(self, Self { timed: true, ..Self::default() });
            let mut elements = untimed.elements_from(0);
            let pairs = std::iter::from_fn(|| elements.next_group());
            let triples = pairs.flat_map(|[name, value]| [name, value, NO_DEADLINE.into()]);
            self.splice(0..0, &triples.collect::<Vec<_>>());
            self.fields = untimed.fields;
        }
    }

    /// Returns whether the field is new.
    pub(super) fn set(&mut self, name: &[u8], value: &[u8], expiry: Expiry) -> bool {
        if let Expiry::At(_) = expiry {
            self.make_timed();
        }
        let (name, value) = (Element::new(name), Element::new(value));
        let found = self.find(name);
        let old = found.and_then(|at| self.deadline_at(at));
        let deadline = expiry.applied_to(old);
        if let Some(at) = found {
            if old.is_none() && deadline.is_none() || expiry == Expiry::Keep {
                self.splice(self.span(self.span(at, 1).end, 1), &[value]);
                return false;
            }
            self.remove_at(at, 1);
        }
        let at = deadline.map_or(self.entries.len(), |deadline| self.first_not_before(deadline).0);
        let millis = deadline.map_or(NO_DEADLINE, |deadline| deadline.0);
        self.splice(at..at, &[name, value, millis.into()][..self.stride()]);
        self.fields += 1;
        found.is_none()
    }

    /// The first field that lasts until `time`, and how many come before it.
    fn first_not_before(&self, time: UnixMillis) -> (usize, usize) {
        let (mut at, mut count) = (0, 0);
        while self.deadline_at(at).is_some_and(|deadline| deadline < time) {
            at = self.span(at, self.stride()).end;
            count += 1;
        }
        (at, count)
    }

    fn remove_at(&mut self, at: usize, fields: usize) {
        self.splice(self.span(at, fields * self.stride()), &[]);
        self.fields -= fields as u32;
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        self.find(name.into()).map(|at| self.remove_at(at, 1)).is_some()
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<UnixMillis> {
        self.deadline_at(0)
    }

    pub(super) fn expire(&mut self, now: UnixMillis, gone: &mut dyn FnMut(&[u8])) {
        let count = self.first_not_before(now).1;
        self.iter().take(count).for_each(|field| gone(&field.name));
        self.remove_at(0, count);
    }
}
