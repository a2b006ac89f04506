//! Users and what they may do.

mod redact;

pub(crate) use redact::redacted;

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];
