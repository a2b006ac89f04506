//! How the records of a round's parts become one piece of the journal, for each of its readers.

use std::sync::Arc;

use slotwise_resp::write_command;
use slotwise_script::Propagation;

use super::records::{Place, write_select};
use super::{Milestone, Records};
use crate::blocking::Waiter;
use crate::client::ClientHandle;
use crate::primary::Relay;

/// One round's piece of the journal.
#[derive(Default)]
pub(crate) struct Chapter {
    pub(super) for_aof: Passage,
    pub(super) for_replicas: ForReplicas,
    pub(super) writers: Vec<ClientHandle>,
    pub(super) waiters: Vec<Arc<Waiter>>,
}

#[derive(Default)]
pub(super) enum ForReplicas {
    #[default]
    Nothing,
    AsForAof,
    Own(Passage),
    Relayed(Relay),
}

/// Whole units of commands.
#[derive(Default)]
pub(crate) struct Passage {
    pub bytes: Vec<u8>,
    /// The database that its first command needs, unless it selects that itself.
    pub first_db: Option<usize>,
    /// The database that it leaves selected, if it is sure of one.
    pub last_db: Option<usize>,
    /// Each with its offset in `bytes`.
    pub(super) milestones: Vec<(usize, Milestone)>,
}

impl Chapter {
    /// Puts the records of a round's parts in program order.
    pub fn of<'a>(parts: impl Iterator<Item = &'a Records> + Clone, relay: Option<Relay>) -> Self {
        let parts = parts.filter(|part| !part.is_empty());
        let (mut chapter, mut milestones) = (Self::default(), Vec::new());
        let (mut read_by, mut missed_by) = (Propagation::empty(), Propagation::empty());
        for part in parts.clone() {
            milestones.extend_from_slice(&part.milestones);
            chapter.writers.extend_from_slice(&part.writers);
            chapter.waiters.extend_from_slice(&part.waiters);
            (read_by, missed_by) = (read_by | part.read_by, missed_by | part.missed_by);
        }
        chapter.for_replicas = match relay {
            Some(relay) => ForReplicas::Relayed(relay),
            None if !read_by.contains(Propagation::REPLICAS) => ForReplicas::Nothing,
            None if missed_by.is_empty() && milestones.is_empty() => ForReplicas::AsForAof,
            None => ForReplicas::Own(Passage::of(parts.clone(), Propagation::REPLICAS, Vec::new())),
        };
        if read_by.contains(Propagation::AOF) || !milestones.is_empty() {
            chapter.for_aof = Passage::of(parts, Propagation::AOF, milestones);
        }
        chapter
    }
}

impl Passage {
    fn of<'a>(
        parts: impl Iterator<Item = &'a Records> + Clone,
        reader: Propagation,
        mut milestones: Vec<(Place, Milestone)>,
    ) -> Self {
        let mut commands = Vec::with_capacity(parts.clone().map(Records::count).sum());
        let bytes = Vec::with_capacity(parts.clone().map(Records::size).sum());
        let mut passage = Self { bytes, ..Self::default() };
        parts.for_each(|part| commands.extend(part.commands_for(reader)));
        commands.sort_by_key(|(place, ..)| *place);
        milestones.sort_by_key(|(place, _)| *place);
        let mut milestones = milestones.into_iter().peekable();
        for unit in commands.chunk_by(|a, b| a.0.unit == b.0.unit) {
            while let Some((_, due)) = milestones.next_if(|(at, _)| at.unit < unit[0].0.unit) {
                passage.add_milestone(due);
            }
            passage.add_unit(unit);
        }
        milestones.for_each(|(_, milestone)| passage.add_milestone(milestone));
        passage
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
