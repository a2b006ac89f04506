//! The commands that concern connections and the server, rather than data.

mod config;
mod connection;
mod help;

pub(crate) use help::help_for;
use slotwise_commands::{Family, Group};

use crate::registry::Handler;
use crate::{scripting, transaction};

pub(crate) const FAMILIES: &[Family<Handler>] = &[
    Family { group: Group::CONNECTION, commands: &[connection::COMMANDS] },
    Family { group: Group::SERVER, commands: &[config::COMMANDS] },
    scripting::FAMILY,
    transaction::FAMILY,
];
