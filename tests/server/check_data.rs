//! `--check-data`, and the snapshot from slotwise 0.1 that every version must open.

use std::fs;
use std::path::Path;
use std::process::Command;

use slotwise_testkit::{Contents, Value, encode_lines};

use crate::{PROGRAM, start};

const SNAPSHOT: &[u8] = include_bytes!("../fixtures/every-type.rdb");

/// Whether the data can be loaded, and the report with single spaces.
fn check(path: &Path, flags: &[&str]) -> (bool, String) {
    let output = Command::new(PROGRAM).args(flags).arg("--check-data").arg(path).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.success(), text.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[track_caller]
fn assert_report((loads, report): (bool, String), should_load: bool, parts: &[&str]) {
    assert!(loads == should_load && parts.iter().all(|part| report.contains(part)), "{report}");
}

#[test]
fn the_old_snapshot_holds_what_its_commands_make() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("dump.rdb"), SNAPSHOT).unwrap();
    let servers = [start(&["--dir", dir.path().to_str().unwrap()]), start(&[])];
    let [mut loaded, mut fresh] = servers.each_ref().map(|server| server.client());
    let replies = fresh.pipeline(include_str!("../fixtures/every-type.commands").lines());
    assert_eq!(replies.iter().find(|reply| matches!(reply, Value::Error(_))), None);
    loaded.wait_for_info("loading", 0);
    let expected = Contents::of(&mut fresh);
    assert_eq!(expected.keys(), 19);
    Contents::of(&mut loaded).assert_same(&expected, "the fixture");
}

#[test]
fn a_snapshot_is_summed_up() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, SNAPSHOT).unwrap();
    let types = ["hash 4 ", "list 2 ", "set 3 ", "stream 1 ", "string 5 ", "zset 2 ", "total 19 "];
    assert_report(check(file.path(), &[]), true, &types);
    let facts = ["RDB version 14", "libraries: 1", "list db 0 \"long-list\""];
    assert_report(check(file.path(), &[]), true, &facts);
    let fewer = check(file.path(), &["--databases", "2"]);
    assert_report(fewer, false, &["total 18 ", "\"elsewhere\" is in database 5"]);
    fs::write(&file, &SNAPSHOT[..SNAPSHOT.len() - 1]).unwrap();
    let cut = format!("at offset {}: the data ends too soon", SNAPSHOT.len() - 9);
    assert_report(check(file.path(), &[]), false, &[&cut]);
    assert_report(check(&file.path().with_extension("gone"), &[]), false, &["No such file"]);
}

#[test]
fn all_that_cannot_be_loaded_is_listed() {
    let records: [&[u8]; 8] = [
        b"REDIS0014",
        b"\xf5\x0d#!js name=lib",
        b"\x1c\x05caf\xc3\xa9\x01\0\0\x03\x01x",
        b"\x02\x05twice\x02\x01a\x01a",
        b"\x02\x05empty\0",
        b"\xfc\x01\0\0\0\0\0\0\0\0\x03old\x01v",
        b"\0\x04last\x01v",
        b"\xff\0\0\0\0\0\0\0\0",
    ];
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, records.concat()).unwrap();
    let expected = [
        "a function library does not load",
        "at offset 31, in the key \"café\": slotwise cannot load a value of the type array",
        "\"twice\": damaged data",
        "\"empty\" has no members",
        "Expired keys: 1",
        "total 1 ",
    ];
    assert_report(check(file.path(), &[]), false, &expected);
}

#[test]
fn an_aof_is_replayed() {
    let dir = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(dir.path().join(name), bytes).unwrap();
    assert_report(check(dir.path(), &[]), false, &["0 AOF manifests"]);
    let later =
        encode_lines(["DEL words log", "SELECT 1", "XGROUP CREATE s g 0 MKSTREAM", "SET a b"]);
    write("a.manifest", b"file base.rdb seq 1 type b\nfile incr.aof seq 1 type i\n");
    write("base.rdb", SNAPSHOT);
    write("incr.aof", &later);
    let expected = ["3 commands", "set 2 ", "stream 1 ", "string 6 ", "total 19 "];
    assert_report(check(dir.path(), &[]), true, &expected);
    write("old.aof", &[SNAPSHOT, &later].concat());
    assert_report(check(&dir.path().join("old.aof"), &[]), true, &expected);
    write("a.2.incr.aof", &later);
    assert_report(check(dir.path(), &[]), true, &["a.2.incr.aof: it is not in the manifest"]);
    write("long.rdb", &[SNAPSHOT, b"extra"].concat());
    assert_report(check(&dir.path().join("long.rdb"), &[]), true, &["5 bytes after its end"]);

    write("incr.aof", &later[..later.len() - 1]);
    assert_report(check(dir.path(), &[]), true, &["2 commands", "ends within a command"]);
    assert_report(check(dir.path(), &["--aof-load-truncated", "no"]), false, &["within a command"]);
    write("incr.aof", &encode_lines(["JSON.SET doc $ 1", "LPUSH text a", "SET a b"]));
    let expected =
        ["0: \"JSON.SET\" fails: ERR unknown command 'JSON.SET'", "WRONGTYPE", "total 20 "];
    assert_report(check(dir.path(), &[]), false, &expected);
}

#[test]
fn an_aof_is_judged_as_a_server_would() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let judge = |lines: &[&str], flags: &[&str]| {
        fs::write(&file, encode_lines(lines)).unwrap();
        check(file.path(), flags)
    };
    let library = "FUNCTION LOAD \"#!lua name=lib\\nredis.register_function('add', \
                   function(keys) return redis.call('SADD', keys[1], 1) end)\"";
    let eval = "EVAL \"return redis.call('RPUSH', 'l', 1)\" 0";
    let scripts = ["FLUSHALL", library, "FCALL add 1 s", eval, "PUBLISH c m", "SET k v PXAT 1"];
    let expected = ["list 1 ", "set 1 ", "total 2 ", "Expired keys: 1", "libraries: 1"];
    for flags in [&["--appendonly", "yes"], &["--cluster-enabled", "yes"], &["--maxmemory", "1"]] {
        assert_report(judge(&scripts, flags), true, &expected);
    }
    let expected = ["already exists", "\"eval\" fails: WRONGTYPE", "Function not found"];
    let failing = [library, library, "SET l v", eval, "FCALL gone 0"];
    assert_report(judge(&failing, &[]), false, &expected);
    assert_report(judge(&["PUT k v"], &["--rename-command", "SET", "PUT"]), true, &["string 1 "]);

    let twice = b"REDIS0010\0\x01k\x01v\0\x01k\x01w\xff\0\0\0\0\0\0\0\0";
    fs::write(&file, [&twice[..], &encode_lines(["DEL k"])].concat()).unwrap();
    assert_report(check(file.path(), &[]), false, &["\"k\" is there twice"]);
}
