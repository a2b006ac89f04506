//! Redis's RDB format, for files and for DUMP payloads. Nothing here does I/O.
//!
//! To write a file, append to a buffer with [`write::header`], any of the other functions of
//! [`write`], and [`write::end`], and pass all of it through a [`Checksum`].
//!
//! Reading has two steps, which may run on different threads. A [`Decoder`] cuts a stream of bytes
//! into [`Record`]s, and a [`Builder`] checks a key's [`Encoded`] value and makes it ready to store.
//! Neither trusts its input: no length is believed before the bytes for it are there.

#![forbid(unsafe_code)]

mod checksum;
mod error;
mod format;
mod lzf;
mod module;
pub mod payload;
mod read;
mod strings;
pub mod write;

pub use checksum::Checksum;
pub use error::{Cause, Error, Notice, Quoted};
use format::opcode;
pub use format::{Format, Reader, Version};
pub use module::ModuleId;
pub use read::{Builder, Decoder, Encoded, Key, Loaded, Record};
pub use strings::{Compression, write_string};
