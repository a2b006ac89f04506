//! Which node serves a key, and moving keys between nodes.

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
