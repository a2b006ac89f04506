//! Targets that go through the engine, as a client's requests do.

use std::time::Duration;

use slotwise_resp::split_args;

use crate::lines;
use crate::replies::bulks;
use crate::server::Server;
use crate::values::check_dump;

/// These may rightly take for ever, or need more of a process than there is here.
const LEFT_OUT: &str = "bgrewriteaof bgsave config debug failover function migrate psync \
    replconf replicaof save slaveof script shutdown sync";
/// A script with none of these comes to an end.
const LOOPS: [&str; 5] = ["for", "function", "loadstring", "repeat", "while"];
/// The time between two commands, so that keys expire and entries grow idle.
const PAUSE: Duration = Duration::from_millis(300);

pub fn is_left_out(words: &[Vec<u8>]) -> bool {
    let Some(name) = words.first() else { return true };
    let is_any = |names: &str| names.split(' ').any(|it| name.eq_ignore_ascii_case(it.as_bytes()));
    let may_loop = |script: &Vec<u8>| {
        let script = String::from_utf8_lossy(script);
        LOOPS.iter().any(|word| script.contains(word))
    };
    is_any(LEFT_OUT)
        || is_any("client") && words.get(1).is_some_and(|it| it.eq_ignore_ascii_case(b"pause"))
        || is_any("eval eval_ro") && words.get(1).is_some_and(may_loop)
}

/// The input is commands, a line each. Whatever they store can be dumped and restored.
pub fn commands(input: &[u8]) {
    let mut server = Server::new(b"");
    for words in lines(input).filter_map(split_args).filter(|words| !is_left_out(words)) {
        server.call(&words);
        server.wait(PAUSE);
    }
    server.call_line("RESET");
    for key in bulks(&server.call_line("KEYS *")) {
        check_dump(&mut server, key);
    }
    server.finish();
}

/// The input is an ACL file, or else rules for the user `a`, a line each. Users that are saved and
/// loaded again have the same description and the same rights.
pub fn acl(input: &[u8]) {
    const OK: &[u8] = b"+OK\r\n";
    const REQUESTS: [&str; 5] = ["GET k", "MSET a 1 b 2", "PUBLISH c m", "SELECT 1", "ACL LIST"];
    let observe = |server: &mut Server| {
        let verdicts = REQUESTS.map(|it| server.call_line(&format!("ACL DRYRUN a {it}")));
        let users = server.call_line("ACL LIST").escape_ascii().to_string();
        // Once it is loaded, `~*` takes the place of the patterns before it.
        (verdicts, Some(users).filter(|_| !input.contains(&b'%') || !input.contains(&b'*')))
    };
    let mut server = Server::new(input);
    let rules: Vec<&[u8]> =
        [&b"ACL"[..], b"SETUSER", b"a"].into_iter().chain(lines(input)).collect();
    let is_defined = server.call(&rules) == OK || server.call_line("ACL LOAD") == OK;
    if is_defined && server.call_line("ACL SAVE") == OK {
        let before = observe(&mut server);
        let reply = server.call_line("ACL LOAD");
        assert!(!reply.starts_with(b"-ERR"), "{}", reply.escape_ascii());
        assert_eq!(observe(&mut server), before);
    }
    server.finish();
}
