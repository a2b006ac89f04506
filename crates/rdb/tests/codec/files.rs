//! Whole files, fed in pieces of any size.

use std::collections::BTreeMap;

use slotwise_rdb::{Builder, Cause, Checksum, Compression, Decoder, Error, Record, Version, write};

use crate::samples::{describe, keyspace, samples, tight};

/// A file of all the samples, in database 3.
pub fn sample_file(compression: Compression) -> Vec<u8> {
    let mut file = Vec::new();
    write::header(&mut file, Version::NEWEST);
    write::aux(&mut file, "redis-bits", "64");
    write::function(&mut file, b"source");
    write::select_db(&mut file, 3);
    write::db_sizes(&mut file, 25, 3);
    write::idle(&mut file, 70);
    write::frequency(&mut file, 9);
    let samples = samples();
    for item in samples.iter().map(|item| (item.key(), item)).collect::<BTreeMap<_, _>>().values() {
        write::item(&mut file, *item, compression, Version::NEWEST);
    }
    let checksum = Checksum::of(&file);
    write::end(&mut file, Some(checksum));
    file
}

/// A line for each record, and the offset of the end.
pub fn read(file: &[u8], chunk: usize) -> Result<(Vec<String>, u64), Error> {
    let (mut decoder, mut builder) = (Decoder::default(), Builder::new(&tight()));
    let (mut chunks, mut lines, mut keys) = (file.chunks(chunk), Vec::new(), keyspace());
    loop {
        match decoder.next_record()? {
            None => match chunks.next() {
                Some(chunk) => decoder.feed(chunk),
                None => decoder.finish(),
            },
            Some(Record::End) => break,
            Some(Record::Key(key)) => {
                builder.build(key.value)?.store(&mut keys.open(key.name), None);
                let value = keys.peek(key.name).map(describe).unwrap_or_default();
                let usage = (key.idle_seconds, key.frequency);
                let (db, name, deadline) = (key.db, key.name.escape_ascii(), key.deadline);
                lines.push(format!("{db} {name} {deadline:?} {usage:?} {value}"));
            }
            Some(Record::Aux { name, value }) => {
                lines.push(format!("{}={}", name.escape_ascii(), value.escape_ascii()));
            }
            Some(Record::Function(source)) => lines.push(source.escape_ascii().to_string()),
            Some(Record::DbSizes { db, keys, with_deadline }) => {
                lines.push(format!("{db} has {keys}, {with_deadline}"));
            }
            Some(Record::Notice(notice)) => lines.push(notice.to_string()),
        }
    }
    Ok((lines, decoder.offset()))
}

#[test]
fn a_file_reads_the_same_in_any_chunks_and_stops_at_its_end() {
    let samples = samples();
    let mut items: Vec<_> = samples.iter().collect();
    items.sort_by_key(|item| item.key());
    let mut expected = ["redis-bits=64", "source", "3 has 25, 3"].map(String::from).to_vec();
    for (at, item) in items.into_iter().enumerate() {
        let usage = if at == 0 { (Some(70), Some(9)) } else { (None, None) };
        let (name, deadline) = (item.key().escape_ascii(), item.deadline());
        expected.push(format!("3 {name} {deadline:?} {usage:?} {}", describe(item)));
    }
    for compression in [Compression::Off, Compression::Lzf] {
        let file = sample_file(compression);
        let preamble = [&file[..], b"*1\r\n$4\r\nPING\r\n"].concat();
        for chunk in [1, 7, 1000, usize::MAX] {
            assert_eq!(read(&preamble, chunk), Ok((expected.clone(), file.len() as u64)));
        }
    }
}

#[test]
fn a_cut_or_changed_file_is_refused() {
    let file = sample_file(Compression::Lzf);
    for at in (0..file.len()).step_by(13).chain(file.len() - 10..file.len()) {
        let error = read(&file[..at], 512).unwrap_err();
        assert!(error.cause == Cause::Truncated && error.offset <= at as u64, "{error}");
        let mut changed = file.clone();
        changed[at] ^= 4;
        assert!(read(&changed, 512).is_err(), "a change at {at}");
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let cases: [(&[u8], &str); 9] = [
        (b"*1\r\n$4\r\nPING", "at offset 0: this is not an RDB file"),
        (b"REDIS0015", "RDB version 15 is unknown"),
        (b"REDIS0080", "RDB version 80 is unknown"),
        (b"VALKEY081", "RDB version 81 is unknown"),
        (b"REDIS0014\xfe\0\x40", "at offset 11: record type 64 is unknown"),
        (b"VALKEY080\x18", "record type 24 is unknown"),
        (b"VALKEY080\xf3", "imported slots"),
        (
            b"REDIS0014\x1c\x01k\x01\0\0\x03\x01x",
            "at offset 12: slotwise cannot load a value of the type array",
        ),
        (b"REDIS0014\x07\x01k\x81\xbd\xe7-\xa2\xbb\x1e\xb4\0\x02\x01\0", "vectorset (revision 0)"),
    ];
    for (file, expected) in cases {
        let message = read(file, 3).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn rare_records_are_understood() {
    let module_data = b"\xf7\x81\xbd\xe7-\xa2\xbb\x1e\xb4\x03\x02\x02\x03abcd\x05\x01x\0";
    let (slot_sizes, in_seconds) = (b"\xf4\x40\x80\x01\0", b"\xfd\x02\0\0\0\0\x01k\x01v");
    let producers = b"\x1a\x01s\0\0\0\0\0\0\0\0\0\0\x01\x01\x01\x01p\x01\x01i\x01\x01\x01\0";
    let no_checksum = b"\xff\0\0\0\0\0\0\0\0";
    let file = [b"REDIS0013", &module_data[..], slot_sizes, in_seconds, producers, no_checksum];
    let expected = [
        "skipped the auxiliary data of the module type vectorset (revision 3)",
        "0 k Some(UnixMillis(2000)) (None, None) v",
        "0 s None (None, None) (0-0, 0-0, 0)",
        "skipped the idempotent producers of the stream \"s\"",
    ];
    assert_eq!(read(&file.concat(), 1).unwrap().0, expected);
    assert_eq!(read(b"REDIS0004\xff", 1), Ok((Vec::new(), 10)));
}
