//! Makes many cores behave like one Redis.
//!
//! A [`Core`] turns its connections' input into *rounds* (`plan`), has each round stamped into one
//! order that all shards keep (`order`), runs commands on the shards that it holds (`exec`), and
//! puts the replies together (`round`). It touches no socket, thread or clock: those are behind
//! [`Io`] and [`System`], so one thread can run many cores from a seed.

#![forbid(unsafe_code)]

mod acl;
mod audit;
mod blocking;
mod chores;
mod client;
mod cluster;
mod commands;
mod core;
mod diagnosis;
mod eviction;
mod exec;
mod hotkeys;
mod journal;
mod key_table;
mod ledger;
mod loading;
mod memory;
mod message;
mod metrics;
mod offline;
mod order;
mod plan;
mod primary;
mod pubsub;
mod rates;
mod registry;
mod replica;
mod restrictions;
mod round;
mod saving;
mod scripting;
mod shared;
mod slots;
mod snapshot;
mod stats;
mod system;
mod tracking;
mod transaction;

pub use acl::Access;
pub use client::Connection;
pub use cluster::{BusHost, BusWork, CorePorts, bus_port};
pub use commands::command_page;
pub use journal::{AofStatus, BaseOrder, Extract, Failure, Kept, Milestone, Position, Replay};
pub use loading::{LoadError, Loader, Source};
pub use message::Message;
pub use metrics::{Reading, page_without_reading};
pub use primary::{Chunks, Relay};
pub use replica::{LinkState, LinkStatus, Upstream};
pub use shared::Shared;
pub use slots::{Fault, Receipt, Route, Shipment};
pub use slotwise_script::STACK_SIZE;
pub use snapshot::Snapshot;
pub use system::{Identity, Io, Peer, SocketId, System, Usage};

pub use crate::core::Core;

/// The version of Redis whose behaviour this is. Clients choose features by it.
pub const REDIS_VERSION: &str = "8.8.0";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How the name of each temporary file starts, so that those which a crash leaves can be found. At
/// least twenty random letters and digits follow.
pub const TEMPORARY_PREFIX: &str = "temp-slotwise-";
