//! The log's levels and destinations, and what it hides.

use std::fs;
use std::os::unix::net::UnixDatagram;

use slotwise_testkit::Client;
use tempfile::TempDir;

use super::{receive, start_with_debug, wait_for_text};
use crate::{assert_serves, start};

fn log(client: &mut Client, level: &str, text: &str) {
    let script = format!("redis.log(redis.LOG_{level}, ARGV[1])");
    client.require(&["EVAL", &script, "0", text]).unwrap();
}

#[test]
fn each_level_lets_through_what_is_at_least_as_severe() {
    let server = start(&[]);
    let mut client = server.client();
    let levels = [("DEBUG", '.'), ("VERBOSE", '-'), ("NOTICE", '*'), ("WARNING", '#')];
    for (index, setting) in ["debug", "verbose", "notice", "warning", "nothing"].iter().enumerate()
    {
        client.ok(&format!("CONFIG SET loglevel {setting}"));
        for (severity, (level, mark)) in levels.into_iter().enumerate() {
            let text = format!("{level} under {setting}");
            log(&mut client, level, &text);
            assert_eq!(server.log().contains(&format!(" {mark} {text}\n")), severity >= index);
        }
    }
}

#[test]
fn the_file_is_begun_anew_once_it_has_been_rotated() {
    let server = start(&["--logfile", "server.log"]);
    let (file, old) = (server.dir().join("server.log"), server.dir().join("server.log.1"));
    wait_for_text(&file, "Ready to accept connections");
    fs::rename(&file, &old).unwrap();
    log(&mut server.client(), "NOTICE", "after");
    assert!(fs::read_to_string(file).unwrap().ends_with("* after\n"));
    assert!(!fs::read_to_string(old).unwrap().contains("* after"));
}

#[test]
fn syslog_gets_each_line_and_may_come_go_or_stall() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("log");
    let flags =
        "--syslog-enabled yes --syslog-ident cache --syslog-facility local3 --syslog-socket";
    let server = start(&Vec::from_iter(flags.split(' ').chain(path.to_str())));
    let mut client = server.client();
    for (level, priority) in [("WARNING", 156), ("NOTICE", 157)] {
        let daemon = UnixDatagram::bind(&path).unwrap();
        log(&mut client, level, "two\nlines");
        let message = receive(&daemon, "two");
        let (start, end) = message.split_at("<156>Jan  1 00:00:00".len());
        assert!(start.starts_with(&format!("<{priority}>")), "{message}");
        assert_eq!(end, format!(" cache[{}]: two\\nlines", server.pid()));
        log(&mut client, level, &"é".repeat(300_000));
        assert!((8190..=8192).contains(&receive(&daemon, "é").len()));
        // The socket's queue is shorter than this, and nobody reads it.
        client.call("EVAL \"for n = 1, 2000 do redis.log(redis.LOG_NOTICE, 'more') end\" 0");
        fs::remove_file(&path).unwrap();
    }
    assert_serves(&mut client);
    assert!(server.log().contains("two\\nlines"));
}

#[test]
fn keys_can_be_hidden_from_the_log() {
    let server =
        start_with_debug(&["--shards", "1", "--rdbcompression", "no", "--rdbchecksum", "no"]);
    let (mut client, file) = (server.client(), server.dir().join("dump.rdb"));
    client.ok("MSET private1 v private2 v");
    client.ok("SAVE");
    let mut snapshot = fs::read(&file).unwrap();
    // The file now has one key twice.
    let name = snapshot.windows(8).position(|bytes| bytes == b"private2").unwrap();
    snapshot[name + 7] = b'1';
    fs::write(&file, snapshot).unwrap();
    for (setting, is_shown) in [("yes", false), ("no", true)] {
        client.ok(&format!("CONFIG SET hide-user-data-from-log {setting}"));
        assert!(client.call("DEBUG RELOAD NOSAVE").error().starts_with("ERR"));
        assert!(server.log().contains("Cannot load"));
        assert_eq!(server.log().contains("private"), is_shown);
    }
}
