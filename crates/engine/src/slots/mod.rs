//! Which node serves a key, and moving keys between nodes.

#![allow(dead_code, unused_imports, reason = "the bus is about to use it")]

mod keys;
mod view;

use view::LatestView;
pub(crate) use view::{Endpoint, NodeRef, View};

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];

/// What all cores share about slots, besides the view in the policy.
#[derive(Default)]
pub(crate) struct Slots {
    latest: LatestView,
}
