//! The small forms of a hash, as Redis lays them out in a listpack.
//!
//! Untimed, it holds a name and a value for each field, oldest first. Timed, each field has its
//! deadline too, or zero, and those that have one come first, soonest first.

use super::Field;
use crate::listpack::{Element, Iter, Listpack, Position};
use crate::{Expiry, UnixMillis};

const NO_DEADLINE: i64 = 0;

fn read_deadline(element: Element) -> Option<UnixMillis> {
    element.as_int().filter(|millis| *millis != NO_DEADLINE).map(UnixMillis)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Packed {
    pub(super) pack: Listpack,
    pub(super) timed: bool,
}

impl Packed {
    /// The elements to a field.
    #[inline]
    fn stride(&self) -> usize {
        2 + usize::from(self.timed)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        if self.timed { self.pack.len() / 3 } else { self.pack.len() / 2 }
    }

    #[inline]
    fn find(&self, name: Element) -> Option<Position> {
        self.pack.find(name, self.stride() - 1)
    }

    #[inline]
    fn next_field<'a>(&self, elements: &mut Iter<'a>) -> Option<Field<'a>> {
        let [name, value] = elements.next_group()?.map(Element::text);
        let deadline = if self.timed { elements.next().and_then(read_deadline) } else { None };
        Some(Field { name, value, deadline })
    }

    #[inline]
    fn deadline_at(&self, at: Position) -> Option<UnixMillis> {
        self.timed.then(|| self.pack.iter_from(at).nth(2))?.and_then(read_deadline)
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        self.next_field(&mut self.pack.iter_from(self.find(name.into())?))
    }

    pub(super) fn nth(&self, index: usize) -> Option<Field<'_>> {
        let at = self.pack.seek(index.saturating_mul(self.stride()));
        self.next_field(&mut self.pack.iter_from(at))
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        let mut elements = self.pack.iter();
        std::iter::from_fn(move || self.next_field(&mut elements))
    }

    pub(super) fn make_timed(&mut self) {
        if !self.timed {
            let mut elements = self.pack.iter();
            let pairs = std::iter::from_fn(|| elements.next_group());
            self.pack = pairs.flat_map(|[name, value]| [name, value, NO_DEADLINE.into()]).collect();
            self.timed = true;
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
                self.pack.replace(self.pack.next(at), value);
                return false;
            }
            self.pack.remove(at, self.stride());
        }
        let at = deadline.map_or(self.pack.end(), |deadline| self.first_not_before(deadline).0);
        let millis = deadline.map_or(NO_DEADLINE, |deadline| deadline.0);
        let stride = self.stride();
        self.pack.insert(at, &[name, value, millis.into()][..stride]);
        found.is_none()
    }

    /// The first field that lasts until `time`, and how many come before it.
    fn first_not_before(&self, time: UnixMillis) -> (Position, usize) {
        let (mut at, mut count) = (self.pack.start(), 0);
        while self.deadline_at(at).is_some_and(|deadline| deadline < time) {
            at = self.pack.advance(at, self.stride());
            count += 1;
        }
        (at, count)
    }

    pub(super) fn remove(&mut self, name: &[u8]) -> bool {
        self.find(name.into()).map(|at| self.pack.remove(at, self.stride())).is_some()
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<UnixMillis> {
        self.deadline_at(self.pack.start())
    }

    pub(super) fn expire(&mut self, now: UnixMillis, gone: &mut dyn FnMut(&[u8])) {
        let count = self.first_not_before(now).1;
        self.iter().take(count).for_each(|field| gone(&field.name));
        self.pack.remove(self.pack.start(), count * self.stride());
    }
}
