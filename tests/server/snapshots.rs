//! Saving the snapshot file, and starting from it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use slotwise_testkit::{Client, SetOnDrop, Signal, Value, wait_until};

use crate::home::Home;
use crate::{crowd, for_numbers, start};

/// Makes a save of even one key outlast any test.
const STALL: &str = "CONFIG SET rdb-key-save-delay 1000000000";
/// A name that a snapshot may have while it is written.
const DRAFT: &str = "temp-slotwise-0123456789abcdefABCD.rdb";

impl Home {
    fn file(&self) -> PathBuf {
        self.path().join("dump.rdb")
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.path()).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    fn has_temporary_file(&self) -> bool {
        self.names().iter().any(|name| name.starts_with("temp-"))
    }

    /// What `GET k` gives after a restart.
    #[track_caller]
    fn saved_k(&self) -> Value {
        self.start(&["--shards", "1"]).1.call("GET k")
    }
}

#[track_caller]
fn save_in_background(client: &mut Client) {
    assert_eq!(client.call("BGSAVE").text(), "Background saving started");
    client.wait_for_info("rdb_bgsave_in_progress", 0);
}

#[test]
fn the_figures_of_forks_are_zero_after_a_save() {
    let home = Home::new();
    let (_server, mut client) = home.start(&[]);
    save_in_background(&mut client);
    let fields = "current_cow_peak current_cow_size current_cow_size_age rdb_last_cow_size \
                  aof_last_cow_size module_fork_in_progress module_fork_last_cow_size";
    for field in fields.split(' ') {
        assert_eq!(client.info(field).integer(), 0, "{field}");
    }
}

#[test]
fn bytes_after_the_checksum_are_logged() {
    let home = Home::new();
    home.start(&[]).1.pipeline(["SET k v", "SAVE"]);
    assert!(!home.start(&[]).0.log().contains("Ignoring"));
    fs::write(home.file(), [fs::read(home.file()).unwrap(), b"extra".into()].concat()).unwrap();
    let (server, mut client) = home.start(&[]);
    assert_eq!(client.call("GET k").text(), "v");
    server.wait_for_log("Ignoring 5 bytes after the end");
}

const EVERY_TYPE: [(&str, &str); 12] = [
    ("SET 'k \u{e9}\\x00' v PXAT 4000000000000", "PEXPIRETIME 'k \u{e9}\\x00'"),
    ("SETRANGE long 3000000 end", "GETRANGE long -5 -1"),
    ("RPUSH list a 1 b", "LRANGE list 0 -1"),
    ("SADD set 3 1 2", "SMEMBERS set"),
    ("ZADD zset 1.5 a -inf b", "ZRANGE zset 0 -1 WITHSCORES"),
    ("HSETEX hash PXAT 4000000000000 FIELDS 1 f v", "HPEXPIRETIME hash FIELDS 1 f"),
    ("XADD stream 5-1 f v", "XRANGE stream - +"),
    ("XGROUP CREATE stream g 0", "XINFO GROUPS stream"),
    ("BF.ADD bloom x", "BF.MEXISTS bloom x y"),
    (
        "FUNCTION LOAD \"#!lua name=l\\nredis.register_function('f', function() return 7 end)\"",
        "FCALL f 0",
    ),
    ("SELECT 9", "SELECT 9"),
    ("SET elsewhere 9", "KEYS *"),
];

#[test]
fn data_comes_back_under_any_shard_count() {
    let home = Home::new();
    let (server, mut client) = home.start(&[]);
    let read = |client: &mut Client| {
        client.ok("SELECT 0");
        let numbered = (0..3000).map(|n| format!("GET n:{n}"));
        client.pipeline(numbered.chain(EVERY_TYPE.map(|pair| pair.1.to_owned())))
    };
    for_numbers(&mut client, 0..3000, |n| format!("SET n:{n} {}", n * n));
    for_numbers(&mut client, 0..EVERY_TYPE.len(), |n| EVERY_TYPE[n].0.into());
    let expected = read(&mut client);
    assert!(!expected.iter().any(|reply| reply.is_nil() || matches!(reply, Value::Error(_))));
    save_in_background(&mut client);
    assert_eq!(client.info("rdb_changes_since_last_save").integer(), 0);
    drop(server);
    for shards in ["1", "3"] {
        let (_server, mut client) =
            home.start(&["--shards", shards, "--enable-debug-command", "yes"]);
        assert_eq!(client.info("rdb_last_load_keys_loaded").integer(), 3009);
        assert_eq!(read(&mut client), expected);
        client.ok("DEBUG RELOAD");
        assert_eq!(read(&mut client), expected);
    }
}

#[test]
fn the_version_is_the_oldest_that_holds_the_data() {
    let home = Home::new();
    let (_server, mut client) = home.start(&[]);
    for (command, header) in [
        ("XGROUP CREATE s g 0 MKSTREAM", "REDIS0010"),
        ("XADD s 1-1 f v", "REDIS0010"),
        ("XGROUP CREATECONSUMER s g c", "REDIS0011"),
        ("HSETEX h EX 1000 FIELDS 1 f v", "REDIS0012"),
        ("XNACK s g FAIL IDS 1 1-1 FORCE", "REDIS0014"),
        ("RENAME s renamed", "REDIS0014"),
        ("XACK renamed g 1-1", "REDIS0012"),
        ("DEL h", "REDIS0011"),
        ("XGROUP DESTROY renamed g", "REDIS0010"),
    ] {
        client.call(command);
        assert!(client.info("rdb_changes_since_last_save").integer() > 0, "{command}");
        client.ok("SAVE");
        assert_eq!(&fs::read(home.file()).unwrap()[..9], header.as_bytes(), "{command}");
    }
}

#[test]
fn a_snapshot_under_transfers_has_the_whole_sum() {
    const ACCOUNTS: usize = 20_000;
    let (home, is_over) = (Home::new(), AtomicBool::new(false));
    let (server, mut client) = home.start(&[]);
    for_numbers(&mut client, 0..ACCOUNTS, |n| format!("SET account:{n} 100"));
    crowd(&server, 3, |number, client| {
        let mut rng = fastrand::Rng::with_seed(number as u64);
        while number > 0 && !is_over.load(Relaxed) {
            let mut transfer = || {
                let [from, to] = [(); 2].map(|()| format!("account:{}", rng.usize(..ACCOUNTS)));
                ["MULTI".into(), format!("DECR {from}"), format!("INCR {to}"), "EXEC".into()]
            };
            client.pipeline((0..20).flat_map(|_| transfer()));
        }
        if number == 0 {
            let _ending = SetOnDrop(&is_over);
            let before = client.info("rdb_changes_since_last_save");
            wait_until("transfers run", || client.info("rdb_changes_since_last_save") != before);
            save_in_background(client);
        }
    });
    let (_server, mut client) = home.start(&["--shards", "2"]);
    let keys: String = (0..ACCOUNTS).map(|n| format!(" account:{n}")).collect();
    let balances: Vec<_> =
        client.call(&format!("MGET{keys}")).items().iter().map(Value::integer).collect();
    assert_eq!(balances.iter().sum::<i64>(), 100 * ACCOUNTS as i64);
    assert!(balances.iter().any(|balance| *balance != 100));
}

#[test]
fn a_kill_within_a_save_leaves_the_last_file() {
    let home = Home::new();
    let (mut server, mut client) = home.start(&[]);
    client.pipeline(["SET k old", "SAVE", "SET k new", STALL, "BGSAVE"]);
    for line in ["BGSAVE", "BGSAVE SCHEDULE", "SAVE"] {
        assert_eq!(client.call(line).error(), "ERR Background save already in progress");
    }
    wait_until("the save has begun", || home.has_temporary_file());
    server.signal(Signal::KILL);
    server.wait_for_exit();
    assert_eq!(home.saved_k(), Value::bulk("old"));
}

#[test]
fn a_start_removes_the_drafts_of_dead_servers_and_nothing_else() {
    let (home, aof) = (Home::new(), ["--appendonly", "yes"]);
    let backups = ["temp-2026-1.rdb", "temp-slotwise-backup.rdb", &format!("{DRAFT}.saved")];
    let backups = backups.map(|name| home.path().join(name));
    backups.iter().for_each(|file| fs::write(file, "someone's backup").unwrap());
    let drafts = || {
        let directories = [home.path().to_owned(), home.path().join("appendonlydir")];
        let entries = directories.into_iter().flat_map(fs::read_dir).flatten().flatten();
        let entries = entries.filter(|it| !backups.contains(&it.path()));
        entries.filter(|it| it.file_name().to_str().unwrap().starts_with("temp-slotwise-")).count()
    };
    let pass_by = || home.start(&[]).0.wait_for_log("Ready to accept");
    let writers = [(&[][..], "BGSAVE"), (&aof[..], "BGREWRITEAOF")].map(|(flags, line)| {
        let (server, mut client) = home.start(flags);
        client.pipeline(["SET k v", STALL, line]);
        server
    });
    wait_until("both have begun", || drafts() == 2);
    pass_by();
    assert_eq!(drafts(), 2);
    for mut server in writers {
        server.signal(Signal::KILL);
        server.wait_for_exit();
    }
    // A dead server's lock lasts until the kernel has torn down its rings.
    wait_until("a start has removed them", || {
        pass_by();
        drafts() == 0
    });
    assert!(backups.iter().all(|file| file.exists()));
}

#[test]
fn a_draft_that_is_put_to_use_is_not_removed() {
    let (home, aof) = (Home::new(), ["--appendonly", "yes"]);
    let (draft, directory) = (home.path().join(DRAFT), home.path().join("appendonlydir"));
    let outlasts_a_start = |flags: &[&str], file: &Path| {
        let (server, mut client) = home.start(flags);
        server.wait_for_log("Ready to accept");
        assert_eq!((client.call("GET k"), file.exists()), (Value::bulk("v"), true), "{flags:?}");
    };
    home.start(&[]).1.pipeline(["SET k v", "SAVE"]);
    fs::rename(home.file(), &draft).unwrap();
    outlasts_a_start(&["--dbfilename", DRAFT], &draft);

    std::os::unix::fs::symlink(&draft, home.file()).unwrap();
    outlasts_a_start(&[], &draft);

    fs::create_dir(&directory).unwrap();
    fs::rename(draft, directory.join(DRAFT)).unwrap();
    let manifest = format!("file {DRAFT} seq 1 type b\n");
    fs::write(directory.join("appendonly.aof.manifest"), manifest).unwrap();
    outlasts_a_start(&aof, &directory.join(DRAFT));
}

#[test]
fn stopping_saves_as_the_options_say() {
    let points = ["--save", "3600 1"];
    let cases: [(&[&str], Result<&str, Signal>, bool); 8] = [
        (&points, Ok("SHUTDOWN"), true),
        (&points, Ok("SHUTDOWN NOSAVE"), false),
        (&[], Ok("SHUTDOWN NOW"), false),
        (&[], Ok("SHUTDOWN SAVE"), true),
        (&points, Err(Signal::TERM), true),
        (&[], Err(Signal::TERM), false),
        (&["--shutdown-on-sigint", "save"], Err(Signal::INT), true),
        (&["--save", "3600 1", "--shutdown-on-sigterm", "nosave"], Err(Signal::TERM), false),
    ];
    for (flags, stop, saves) in cases {
        let home = Home::new();
        let (mut server, mut client) = home.start(flags);
        client.pipeline([
            "SET k old",
            STALL,
            "BGSAVE",
            "CONFIG SET rdb-key-save-delay 0",
            "SET k v",
        ]);
        wait_until("the save has begun", || home.has_temporary_file());
        stop.map_or_else(|signal| server.signal(signal), |line| client.send(line));
        assert_eq!(client.read_to_close(), []);
        assert!(server.wait_for_exit().success());
        assert_eq!(home.names(), ["dump.rdb"][..saves.into()], "{flags:?} {stop:?}");
        assert!(!saves || home.saved_k() == Value::bulk("v"));
    }
}

#[test]
fn no_write_is_acknowledged_after_the_last_save() {
    let home = Home::new();
    let (mut server, _) = home.start(&["--save", "3600 1"]);
    let counts = crowd(&server, 4, |number, client| {
        if number == 0 {
            wait_until("writes run", || {
                client.call("GET k").as_text().is_some_and(|it| it.len() > 2)
            });
            server.signal(Signal::TERM);
        }
        std::iter::from_fn(|| client.try_call(&["INCR", "k"]).ok()).last().map(|it| it.integer())
    });
    assert!(server.wait_for_exit().success());
    assert!(home.saved_k().integer() >= counts.into_iter().flatten().max().unwrap());
}

#[test]
fn a_failing_disk_refuses_writes_until_a_save_works() {
    let home = Home::new();
    let (mut server, mut client) = home.start(&["--save", "3600 1", "--rdbcompression", "no"]);
    client.pipeline(["SET k old", "SAVE", "SET k new", "SETRANGE long 2000000 x"]);
    let (good, mut queuing) = (fs::read(home.file()).unwrap(), server.client());
    queuing.pipeline(["MULTI", "SET k queued"]);
    server.limit_file_size(Some(1 << 20));
    save_in_background(&mut client);
    assert_eq!(client.info("rdb_last_bgsave_status").text(), "err");
    assert!(server.log().contains("File too large"));
    let script = "EVAL \"return redis.call('DEL', 'k')\" 0";
    for line in ["MSET k 1 j 2", "PING", script, "EVAL \"#!lua\\nreturn 1\" 0"] {
        assert!(client.call(line).error().starts_with("MISCONF"), "{line}");
    }
    assert!(queuing.call("EXEC").error().contains("because of: MISCONF"));
    assert_eq!(client.call("EVAL \"return redis.call('GET', 'k')\" 0"), Value::bulk("new"));
    assert_eq!(client.call("SAVE").error(), "ERR");
    assert_eq!(client.call("SHUTDOWN").error(), "ERR Errors trying to SHUTDOWN. Check logs.");
    server.signal(Signal::TERM);
    wait_until("it has tried again", || server.log().matches("Not shutting down").count() == 2);
    assert!(fs::read(home.file()).unwrap() == good && !home.has_temporary_file());

    client.ok("CONFIG SET stop-writes-on-bgsave-error no");
    client.ok("SET k anyway");
    client.ok("CONFIG SET stop-writes-on-bgsave-error yes");
    server.limit_file_size(None);
    save_in_background(&mut client);
    client.ok("SET k lost");
    server.limit_file_size(Some(1 << 20));
    client.send("SHUTDOWN FORCE");
    assert!(server.wait_for_exit().success());
    assert_eq!(home.saved_k(), Value::bulk("anyway"));
}

#[test]
fn flushall_ends_a_save_and_empties_the_file_if_there_are_save_points() {
    for (points, expected) in [("", Some("old")), ("3600 1", None)] {
        let home = Home::new();
        let (_server, mut client) = home.start(&["--save", points]);
        client.pipeline(["SET k old", "SAVE", "SET k new", STALL, "BGSAVE"]);
        client.ok("FLUSHALL");
        assert_eq!(client.info("rdb_bgsave_in_progress").integer(), 0);
        assert_eq!(client.info("rdb_last_bgsave_status").text(), "ok");
        wait_until("the temporary file is gone", || !home.has_temporary_file());
        assert_eq!(home.saved_k().as_text(), expected);
    }
}

#[test]
fn a_save_asked_for_in_a_transaction_follows_it() {
    let home = Home::new();
    let (_server, mut client) = home.start(&[]);
    let replies = client.pipeline(["MULTI", "SET k half", "BGSAVE", "SET k whole", "EXEC"]);
    assert_eq!(replies[4].items()[1].text(), "Background saving scheduled");
    wait_until("it has saved", || home.file().exists());
    assert_eq!(home.saved_k(), Value::bulk("whole"));
}

#[test]
fn clients_get_loading_and_a_stop_meanwhile_saves_nothing() {
    let home = Home::new();
    let (server, mut client) = home.start(&[]);
    for_numbers(&mut client, 0..100, |n| format!("SET {n} {n}"));
    client.ok("SAVE");
    drop(server);
    let saved = fs::read(home.file()).unwrap();
    let mut server = start(&home.flags(&["--key-load-delay", "1000000000", "--save", "1 0"]));
    let mut client = server.client();
    for line in ["GET 1", "SET 1 2", "PING", "BGSAVE", "EVAL 'return 1' 0"] {
        assert_eq!(client.call(line).error(), "LOADING Redis is loading the dataset in memory");
    }
    client.ok("SELECT 1");
    assert_eq!(client.info("loading_total_bytes").integer(), saved.len() as i64);
    client.send("SHUTDOWN SAVE");
    assert!(server.wait_for_exit().success());
    assert_eq!(fs::read(home.file()).unwrap(), saved);
}

#[test]
fn a_full_server_loads_all_of_its_file_under_any_shard_count() {
    let (home, limit) = (Home::new(), ["--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"]);
    let (server, mut client) = home.start(&limit);
    for_numbers(&mut client, 0..12_000, |n| format!("SET {n} {n:0400}"));
    assert!(client.info("evicted_keys").integer() > 0);
    let keys = client.pipeline(["DBSIZE", "SAVE"])[0].integer();
    drop(server);
    for shards in ["1", "7"] {
        let (_server, mut client) = home.start(&[&limit[..], &["--shards", shards]].concat());
        assert_eq!(client.info("rdb_last_load_keys_loaded").integer(), keys);
        client.ok("SET one more");
        assert!(client.call("DBSIZE").integer() > keys * 97 / 100);
    }
}

#[test]
fn what_eviction_knows_of_a_key_outlasts_a_restart() {
    for (policy, question) in [("allkeys-lru", "IDLETIME"), ("allkeys-lfu", "FREQ")] {
        let (home, flags) = (Home::new(), ["--maxmemory-policy", policy, "--lfu-decay-time", "0"]);
        let (_server, mut client) = home.start(&flags);
        client.ok("SET k v");
        let payload = client.call("DUMP k");
        let words = [b"RESTORE", &b"k"[..], b"0", payload.as_bytes().unwrap(), b"REPLACE"];
        client.require(&[&words[..], &[question.as_bytes(), b"200"]].concat()).unwrap();
        client.ok("SAVE");
        let answer = home.start(&flags).1.call(&format!("OBJECT {question} k")).integer();
        assert!((200..300).contains(&answer), "{question} {answer}");
    }
}

#[test]
fn expired_keys_are_left_out() {
    let home = Home::new();
    let (_server, mut client) = home.start(&["--enable-debug-command", "yes"]);
    client.pipeline([
        "DEBUG SET-ACTIVE-EXPIRE 0",
        "SET k v",
        "SET gone v PX 1",
        "DEBUG SLEEP 0.01",
    ]);
    client.ok("SAVE");
    let (_server, mut client) = home.start(&[]);
    assert_eq!(client.info("rdb_last_load_keys_expired").integer(), 1);
    assert_eq!(client.call("DBSIZE").integer(), 1);
}

#[test]
fn damage_stops_the_start_with_file_offset_and_cause() {
    let home = Home::new();
    let (server, mut client) = home.start(&[]);
    client.pipeline(["SELECT 5", "MSET {k}1 value {k}2 value", "RPUSH list element", "SAVE"]);
    drop(server);
    let good = fs::read(home.file()).unwrap();
    let find = |text: &[u8]| good.windows(text.len()).position(|it| it == text).unwrap();
    let changed = |at: usize, byte| [&good[..at], &[byte], &good[at + 1..]].concat();
    let unchecked = ["--rdbchecksum", "no"];
    let cases: [(Vec<u8>, &[&str], String); 8] = [
        (changed(find(b"value"), b'V'), &[], format!("offset {}: the checksum", good.len() - 8)),
        (good[..good.len() - 9].into(), &[], format!("offset {}: the data ends", good.len() - 9)),
        (Vec::new(), &[], "offset 0: the data ends".into()),
        (changed(7, b'9'), &[], "offset 0: RDB version 90".into()),
        (changed(find(b"list") - 2, 99), &[], format!("{}: record type 99", find(b"list") - 2)),
        (changed(find(b"element") - 1, 0x85), &unchecked, "in the key \"list\": damaged".into()),
        (changed(find(b"{k}1") + 3, b'2'), &unchecked, "\"{k}2\": the key is there".into()),
        (good.clone(), &["--databases", "5"], "in database 5; raise `databases`".into()),
    ];
    for (bytes, flags, cause) in cases {
        fs::write(home.file(), bytes).unwrap();
        let line = home.refusal(flags);
        assert!(line.contains("dump.rdb: at offset") && line.contains(&cause), "{line}");
    }
}
