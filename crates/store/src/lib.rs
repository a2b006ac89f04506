//! One shard's data: the keyspace and the value types.

pub mod bitmap;
pub mod hyperloglog;
pub mod listpack;
