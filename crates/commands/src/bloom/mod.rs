//! Bloom filters, with RedisBloom's syntax and replies. Like it, they publish no keyspace events.

mod read;
mod write;

use crate::prelude::*;

pub const FAMILY: Family =
    Family { group: Group::BLOOM, commands: &[read::COMMANDS, write::COMMANDS] };

const NOT_FOUND: Error = Error::new("ERR not found");
