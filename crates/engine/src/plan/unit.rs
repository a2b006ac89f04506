//! What a request would run: itself, or for EXEC, the queued commands. Admission judges them as one.

use slotwise_commands::Flags;
use slotwise_resp::{ArgRange, Argv};
use slotwise_store::Slot;

use super::Planner;
use crate::client::Session;
use crate::registry::Entry;
use crate::slots::Refusal;
use crate::transaction::{Transaction, is_exec};

#[derive(Clone, Copy)]
pub(crate) enum Unit<'a> {
    Command(&'a Entry, Argv<'a>),
    Queued(&'a Transaction),
}

impl Session {
    #[inline]
    pub fn unit<'a>(&'a self, entry: &'a Entry, argv: Argv<'a>) -> Unit<'a> {
        match &self.transaction {
            Some(queued) if is_exec(entry) => Unit::Queued(queued),
            _ => Unit::Command(entry, argv),
        }
    }
}

impl Planner<'_> {
    #[inline]
    pub fn unit_of<'a>(&'a self, entry: &'a Entry, request: ArgRange) -> Unit<'a> {
        self.core[self.connection].session.unit(entry, self.round.batch.arguments.argv(request))
    }
}

impl<'a> Unit<'a> {
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(&'a Entry, Argv<'a>)) {
        match self {
            Self::Command(entry, argv) => visit(entry, argv),
            Self::Queued(queued) => queued.iter().for_each(|(entry, argv)| visit(entry, argv)),
        }
    }

    pub fn any(self, test: impl Fn(&Entry, Argv<'_>) -> bool) -> bool {
        let mut is_found = false;
        self.for_each(|entry, argv| is_found = is_found || test(entry, argv));
        is_found
    }

    /// The flags that any of its commands has, and those that all have.
    pub fn flags(self) -> (Flags, Flags) {
        let (mut any, mut all) = (Flags::empty(), Flags::all());
        self.for_each(|entry, _| (any, all) = (any | entry.flags, all & entry.flags));
        (any, all)
    }

    /// Visits its keys, and its shard channels.
    #[inline(always)]
    pub fn for_each_key(self, mut visit: impl FnMut(&'a [u8])) {
        self.for_each(|entry, argv| match entry.only_key {
            Some(index) => visit(argv.at(index)),
            None => _ = entry.find_keys(argv, |index, _| visit(argv.at(index))),
        });
    }

    /// The one slot of its keys, if it has any.
    #[inline(always)]
    pub fn slot(self) -> Result<Option<Slot>, Refusal> {
        if let Self::Command(&Entry { only_key: Some(index), .. }, argv) = self {
            return Ok(Some(Slot::of(argv.at(index))));
        }
        let (mut first, mut crosses) = (None, false);
        self.for_each_key(|key| {
            let slot = Slot::of(key);
            crosses |= *first.get_or_insert(slot) != slot;
        });
        if crosses { Err(Refusal::CrossSlot) } else { Ok(first) }
    }
}
