//! The Redis Cluster bus and nodes.conf, with no I/O.
//!
//! A [`Topology`] describes a cluster as one node sees it, and gives the replies of CLUSTER and the
//! text of nodes.conf. A [`Bus`] keeps one up to date by exchanging [`packet`]s with other nodes.

#![forbid(unsafe_code)]

mod bus;
mod conf;
mod node;
pub mod packet;
mod render;
mod slot_set;
mod topology;

pub use bus::{
    Action, Bus, Failover, LinkId, Options, Published, Refusal, Replication, Revision, SlotChange,
};
pub use conf::ConfError;
pub use node::{Address, Epoch, MAX_LABEL_LEN, Node, NodeFlags, NodeId};
pub use render::{EndpointKind, Viewer};
pub use slot_set::SlotSet;
pub use topology::{Opening, Topology};

/// How far above its clients' port a node's bus listens, unless it is told otherwise.
pub const BUS_PORT_OFFSET: u16 = 10000;
