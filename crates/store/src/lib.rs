//! One shard's data: the keyspace and the value types.

mod alloc;
mod changes;
mod chunk;
mod databases;
mod db;
mod defrag;
mod dict;
mod huge_pages;
mod keyspace;
mod shard;
mod sizes;
mod slot;
mod table;
mod time;
mod usage;
mod value;

use alloc::{ThinBytes, alloc_size, prefetch};

pub use changes::{Change, Changes, Event, KeyChange};
pub use db::{Keeper, MAX_PAGE_BYTES};
pub use defrag::{Defragmenter, Sweep};
pub use dict::{Dict, hash_bytes};
pub use keyspace::{Expiry, Garbage, Item, KeyMut, Keyspace, PREFETCH_KEYS, Record, Write};
pub use shard::{DbSize, Shard, ShardStats};
pub use sizes::SizedType;
pub use slot::{ShardId, Slot, SlotMap};
pub use time::UnixMillis;
pub use usage::TURNOVER_TICKS;
pub use value::{Collection, Stored, Str, Value, WrongType};

// The value types, and what they are made of.
pub mod bitmap;
pub mod hash;
pub mod hyperloglog;
pub mod list;
pub mod listpack;
pub mod set;
pub mod sketch;
pub mod sorted_set;
pub mod stream;
