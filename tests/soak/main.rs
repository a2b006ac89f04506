//! A long run of mixed load on a primary and its replica. `make soak` runs it.
//!
//! The load comes in spells. Between two, all clients have left, so the servers' memory and
//! descriptors can be compared with what they were after an earlier spell.

mod clients;
mod remains;

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use slotwise_testkit::generator::Templates;
use slotwise_testkit::{Contents, Server, wait_until};
use tempfile::TempDir;

use crate::clients::Visit;
use crate::remains::Remains;

const SPELLS: u32 = 20;
/// The spell in which the replica takes a full sync under load. A later one would hide its wear.
const FULL_SYNC_SPELL: u32 = 1;
/// The backlog outlasts a cut link, since a full sync would wipe out any difference in the data.
const COMMON: &str = "--shards 8 --enable-debug-command local --appendonly yes \
    --auto-aof-rewrite-min-size 32mb --notify-keyspace-events Exe --repl-backlog-size 16mb \
    --repl-diskless-sync-delay 0";
/// The tracked keys, and each core's histograms of rare commands, would fill slowly enough to pass
/// for a leak.
const SOON_FULL: &str = "--tracking-table-max-keys 100 --latency-tracking no";
/// Only the cache's keys have deadlines that are near, so the other clients' keys stay.
const EVICTING: &str = "--maxmemory 100mb --maxmemory-policy volatile-ttl";

/// Fields of INFO that are 0 when the clients have left and the background work is done.
const AT_REST: [&str; 10] = [
    "aof_rewrite_in_progress",
    "aof_rewrite_scheduled",
    "rdb_bgsave_in_progress",
    "lazyfree_pending_objects",
    "blocked_clients",
    "total_blocking_keys",
    "total_watched_keys",
    "tracking_clients",
    "pubsub_channels",
    "pubsub_patterns",
];
/// Fields of INFO that show that the load did what it is meant to.
const CAUSED: [&str; 6] = [
    "total_commands_processed",
    "total_connections_received",
    "evicted_keys",
    "expired_keys",
    "aof_rewrites",
    "sync_full",
];
/// How much more the data may take than it does when freshly loaded. Eviction would hide a leak that
/// is counted as data.
const MOST_DATA_EXCESS: f64 = 1.02;

fn start(home: &TempDir, flags: &str) -> Server {
    let program = env::var_os("SOAK_SERVER").unwrap_or(env!("CARGO_BIN_EXE_slotwise").into());
    let mut command = Command::new(program);
    command.arg("--dir").arg(home.path()).args([COMMON, SOON_FULL, flags].join(" ").split(' '));
    for (name, value) in Templates::all().unwrap().settings() {
        command.args([&format!("--{name}"), value]);
    }
    let server = Server::spawn(&mut command).unwrap().ready().unwrap();
    wait_until("it has loaded", || server.client().info("loading").integer() == 0);
    server
}

/// Waits until the replica has everything, and neither server has clients or work in the background.
fn settle(primary: &Server, replica: &Server) {
    // A digest is costly, and in vain while keys expire.
    thread::sleep(clients::BRIEF_LIFE);
    let (mut ahead, mut behind) = (primary.client(), replica.client());
    wait_until("the replica has the same data", || {
        behind.info("master_link_status").text() == "up"
            && ahead.info("master_repl_offset") == behind.info("master_repl_offset")
            && ahead.call("DEBUG DIGEST") == behind.call("DEBUG DIGEST")
    });
    assert_eq!(behind.info("unexpected_error_replies").integer(), 0, "the stream had failures");
    for mut client in [ahead, behind] {
        for field in AT_REST {
            wait_until(&format!("{field} is 0"), || client.info(field).integer() == 0);
        }
    }
}

#[test]
fn nothing_hangs_grows_or_diverges() {
    let seconds = env::var("SOAK_SECONDS").map_or(1200, |seconds| seconds.parse().unwrap());
    let homes = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let mut primary = start(&homes[0], EVICTING);
    let follow = format!("replicaof 127.0.0.1 {}", primary.address().port());
    let replica = start(&homes[1], &format!("--{follow}"));
    clients::fill(&primary);
    let (mut of_primary, mut of_replica) = (Remains::default(), Remains::default());
    for spell in 0..SPELLS {
        if spell == FULL_SYNC_SPELL {
            let mut client = replica.client();
            client.ok("REPLICAOF NO ONE");
            client.ok(&follow);
        }
        let until = Instant::now() + Duration::from_secs(seconds) / SPELLS;
        thread::scope(|scope| {
            for (index, client) in clients::ALL.iter().enumerate() {
                let seed = u64::from(spell) << 8 | index as u64;
                let mut visit = Visit::new(&primary, &replica, seed, until);
                scope.spawn(move || client(&mut visit));
            }
        });
        settle(&primary, &replica);
        println!("spell {spell}, primary: {}", of_primary.measure(&primary, homes[0].path()));
        println!("spell {spell}, replica: {}", of_replica.measure(&replica, homes[1].path()));
    }
    let mut client = primary.client();
    for field in CAUSED {
        let count = client.info(field).integer();
        println!("{field}: {count}");
        assert!(count > 0, "the load caused no {field}");
    }
    let growth = [of_primary.growth("primary"), of_replica.growth("replica")].concat();

    client.ok("CONFIG SET maxmemory 0");
    settle(&primary, &replica);
    let expected = Contents::of(&mut client);
    Contents::of(&mut replica.client()).assert_same(&expected, "the replica");
    let data_size = |server: &Server| server.client().info("used_memory_dataset").integer();
    let worn = data_size(&primary).max(data_size(&replica));
    client.send("SHUTDOWN NOSAVE");
    assert!(primary.wait_for_exit().success());
    let restarted = start(&homes[0], "--maxmemory 0");
    Contents::of(&mut restarted.client()).assert_same(&expected, "the restarted primary");

    let fresh = data_size(&restarted);
    println!("{} equal keys in {worn} bytes, and in {fresh} after the restart", expected.keys());
    assert!(worn as f64 <= fresh as f64 * MOST_DATA_EXCESS, "the data holds memory that it lost");
    assert!(growth.is_empty(), "these grew: {growth:#?}");
}
