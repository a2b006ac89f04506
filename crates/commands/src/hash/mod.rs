//! Hashes, and the deadlines of their fields.

mod expire;
mod fields;
mod read;
mod timed;
mod write;

use slotwise_store::hash::Hash;
use slotwise_store::listpack::Text;
use slotwise_store::{UnixMillis, Write};

use crate::Rewrite;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::HASH,
    commands: &[expire::COMMANDS, read::COMMANDS, timed::COMMANDS, write::COMMANDS],
};

const SET: Event = Event::hash("hset");
const DELETED: Event = Event::hash("hdel");
const DEADLINE_SET: Event = Event::hash("hexpire");
const DEADLINE_CLEARED: Event = Event::hash("hpersist");

/// One long value can be asked for any number of times, so this heeds the reply's budget.
#[inline]
fn reply_value(reply: &mut Reply, value: Option<Text>) {
    if !reply.is_over_budget() {
        reply.bulk_or_null(value);
    }
}

/// What a command does to fields that exist.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Edit {
    Remove,
    SetDeadline(UnixMillis),
    ClearDeadline,
}

impl Edit {
    /// A deadline that has passed removes the field.
    fn expiring(deadline: UnixMillis, horizon: UnixMillis) -> Self {
        if deadline <= horizon { Self::Remove } else { Self::SetDeadline(deadline) }
    }

    fn event(self) -> Event {
        match self {
            Self::Remove => DELETED,
            Self::SetDeadline(_) => DEADLINE_SET,
            Self::ClearDeadline => DEADLINE_CLEARED,
        }
    }

    fn rewrite<'a>(
        self,
        rewrite: &mut Rewrite,
        hash: &Write<Hash>,
        fields: impl ExactSizeIterator<Item = &'a [u8]>,
    ) {
        let key = hash.name();
        match self {
            Self::Remove => rewrite.command("HDEL").arg(key),
            Self::SetDeadline(at) => rewrite.command("HPEXPIREAT").arg(key).number(at.0),
            // Redis would lose a field whose old deadline has passed when it replays HPERSIST.
            Self::ClearDeadline => {
                rewrite.command("HSET").arg(key);
                for field in fields.filter_map(|name| hash.field(name)) {
                    rewrite.arg(field.name).arg(field.value);
                }
                return;
            }
        };
        if self != Self::Remove {
            rewrite.arg("FIELDS").number(fields.len());
        }
        rewrite.args(fields);
    }
}

/// Runs `change` on each field, and reports `edit` for those of which it returns true. Counts them.
fn change_each<'a>(
    hash: &mut Write<Hash>,
    fields: impl Iterator<Item = &'a [u8]>,
    (edit, rewrite): (Edit, &mut Rewrite),
    mut change: impl FnMut(&mut Hash, &[u8]) -> bool,
) -> usize {
    let wants_names = hash.wants_fields() || rewrite.is_wanted;
    let (mut names, mut count) = (Vec::new(), 0);
    for field in fields.filter(|field| change(hash, field)) {
        names.extend(wants_names.then_some(field));
        count += 1;
    }
    if count > 0 {
        edit.rewrite(rewrite, hash, names.iter().copied());
        hash.changed_fields(edit.event(), names);
    }
    count
}
