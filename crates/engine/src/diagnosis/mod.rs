//! MONITOR and LATENCY.

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
