//! Targets that go through the engine, as a client's requests do.

use slotwise_resp::split_args;

use crate::lines;
use crate::server::Server;

/// Reads and edits the key `k`, whatever its type.
const WORKOUT: &str = "DEBUG DIGEST-VALUE k; COPY k copy; MEMORY USAGE k; SORT k ALPHA; \
    PFCOUNT k; PFADD k a; PFMERGE k copy; APPEND k a; \
    LRANGE k 0 -1; LINSERT k BEFORE a b; LSET k -1 a; LREM k -1 a; RPUSH k a; LPOP k 3; \
    LTRIM k 1 -2; SMEMBERS k; SRANDMEMBER k -3; SADD k 1 a; SPOP k 2; SINTER k copy; \
    HGETALL k; HRANDFIELD k -3; HTTL k FIELDS 1 a; HSET k a 1; HEXPIRE k 9 FIELDS 1 a; HDEL k a b; \
    ZRANGE k 0 -1 WITHSCORES; ZRANGE k + - BYLEX REV; ZADD k 1 a; ZRANK k a; ZPOPMIN k 2; \
    GEOSEARCH k FROMLONLAT 0 0 BYRADIUS 20000 km; XINFO STREAM k FULL; XINFO GROUPS k; \
    XREVRANGE k + -; XREADGROUP GROUP g c STREAMS k >; XREADGROUP GROUP g c STREAMS k 0; \
    XAUTOCLAIM k g d 0 0; XPENDING k g; XADD k * a 1; XDEL k 1-1; XTRIM k MAXLEN 1; \
    BF.ADD k a; BF.INFO k; BF.CARD k; CMS.INCRBY k a 1; CMS.QUERY k b; CMS.MERGE k 1 copy";

/// A value that was let in can be used, and what comes of that can be dumped and restored.
fn work_on_key(server: &mut Server) {
    WORKOUT.split(';').for_each(|line| drop(server.call_line(line)));
    if let Some(payload) = bulk(&server.call_line("DUMP k")) {
        let digest = server.call_line("DEBUG DIGEST-VALUE k");
        server.call_line("PERSIST k");
        let had_deadline = digest != server.call_line("DEBUG DIGEST-VALUE k");
        let reply = server.call(&[&b"RESTORE"[..], b"k", b"0", payload, b"REPLACE"]);
        assert_eq!(reply.escape_ascii().to_string(), "+OK\\r\\n");
        assert!(had_deadline || digest == server.call_line("DEBUG DIGEST-VALUE k"));
    }
}

pub fn bulk(reply: &[u8]) -> Option<&[u8]> {
    let header = lines(reply.strip_prefix(b"$")?).next()?;
    reply.get(header.len() + 2..)?.strip_suffix(b"\r\n")
}

/// The input is a payload without its checksum, for which zero may stand.
pub fn restore(input: &[u8]) {
    let mut server = Server::new(b"");
    if server.call(&[&b"RESTORE"[..], b"k", b"0", &[input, &[0; 8]].concat()]) == b"+OK\r\n" {
        work_on_key(&mut server);
    }
    server.finish();
}

pub fn rdb(input: &[u8]) {
    let mut server = Server::new(input);
    server.call_line("DEBUG RELOAD NOSAVE");
    server.call_line("DEBUG DIGEST");
    if let Some(key) = bulk(&server.call_line("RANDOMKEY")) {
        server.call(&[b"RENAME", key, b"k"]);
        work_on_key(&mut server);
    }
    server.finish();
}

/// These may rightly take for ever, or need more of a process than there is here.
const LEFT_OUT: [&str; 18] = [
    "bgrewriteaof",
    "bgsave",
    "client",
    "config",
    "debug",
    "eval",
    "eval_ro",
    "failover",
    "function",
    "migrate",
    "psync",
    "replconf",
    "replicaof",
    "save",
    "slaveof",
    "script",
    "shutdown",
    "sync",
];

pub fn is_left_out(words: &[Vec<u8>]) -> bool {
    let is_listed =
        |name: &Vec<u8>| LEFT_OUT.iter().any(|it| name.eq_ignore_ascii_case(it.as_bytes()));
    words.first().is_none_or(is_listed)
}

/// The input is commands, a line each.
pub fn commands(input: &[u8]) {
    let mut server = Server::new(b"");
    for words in lines(input).filter_map(split_args).filter(|words| !is_left_out(words)) {
        server.call(&words);
    }
    server.finish();
}

/// The input is rules, a line each. A user's description gives a user with that description.
pub fn acl(input: &[u8]) {
    let mut server = Server::new(b"");
    let rules: Vec<&[u8]> =
        [&b"ACL"[..], b"SETUSER", b"a"].into_iter().chain(lines(input)).collect();
    if server.call(&rules) == b"+OK\r\n" {
        for command in ["GET k", "MSET a 1 b 2", "PUBLISH c m", "SELECT 1", "SORT k BY w* GET #"] {
            server.call_line(&format!("ACL DRYRUN a {command}"));
        }
        let users = server.call_line("ACL LIST");
        let description = lines(&users).find_map(|line| line.strip_prefix(b"user a "));
        let description = description.expect("the user is listed").strip_suffix(b"\r");
        let words = description.expect("it is one line").split(|byte| *byte == b' ');
        server.call_line("ACL DELUSER a");
        server.call(&rules[..3].iter().copied().chain(words).collect::<Vec<_>>());
        let again = server.call_line("ACL LIST");
        assert_eq!(again.escape_ascii().to_string(), users.escape_ascii().to_string());
    }
    server.finish();
}

/// Each gives the arguments to a library that is written here.
pub const LIBRARY_CALLS: [&str; 7] = [
    "local v = cjson.decode(ARGV[1]) return {cjson.encode(v), cmsgpack.pack(v)}",
    "local v = {cmsgpack.unpack(ARGV[1])} return {cmsgpack.pack(unpack(v)), cjson.encode(v), v}",
    "return {cmsgpack.unpack_limit(ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]))}",
    "return {struct.size(ARGV[1]), struct.pack(unpack(ARGV))}",
    "return {struct.unpack(ARGV[1], ARGV[2], tonumber(ARGV[3]))}",
    "return {bit.tohex(ARGV[1], ARGV[2]), bit.rol(ARGV[1], ARGV[2]), bit.arshift(ARGV[1], ARGV[2])}",
    "return cjson.encode(ARGV)",
];

/// The first byte chooses a call, and the lines after it are the arguments. A byte that chooses
/// none has the rest compiled and analysed as a script, but not run.
pub fn lua(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let mut server = Server::new(b"");
    match LIBRARY_CALLS.get(usize::from(choice) % (LIBRARY_CALLS.len() + 1)) {
        Some(call) => {
            let words = [&b"EVAL"[..], call.as_bytes(), b"0"].into_iter().chain(lines(rest));
            server.call(&words.collect::<Vec<_>>())
        }
        None => server.call(&[b"SCRIPT", b"LOAD".as_slice(), rest]),
    };
    server.finish();
}
