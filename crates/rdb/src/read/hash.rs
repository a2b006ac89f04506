//! Builds hashes, with or without deadlines.
//!
//! A field whose deadline has passed is kept, for the keyspace to reclaim as it does any other.

use slotwise_store::hash::{Hash, Limits};
use slotwise_store::listpack::Listpack;
use slotwise_store::{Expiry, UnixMillis};

use super::packed::{REPEATED, check_groups};
use crate::error::ensure;
use crate::strings::Input;
use crate::{Cause, Format};

/// The latest deadline that Redis can load, in the year 10889. Valkey allows later ones.
const MAX_DEADLINE: i64 = (1 << 48) - 1;
const BAD_DEADLINE: Cause = Cause::Damaged("a hash field has an impossible deadline");

/// A deadline as Redis writes it, where zero is none.
fn expiry(millis: Option<i64>) -> Result<Expiry, Cause> {
    match millis {
        Some(0) => Ok(Expiry::Never),
        Some(millis @ 1..=MAX_DEADLINE) => Ok(Expiry::At(UnixMillis(millis))),
        _ => Err(BAD_DEADLINE),
    }
}

pub(super) fn from_pairs(pack: Listpack, limits: Limits) -> Result<Hash, Cause> {
    check_groups(&pack, 2).map(|()| Hash::from_listpack(&pack, limits))
}

pub(super) fn from_triples(pack: Listpack, limits: Limits) -> Result<Hash, Cause> {
    check_groups(&pack, 3)?;
    let (mut elements, mut fields) = (pack.iter(), Vec::new());
    while let Some([name, value, deadline]) = elements.next_group() {
        fields.push((name, value, expiry(deadline.as_int())?));
    }
    // A field goes before those with the same deadline, so this keeps their order.
    let timed = fields.iter().take_while(|field| field.2 != Expiry::Never).count();
    fields[..timed].reverse();
    let mut hash = Hash::default();
    hash.reserve(fields.len(), limits);
    hash.make_timed();
    for (name, value, expiry) in fields {
        hash.set(&name.text(), &value.text(), expiry, limits);
    }
    Ok(hash)
}

/// Any of the formats that list the fields one by one.
pub(super) fn from_fields(
    input: &mut Input,
    format: Format,
    [first, second]: &mut [Vec<u8>; 2],
    limits: Limits,
) -> Result<Hash, Cause> {
    // Deadlines count from one before the earliest, which leaves zero to mean none.
    let origin = if format == Format::TimedHash { input.time()?.0.saturating_sub(1) } else { 0 };
    let (count, mut hash) = (input.count()?, Hash::default());
    hash.reserve(count, limits);
    for _ in 0..count {
        let has_prefix = matches!(format, Format::DraftTimedHash | Format::TimedHash);
        let prefix = if has_prefix { input.length()? } else { 0 };
        let (name, value) = (input.string(first)?, input.string(second)?);
        let expiry = match (format, prefix) {
            (Format::ValkeyTimedHash, _) => match input.time()?.0 {
                -1 => Expiry::Never,
                ..0 => return Err(BAD_DEADLINE),
                millis => Expiry::At(UnixMillis(millis.clamp(1, MAX_DEADLINE))),
            },
            (_, 0) => Expiry::Never,
            (_, later) => expiry(origin.checked_add_unsigned(later))?,
        };
        ensure(hash.set(name, value, expiry, limits), REPEATED)?;
    }
    Ok(hash)
}
