//! The replication stream, and the link to a primary, with no I/O.

#![forbid(unsafe_code)]

mod history;
pub mod link;

pub use history::{Backlog, History, ReplicationId, StreamPoint};
