//! This node as a member of a cluster.

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
