//! Strings.

mod counter;
mod get;
mod increx;
mod lcs;
mod many;
mod options;
mod range;
mod set;

use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::STRING,
    commands: &[
        counter::COMMANDS,
        get::COMMANDS,
        increx::COMMANDS,
        lcs::COMMANDS,
        many::COMMANDS,
        range::COMMANDS,
        set::COMMANDS,
    ],
};

const READS_VALUE: &[KeySpec] = &[KeySpec::at(1, RO | ACCESS)];
const READS_AND_UPDATES: &[KeySpec] = &[KeySpec::at(1, RW | ACCESS | UPDATE)];
