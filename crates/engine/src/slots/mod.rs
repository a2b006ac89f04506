//! Which node serves a key, and moving keys between nodes.
//!
//! Planning judges each request by the *view* of the cluster (`locate`). Only in a slot that is on
//! the move does the answer depend on which keys exist, and that is decided on the slot's shard,
//! just before the command runs (`open`).

mod commands;
mod departure;
mod locate;
mod migrate;
mod open;
mod plan;
mod script;
mod stats;
mod trim;
mod view;

pub(crate) use commands::COMMANDS;
pub(crate) use locate::{Placement, Refusal};
use migrate::Migrations;
pub use migrate::{Fault, Receipt, Route, Shipment};
pub(crate) use migrate::{MIGRATE, is_migrate};
pub(crate) use script::Confinement;
pub(crate) use stats::{Metrics, SlotLoads};
pub(crate) use trim::find_foreign;
use view::LatestView;
pub(crate) use view::{Endpoint, NodeRef, View};

/// What all cores share about slots, besides the view in the policy.
#[derive(Default)]
pub(crate) struct Slots {
    latest: LatestView,
    migrations: Migrations,
}
