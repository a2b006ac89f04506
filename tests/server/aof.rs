//! The append-only file: writing it, starting from it, and what happens when the disk fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use slotwise_testkit::transcript::SERVER_FLAGS;
use slotwise_testkit::{Client, Contents, Server, Signal, Value, encode, encode_lines, wait_until};

use crate::home::Home;
use crate::{crowd, for_numbers};

const ON: [&str; 2] = ["--appendonly", "yes"];
const INCREMENTAL: &str = "appendonlydir/appendonly.aof.1.incr.aof";

fn start(home: &Home, flags: &[&str]) -> (Server, Client) {
    home.start(&[&ON, flags].concat())
}

fn wait_for_rewrite(client: &mut Client) {
    let fields = ["aof_rewrite_scheduled", "aof_rewrite_in_progress"];
    wait_until("it is rewritten", || fields.iter().all(|field| client.info(field).integer() == 0));
}

fn files(home: &Home) -> Vec<String> {
    let entries = fs::read_dir(home.path().join("appendonlydir")).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A directory whose incremental file holds `bytes`, and that file.
fn home_with(bytes: &[u8]) -> (Home, PathBuf) {
    let home = Home::new();
    drop(start(&home, &["--shards", "1"]));
    let path = home.path().join(INCREMENTAL);
    fs::write(&path, bytes).unwrap();
    (home, path)
}

#[test]
fn the_file_has_only_changes_and_each_unit_whole() {
    let home = Home::new();
    let (_server, mut client) = start(&home, &[]);
    client.pipeline([
        "GET a",
        "DEL a",
        "MSET a 1 b 2",
        "LPUSH a wrong",
        "SET a 2 NX",
        "SELECT 2",
        "SET c 3 EXAT 4000000000 GET",
        "EVAL \"redis.call('INCR', 'd') redis.set_repl(redis.REPL_NONE) redis.call('INCR', 'e')\" 0",
        "RPUSH l x",
        "BLPOP none l 0",
        "PUBLISH c m",
        "HSETEX h PXAT 4000000000000 FIELDS 1 f v",
        "HPERSIST h FIELDS 2 f none",
    ]);
    let expected = encode_lines([
        "SELECT 0",
        "MULTI",
        "MSET a 1",
        "MSET b 2",
        "EXEC",
        "SELECT 2",
        "SET c 3 PXAT 4000000000000",
        "INCR d",
        "RPUSH l x",
        "LPOP l",
        "HSETEX h PXAT 4000000000000 FIELDS 1 f v",
        "HSET h f v",
    ]);
    let written = fs::read(home.path().join(INCREMENTAL)).unwrap();
    assert_eq!(written.escape_ascii().to_string(), expected.escape_ascii().to_string());
}

#[test]
fn entries_that_change_hands_alike_share_a_command() {
    let home = Home::new();
    let (_server, mut client) = start(&home, &[]);
    for_numbers(&mut client, 1..7, |n| format!("XADD s {n} f v"));
    client.pipeline([
        "XGROUP CREATE s g 0",
        "XREADGROUP GROUP g first STREAMS s >",
        "XCLAIM s g second 0 6 RETRYCOUNT 7",
        "XDEL s 3 4",
        "XCLAIM s g second 0 1 2 3 4 5 6 TIME 9",
    ]);
    let expected = encode_lines([
        "XDEL s 3 4",
        "MULTI",
        "XCLAIM s g second 0 1-0 2-0 TIME 9 RETRYCOUNT 2 FORCE JUSTID",
        "XACK s g 3-0 4-0",
        "XCLAIM s g second 0 5-0 TIME 9 RETRYCOUNT 2 FORCE JUSTID",
        "XCLAIM s g second 0 6-0 TIME 9 RETRYCOUNT 8 FORCE JUSTID",
        "EXEC",
    ]);
    let written = fs::read(home.path().join(INCREMENTAL)).unwrap();
    assert!(written.ends_with(&expected), "{}", written.escape_ascii());
}

#[test]
fn what_each_transcript_leaves_comes_back_on_another_shard_count() {
    let mut transcripts = crate::transcripts::transcripts();
    transcripts.retain(|transcript| {
        let family = transcript.path().parent().unwrap().file_name().unwrap().to_str().unwrap();
        // The bytes of a HyperLogLog depend on a setting, which a restart forgets.
        let uses = |command: &str| transcript.command_names().iter().any(|name| name == command);
        let is_tuned = uses("config|set");
        let has_no_data =
            ["server", "acl", "connection", "config", "pubsub", "tracking"].contains(&family);
        // WAITAOF's replies were recorded with no AOF.
        !(has_no_data || family == "hyperloglog" && is_tuned || uses("waitaof"))
    });
    let (home, mut keys) = (Home::new(), 0);
    for transcript in transcripts {
        let (server, mut client) = start(&home, &[&SERVER_FLAGS[..], &["--shards", "2"]].concat());
        transcript.replay(server.address(), transcript.protocols()[0]).unwrap();
        let expected = Contents::of(&mut client);
        drop(server);
        let found = Contents::of(&mut start(&home, &["--shards", "3"]).1);
        found.assert_same(&expected, &transcript.path().to_string_lossy());
        keys += found.keys();
        fs::remove_dir_all(home.path().join("appendonlydir")).unwrap();
    }
    assert!(keys > 100);
}

#[test]
fn kill_9_loses_no_acknowledged_write_even_within_a_rewrite() {
    const CLIENTS: usize = 4;
    let (home, heard) = (Home::new(), [const { AtomicI64::new(0) }; CLIENTS]);
    for life in 0..7 {
        let (policy, shards) = (["always", "everysec", "no"][life % 3], ["4", "1"][life % 2]);
        let flags = ["--appendfsync", policy, "--shards", shards];
        let rewriting = ["--auto-aof-rewrite-min-size", "1", "--auto-aof-rewrite-percentage", "1"];
        let (server, mut client) = start(&home, &[&flags[..], &rewriting].concat());
        for (number, heard) in heard.iter().enumerate() {
            let counts = client.pipeline(["a", "b"].map(|key| format!("INCRBY {key}{number} 0")));
            assert!(counts[0] == counts[1] && counts[0].integer() >= heard.load(Relaxed));
        }
        let goal = heard[0].load(Relaxed) + 50;
        crowd(&server, CLIENTS + 1, |number, client| {
            let Some(own) = heard.get(number) else {
                let rewrites = 1 + life as i64 % 3;
                wait_until("enough has happened", || {
                    heard[0].load(Relaxed) > goal
                        && client.info("aof_rewrites").integer() >= rewrites
                });
                return server.signal(Signal::KILL);
            };
            let [a, b] = ["a", "b"].map(|key| format!("INCR {key}{number}"));
            let unit = encode_lines(["MULTI", &a, &b, "EXEC"]);
            while client.try_write(&unit).is_ok()
                && let Some(Ok(Value::Array(counts))) = (0..4).map(|_| client.try_reply()).last()
            {
                own.store(counts[0].integer(), Relaxed);
            }
        });
    }
}

#[test]
fn it_is_switched_on_and_off_and_rewritten_at_run_time() {
    for (preamble, base) in
        [("yes", "appendonly.aof.3.base.rdb"), ("no", "appendonly.aof.3.base.aof")]
    {
        let home = Home::new();
        let (server, mut client) = home.start(&["--aof-use-rdb-preamble", preamble]);
        for_numbers(&mut client, 0..200, |number| format!("HSET h{} f{number} v", number % 2));
        client.ok("CONFIG SET appendonly yes");
        wait_for_rewrite(&mut client);
        client.ok("CONFIG SET appendonly no");
        client
            .call("FUNCTION LOAD \"#!lua name=l\\nredis.register_function('f', function() end)\"");
        client.ok("CONFIG SET appendonly yes");
        assert_eq!(client.pipeline(["INCR n", "WAITAOF 1 0 0"])[1].items()[0].integer(), 1);
        wait_for_rewrite(&mut client);
        assert!(client.call("BGREWRITEAOF").text().ends_with("started"));
        client.call("INCR n");
        wait_for_rewrite(&mut client);
        client.call("INCR n");
        assert_eq!(files(&home), [base, "appendonly.aof.3.incr.aof", "appendonly.aof.manifest"]);
        let expected = Contents::of(&mut client);
        drop(server);
        Contents::of(&mut start(&home, &[]).1).assert_same(&expected, preamble);
    }
}

#[test]
fn a_rewrite_waits_for_a_save_and_a_save_for_a_rewrite() {
    let home = Home::new();
    let (_server, mut client) = start(&home, &["--rdb-key-save-delay", "1000000000"]);
    client.pipeline(["SET k v", "BGSAVE"]);
    assert!(client.call("BGREWRITEAOF").text().ends_with("scheduled"));
    assert_eq!(client.info("aof_rewrite_scheduled").integer(), 1);
    client.pipeline(["MULTI", "FLUSHALL", "SET k v", "EXEC"]);
    wait_until("it is cut", || files(&home).iter().any(|name| name.contains("2.incr")));
    assert!(client.call("BGREWRITEAOF").error().contains("already in progress"));
    assert!(client.call("BGSAVE").error().contains("Another child process is active"));
    client.ok("CONFIG SET appendonly no");
    assert_eq!(client.info("aof_rewrite_in_progress").integer(), 0);
}

#[test]
fn resetstat_forgets_how_often_a_rewrite_or_save_failed_but_not_that_it_did() {
    let home = Home::new();
    let (server, mut client) = home.start(&["--rdbcompression", "no"]);
    client.call("SETRANGE long 2000000 x");
    server.limit_file_size(Some(1 << 20));
    for (command, count, verdict) in [
        ("BGREWRITEAOF", "aof_rewrites_consecutive_failures", "aof_last_bgrewrite_status"),
        ("BGSAVE", "rdb_saves_consecutive_failures", "rdb_last_bgsave_status"),
    ] {
        client.call(command);
        client.wait_for_info(verdict, "err");
        assert_eq!(client.info(count).integer(), 1);
        client.ok("CONFIG RESETSTAT");
        assert_eq!((client.info(count).integer(), client.info(verdict).text()), (0, "err"));
    }
}

#[test]
fn it_does_not_stop_before_its_first_base_is_complete() {
    let home = Home::new();
    let (_server, mut client) = home.start(&["--rdb-key-save-delay", "1000000000"]);
    client.pipeline(["SET k v", "CONFIG SET appendonly yes"]);
    assert!(client.call("SHUTDOWN").error().contains("Errors trying to SHUTDOWN"));
    assert_eq!(client.call("WAITAOF 1 0 10").items()[0].integer(), 0);
}

#[test]
fn nothing_expires_while_it_is_replayed() {
    let lines =
        ["SET kept 1 PXAT 5", "INCR kept", "PERSIST kept", "SET gone 1 PXAT 5", "INCR gone"];
    let (_server, mut client) = start(&home_with(&encode_lines(lines)).0, &[]);
    assert_eq!(client.call("MGET kept gone").items(), [Value::bulk("2"), Value::NilBulk]);
}

#[test]
fn a_torn_end_is_cut_off_unless_that_is_forbidden() {
    let sound = encode_lines(["SET a 1"]);
    for tail in [&b"*3\r\n$3\r\nSE"[..], &encode_lines(["MULTI", "SET a 2"]), &[0; 50]] {
        let (home, path) = home_with(&[&sound, tail].concat());
        let refusal = home.refusal(&[&ON[..], &["--aof-load-truncated", "no"]].concat());
        assert!(refusal.contains("1.incr.aof: at offset 27: the file ends"), "{refusal}");
        let (server, mut client) = start(&home, &[]);
        assert!(server.log().contains(&format!("Cutting {} bytes", tail.len())));
        assert_eq!(client.call("INCR a").integer(), 2);
        assert_eq!(fs::read(path).unwrap(), encode_lines(["SET a 1", "SELECT 0", "INCR a"]));
    }
}

#[test]
fn no_command_in_a_file_makes_the_server_panic() {
    let server = crate::start(&[]);
    let names = server.client().call("COMMAND LIST");
    let with_arguments = |name: &Value| {
        let name = name.text().replace('|', " ");
        (0..7).map(move |count| name.clone() + &" 1".repeat(count))
    };
    let mut lines: Vec<_> = names.items().iter().flat_map(with_arguments).collect();
    // These are the file's own syntax. The rest all run before the first error is reported.
    lines.retain(|line| !["multi", "exec", "select"].iter().any(|name| line.starts_with(name)));
    let file = encode_lines(lines);
    let refusal = home_with(&file).0.refusal(&ON);
    assert!(refusal.contains("1.incr.aof: at offset"), "{refusal}");

    let (home, _) = home_with(&encode_lines(["PING", "SET a 1"]));
    assert_eq!(start(&home, &[]).1.call("GET a").text(), "1");
}

#[test]
fn damage_stops_the_start_with_file_offset_and_cause() {
    let sound = encode_lines(["SET a 1"]);
    for (bad, cause) in [
        (b"garbage\r\n".to_vec(), "a command should start here"),
        (encode_lines(["JSON.SET a 1"]), "unknown command"),
        (encode_lines(["LPUSH a 1"]), "WRONGTYPE"),
        (encode_lines(["SHUTDOWN"]), "has no place in a journal"),
        (encode_lines(["MIGRATE 127.0.0.1 0 a 0 1"]), "has no place in a journal"),
    ] {
        let refusal = home_with(&[&sound[..], &bad, &sound].concat()).0.refusal(&ON);
        assert!(
            refusal.contains("1.incr.aof: at offset 27: ") && refusal.contains(cause),
            "{refusal}"
        );
    }
    let (home, path) = home_with(&[&sound[..], b"garbage"].concat());
    drop(start(&home, &["--aof-load-corrupt-tail-max-size", "7"]));
    assert_eq!(fs::read(&path).unwrap(), sound);
    fs::remove_file(path).unwrap();
    assert!(home.refusal(&ON).contains("1.incr.aof: No such file"));
}

#[test]
fn a_lost_manifest_or_a_shortened_base_stops_the_start() {
    for (preamble, base, len) in [("no", "aof", 30), ("yes", "rdb", 0)] {
        let home = Home::new();
        let (server, mut client) = start(&home, &["--aof-use-rdb-preamble", preamble]);
        client.pipeline(["SET a 1", "BGREWRITEAOF"]);
        wait_for_rewrite(&mut client);
        drop(server);
        let base = format!("appendonly.aof.2.base.{base}");
        let [path, manifest] =
            [&base, "appendonly.aof.manifest"].map(|it| home.path().join("appendonlydir").join(it));
        let listing = fs::read(&manifest).unwrap();
        fs::remove_file(&manifest).unwrap();
        assert!(home.refusal(&ON).contains("manifest: it is missing"));
        fs::write(manifest, listing).unwrap();
        fs::write(&path, &fs::read(&path).unwrap()[..len]).unwrap();
        assert!(home.refusal(&ON).contains(&format!("{base}: at offset")));
    }
}

#[test]
fn a_file_that_the_manifest_has_lost_is_kept_and_named() {
    let lost = encode_lines(["SET a 1"]);
    let (home, path) = home_with(&lost);
    let manifest = path.with_file_name("appendonly.aof.manifest");
    for (number, is_on_at_start) in [(1, true), (2, true), (3, false)] {
        fs::write(&path, &lost).unwrap();
        fs::write(&manifest, "file appendonly.aof.1.base.rdb seq 1 type b\n").unwrap();
        let (server, mut client) = home.start(if is_on_at_start { &ON } else { &[] });
        client.ok("CONFIG SET appendonly yes");
        client.pipeline(["SET b 2", "WAITAOF 1 0 0"]);
        let kept = format!("{INCREMENTAL}.unlisted-{number}");
        server.wait_for_log(&kept);
        assert_eq!(fs::read(home.path().join(kept)).unwrap(), lost);
    }
}

#[test]
fn a_kill_within_the_rewrite_that_switches_it_on_leaves_the_old_aof() {
    let (home, _) = home_with(&encode_lines(["SET a 1"]));
    let (server, mut client) = home.start(&["--rdb-key-save-delay", "1000000000"]);
    client.pipeline(["SET a 2", "CONFIG SET appendonly yes"]);
    let unlisted = home.path().join("appendonlydir/appendonly.aof.2.incr.aof");
    wait_until("it has data", || {
        client.call("INCR a");
        unlisted.metadata().is_ok_and(|it| it.len() > 0)
    });
    server.signal(Signal::KILL);
    drop(server);
    let (server, mut client) = start(&home, &[]);
    assert_eq!(client.call("GET a").text(), "1");
    server.wait_for_log("2.incr.aof.unlisted-1");
}

#[test]
fn the_log_counts_the_commands_that_were_replayed() {
    let (home, _) = home_with(&encode_lines(["SET a 1", "INCR a", "SET b 1"]));
    let (server, mut client) = start(&home, &[]);
    server.wait_for_log(" s; commands replayed: 3");
    client.call("BGREWRITEAOF");
    wait_for_rewrite(&mut client);
    client.call("INCR a");
    drop(server);
    let (server, _) = start(&home, &[]);
    server.wait_for_log("base: 2, commands replayed: 1");
}

#[test]
fn a_single_file_of_an_old_redis_is_moved_into_the_directory() {
    let home = Home::new();
    home.start(&[]).1.pipeline(["SET a 1", "SAVE"]);
    let preamble = fs::read(home.path().join("dump.rdb")).unwrap();
    let commands = encode_lines(["INCR a", "SCRIPT LOAD return", "EVAL redis.call('INCR','a') 0"]);
    fs::write(home.path().join("appendonly.aof"), [preamble, commands].concat()).unwrap();
    assert_eq!(start(&home, &[]).1.call("INCR a").integer(), 4);
    assert_eq!(files(&home)[..2], ["appendonly.aof", "appendonly.aof.1.incr.aof"]);
    assert_eq!(start(&home, &[]).1.call("INCR a").integer(), 5);
}

#[test]
fn a_new_aof_begins_with_what_the_snapshot_holds() {
    let home = Home::new();
    home.start(&[]).1.pipeline(["SET a 1", "SAVE"]);
    assert_eq!(start(&home, &[]).1.call("INCR a").integer(), 2);
    assert_eq!(start(&home, &[]).1.call("INCR a").integer(), 3);
}

#[test]
fn a_full_disk_refuses_writes_keeps_reads_and_clears() {
    let home = Home::new();
    let (server, mut client) = start(&home, &[]);
    let (mut writer, value) = (server.client(), "x".repeat(2 << 20));
    client.ok("SET small 1");
    server.limit_file_size(Some(1 << 20));
    // This one is under way when the disk fills up, so its reply waits.
    writer.write(encode(&["SET", "large", &value]));
    client.wait_for_info("aof_last_write_status", "err");
    assert_eq!(
        client.call("SET small 2").error(),
        "MISCONF Errors writing to the AOF file: File too large"
    );
    assert!(client.call("EVAL \"redis.call('DEL', 'small')\" 0").error().starts_with("MISCONF"));
    assert_eq!(client.call("GET small").text(), "1");
    client.ok("CONFIG SET appendfsync always");
    server.limit_file_size(None);
    assert_eq!(writer.read(), Value::ok());
    client.ok("SET small 3");

    // With small writes it sees the end coming, and none is left waiting.
    server.limit_file_size(Some(8 << 20));
    let mut append = || client.try_call(&["APPEND", "grown", &value[..50_000]]).unwrap();
    let lengths =
        std::iter::repeat_with(&mut append).take_while(|it| matches!(it, Value::Integer(_)));
    let acknowledged = lengths.last().unwrap();
    drop(server);
    let found = start(&home, &[]).1.pipeline(["STRLEN large", "GET small", "STRLEN grown"]);
    assert_eq!(found, [Value::Integer(2 << 20), Value::bulk("3"), acknowledged]);
}

#[test]
fn the_directory_that_the_first_version_wrote_still_loads() {
    let (home, fixture) = (
        Home::new(),
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/appendonlydir"),
    );
    fs::create_dir(home.path().join("appendonlydir")).unwrap();
    for file in fs::read_dir(fixture).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), home.path().join("appendonlydir").join(file.file_name())).unwrap();
    }
    let (_server, mut client) = start(&home, &[]);
    let asked = ["INCRBY a 0", "PEXPIRETIME b", "LLEN list", "BF.EXISTS bloom x", "FCALL seven 0"];
    let expected = [2, 4_000_000_000_000, 2, 1, 7].map(Value::Integer);
    let replies = client.pipeline(asked);
    assert_eq!(replies, expected);
    assert_eq!(client.call("XPENDING stream g").items()[0].integer(), 1);
}
