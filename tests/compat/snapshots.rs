//! Random data goes from a peer to slotwise and back, as a snapshot file, and stays the same.

use std::path::Path;

use slotwise_testkit::comparison::configure;
use slotwise_testkit::generator::Templates;
use slotwise_testkit::{SHARD_COUNTS, Server, Value};

use crate::{SLOTWISE, output_of, peer, peer_tool, start_peer};

const UNITS: usize = 400;
const LIBRARY: &str = "#!lua name=kept\nredis.register_function('kept', function() return 1 end)";

/// Starts `program` on the snapshot in `directory`.
fn load(program: &str, directory: &Path, flags: &[&str]) -> Server {
    let flags = [flags, &["--dir", directory.to_str().unwrap()]].concat();
    let server = Server::start(program, &flags).unwrap();
    server.client().wait_for_info("loading", 0);
    server
}

/// All that the templates can read back, but for encodings, which a load may change.
fn contents(server: &Server, templates: &Templates) -> Vec<(String, Value)> {
    let mut client = server.client();
    let mut commands = templates.inspections().concat();
    commands.retain(|command| command.words[0] != b"OBJECT");
    let read = commands.iter().map(|command| {
        (command.to_string(), command.normalise(client.try_call(&command.words).unwrap()))
    });
    let mut contents: Vec<_> = read.collect();
    for db in 0..16 {
        client.ok(&format!("SELECT {db}"));
        contents.push((format!("DBSIZE of {db}"), client.call("DBSIZE")));
    }
    contents.push(("the function".into(), client.call("FCALL kept 0")));
    contents
}

/// `lacks` names the commands whose data the peer cannot take back.
fn there_and_back(variable: &str, checker: &str, lacks: &[&str]) {
    let (peer, files) = (peer(variable), Templates::family_files().unwrap());
    for (seed, file) in files.iter().cycle().take(2 * files.len()).enumerate() {
        let (templates, source) = (Templates::load(&[file]).unwrap(), start_peer(variable));
        configure(source.address(), &templates).unwrap();
        let mut client = source.client();
        for command in templates.generate(seed as u64).take(UNITS).flatten() {
            if !lacks.iter().any(|name| command.words[0] == name.as_bytes()) {
                client.try_call(&command.words).unwrap();
            }
        }
        source.client().require(&["FUNCTION", "LOAD", LIBRARY]).unwrap();
        source.client().ok("SAVE");
        // The peer's own load shows what is meant to come through one.
        let expected = contents(&load(&peer, source.dir(), &[]), &templates);

        let shards = ["--shards", SHARD_COUNTS[seed / files.len()]];
        let subject = load(SLOTWISE, source.dir(), &shards);
        let mut client = subject.client();
        client.call("BGSAVE");
        client.wait_for_info("rdb_bgsave_in_progress", 0);
        assert_eq!(client.info("rdb_last_bgsave_status").text(), "ok");
        output_of(peer_tool(variable, checker).arg(source.dir().join("dump.rdb")));
        let got = contents(&load(&peer, source.dir(), &[]), &templates);
        for (got, expected) in got.iter().zip(&expected) {
            assert_eq!(got, expected, "seed {seed}, {}", file.display());
        }
    }
}

#[test]
fn snapshots_go_from_redis_and_back() {
    there_and_back("REDIS_SERVER", "redis-check-rdb", &[]);
}

#[test]
fn snapshots_go_from_valkey_and_back() {
    // Valkey has a format of its own for the deadlines of fields.
    let timed = ["HEXPIRE", "HPEXPIRE", "HEXPIREAT", "HPEXPIREAT", "HSETEX", "HGETEX"];
    there_and_back("VALKEY_SERVER", "valkey-check-rdb", &timed);
}
