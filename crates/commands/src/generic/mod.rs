//! Commands for keys of any type, and for whole databases.

mod database;
mod dump;
pub(crate) mod expire;
mod listing;
mod object;
pub(crate) mod presence;
mod transfer;

use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::GENERIC,
    commands: &[
        database::COMMANDS,
        dump::COMMANDS,
        expire::COMMANDS,
        listing::COMMANDS,
        object::COMMANDS,
        presence::COMMANDS,
        transfer::COMMANDS,
    ],
};
