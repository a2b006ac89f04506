//! Random writes before, during and after a full sync leave the replica with the same data.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use slotwise_testkit::comparison::configure;
use slotwise_testkit::generator::{Templates, Unit};
use slotwise_testkit::{Client, Contents, PATIENCE, Server, Signal, Value, poll};

use super::{await_replica, start};
use crate::{SLOTWISE, peer};

const UNITS: usize = 1500;
/// The data is compared after so many units, since later writes could cover a difference up.
const STRETCH: usize = 300;

fn run(client: &mut Client, unit: &Unit) -> String {
    unit.iter().map(|command| client.try_call(&command.words).unwrap().to_string()).collect()
}

/// Units that the replica's program would understand. Whatever writes a string is among them, since
/// the stream has that as a plain SET or DEL.
fn units_for(program: &str, templates: &Templates, seed: u64) -> Vec<Unit> {
    const REFUSALS: [&str; 6] = [
        "unknown command",
        "unknown subcommand",
        "Unknown Redis command",
        "syntax error",
        "wrong number of arguments",
        "Invalid stream ID",
    ];
    let (_server, mut client) = start(program, &[]);
    let is_rewritten = |unit: &Unit| {
        let name = unit[0].words[0].to_ascii_uppercase();
        unit.len() == 1 && [&b"SET"[..], b"DELEX", b"MSETEX", b"INCREX"].contains(&&*name)
    };
    let mut is_understood = |unit: &Unit| {
        let replies = run(&mut client, unit);
        !REFUSALS.iter().any(|refusal| replies.contains(refusal))
    };
    // A wait that times out writes nothing, and takes long.
    let may_block = |unit: &Unit| {
        unit.len() == 1 && unit[0].words.iter().any(|word| word.eq_ignore_ascii_case(b"BLOCK"))
    };
    let units = templates.generate(seed).filter(|unit| !may_block(unit));
    units.filter(|unit| is_rewritten(unit) || is_understood(unit)).take(UNITS).collect()
}

/// The replica's snapshot is read by slotwise, since the peers describe the same data differently.
#[track_caller]
fn assert_same(primary: &Server, replica: &Server, what: &str) {
    await_replica(&mut primary.client());
    let mut client = replica.client();
    assert_eq!(client.info("unexpected_error_replies").integer(), 0, "{what}");
    client.ok("SAVE");
    let (_copy, mut copy) =
        start(SLOTWISE, &["--dir", replica.dir().to_str().unwrap(), "--shards", "1"]);
    Contents::of(&mut copy).assert_same(&Contents::of(&mut primary.client()), what);
}

fn serve(program: String, replica_flags: &[&str]) {
    let templates = Templates::all().unwrap();
    for (seed, shards, diskless) in [(1, "4", "yes"), (2, "1", "no")] {
        let units = units_for(&program, &templates, seed);
        let (primary, mut client) =
            start(SLOTWISE, &["--shards", shards, "--repl-diskless-sync", diskless]);
        let (replica, mut follower) =
            start(&program, &[replica_flags, &["--key-load-delay", "50"]].concat());
        configure(primary.address(), &templates).unwrap();
        // The form of a HyperLogLog is part of its value.
        let sparse = client.call("CONFIG GET hll-sparse-max-bytes");
        follower.ok(&format!("CONFIG SET hll-sparse-max-bytes {}", sparse.items()[1].text()));
        let (first, rest) = units.split_at(2 * STRETCH);
        first.iter().for_each(|unit| _ = run(&mut client, unit));
        client.call(
            "EVAL \"redis.call('SELECT', 15); for n = 1, 1000 do redis.call('SET', n, n) end\" 0",
        );

        let is_linked = AtomicBool::new(false);
        thread::scope(|scope| {
            let meanwhile = first.iter().cycle().take_while(|_| !is_linked.load(Relaxed));
            scope.spawn(|| meanwhile.for_each(|unit| _ = run(&mut client, unit)));
            replica.follow(&primary);
            poll(PATIENCE, || (follower.info("master_link_status").text() == "up").then_some(()));
            is_linked.store(true, Relaxed);
        });
        drop_filler(&primary);
        assert_same(&primary, &replica, &format!("after the full sync, seed {seed}"));

        for (index, stretch) in rest.chunks(STRETCH).enumerate() {
            let is_cut = index == 1;
            if is_cut {
                replica.signal(Signal::STOP);
                assert_eq!(primary.client().call("CLIENT KILL TYPE replica").integer(), 1);
            }
            stretch.iter().for_each(|unit| _ = run(&mut client, unit));
            replica.signal(Signal::CONT);
            assert_same(&primary, &replica, &format!("after stretch {index}, seed {seed}"));
        }
        let syncs =
            ["sync_full", "sync_partial_ok"].map(|field| primary.client().info(field).integer());
        assert_eq!(syncs, [1, 1], "the cut link has resumed");
    }
}

/// Removes the keys that only made the load take a while.
fn drop_filler(primary: &Server) {
    assert_eq!(primary.client().pipeline(["SELECT 15", "FLUSHDB"]), [Value::ok(), Value::ok()]);
}

#[test]
fn redis_follows() {
    serve(peer("REDIS_SERVER"), &["--hz", "500"]);
}

#[test]
fn redis_7_follows() {
    serve(peer("REDIS7_SERVER"), &["--hz", "500"]);
}

#[test]
fn valkey_follows() {
    serve(peer("VALKEY_SERVER"), &["--hz", "500"]);
}

#[test]
fn slotwise_follows() {
    serve(SLOTWISE.into(), &["--shards", "3"]);
}

#[test]
fn peers_that_load_from_the_socket_share_a_snapshot_and_outlive_the_primary() {
    let (primary, mut client) = start(SLOTWISE, &[]);
    client.ok("CONFIG SET repl-diskless-sync-delay 3600 repl-diskless-sync-max-replicas 3");
    client.ok("MSET a 1 b 2");
    let mut replicas = ["REDIS_SERVER", "REDIS7_SERVER", "VALKEY_SERVER"].map(|variable| {
        let replica = start(peer(variable), &["--repl-diskless-load", "swapdb"]);
        replica.0.follow(&primary);
        replica
    });
    assert_eq!(client.pipeline(["INCR a", "WAIT 3 50000"])[1].integer(), 3);
    primary.signal(Signal::KILL);
    for (_, replica) in &mut replicas {
        assert_eq!(replica.call("MGET a b").items(), [Value::bulk("2"), Value::bulk("2")]);
    }
}
