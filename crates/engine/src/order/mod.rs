//! The one order in which all shards run rounds, and in which effects leave the server.

mod decree;
mod dock;
mod gate;
mod sequencer;
mod shard_set;
mod stage;

pub(crate) use decree::Decrees;
pub(crate) use dock::{Dock, Job, Lane, Next};
pub(crate) use gate::{Gate, GateQueue, GateTurn, Holder};
pub(crate) use sequencer::{Claim, Sequencer, Stamp};
pub(crate) use shard_set::ShardSet;
pub(crate) use stage::{RoundNumber, Stage};
