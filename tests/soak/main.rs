//! A long run of mixed load on a primary and its replica. `make soak` runs it.
//!
//! The load comes in spells. Between two, all clients have left, so the servers' memory and
//! descriptors can be compared with what they were after an earlier spell.

mod clients;

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use slotwise_testkit::{Contents, Server, wait_until};
use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_slotwise");
const SPELLS: u32 = 20;
const COMMON: &str = "--shards 8 --enable-debug-command local --appendonly yes \
    --auto-aof-rewrite-min-size 32mb --notify-keyspace-events Exe";
/// Only the cache's keys have deadlines that are near, so the other clients' keys stay.
const EVICTING: &str = "--maxmemory 100mb --maxmemory-policy volatile-ttl";
/// How much more memory the last spells may leave than the early ones.
const MOST_GROWTH: f64 = 1.15;

#[derive(Clone, Copy, Debug)]
struct Remains {
    resident: usize,
    descriptors: usize,
}

impl Remains {
    fn of(server: &Server) -> Self {
        let mut client = server.client();
        client.ok("MEMORY PURGE");
        let descriptors = fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count();
        Self { resident: server.memory("VmRSS"), descriptors }
    }
}

fn start(home: &TempDir, flags: &str) -> Server {
    let mut command = Command::new(PROGRAM);
    command.arg("--dir").arg(home.path()).args(COMMON.split(' ').chain(flags.split(' ')));
    let server = Server::spawn(&mut command).unwrap().ready().unwrap();
    wait_until("it has loaded", || server.client().info("loading").integer() == 0);
    server
}

/// Waits until the replica has everything, and neither server has clients or work in the background.
fn settle(primary: &Server, replica: &Server) {
    let (mut ahead, mut behind) = (primary.client(), replica.client());
    wait_until("the replica has the same data", || {
        ahead.call("WAIT 1 1000").integer() == 1
            && ahead.call("DEBUG DIGEST") == behind.call("DEBUG DIGEST")
    });
    for mut client in [ahead, behind] {
        wait_until("it is at rest", || {
            let busy =
                ["aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"];
            busy.into_iter()
                .chain(["blocked_clients"])
                .all(|field| client.info(field).integer() == 0)
        });
    }
}

fn median(figures: impl Iterator<Item = usize>) -> usize {
    let mut sorted: Vec<_> = figures.collect();
    sorted.sort_unstable();
    sorted[sorted.len() / 2]
}

/// Compares the second quarter of the spells with the last.
fn assert_no_growth(name: &str, spells: &[Remains]) {
    let quarter = spells.len() / 4;
    let (early, late) = (&spells[quarter..2 * quarter], &spells[spells.len() - quarter..]);
    let both =
        |figure: fn(&Remains) -> usize| [early, late].map(|part| median(part.iter().map(figure)));
    let ([before, after], [open, still_open]) = (both(|it| it.resident), both(|it| it.descriptors));
    println!("{name}: {} MiB resident, then {}", before >> 20, after >> 20);
    assert!(after as f64 <= before as f64 * MOST_GROWTH, "the {name}'s memory grew: {spells:?}");
    assert!(still_open <= open, "the {name}'s descriptors grew: {spells:?}");
}

#[test]
fn nothing_hangs_grows_or_diverges() {
    let seconds = env::var("SOAK_SECONDS").map_or(1200, |seconds| seconds.parse().unwrap());
    let homes = [TempDir::new().unwrap(), TempDir::new().unwrap()];
    let mut primary = start(&homes[0], EVICTING);
    let replica = start(&homes[1], &format!("--replicaof 127.0.0.1 {}", primary.address().port()));
    let mut remains = [Vec::new(), Vec::new()];
    for spell in 0..SPELLS {
        let until = Instant::now() + Duration::from_secs(seconds) / SPELLS;
        thread::scope(|scope| {
            for (index, client) in clients::ALL.iter().enumerate() {
                let seed = u64::from(spell) << 8 | index as u64;
                let mut visit = clients::Visit::new(&primary, &replica, seed, until);
                scope.spawn(move || client(&mut visit));
            }
        });
        settle(&primary, &replica);
        let now = [&primary, &replica].map(Remains::of);
        remains.iter_mut().zip(now).for_each(|(all, one)| all.push(one));
        println!("spell {spell}: {now:?}");
    }
    let mut client = primary.client();
    for field in
        ["total_commands_processed", "evicted_keys", "expired_keys", "aof_rewrites", "sync_full"]
    {
        let count = client.info(field).integer();
        println!("{field}: {count}");
        assert!(count > 0, "the load caused no {field}");
    }
    assert_no_growth("primary", &remains[0]);
    assert_no_growth("replica", &remains[1]);

    client.ok("CONFIG SET maxmemory 0");
    thread::sleep(clients::BRIEF_LIFE);
    settle(&primary, &replica);
    let expected = Contents::of(&mut client);
    Contents::of(&mut replica.client()).assert_same(&expected, "the replica");
    client.send("SHUTDOWN NOSAVE");
    assert!(primary.wait_for_exit().success());
    let restarted = start(&homes[0], "--maxmemory 0");
    Contents::of(&mut restarted.client()).assert_same(&expected, "the restarted primary");
}
