//! Lists.

mod edit;
mod pop;
mod push;
mod read;
mod transfer;

use slotwise_store::list::{End, List};
use slotwise_store::listpack::Element;

use crate::index::resolve_range;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::LIST,
    commands: &[edit::COMMANDS, pop::COMMANDS, push::COMMANDS, read::COMMANDS, transfer::COMMANDS],
};

/// Reads `LEFT` or `RIGHT`.
fn parse_end(args: &mut Args) -> Result<End> {
    match args.keyword().ok_or(Error::SYNTAX)?.as_str() {
        "LEFT" => Ok(End::Head),
        "RIGHT" => Ok(End::Tail),
        _ => Err(Error::SYNTAX),
    }
}

/// Reads a number whose sign names the end to start from.
fn parse_directed(args: &mut Args) -> Result<(End, usize)> {
    let number = args.integer_in(-i64::MAX..=i64::MAX)?;
    Ok((if number < 0 { End::Tail } else { End::Head }, number.unsigned_abs() as usize))
}

/// The element that `index` names, counting from the tail if it is negative.
fn resolve_index(index: i64, len: usize) -> Option<usize> {
    let index = if index < 0 { index + len as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < len)
}

/// Replies with up to `count` elements as bulk strings, after the first `skip` from one end.
#[inline]
fn reply_elements(reply: &mut Reply, list: &List, from: End, skip: usize, count: usize) {
    list.for_each(from, skip, count, |element| match element {
        Element::Bytes(bytes) => reply.bulk(bytes),
        Element::Int(integer) => reply.bulk_integer(integer),
    });
}
