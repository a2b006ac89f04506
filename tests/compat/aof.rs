//! Random data goes from a peer to slotwise and back in one AOF directory, which each continues.

use std::path::Path;

use slotwise_testkit::generator::{Templates, Unit};
use slotwise_testkit::{Client, Contents, SHARD_COUNTS, Server};

use crate::{SLOTWISE, output_of, peer, peer_tool};

const UNITS: usize = 200;

fn start(program: &str, home: &Path, flags: &[&str]) -> (Server, Client) {
    let flags = [&["--appendonly", "yes", "--dir", home.to_str().unwrap()], flags].concat();
    let server = Server::start(program, &flags).unwrap();
    let client = server.loaded_client();
    (server, client)
}

/// Runs the units, with a rewrite halfway if asked, and gives the data that they leave. Those that
/// the server does not understand are taken off the list.
fn churn(server: Server, units: &mut Vec<Unit>, rewrites: bool) -> Contents {
    let (mut client, mut other) = (server.client(), server.client());
    for (index, unit) in std::mem::take(units).into_iter().enumerate() {
        if rewrites && index == UNITS / 2 {
            other.call("BGREWRITEAOF");
        }
        let replies = unit.iter().map(|command| client.try_call(&command.words).unwrap());
        let replies: String = replies.map(|reply| reply.to_string()).collect();
        if !replies.contains("syntax error") && !replies.contains("unknown command") {
            units.push(unit);
        }
    }
    other.wait_for_info("aof_rewrite_in_progress", 0);
    Contents::of(&mut other)
}

/// `is_wanted` says which families of templates are carried.
fn there_and_back(variable: &str, checker: Option<&str>, is_wanted: impl Fn(&str) -> bool) {
    let files = Templates::family_files().unwrap();
    for (seed, file) in (0..).zip(files.iter().flat_map(|file| [file; 2])) {
        if !is_wanted(file.file_stem().unwrap().to_str().unwrap()) {
            continue;
        }
        let (templates, home) = (Templates::load(&[file]).unwrap(), tempfile::tempdir().unwrap());
        let (home, what) = (home.path(), format!("{}, seed {seed}", file.display()));
        let preamble = ["--aof-use-rdb-preamble", ["yes", "no"][seed as usize / 2 % 2]];
        let start_peer =
            || start(&peer(variable), home, &[&preamble[..], &["--hz", "500"]].concat());
        let mut units = templates.generate(seed).take(UNITS).collect();
        churn(start_peer().0, &mut units, seed % 2 == 1);
        // A load by the peer itself says what is not meant to survive one.
        let expected = Contents::of(&mut start_peer().1);
        let shards = ["--shards", SHARD_COUNTS[seed as usize % 2]];
        let (server, mut client) = start(SLOTWISE, home, &[preamble, shards].concat());
        Contents::of(&mut client).assert_same(&expected, &format!("from the peer: {what}"));
        let expected = churn(server, &mut units, seed % 2 == 0);
        let manifest = home.join("appendonlydir/appendonly.aof.manifest");
        if let Some(checker) = checker {
            output_of(peer_tool(variable, checker).arg(manifest));
        }
        Contents::of(&mut start_peer().1).assert_same(&expected, &format!("to the peer: {what}"));
    }
}

#[test]
fn from_redis_and_back() {
    there_and_back("REDIS_SERVER", Some("redis-check-aof"), |_| true);
}

#[test]
fn from_valkey_and_back() {
    // Its checker refuses even the bases that Valkey itself writes. The families that are left out
    // lean on what only Redis has, and its XINFO has other fields.
    there_and_back("VALKEY_SERVER", None, |family| {
        !["hash", "stream", "string", "transactions"].contains(&family)
    });
}
