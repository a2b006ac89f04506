//! Serving the journal to replicas.

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
