//! Snapshots and DUMP payloads. Most inputs are refused, so a server is made only for the others.

use slotwise_rdb::{Builder, Decoder, Error, Record, payload};

use crate::replies::bulks;
use crate::server::{SETTINGS, Server};

/// A few bytes can ask for a filter of 512 MiB, which would take all the time.
const MAX_CHECKED_BYTES: usize = 64 << 10;

/// Commands that read and edit the key `k`, if it has this TYPE.
fn workout(kind: &[u8]) -> &'static str {
    match kind.trim_ascii() {
        b"+string" => "PFCOUNT k; PFADD k a; PFMERGE k copy; PFDEBUG TODENSE k; APPEND k a",
        b"+list" => {
            "SORT k ALPHA; LRANGE k 0 -1; LPOS k a RANK -1; LINSERT k BEFORE a b; LSET k -1 a; \
             LREM k -1 a; RPUSH k a; LPOP k 3; LTRIM k 1 -2"
        }
        b"+set" => "SMEMBERS k; SRANDMEMBER k -3; SADD k 1 a; SPOP k 2; SINTER k copy",
        b"+hash" => {
            "HGETALL k; HRANDFIELD k -3; HTTL k FIELDS 1 a; HSET k a 1; HEXPIRE k 9 FIELDS 1 a; \
             HSCAN k 0; HDEL k a b"
        }
        b"+zset" => {
            "ZRANGE k 0 -1 WITHSCORES; ZRANGE k + - BYLEX REV; ZADD k 1 a; ZRANK k a; ZPOPMIN k 2; \
             ZUNIONSTORE k 2 k copy; GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 20000 km"
        }
        b"+stream" => {
            "XINFO STREAM k FULL; XINFO GROUPS k; XINFO CONSUMERS k g; XREVRANGE k + -; \
             XREADGROUP GROUP g c STREAMS k >; XREADGROUP GROUP g c STREAMS k 0; \
             XPENDING k g - + 9; XAUTOCLAIM k g d 0 0; XPENDING k g; XADD k * a 1; XDEL k 1-1; \
             XGROUP DELCONSUMER k g c; XTRIM k MAXLEN 1; XINFO GROUPS k"
        }
        _ => {
            "BF.MADD k a b c; BF.INFO k; BF.CARD k; CMS.INCRBY k a 1; CMS.QUERY k b; \
             CMS.MERGE k 1 copy; CMS.INFO k"
        }
    }
}

pub fn is_small(server: &mut Server, key: &[u8]) -> bool {
    let usage = server.call(&[b"MEMORY", &b"USAGE"[..], key]);
    let usage = String::from_utf8_lossy(&usage);
    usage.trim_matches([':', '\r', '\n']).parse().is_ok_and(|it: usize| it <= MAX_CHECKED_BYTES)
}

/// A key's DUMP restores to the same value.
pub fn check_dump(server: &mut Server, key: &[u8]) {
    if !is_small(server, key) {
        return;
    }
    server.call(&[b"PERSIST", key]);
    let digest = |server: &mut Server| server.call(&[b"DEBUG", &b"DIGEST-VALUE"[..], key]);
    let before = digest(server);
    if let [payload] = bulks(&server.call(&[b"DUMP", key]))[..] {
        let reply = server.call(&[b"RESTORE", key, b"0", payload, b"REPLACE"]);
        assert!(!reply.starts_with(b"-ERR"), "{}", reply.escape_ascii());
        assert_eq!(digest(server), before);
    }
}

/// A value that was let in can be used, and what comes of that can be dumped and restored.
fn work_on_key(server: &mut Server) {
    if is_small(server, b"k") {
        server.call_line("COPY k copy");
        let commands = workout(&server.call_line("TYPE k"));
        commands.split(';').for_each(|line| drop(server.call_line(line)));
        check_dump(server, b"k");
        check_dump(server, b"copy");
    }
}

/// The input is a payload without its checksum, for which zero may stand.
pub fn restore(input: &[u8]) {
    let payload = [input, &[0; 8]].concat();
    if payload::value(&payload).is_ok_and(|value| Builder::new(&SETTINGS).build(value).is_ok()) {
        let mut server = Server::new(b"");
        server.call(&[&b"RESTORE"[..], b"k", b"0", &payload]);
        work_on_key(&mut server);
        server.finish();
    }
}

/// Where each record of a file ends, when it is fed in pieces of this size.
fn record_ends(file: &[u8], size: usize) -> Result<Vec<u64>, Error> {
    let (mut decoder, mut builder) = (Decoder::default(), Builder::new(&SETTINGS));
    let (mut pieces, mut ends) = (file.chunks(size), Vec::new());
    decoder.ignore_checksum();
    loop {
        match decoder.next_record()? {
            Some(Record::End) => return Ok(ends),
            Some(record) => {
                if let Record::Key(key) = record {
                    builder.build(key.value)?;
                }
                ends.push(decoder.offset());
            }
            None => match pieces.next() {
                Some(piece) => decoder.feed(piece),
                None => decoder.finish(),
            },
        }
    }
}

/// The input is a snapshot with any checksum. It reads the same however it is split.
pub fn rdb(input: &[u8]) {
    let whole = record_ends(input, usize::MAX);
    assert_eq!(whole, record_ends(input, 1 + input.len() / 5));
    if whole.is_ok() {
        let mut server = Server::new(input);
        server.call_line("DEBUG RELOAD NOSAVE");
        if let Some(key) = bulks(&server.call_line("KEYS *")).into_iter().min() {
            server.call(&[b"RENAME", key, b"k"]);
            work_on_key(&mut server);
        }
        server.finish();
    }
}
