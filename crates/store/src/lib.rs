//! One shard's data: the keyspace and the value types.

pub mod listpack;
