//! The envelope of a DUMP payload: the records, the RDB version, and a checksum of both.

use crc::{CRC_64_REDIS, Crc};

use crate::VERSION;

const CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_REDIS);

/// Completes a payload that holds these records.
pub fn seal(mut records: Vec<u8>) -> Vec<u8> {
    records.extend(VERSION.to_le_bytes());
    records.extend(CRC.checksum(&records).to_le_bytes());
    records
}

/// The records of a payload, unless it is damaged or from a later version.
pub fn open(payload: &[u8]) -> Option<&[u8]> {
    let (checked, checksum) = payload.split_last_chunk()?;
    let (records, version) = checked.split_last_chunk()?;
    let intact = CRC.checksum(checked) == u64::from_le_bytes(*checksum);
    (intact && u16::from_le_bytes(*version) <= VERSION).then_some(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_payload_is_the_one_that_redis_writes() {
        assert_eq!(seal(Vec::new()), b"\x0e\x00/\xc0\x84?\\L\xb6\xab");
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
