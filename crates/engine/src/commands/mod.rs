//! The commands that concern connections and the server, rather than data.

mod client;
mod command;
mod config;
mod connection;
mod debug;
mod digest;
mod docs;
mod help;
mod info;
mod server;

pub(crate) use client::{OWN, describe_client, on_or_off};
pub(crate) use debug::DEBUGGING;
pub use docs::command_page;
pub(crate) use help::help_for;
pub(crate) use info::info_text;
use slotwise_commands::{Family, Group};

use crate::registry::Handler;
use crate::{journal, pubsub, saving, scripting, tracking, transaction};

pub(crate) const ON_ALL_NODES: &[&str] =
    &["request_policy:all_nodes", "response_policy:all_succeeded"];

pub(crate) const FAMILIES: &[Family<Handler>] = &[
    Family {
        group: Group::CONNECTION,
        commands: &[connection::COMMANDS, client::COMMANDS, tracking::COMMANDS],
    },
    Family {
        group: Group::SERVER,
        commands: &[
            command::COMMANDS,
            config::COMMANDS,
            debug::COMMANDS,
            &[info::INFO],
            journal::COMMANDS,
            saving::COMMANDS,
            crate::memory::COMMANDS,
            server::COMMANDS,
            crate::hotkeys::COMMANDS,
            crate::diagnosis::COMMANDS,
            &[crate::slots::MIGRATE],
            crate::replica::COMMANDS,
            crate::primary::COMMANDS,
            crate::acl::COMMANDS,
        ],
    },
    crate::cluster::FAMILY,
    pubsub::FAMILY,
    scripting::FAMILY,
    transaction::FAMILY,
];
