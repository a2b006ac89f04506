//! What parts note for the journal, and how a round's parts become one piece of it.

use std::sync::Arc;

use slotwise_resp::Argv;

use crate::blocking::Waiter;
use crate::client::ClientHandle;

/// What a part's buffers keep between rounds.
const KEPT_BYTES: usize = 256 << 10;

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
    /// Where its command ends in the part's bytes.
    end: usize,
}

#[derive(Default)]
pub(crate) struct Records {
    bytes: Vec<u8>,
    records: Vec<Record>,
    milestones: Vec<(Place, Milestone)>,
    /// The clients whose replies speak of these changes.
    writers: Vec<ClientHandle>,
    /// The calls of WAITAOF that have begun to wait.
    pub waiters: Vec<Arc<Waiter>>,
}

#[inline]
fn write_header(out: &mut Vec<u8>, kind: u8, len: usize) {
    if len < 10 {
        return out.extend_from_slice(&[kind, b'0' + len as u8, b'\r', b'\n']);
    }
    out.push(kind);
    out.extend_from_slice(itoa::Buffer::new().format(len).as_bytes());
    out.extend_from_slice(b"\r\n");
}

#[inline]
pub(super) fn write_command<'a>(
    out: &mut Vec<u8>,
    len: usize,
    words: impl IntoIterator<Item = &'a [u8]>,
) {
    write_header(out, b'*', len);
    for word in words {
        write_header(out, b'$', word.len());
        out.extend_from_slice(word);
        out.extend_from_slice(b"\r\n");
    }
}

pub(super) fn write_select(out: &mut Vec<u8>, db: usize) {
    write_command(out, 2, [b"SELECT", itoa::Buffer::new().format(db).as_bytes()]);
}

impl Records {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.milestones.is_empty() && self.waiters.is_empty()
    }

    #[inline]
    pub(super) fn add(&mut self, place: Place, db: usize, command: Argv<'_>) {
        write_command(&mut self.bytes, command.len(), command.iter());
        self.records.push(Record { place, db, end: self.bytes.len() });
    }

    /// Notes the removal of a key, or of these fields if there are any.
    pub(super) fn add_removal(&mut self, place: Place, db: usize, key: &[u8], fields: Argv<'_>) {
        let name: &[u8] = if fields.is_empty() { b"DEL" } else { b"HDEL" };
        let words = [name, key].into_iter().chain(fields.iter());
        write_command(&mut self.bytes, 2 + fields.len(), words);
        self.records.push(Record { place, db, end: self.bytes.len() });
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
    pub fn clear(&mut self) {
        if !self.is_empty() {
            self.bytes.clear();
            self.bytes.shrink_to(KEPT_BYTES);
            self.records.clear();
            self.records.shrink_to(KEPT_BYTES / size_of::<Record>());
            self.milestones.clear();
            self.writers.clear();
            self.waiters.clear();
        }
    }

    fn commands(&self) -> impl Iterator<Item = (Place, usize, &[u8])> {
        self.records.iter().scan(0, |start, &Record { place, db, end }| {
            Some((place, db, &self.bytes[std::mem::replace(start, end)..end]))
        })
    }
}

/// One round's piece of the journal.
#[derive(Default)]
pub(crate) struct Chapter {
    pub(super) bytes: Vec<u8>,
    /// The database that its first command needs, unless it selects that itself.
    pub(super) first_db: Option<usize>,
    /// The database that it leaves selected, if it is sure of one.
    pub(super) last_db: Option<usize>,
    /// Each with its offset in `bytes`.
    pub(super) milestones: Vec<(usize, Milestone)>,
    pub(super) writers: Vec<ClientHandle>,
    pub(super) waiters: Vec<Arc<Waiter>>,
}

impl Chapter {
    /// Puts the records of a round's parts in program order.
    pub fn of<'a>(parts: impl Iterator<Item = &'a Records>) -> Self {
        let (mut chapter, mut commands, mut milestones) = (Self::default(), Vec::new(), Vec::new());
        let mut len = 0;
        for part in parts.filter(|part| !part.is_empty()) {
            commands.reserve(part.records.len());
            commands.extend(part.commands());
            milestones.extend_from_slice(&part.milestones);
            chapter.writers.extend_from_slice(&part.writers);
            chapter.waiters.extend_from_slice(&part.waiters);
            len += part.bytes.len();
        }
        chapter.bytes.reserve(len);
        commands.sort_by_key(|(place, ..)| *place);
        milestones.sort_by_key(|(place, _)| *place);
        let mut milestones = milestones.into_iter().peekable();
        for unit in commands.chunk_by(|a, b| a.0.unit == b.0.unit) {
            while let Some((_, due)) = milestones.next_if(|(at, _)| at.unit < unit[0].0.unit) {
                chapter.add_milestone(due);
            }
            chapter.add_unit(unit);
        }
        milestones.for_each(|(_, milestone)| chapter.add_milestone(milestone));
        chapter
    }

    /// What follows may go to another file, which starts with no database selected.
    fn add_milestone(&mut self, milestone: Milestone) {
        self.milestones.push((self.bytes.len(), milestone));
        self.last_db = None;
    }

    #[inline]
    fn add_unit(&mut self, unit: &[(Place, usize, &[u8])]) {
        if self.bytes.is_empty() && self.milestones.is_empty() {
            (self.first_db, self.last_db) = (Some(unit[0].1), Some(unit[0].1));
        }
        if unit.len() > 1 {
            write_command(&mut self.bytes, 1, [&b"MULTI"[..]]);
        }
        for &(_, db, command) in unit {
            if self.last_db.replace(db) != Some(db) {
                write_select(&mut self.bytes, db);
            }
            self.bytes.extend_from_slice(command);
        }
        if unit.len() > 1 {
            write_command(&mut self.bytes, 1, [&b"EXEC"[..]]);
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.milestones.is_empty()
    }
}
