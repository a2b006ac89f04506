//! Writes a value. A small collection goes out as the listpack that it is, and a large one element
//! by element.

use slotwise_store::hash::Hash;
use slotwise_store::list::{List, Piece};
use slotwise_store::set::Set;
use slotwise_store::sorted_set::{Direction, SortedSet};
use slotwise_store::{Collection, Item, UnixMillis, Value};

use super::stream;
use crate::format::container;
use crate::strings::Output;
use crate::{Format, Version, module};

/// Returns the format that it chose, and the version that this needs.
#[inline]
fn value_of(out: &mut Output, item: Item) -> (Format, Version) {
    if let Ok(string) = item.string() {
        out.string(string.bytes());
        return (Format::String, Version::BASE);
    }
    let value = item.value().expect("only a string lies in its entry");
    (write(out, value), Version::needed_by(value))
}

/// Like [`value_of`], for a file whose version may have been fitted to its reader.
#[inline]
pub(crate) fn value_in(out: &mut Output, item: Item, version: Version) -> (Format, Version) {
    match (item.value(), version) {
        (Some(Value::Stream(value)), Version::BASE) => {
            (stream::write(out, value, Format::Stream2), version)
        }
        (Some(Value::Hash(hash)), Version::VALKEY_9) if hash.next_deadline().is_some() => {
            (valkey_timed_hash(out, hash), version)
        }
        _ => value_of(out, item),
    }
}

fn valkey_timed_hash(out: &mut Output, hash: &Hash) -> Format {
    out.count(hash.len());
    for field in hash.iter() {
        out.string(&field.name);
        out.string(&field.value);
        out.time(field.deadline.unwrap_or(UnixMillis(-1)));
    }
    // Valkey uses this code for it.
    Format::DraftTimedHash
}

fn write(out: &mut Output, value: &Value) -> Format {
    match value {
        Value::String(string) => {
            out.string(string);
            Format::String
        }
        Value::Bloom(bloom) => {
            module::write_bloom(out, bloom);
            Format::Module
        }
        Value::CountMin(sketch) => {
            module::write_count_min(out, sketch);
            Format::Module
        }
        Value::Hash(value) => hash(out, value),
        Value::List(value) => list(out, value),
        Value::Set(value) => set(out, value),
        Value::SortedSet(value) => sorted_set(out, value),
        Value::Stream(value) => stream::write(out, value, stream::layout(value).0),
    }
}

fn list(out: &mut Output, list: &List) -> Format {
    out.count(list.piece_count());
    list.for_each_piece(|piece| {
        let (container, bytes) = match piece {
            Piece::Plain(element) => (container::PLAIN, element),
            Piece::Packed(pack) => (container::PACKED, pack.as_bytes()),
        };
        out.length(container);
        out.string(bytes);
    });
    Format::ListListpacks
}

/// A listpack is written element by element too, as its own format would need version 11.
fn set(out: &mut Output, set: &Set) -> Format {
    if let Some(intset) = set.as_intset() {
        out.string(intset);
        return Format::Intset;
    }
    out.count(set.len());
    set.iter().for_each(|member| out.string(&member));
    Format::Set
}

fn sorted_set(out: &mut Output, set: &SortedSet) -> Format {
    if let Some(pack) = set.as_listpack() {
        out.string(pack.as_bytes());
        return Format::SortedSetListpack;
    }
    out.count(set.len());
    // Redis's skiplist is quickest to fill from the highest score down.
    for member in set.range(0..set.len(), Direction::Descending) {
        out.string(&member.name);
        out.raw(&member.score().to_le_bytes());
    }
    Format::SortedSet
}

fn hash(out: &mut Output, hash: &Hash) -> Format {
    let earliest = hash.next_deadline();
    if let Some(earliest) = earliest {
        out.time(earliest);
    }
    if let Some(pack) = hash.to_listpack() {
        out.string(pack.as_bytes());
        return earliest.map_or(Format::HashListpack, |_| Format::TimedHashListpack);
    }
    out.count(hash.len());
    for field in hash.iter() {
        if let Some(earliest) = earliest {
            out.length(field.deadline.map_or(0, |deadline| deadline.0.abs_diff(earliest.0) + 1));
        }
        out.string(&field.name);
        out.string(&field.value);
    }
    earliest.map_or(Format::Hash, |_| Format::TimedHash)
}
