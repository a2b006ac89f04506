//! Streams and their consumer groups.
//!
//! As in Redis, only a change to a stream's entries trips WATCH; a change to its groups does not.

mod add;
mod claim;
mod delete;
mod group;
mod ids;
mod info;
mod pending;
mod range;
mod read;
mod rewrite;

use slotwise_store::stream::{Entry, References, Stream, StreamId};
use slotwise_store::{Keyspace, Write};

use crate::Keyword;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::STREAM,
    commands: &[
        add::COMMANDS,
        claim::COMMANDS,
        delete::COMMANDS,
        group::COMMANDS,
        info::COMMANDS,
        pending::COMMANDS,
        range::COMMANDS,
        read::COMMANDS,
    ],
};

const CONSUMER_CREATED: Event = Event::stream("xgroup-createconsumer");

fn references_named(word: &Keyword) -> Option<References> {
    match word.as_str() {
        "KEEPREF" => Some(References::Keep),
        "DELREF" => Some(References::Delete),
        "ACKED" => Some(References::Respect),
        _ => None,
    }
}

/// Opens a stream to work on its pending entries, which Redis counts as a hit or a miss.
fn write_counted<'a>(keys: &'a mut Keyspace, key: &'a [u8]) -> Result<Option<Write<'a, Stream>>> {
    if keys.read::<Stream>(key)?.is_none() {
        return Ok(None);
    }
    Ok(keys.write(key)?)
}

fn no_key_or_group(key: &[u8], group: &[u8], suffix: &str) -> Error {
    let (between, suffix) = (b"' or consumer group '", suffix.as_bytes());
    Error::concat(&[b"NOGROUP No such key '", key, between, group, b"'", suffix])
}

fn no_group(key: &[u8], group: &[u8]) -> Error {
    Error::concat(&[b"NOGROUP No such consumer group '", group, b"' for key name '", key, b"'"])
}

/// A consumer that is asking a group for entries.
#[derive(Clone, Copy)]
struct Member<'a> {
    group: &'a [u8],
    consumer: &'a [u8],
}

fn reply_id(reply: &mut Reply, id: StreamId) {
    reply.bulk(&*id.text());
}

fn reply_entry(reply: &mut Reply, entry: Entry) {
    reply.array(2);
    reply_id_and_fields(reply, entry);
}

fn reply_id_and_fields(reply: &mut Reply, entry: Entry) {
    // One command can name the same large entry many times.
    if reply.is_over_budget() {
        return;
    }
    reply_id(reply, entry.id);
    reply.array(entry.field_count() * 2);
    for (name, value) in entry.fields() {
        reply.bulk(name.text());
        reply.bulk(value.text());
    }
}

/// Writes an array with an element for each of `items`, which need not know their number.
fn reply_each<T>(
    reply: &mut Reply,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Reply, T),
) {
    let mark = reply.mark();
    let len = items.into_iter().map(|item| write(reply, item)).count();
    reply.insert(mark, |reply| reply.array(len));
}

/// A count in which zero or less means no limit.
fn limit_of(count: i64) -> usize {
    if count > 0 { count as usize } else { usize::MAX }
}
