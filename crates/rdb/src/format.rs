//! The numbers of the format: versions, the codes of records, and the codes of values.

use std::fmt;

use slotwise_store::stream::Features;
use slotwise_store::{Collection, DbSize, Value};

use crate::Cause;
use crate::write::stream_layout;

/// A version of the format. Redis counts up from 1; Valkey left that count at 11, and went to 80.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u16);

/// The server that is to load a snapshot, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reader {
    /// It may be as old as Redis 7.0.
    #[default]
    Unknown,
    Valkey9,
    Newest,
}

impl Version {
    /// That of Redis 7.0, and the oldest that is written.
    pub const BASE: Self = Self(10);
    /// That of Redis 8.8, and the newest that is written.
    pub const NEWEST: Self = Self(14);
    pub(crate) const FIRST_WITH_CHECKSUM: Self = Self(5);
    pub(crate) const ACTIVE_TIMES: Self = Self(11);
    pub(crate) const FIELD_DEADLINES: Self = Self(12);
    pub(crate) const RELEASED_ENTRIES: Self = Self(14);
    pub(crate) const VALKEY_9: Self = Self(80);

    /// The oldest version that holds all of a value. Of a stream it visits each consumer, and of
    /// any other value nothing. A string needs [`Self::BASE`].
    pub fn needed_by(value: &Value) -> Self {
        match value {
            Value::Hash(hash) if hash.next_deadline().is_some() => Self::FIELD_DEADLINES,
            Value::Stream(stream) => stream_layout(stream).1,
            _ => Self::BASE,
        }
    }

    /// A version that holds all of a database, found without a look at its values. It is the
    /// oldest, unless the last try of every consumer of every stream got an entry.
    pub fn needed_for(db: &DbSize) -> Self {
        match db.features {
            Features { released_entries: 1.., .. } => Self::RELEASED_ENTRIES,
            _ if db.with_expiring_members > 0 => Self::FIELD_DEADLINES,
            Features { consumers: 1.., .. } => Self::ACTIVE_TIMES,
            Features { .. } => Self::BASE,
        }
    }

    /// The version in which `reader` can load data that needs this one, if there is such.
    pub fn fitted_to(self, reader: Reader) -> Self {
        match (self, reader) {
            // Only the time at which each consumer last got an entry is lost.
            (Self::ACTIVE_TIMES, Reader::Unknown) => Self::BASE,
            (Self::FIELD_DEADLINES, Reader::Valkey9) => Self::VALKEY_9,
            _ => self,
        }
    }

    pub(crate) fn is_known(self) -> bool {
        self <= Self::NEWEST || self == Self::VALKEY_9
    }
}

impl Default for Version {
    fn default() -> Self {
        Self::BASE
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The bytes that start a record which is not a key.
pub(crate) mod opcode {
    /// In Redis's files, what modules attached to the next key. In Valkey's, a slot import.
    pub const KEY_METADATA: u8 = 0xf3;
    pub const SLOT_SIZES: u8 = 0xf4;
    /// The source of a function library, as a string.
    pub const FUNCTION: u8 = 0xf5;
    /// A library from a release candidate of Redis 7.0, which no release reads.
    pub const FUNCTION_PRE_GA: u8 = 0xf6;
    pub const MODULE_AUX: u8 = 0xf7;
    pub const IDLE: u8 = 0xf8;
    pub const FREQUENCY: u8 = 0xf9;
    pub const AUX: u8 = 0xfa;
    pub const DB_SIZES: u8 = 0xfb;
    pub const DEADLINE_MILLIS: u8 = 0xfc;
    pub const DEADLINE_SECONDS: u8 = 0xfd;
    pub const SELECT_DB: u8 = 0xfe;
    pub const END: u8 = 0xff;
}

/// How a node of a list holds its elements.
pub(crate) mod container {
    pub const PLAIN: u64 = 1;
    pub const PACKED: u64 = 2;
}

macro_rules! formats {
    ($($(#[$doc:meta])* $name:ident = $code:literal,)*) => {
        /// How a value is laid out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Format {
            $($(#[$doc])* $name = $code,)*
            /// A hash with deadlines as Valkey writes it, under the code of `DraftTimedHash`.
            ValkeyTimedHash,
        }

        impl Format {
            #[inline]
            fn of_redis(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

formats! {
    String = 0,
    List = 1,
    Set = 2,
    /// With scores as text.
    TextSortedSet = 3,
    Hash = 4,
    SortedSet = 5,
    Module = 7,
    HashZipmap = 9,
    ListZiplist = 10,
    Intset = 11,
    SortedSetZiplist = 12,
    HashZiplist = 13,
    ListZiplists = 14,
    Stream1 = 15,
    HashListpack = 16,
    SortedSetListpack = 17,
    ListListpacks = 18,
    /// Adds the counters from which a group's lag follows.
    Stream2 = 19,
    SetListpack = 20,
    /// Adds when each consumer last got an entry.
    Stream3 = 21,
    /// From the release candidates of Redis 7.4, as is the next.
    DraftTimedHash = 22,
    DraftTimedHashListpack = 23,
    TimedHash = 24,
    TimedHashListpack = 25,
    /// Adds idempotent producers.
    Stream4 = 26,
    /// Adds released entries.
    Stream5 = 27,
    Array = 28,
}

impl Format {
    #[inline]
    pub(crate) fn of(code: u8, version: Version) -> Result<Self, Cause> {
        const MODULE_PRE_GA: u8 = 6;
        let valkey = version >= Version::VALKEY_9;
        match Self::of_redis(code) {
            Some(format) if !valkey || format <= Self::Stream3 => Ok(format),
            Some(Self::DraftTimedHash) => Ok(Self::ValkeyTimedHash),
            None if code == MODULE_PRE_GA => {
                Err(Cause::Unsupported("a module's value from a release candidate of Redis 4.0"))
            }
            _ => Err(Cause::UnknownType(code)),
        }
    }
}
