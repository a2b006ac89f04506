//! The Redis wire format, without I/O: bytes in, requests out; replies in, bytes out.

#![forbid(unsafe_code)]

mod argv;
mod general;
pub mod glob;
mod grisu;
mod number;
mod parser;
mod reply;
mod split;
mod write;

pub use argv::{ArgRange, Arguments, Argv, BLOB_MIN_LEN, Blob};
pub use general::format_general;
pub use number::{DoubleText, format_double, format_shortest, parse_f64, parse_i64};
pub use parser::{Limits, Parser, ProtocolError, Unfilled};
pub use reply::{Mark, Protocol, Reply, Segment};
pub use split::split_args;
pub use write::write_command;
