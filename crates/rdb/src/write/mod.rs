//! The records of a file. Each function appends one to a buffer.
//!
//! A value is written in the oldest format that holds it, so the file's version is only a promise,
//! to be no older than any that [`item`] returns. Just those that [`Version::fitted_to`] gives
//! choose a format.

mod stream;
mod value;

use slotwise_store::Item;
pub(crate) use stream::layout as stream_layout;
pub(crate) use value::value_in;

use crate::strings::{Output, write_length, write_string};
use crate::{Checksum, Compression, Version, opcode};

/// The bytes of a header, whatever its version.
pub const HEADER_LEN: usize = 9;

pub fn header(out: &mut Vec<u8>, version: Version) {
    let text = match version {
        Version::VALKEY_9 => format!("VALKEY{:03}", version.0),
        _ => format!("REDIS{:04}", version.0),
    };
    out.extend(text.bytes());
}

/// A fact about the file, such as `redis-ver`, `ctime` or `aof-base`.
pub fn aux(out: &mut Vec<u8>, name: &str, value: impl AsRef<[u8]>) {
    out.push(opcode::AUX);
    write_string(out, name.as_bytes());
    Output { bytes: out, compression: Compression::Off }.string(value.as_ref());
}

pub fn function(out: &mut Vec<u8>, source: &[u8]) {
    out.push(opcode::FUNCTION);
    write_string(out, source);
}

/// The database of the keys that follow. A file may return to one any number of times.
pub fn select_db(out: &mut Vec<u8>, db: usize) {
    out.push(opcode::SELECT_DB);
    write_length(out, db as u64);
}

/// A hint of how many keys the selected database has, and how many of them have a deadline.
pub fn db_sizes(out: &mut Vec<u8>, keys: usize, with_deadline: usize) {
    out.push(opcode::DB_SIZES);
    write_length(out, keys as u64);
    write_length(out, with_deadline as u64);
}

/// How long the next key has been unused, for an LRU policy.
pub fn idle(out: &mut Vec<u8>, seconds: u64) {
    out.push(opcode::IDLE);
    write_length(out, seconds);
}

/// The logarithmic count of the next key's uses, for an LFU policy.
pub fn frequency(out: &mut Vec<u8>, frequency: u8) {
    out.extend([opcode::FREQUENCY, frequency]);
}

/// A key with its deadline and value, for a file of `version`. Returns the oldest version whose
/// readers know the record.
#[inline]
pub fn item(out: &mut Vec<u8>, item: Item, compression: Compression, version: Version) -> Version {
    let mut out = Output { bytes: out, compression };
    if let Some(deadline) = item.deadline() {
        out.bytes.push(opcode::DEADLINE_MILLIS);
        out.time(deadline);
    }
    let code_at = out.bytes.len();
    out.bytes.push(0);
    out.string(item.key());
    let (format, version) = value_in(&mut out, item, version);
    out.bytes[code_at] = format as u8;
    version
}

/// The end mark and the checksum. `so_far` covers all that comes before the mark, in `out` or not;
/// without it, the file says that it has no checksum.
pub fn end(out: &mut Vec<u8>, so_far: Option<Checksum>) {
    let checksum = so_far.map_or(0, |mut checksum| {
        checksum.update(&[opcode::END]);
        checksum.value()
    });
    out.push(opcode::END);
    out.extend(checksum.to_le_bytes());
}
