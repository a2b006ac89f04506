//! What parts note for the journal.

use std::sync::Arc;

use slotwise_resp::{Argv, write_command};
use slotwise_script::Propagation;

use crate::blocking::Waiter;
use crate::client::ClientHandle;

/// A point in the journal at which its keeper must act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Milestone {
    /// The journal was switched on. What follows is of use only after a cut.
    Start,
    Stop,
    /// The base that was ordered under this number holds all that comes before, and no more.
    Cut(u64),
}

/// Where a record belongs in its round. Those of one `unit` take effect together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    /// The unit's first task, and a count of what stands apart after it, such as served waiters.
    pub unit: (u32, u32),
    pub order: u32,
}

struct Record {
    place: Place,
    db: usize,
    readers: Propagation,
    /// Where its command ends in the part's bytes.
    end: usize,
}

#[derive(Default)]
pub(crate) struct Records {
    bytes: Vec<u8>,
    records: Vec<Record>,
    /// The readers that get some of the records, and those that miss some.
    pub(super) read_by: Propagation,
    pub(super) missed_by: Propagation,
    pub(super) milestones: Vec<(Place, Milestone)>,
    /// The clients whose replies speak of these changes.
    pub writers: Vec<ClientHandle>,
    /// The calls of WAIT and WAITAOF that have begun to wait.
    pub waiters: Vec<Arc<Waiter>>,
}

pub(crate) fn write_select(out: &mut Vec<u8>, db: usize) {
    write_command(out, 2, [b"SELECT", itoa::Buffer::new().format(db).as_bytes()]);
}

impl Records {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
            && self.milestones.is_empty()
            && self.waiters.is_empty()
            && self.writers.is_empty()
    }

    #[inline]
    pub(super) fn add(&mut self, place: Place, db: usize, readers: Propagation, command: Argv<'_>) {
        write_command(&mut self.bytes, command.len(), command.iter());
        self.end_record(place, db, readers);
    }

    #[inline]
    fn end_record(&mut self, place: Place, db: usize, readers: Propagation) {
        self.records.push(Record { place, db, readers, end: self.bytes.len() });
        (self.read_by, self.missed_by) = (self.read_by | readers, self.missed_by | !readers);
    }

    /// Notes the removal of a key, or of these fields if there are any.
    pub(super) fn add_removal(
        &mut self,
        place: Place,
        db: usize,
        readers: Propagation,
        key: &[u8],
        fields: Argv<'_>,
    ) {
        let name: &[u8] = if fields.is_empty() { b"DEL" } else { b"HDEL" };
        let words = [name, key].into_iter().chain(fields.iter());
        write_command(&mut self.bytes, 2 + fields.len(), words);
        self.end_record(place, db, readers);
    }

    /// The milestone follows all records of its unit.
    pub(super) fn add_milestone(&mut self, place: Place, milestone: Milestone) {
        self.milestones.push((place, milestone));
    }

    #[inline]
    pub(super) fn add_writer(&mut self, client: ClientHandle) {
        if self.writers.last() != Some(&client) {
            self.writers.push(client);
        }
    }

    #[inline]
    pub fn clear(&mut self, kept_bytes: usize) {
        if !self.is_empty() {
            self.bytes.clear();
            self.bytes.shrink_to(kept_bytes);
            self.records.clear();
            self.records.shrink_to(kept_bytes / size_of::<Record>());
            (self.read_by, self.missed_by) = Default::default();
            self.milestones.clear();
            self.writers.clear();
            self.waiters.clear();
        }
    }

    pub(super) fn count(&self) -> usize {
        self.records.len()
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Whether the latest record is one of this unit.
    pub(super) fn ends_in(&self, unit: (u32, u32)) -> bool {
        self.records.last().is_some_and(|record| record.place.unit == unit)
    }

    pub(super) fn commands_for(
        &self,
        reader: Propagation,
    ) -> impl Iterator<Item = (Place, usize, &[u8])> {
        let mut start = 0;
        self.records.iter().filter_map(move |&Record { place, db, readers, end }| {
            let command = &self.bytes[std::mem::replace(&mut start, end)..end];
            readers.contains(reader).then_some((place, db, command))
        })
    }
}
