//! Users and what they may do.

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
