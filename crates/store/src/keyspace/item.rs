//! A key and its value, for reading.

use slotwise_resp::parse_i64;

use crate::db::Entry;
use crate::{Stored, Str, UnixMillis, Value, WrongType, usage};

/// The longest string that is called `embstr`.
const EMBSTR_MAX_LEN: usize = 44;

#[derive(Clone, Copy)]
pub struct Item<'a>(pub(super) Entry<'a>);

/// A value and its deadline, apart from any key.
#[derive(Clone)]
pub struct Record {
    pub value: Value,
    pub deadline: Option<UnixMillis>,
    /// Whether a string was edited in place, which OBJECT ENCODING shows.
    pub raw: bool,
}

impl<T: Into<Value>> From<T> for Record {
    fn from(value: T) -> Self {
        Self { value: value.into(), deadline: None, raw: false }
    }
}

impl<'a> Item<'a> {
    #[inline]
    pub(crate) fn new(entry: Entry<'a>) -> Self {
        Self(entry)
    }

    #[inline]
    pub fn key(self) -> &'a [u8] {
        self.0.key()
    }

    #[inline]
    pub fn deadline(self) -> Option<UnixMillis> {
        self.0.deadline()
    }

    #[inline]
    pub fn string(self) -> Result<Str<'a>, WrongType> {
        match self.0.value() {
            None => Ok(Str::Bytes(self.0.inline())),
            Some(value) => value.blob().map(Str::Blob).ok_or(WrongType),
        }
    }

    #[inline]
    pub fn collection<T: Stored>(self) -> Result<&'a T, WrongType> {
        self.0.value().and_then(T::of).ok_or(WrongType)
    }

    /// The value, unless it is a string that is short enough to lie in the entry.
    pub fn value(self) -> Option<&'a Value> {
        self.0.value()
    }

    pub fn type_name(self) -> &'static str {
        self.0.value().map_or("string", Value::type_name)
    }

    /// What OBJECT ENCODING answers.
    pub fn encoding(self) -> &'static str {
        match self.string().map(Str::bytes) {
            Ok(bytes) if self.is_raw() || bytes.len() > EMBSTR_MAX_LEN => "raw",
            Ok(bytes) if parse_i64(bytes).is_some() => "int",
            Ok(_) => "embstr",
            Err(_) => self.value().map_or("raw", Value::encoding),
        }
    }

    /// Whether it is a string that was edited in place, whose encoding Redis calls `raw`.
    pub(super) fn is_raw(self) -> bool {
        self.0.is_raw()
    }

    pub fn idle_seconds(self, now: UnixMillis) -> u32 {
        usage::idle_seconds(self.0.usage(), now)
    }

    /// The memory of the key and its value.
    pub fn used_bytes(self) -> usize {
        self.0.block_bytes() + self.0.outside_bytes(Value::heap_bytes)
    }

    /// A copy of the value and deadline.
    pub fn to_record(self) -> Record {
        let inline = || Value::String(Str::Bytes(self.0.inline()).to_blob());
        let value = self.0.value().map_or_else(inline, Value::clone);
        Record { value, deadline: self.deadline(), raw: self.is_raw() }
    }

    /// Whether it is past its deadline, though not yet reclaimed.
    #[inline]
    pub(super) fn is_expired(self, now: UnixMillis) -> bool {
        self.deadline().is_some_and(|deadline| deadline < now)
    }
}
