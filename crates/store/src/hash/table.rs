//! The large form of a hash: a table of fields, and an ordered index of their deadlines.
//!
//! A record is a tag, the name, the value, and the deadline if there is one. When more fields
//! expire than one step may reclaim, the rest have *lapsed*: they are counted, but not found.

use std::collections::BTreeSet;

use super::Field;
use crate::table::{Handle, Layout, Probe, Table};
use crate::{Expiry, Sweep, UnixMillis, alloc_size};

/// The tag's bit for a record that ends with a deadline. The other bits are the name's length.
const TIMED: u8 = 0x80;
/// The length in the tag of a longer name, whose real length follows.
const LONG: u8 = 0x7F;
/// What the index takes for each deadline. A B-tree does not tell, so this is for half-full nodes.
const DEADLINE_BYTES: usize = 2 * size_of::<(UnixMillis, Handle)>();

#[derive(Clone, Debug, Default)]
struct Records;

impl Records {
    /// The name, and what follows it.
    #[inline]
    fn split(record: &[u8]) -> (&[u8], &[u8]) {
        match record[0] & !TIMED {
            LONG => {
                let (len, rest) = record[1..].split_first_chunk().expect("a whole record");
                rest.split_at(usize::from_le_bytes(*len))
            }
            len => record[1..].split_at(len.into()),
        }
    }

    /// The value and the deadline.
    #[inline]
    fn contents(record: &[u8]) -> (&[u8], Option<UnixMillis>) {
        let rest = Self::split(record).1;
        match rest.split_last_chunk().filter(|_| record[0] & TIMED != 0) {
            Some((value, deadline)) => (value, Some(UnixMillis(i64::from_le_bytes(*deadline)))),
            None => (rest, None),
        }
    }

    #[inline]
    fn read(record: &[u8]) -> Field<'_> {
        let (value, deadline) = Self::contents(record);
        Field { name: Self::name(record).into(), value: value.into(), deadline }
    }
}

impl Layout for Records {
    #[inline]
    fn name(record: &[u8]) -> &[u8] {
        Self::split(record).0
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct FieldTable {
    records: Table<Records>,
    deadlines: BTreeSet<(UnixMillis, Handle)>,
    /// Fields with a deadline before this have lapsed.
    horizon: UnixMillis,
}

impl FieldTable {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.records.len()
    }

    #[inline]
    fn has_lapsed(&self, deadline: Option<UnixMillis>) -> bool {
        deadline.is_some_and(|deadline| deadline < self.horizon)
    }

    #[inline]
    fn deadline_at(&self, handle: Handle) -> Option<UnixMillis> {
        Records::contents(self.records.get(handle)).1
    }

    #[inline]
    pub(super) fn get(&self, name: &[u8]) -> Option<Field<'_>> {
        let field = Records::read(self.records.get(self.records.probe(name).found?));
        (!self.has_lapsed(field.deadline)).then_some(field)
    }

    /// Returns whether the field is new.
    #[inline]
    pub(super) fn set(&mut self, name: &[u8], value: &[u8], expiry: Expiry) -> bool {
        let probe = self.records.probe(name);
        let old = probe.found.and_then(|handle| self.deadline_at(handle));
        let lapsed = self.has_lapsed(old);
        self.store(probe, name, value, expiry.applied_to(old.filter(|_| !lapsed)));
        probe.found.is_none() || lapsed
    }

    #[inline]
    fn store(&mut self, probe: Probe, name: &[u8], value: &[u8], deadline: Option<UnixMillis>) {
        let short_len = name.len().min(LONG.into()) as u8;
        let tag = [short_len | if deadline.is_some() { TIMED } else { 0 }];
        let long_len = name.len().to_le_bytes();
        let long_len = if short_len == LONG { &long_len[..] } else { &[] };
        let trailer = deadline.map(|deadline| deadline.0.to_le_bytes());
        let parts = [&tag, long_len, name, value, trailer.as_slice().as_flattened()];

        let overwritten = probe.found.filter(|&handle| {
            self.forget_deadline(handle);
            let fits = self.records.overwrite(handle, &parts);
            if !fits {
                self.drop_record(handle);
            }
            fits
        });
        let handle = overwritten.unwrap_or_else(|| self.records.insert(probe, &parts));
        if let Some(deadline) = deadline {
            self.note_deadline(handle, deadline);
        }
    }

    fn note_deadline(&mut self, handle: Handle, deadline: UnixMillis) {
        self.deadlines.insert((deadline, handle));
        // It is in the future, so it is before the horizon only if the clock was set back.
        self.horizon = self.horizon.min(deadline);
    }

    /// The field exists.
    pub(super) fn set_deadline(&mut self, name: &[u8], deadline: Option<UnixMillis>) {
        let probe = self.records.probe(name);
        let Some(handle) = probe.found else { return };
        match (Records::contents(self.records.get(handle)), deadline) {
            ((_, Some(_)), Some(deadline)) => {
                self.forget_deadline(handle);
                let trailer = self.records.get_mut(handle).last_chunk_mut();
                *trailer.expect("a whole record") = deadline.0.to_le_bytes();
                self.note_deadline(handle, deadline);
            }
            ((value, _), _) => self.store(probe, name, &Vec::from(value), deadline),
        }
    }

    #[inline]
    fn forget_deadline(&mut self, handle: Handle) {
        if let Some(deadline) = self.deadline_at(handle) {
            self.deadlines.remove(&(deadline, handle));
        }
    }

    /// Drops a record whose deadline is no longer in the index.
    fn drop_record(&mut self, handle: Handle) {
        if let Some(moved) = self.records.remove(handle)
            && let Some(deadline) = self.deadline_at(handle)
        {
            self.deadlines.remove(&(deadline, moved));
            self.deadlines.insert((deadline, handle));
        }
    }

    /// Removes a field if whether it has lapsed is as `lapsed` says.
    pub(super) fn remove(&mut self, name: &[u8], lapsed: bool) -> bool {
        let found = self.records.probe(name).found;
        let Some(handle) = found.filter(|at| self.has_lapsed(self.deadline_at(*at)) == lapsed)
        else {
            return false;
        };
        self.forget_deadline(handle);
        self.drop_record(handle);
        true
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<UnixMillis> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    #[inline]
    pub(super) fn any_lapsed(&self) -> bool {
        self.has_lapsed(self.next_deadline())
    }

    pub(super) fn revive(&mut self) {
        self.horizon = UnixMillis::default();
    }

    pub(super) fn expire(&mut self, now: UnixMillis, limit: usize, gone: &mut dyn FnMut(&[u8])) {
        self.horizon = now;
        for _ in 0..limit {
            if !self.any_lapsed() {
                break;
            }
            let (_, handle) = self.deadlines.pop_first().expect("one has lapsed");
            gone(Records::name(self.records.get(handle)));
            self.drop_record(handle);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Field<'_>> + Clone {
        self.records.iter().map(Records::read)
    }

    pub(super) fn nth(&self, index: usize) -> Option<Field<'_>> {
        self.records.nth(index).map(|handle| Records::read(self.records.get(handle)))
    }

    pub(super) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Field<'a>),
    ) -> u64 {
        self.records.scan(cursor, count, |record| {
            let field = Records::read(record);
            if !self.has_lapsed(field.deadline) {
                visit(field);
            }
        })
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let deadlines = self.deadlines.len() * DEADLINE_BYTES;
        alloc_size(size_of::<Self>()) + self.records.heap_bytes() + deadlines
    }

    pub(super) fn renew(&mut self, sweep: &mut Sweep) -> bool {
        self.records.renew(sweep)
    }

    pub(super) fn recount(&self) -> usize {
        let deadlines = self.iter().filter_map(|field| field.deadline).count() * DEADLINE_BYTES;
        alloc_size(size_of::<Self>()) + self.records.recount() + deadlines
    }
}
