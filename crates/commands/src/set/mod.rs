//! Sets.

mod algebra;
mod read;
mod write;

use slotwise_store::set::Set;

use crate::prelude::*;

pub const FAMILY: Family =
    Family { group: Group::SET, commands: &[algebra::COMMANDS, read::COMMANDS, write::COMMANDS] };

fn reply_members(reply: &mut Reply, set: Option<&Set>) {
    reply.set(set.map_or(0, Set::len));
    if let Some(set) = set {
        set.iter().for_each(|member| reply.bulk(member));
    }
}
