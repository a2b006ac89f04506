//! Redis's RDB encoding, without I/O: lengths, strings, and the envelope of a DUMP payload.

#![forbid(unsafe_code)]

pub mod payload;
mod strings;

pub use strings::{Malformed, read_length, read_string, write_length, write_string};

/// The version that Redis 8.8 writes, and the newest that is read.
pub const VERSION: u16 = 14;

/// The bytes that start a record which is not a key.
pub mod opcode {
    /// The source of a function library, as a string.
    pub const FUNCTION: u8 = 0xf5;
    /// A library from a release candidate of Redis 7.0, which no release reads.
    pub const FUNCTION_PRE_GA: u8 = 0xf6;
}
