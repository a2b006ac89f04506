//! Hashes, and the deadlines of their fields.

mod expire;
mod fields;
mod read;
mod timed;
mod write;

use slotwise_store::Write;
use slotwise_store::hash::Hash;
use slotwise_store::listpack::Text;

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

/// Runs `change` on each field, and fires `event` for those of which it returns true. Counts them.
fn change_each<'a>(
    hash: &mut Write<Hash>,
    fields: impl Iterator<Item = &'a [u8]>,
    event: Event,
    mut change: impl FnMut(&mut Hash, &[u8]) -> bool,
) -> usize {
    let (wants_names, mut names, mut count) = (hash.wants_fields(), Vec::new(), 0);
    for field in fields.filter(|field| change(hash, field)) {
        names.extend(wants_names.then_some(field));
        count += 1;
    }
    if count > 0 {
        hash.changed_fields(event, names);
    }
    count
}
