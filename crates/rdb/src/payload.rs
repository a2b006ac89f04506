//! DUMP payloads: records, the RDB version, and a checksum of both.

use std::borrow::Cow;

use slotwise_store::{Collection, Item, Value};

use crate::strings::{Input, Output, Written};
use crate::{Cause, Checksum, Compression, Encoded, Format, Version, opcode, write};

/// Completes a payload of the records of [`write::function`].
pub fn seal(records: Vec<u8>) -> Vec<u8> {
    seal_as(records, Version::BASE)
}

fn seal_as(mut records: Vec<u8>, version: Version) -> Vec<u8> {
    records.extend(version.0.to_le_bytes());
    records.extend(Checksum::of(&records).value().to_le_bytes());
    records
}

/// The records of a payload, unless it is damaged or of an unknown version.
pub fn open(payload: &[u8]) -> Option<&[u8]> {
    unseal(payload).ok().map(|(records, _)| records)
}

fn unseal(payload: &[u8]) -> Result<(&[u8], Version), Cause> {
    let (checked, checksum) = payload.split_last_chunk().ok_or(Cause::WrongChecksum)?;
    let (records, version) = checked.split_last_chunk().ok_or(Cause::WrongChecksum)?;
    let version = Version(u16::from_le_bytes(*version));
    let checksum = u64::from_le_bytes(*checksum);
    // As in a file, zero says that there is none.
    if checksum != 0 && checksum != Checksum::of(checked).value() {
        Err(Cause::WrongChecksum)
    } else if version.is_known() {
        Ok((records, version))
    } else {
        Err(Cause::UnknownVersion(version))
    }
}

/// Whether some server that slotwise works with would refuse a payload for its version.
pub fn is_recent(payload: &[u8]) -> bool {
    let version = payload.last_chunk::<10>().map(|end| u16::from_le_bytes([end[0], end[1]]));
    version.map(Version) > Some(Version::BASE)
}

/// What DUMP answers: the value, in the oldest version that holds it.
pub fn dump(item: Item, compression: Compression) -> Vec<u8> {
    dump_in(item, compression, Version::NEWEST)
}

/// The value as Valkey 9 takes it, if that is not as [`dump`] gives it.
pub fn dump_for_valkey(item: Item, compression: Compression) -> Option<Vec<u8>> {
    let differs = matches!(item.value(), Some(Value::Hash(hash)) if hash.next_deadline().is_some());
    differs.then(|| dump_in(item, compression, Version::VALKEY_9))
}

fn dump_in(item: Item, compression: Compression, wanted: Version) -> Vec<u8> {
    let mut bytes = vec![0];
    let (format, version) =
        write::value_in(&mut Output { bytes: &mut bytes, compression }, item, wanted);
    bytes[0] = format as u8;
    seal_as(bytes, version)
}

/// The value in a payload, for a [`crate::Builder`].
pub fn value(payload: &[u8]) -> Result<Encoded<'_>, Cause> {
    let (records, version) = unseal(payload)?;
    let mut input = Input(records);
    let format = match input.byte()? {
        opcode::KEY_METADATA => return Err(crate::read::KEY_METADATA),
        code => Format::of(code, version)?,
    };
    Ok(Encoded { format, bytes: input.0, offset: 1 })
}

/// The sources in a payload of function libraries, up to and with the first fault among them.
pub fn libraries(payload: &[u8]) -> Option<impl Iterator<Item = Result<Cow<'_, [u8]>, Cause>>> {
    let mut input = Input(open(payload)?);
    Some(std::iter::from_fn(move || {
        let source = match input.byte().ok()? {
            opcode::FUNCTION => input.written().and_then(Written::to_cow),
            opcode::FUNCTION_PRE_GA => Err(crate::read::FUNCTION_PRE_GA),
            code => Err(Cause::UnknownType(code)),
        };
        Some(source.inspect_err(|_| input.0 = &[]))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_payload_is_the_one_that_redis_writes() {
        assert_eq!(seal_as(Vec::new(), Version::NEWEST), b"\x0e\x00/\xc0\x84?\\L\xb6\xab");
    }

    #[test]
    fn any_damage_is_noticed() {
        let payload = seal(b"records".into());
        assert_eq!(open(&payload), Some(&b"records"[..]));
        for at in 0..payload.len() {
            let mut damaged = payload.clone();
            damaged[at] ^= 1;
            assert_eq!((open(&damaged), open(&payload[..at])), (None, None));
        }
    }
}
