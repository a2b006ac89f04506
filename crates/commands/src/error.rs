//! The ways in which a command ends without its usual reply.

use std::borrow::Cow;
use std::fmt::Display;

use slotwise_store::WrongType;

use crate::Block;

pub type Result<T> = std::result::Result<T, Error>;

/// Whatever the handler wrote before is taken back.
#[derive(Debug)]
pub enum Error {
    /// An error reply, starting with its code.
    Reply(Cow<'static, [u8]>),
    /// A subcommand's options do not fit. The engine words the reply, which quotes the request.
    BadSubcommand,
    /// The client waits, and the command runs again when a key is ready.
    Blocked(Box<Block>),
}

impl Error {
    pub const SYNTAX: Self = Self::new("ERR syntax error");
    pub const NOT_AN_INTEGER: Self = Self::new("ERR value is not an integer or out of range");
    pub const NOT_A_FLOAT: Self = Self::new("ERR value is not a valid float");
    pub const OVERFLOW: Self = Self::new("ERR increment or decrement would overflow");
    pub const NO_SUCH_KEY: Self = Self::new("ERR no such key");
    pub const DB_OUT_OF_RANGE: Self = Self::new("ERR DB index is out of range");
    pub const STRING_TOO_LONG: Self =
        Self::new("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    pub const WRONG_TYPE: Self =
        Self::new("WRONGTYPE Operation against a key holding the wrong kind of value");

    /// `message` starts with its code, as in `ERR syntax error`.
    pub const fn new(message: &'static str) -> Self {
        Self::Reply(Cow::Borrowed(message.as_bytes()))
    }

    /// For a message that is made at run time: `Error::text(format_args!("ERR …"))`.
    #[cold]
    pub fn text(message: impl Display) -> Self {
        Self::Reply(Cow::Owned(message.to_string().into_bytes()))
    }

    /// For a message that quotes users' bytes: the parts, one after the other.
    #[cold]
    pub fn concat(parts: &[&[u8]]) -> Self {
        Self::Reply(Cow::Owned(parts.concat()))
    }

    pub fn arity(command: &str) -> Self {
        Self::text(format_args!("ERR wrong number of arguments for '{command}' command"))
    }
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        Self::WRONG_TYPE
    }
}
