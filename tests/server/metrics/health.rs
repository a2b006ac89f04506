//! `/healthz` fails only when a restart is the cure; `/readyz` whenever clients would be refused.

use std::thread;

use slotwise_testkit::Signal;

use super::Watched;
use crate::home::Home;
use crate::start;

#[test]
fn a_loading_server_is_alive_and_can_be_read_but_is_not_ready() {
    let home = Home::new();
    let (server, mut client) = home.start(&[]);
    client.pipeline(["MSET a 1 b 2", "SAVE"]);
    drop(server);
    let watched = Watched::start(&home.flags(&["--key-load-delay", "1000000000"]));
    watched.expect("/readyz", 503, "loading");
    watched.expect("/healthz", 200, "ok");
    assert!(watched.scrape().contains("\nredis_loading_dump_file 1\n"));
}

#[test]
fn a_busy_script_leaves_it_alive_and_can_still_be_killed() {
    for (shards, keys) in [("1", "0"), ("4", "0"), ("4", "1 a")] {
        let watched = Watched::start(&["--shards", shards, "--busy-reply-threshold", "200"]);
        watched.expect("/readyz", 200, "ok");
        let mut spinner = watched.server.client();
        spinner.send(&format!("EVAL 'while true do end' {keys}"));
        thread::scope(|scope| {
            // It asks before the script is busy, and so waits for the script's shards.
            scope.spawn(|| watched.get("/metrics"));
            watched.server.wait_for_log("busy");
            watched.expect("/readyz", 503, "busy running a script");
            watched.expect("/metrics", 200, "\nredis_up 0\n");
            watched.expect("/healthz", 200, "ok");
            watched.server.client().ok("SCRIPT KILL");
        });
        assert!(spinner.read().error().contains("killed"));
        watched.expect("/readyz", 200, "ok");
    }
}

#[test]
fn a_stuck_core_fails_every_check() {
    let watched = Watched::start(&["--rdb-key-save-delay", "1000000000"]);
    let mut saver = watched.server.client();
    saver.ok("SET a 1");
    saver.send("SAVE");
    thread::scope(|scope| {
        scope.spawn(|| watched.expect("/healthz", 503, "is stuck"));
        scope.spawn(|| watched.expect("/readyz", 503, "is stuck"));
        scope.spawn(|| watched.expect("/metrics", 200, "\nredis_up 0\n"));
    });
}

#[test]
fn a_failed_disk_makes_it_unready_while_writes_are_refused() {
    let watched = Watched::start(&["--save", "3600 1", "--rdbcompression", "no"]);
    let mut client = watched.server.client();
    client.call("SETRANGE long 2000000 x");
    watched.server.limit_file_size(Some(1 << 20));
    client.call("BGSAVE");
    watched.expect("/readyz", 503, "the disk has failed");
    assert!(watched.scrape().contains("\nredis_rdb_last_bgsave_status 0\n"));
    client.ok("CONFIG SET stop-writes-on-bgsave-error no");
    watched.expect("/readyz", 200, "ok");
}

#[test]
fn a_replica_is_ready_once_it_has_its_primarys_data() {
    let primary = start(&["--requirepass", "hush", "--repl-diskless-sync-delay", "0"]);
    let port = primary.address().port().to_string();
    let watched = Watched::start(&["--replicaof", "127.0.0.1", &port]);
    let mut client = watched.server.client();
    watched.expect("/readyz", 503, "not yet in step");
    watched.expect("/healthz", 200, "ok");
    client.ok("CONFIG SET masterauth hush");
    watched.expect("/readyz", 200, "ok");

    drop(primary);
    let link = format!("redis_master_link_up{{master_host=\"127.0.0.1\",master_port=\"{port}\"}}");
    watched.expect("/metrics", 200, &format!("{link} 0\n"));
    watched.expect("/readyz", 200, "ok");
    client.ok("CONFIG SET replica-serve-stale-data no");
    watched.expect("/readyz", 503, "cut off");
    client.ok("REPLICAOF NO ONE");
    watched.expect("/readyz", 200, "ok");
}

#[test]
fn a_primary_that_waits_to_shut_down_is_not_ready() {
    let watched = Watched::start(&["--repl-diskless-sync-delay", "0", "--shutdown-timeout", "999"]);
    let port = watched.server.address().port().to_string();
    let replica = start(&["--replicaof", "127.0.0.1", &port]);
    watched.expect("/metrics", 200, "slave_state=\"online\"");
    replica.signal(Signal::STOP);
    let mut client = watched.server.client();
    client.ok("SET unacknowledged 1");
    client.send("SHUTDOWN");
    watched.expect("/readyz", 503, "shutting down");
    watched.server.client().ok("SHUTDOWN ABORT");
    watched.expect("/readyz", 200, "ok");
}
