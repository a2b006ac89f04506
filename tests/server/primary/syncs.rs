//! Full syncs, and resuming.

use std::fs;

use slotwise_testkit::{Contents, SHARD_COUNTS, Value, wait_until};

use super::follower::{Follower, load};
use super::start;
use crate::home::Home;
use crate::{crowd, for_numbers};

const LIBRARY: &str =
    r##"FUNCTION LOAD "#!lua name=l\nredis.register_function('f', function() end)""##;

#[test]
fn a_snapshot_comes_between_marks_or_with_its_length() {
    for (diskless, options, is_marked) in
        [("yes", "capa eof", true), ("yes", "", false), ("no", "capa eof", false)]
    {
        let (server, mut client) = start(&["--repl-diskless-sync", diskless]);
        client.pipeline(["SET a 1", "RPUSH l x y", LIBRARY, "SELECT 3", "SETRANGE b 2000000 x"]);
        let mut follower = Follower::connect(&server, &format!("{options} rdb-no-compress 1"));
        follower.begin_full_sync();
        let expected = Contents::of(&mut server.client());
        client.ok("SET late 1");
        let (rdb, came_marked) = follower.snapshot();
        assert_eq!(came_marked, is_marked);
        Contents::of(&mut load(&rdb).2).assert_same(&expected, "the snapshot");
        follower.acknowledge();
        assert_eq!(follower.commands(2), ["SELECT 3", "SET late 1"]);
        assert_eq!(fs::read_dir(server.dir()).unwrap().count(), 1, "only the log is left");
    }
}

#[test]
fn the_stream_begins_exactly_at_the_cut() {
    for shards in SHARD_COUNTS {
        let (server, mut client) = start(&["--shards", shards]);
        let mut followers = crowd(&server, 4, |number, client| {
            if number > 0 {
                for_numbers(client, 0..3000, |key| format!("INCR n:{}", key % 8));
                return None;
            }
            wait_until("the writers have begun", || client.call("EXISTS n:0").integer() == 1);
            let mut follower = Follower::connect(&server, "capa eof");
            follower.begin_full_sync();
            Some(follower)
        });
        let mut follower = followers.swap_remove(0).unwrap();
        let (_home, _server, mut copy) = load(&follower.snapshot().0);
        follower.acknowledge();
        client.ok("SET end 1");
        let stream = std::iter::repeat_with(|| follower.commands(1).remove(0));
        copy.pipeline(stream.take_while(|command| command != "SET end 1"));
        for key in 0..8 {
            assert_eq!(copy.call(&format!("GET n:{key}")), Value::bulk("1125"));
        }
    }
}

#[test]
fn replicas_that_wait_together_share_a_snapshot() {
    let (server, mut client) = start(&[]);
    client.ok("CONFIG SET repl-diskless-sync-delay 3600 repl-diskless-sync-max-replicas 3");
    for_numbers(&mut client, 0..5000, |number| format!("SET {number} {number}"));
    let mut followers = [(); 3].map(|()| Follower::connect(&server, "capa eof"));
    followers[0].send("PSYNC ? -1");
    assert_eq!(followers[0].any_line(), "", "a newline keeps it waiting");
    assert!(client.info("slave0").text().contains("state=wait_bgsave"));
    followers[1..].iter_mut().for_each(|follower| follower.send("PSYNC ? -1"));
    let [first, second, third] = followers.each_mut().map(|follower| {
        follower.read_full_sync_header();
        follower.snapshot().0
    });
    assert!(first == second && second == third);
    assert_eq!(load(&first).2.call("DBSIZE").integer(), 5000);
    assert_eq!(client.info("sync_full").integer(), 3);
}

#[test]
fn a_snapshot_can_be_asked_for_alone_and_filtered() {
    let (server, mut client) = start(&[]);
    client.pipeline(["SET a 1", LIBRARY]);
    for (filter, keys, libraries) in
        [("", 1, 1), ("rdb-filter-only functions", 0, 1), ("rdb-filter-only ''", 0, 0)]
    {
        let mut follower = Follower::connect(&server, &format!("capa eof rdb-only 1 {filter}"));
        follower.send("SYNC");
        let (_home, _server, mut copy) = load(&follower.snapshot().0);
        follower.read_to_close();
        assert_eq!(copy.call("DBSIZE").integer(), keys);
        assert_eq!(copy.call("FUNCTION LIST").items().len(), libraries);
    }
    assert_eq!(client.info("repl_backlog_active").integer(), 0);
}

#[test]
fn the_version_of_a_snapshot_fits_its_reader() {
    let (server, mut client) = start(&[]);
    let headers = || {
        ["", "capa rdb-channel-repl", "version 9.1.0"].map(|options| {
            let mut follower = Follower::connect(&server, &format!("capa eof {options}"));
            follower.begin_full_sync();
            let rdb = follower.snapshot().0;
            let expected = Contents::of(&mut server.client());
            Contents::of(&mut load(&rdb).2).assert_same(&expected, options);
            String::from_utf8_lossy(&rdb[..9]).into_owned()
        })
    };
    client.pipeline(["XGROUP CREATE s g 0 MKSTREAM", "XGROUP CREATECONSUMER s g c"]);
    assert_eq!(headers(), ["REDIS0010", "REDIS0011", "REDIS0011"]);
    client.pipeline(["HSET h a 1 b 2", "HEXPIRE h 1000 FIELDS 1 a"]);
    assert_eq!(headers(), ["REDIS0012", "REDIS0012", "VALKEY080"]);
}

#[test]
fn a_replica_resumes_while_the_backlog_has_what_it_missed() {
    let (server, mut client) = start(&["--repl-backlog-size", "64kb"]);
    let mut follower = Follower::synced(&server);
    assert_eq!(client.call("CLIENT KILL TYPE replica").integer(), 1);
    assert_eq!(client.info("connected_slaves").integer(), 0);
    client.ok("SET missed 1");
    assert_eq!(follower.resume(&server), format!("+CONTINUE {}", follower.id));
    assert_eq!(follower.commands(2), ["SELECT 0", "SET missed 1"]);

    client.call("CLIENT KILL TYPE replica");
    for_numbers(&mut client, 0..20, |_| format!("SET k {}", "x".repeat(10_000)));
    assert!((64 << 10..96 << 10).contains(&client.info("repl_backlog_histlen").integer()));
    assert!(follower.resume(&server).starts_with("+FULLRESYNC"));
    follower.offset = client.info("master_repl_offset").integer() as usize + 1;
    assert!(follower.resume(&server).starts_with("+FULLRESYNC"), "it is ahead");
    (follower.offset, follower.id) = (follower.offset - 1, "f".repeat(40));
    assert!(follower.resume(&server).starts_with("+FULLRESYNC"), "its history is another");
    let counts = ["sync_full", "sync_partial_ok", "sync_partial_err"];
    assert_eq!(counts.map(|field| client.info(field).integer()), [4, 1, 3]);
}

#[test]
fn the_backlog_goes_when_no_replica_has_needed_it_for_long() {
    let (server, mut client) = start(&["--repl-backlog-ttl", "1"]);
    let mut follower = Follower::synced(&server);
    client.call("CLIENT KILL TYPE replica");
    client.wait_for_info("repl_backlog_active", 0);
    assert_eq!(client.info("mem_total_replication_buffers").integer(), 0);
    client.ok("SET unrecorded 1");
    assert!(follower.resume(&server).starts_with("+FULLRESYNC"));
}

#[test]
fn a_snapshot_that_is_saved_under_load_names_its_own_offset() {
    for command in ["SAVE", "BGSAVE"] {
        let home = Home::new();
        let (server, mut client) = start(&home.flags(&[]));
        let mut follower = Follower::synced(&server);
        crowd(&server, 4, |number, client| {
            let line = |index| {
                if (number, index) == (0, 700) {
                    command.into()
                } else {
                    format!("INCR n:{}", index % 8)
                }
            };
            for_numbers(client, 0..2000, line);
        });
        client.wait_for_info("rdb_bgsave_in_progress", 0);
        let (_restarted, mut copy) = home.start(&[]);
        let offset = copy.info("second_repl_offset").integer() as usize - 1;
        assert_eq!(copy.info("master_replid2").text(), follower.id);
        let mut writes = 0;
        while follower.offset < offset {
            writes += i64::from(follower.commands(1)[0].starts_with("INCR"));
        }
        let saved = copy.pipeline((0..8).map(|key| format!("GET n:{key}")));
        assert_eq!((follower.offset, writes), (offset, saved.iter().map(Value::integer).sum()));
    }
}
