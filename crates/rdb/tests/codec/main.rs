//! Values and files, written and read back whole or damaged.

mod damage;
mod files;
mod samples;

use slotwise_config::Settings;
use slotwise_rdb::{Builder, Cause, Checksum, Compression, Loaded, Version, payload};
use slotwise_store::{Item, Keyspace, Value};

use crate::samples::{describe, keyspace, samples, tight};

/// A payload of these records.
fn seal(records: &[u8], version: u16) -> Vec<u8> {
    let checked = [records, &version.to_le_bytes()].concat();
    [&checked[..], &Checksum::of(&checked).value().to_le_bytes()].concat()
}

/// The records and the version of a payload.
fn unseal(payload: &[u8]) -> (&[u8], u16) {
    let (records, version) = payload[..payload.len() - 8].split_last_chunk().unwrap();
    (records, u16::from_le_bytes(*version))
}

/// Stores a payload's value under the key `k`.
fn restore<'a>(
    keys: &'a mut Keyspace,
    payload: &[u8],
    settings: &Settings,
) -> Result<Item<'a>, Cause> {
    match Builder::new(settings).build(payload::value(payload)?).map_err(|error| error.cause)? {
        Loaded::Empty => return Err(Cause::Damaged("empty")),
        loaded => loaded.store(&mut keys.open(b"k"), None),
    }
    Ok(keys.peek(b"k").unwrap())
}

fn encoding(item: Item) -> &'static str {
    item.value().map_or("raw", Value::encoding)
}

#[test]
fn every_value_comes_back_in_its_form() {
    let (mut keys, settings) = (keyspace(), tight());
    for item in samples().iter() {
        for compression in [Compression::Off, Compression::Lzf] {
            let back = restore(&mut keys, &payload::dump(item, compression), &settings).unwrap();
            assert_eq!((describe(back), encoding(back)), (describe(item), encoding(item)));
        }
    }
}

#[test]
fn a_loaded_value_follows_the_settings() {
    let (mut keys, samples, roomy) = (keyspace(), samples(), Settings::default());
    let mut none = tight();
    none.list_max_listpack_size = 1;
    none.hash_max_listpack_value = 3;
    none.set_max_listpack_value = 3;
    none.zset_max_listpack_value = 3;
    none.set_max_intset_entries = 1;
    for (kind, packed, unpacked) in [
        ("set", "listpack", "hashtable"),
        ("ints", "intset", "hashtable"),
        ("sorted", "listpack", "skiplist"),
        ("hash", "listpack", "hashtable"),
        ("timed", "listpackex", "hashtable"),
        ("list", "quicklist", "quicklist"),
    ] {
        for (size, settings, expected) in [("large", &roomy, packed), ("small", &none, unpacked)] {
            let item = samples.peek(format!("{size} {kind}").as_bytes()).unwrap();
            let back =
                restore(&mut keys, &payload::dump(item, Compression::Lzf), settings).unwrap();
            assert_eq!((describe(back), encoding(back)), (describe(item), expected));
        }
    }
}

#[test]
fn a_value_takes_the_oldest_version_that_holds_it() {
    for item in samples().iter() {
        let expected = match item.key() {
            b"stream 1" => 11,
            b"small timed" | b"large timed" => 12,
            b"stream 2" => 14,
            _ => 10,
        };
        assert_eq!(unseal(&payload::dump(item, Compression::Off)).1, expected);
        assert_eq!(item.value().map_or(Version::BASE, Version::needed_by), Version(expected));
    }
}
