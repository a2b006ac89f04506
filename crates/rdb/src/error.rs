//! Why reading stopped, and what it passed over.

use std::fmt;

use crate::{ModuleId, Version};

/// The bytes of a key that a message shows.
const MAX_SHOWN: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The input ends within a record, or before the end mark.
    Truncated,
    NotRdb,
    UnknownVersion(Version),
    UnknownType(u8),
    /// Sound data that slotwise cannot hold.
    Unsupported(&'static str),
    /// A value of a module's type.
    Module(ModuleId),
    Damaged(&'static str),
    WrongChecksum,
}

impl Cause {
    pub(crate) fn at(self, offset: u64) -> Error {
        Error { offset, cause: self, key: None }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Truncated => write!(f, "the data ends too soon"),
            Self::NotRdb => write!(f, "this is not an RDB file"),
            Self::UnknownVersion(version) => write!(
                f,
                "RDB version {version} is unknown; slotwise reads up to {} and Valkey's {}",
                Version::NEWEST,
                Version::VALKEY_9
            ),
            Self::UnknownType(code) => write!(f, "record type {code} is unknown"),
            Self::Unsupported(what) => write!(f, "slotwise cannot load {what}"),
            Self::Module(id) => write!(f, "slotwise cannot load a value of the module type {id}"),
            Self::Damaged(what) => write!(f, "damaged data: {what}"),
            Self::WrongChecksum => write!(f, "the checksum does not match the data"),
        }
    }
}

pub(crate) fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(Cause::Damaged(otherwise)) }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where the record or the value starts, in bytes from the start of the input.
    pub offset: u64,
    pub cause: Cause,
    pub key: Option<Box<[u8]>>,
}

impl Error {
    /// Names the key whose value it is about.
    pub fn of_key(self, key: &[u8]) -> Self {
        Self { key: Some(key.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "at offset {}", self.offset)?;
        if let Some(key) = &self.key {
            write!(f, ", in the key {}", Quoted(key))?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Error {}

/// Something in a file that is passed over, and which the user should hear of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// What a module keeps outside any key.
    ModuleData(ModuleId),
    /// The IDs that idempotent producers have lately sent to the stream at this key.
    Producers(Box<[u8]>),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ModuleData(id) => write!(f, "skipped the auxiliary data of the module type {id}"),
            Self::Producers(key) => {
                write!(f, "skipped the idempotent producers of the stream {}", Quoted(key))
            }
        }
    }
}

/// Shows a key on one line: text as text, and control characters and other bytes escaped.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (shown, rest) = self.0.split_at(self.0.len().min(MAX_SHOWN));
        write!(f, "\"")?;
        for chunk in shown.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character.is_control() || matches!(character, '"' | '\\') {
                    true => write!(f, "{}", character.escape_default())?,
                    false => write!(f, "{character}")?,
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        write!(f, "\"{}", if rest.is_empty() { "" } else { "..." })
    }
}
