//! Following a primary.

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
