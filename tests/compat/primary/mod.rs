//! slotwise as the primary of each peer, and of Redis's tools.

mod migration;
mod pairings;
mod tools;

use std::ffi::OsStr;

use slotwise_testkit::{Client, Server};

fn start(program: impl AsRef<OsStr>, flags: &[&str]) -> (Server, Client) {
    let usual = ["--repl-diskless-sync-delay", "0", "--enable-debug-command", "yes"];
    let server = Server::start(program, &[&usual, flags].concat()).unwrap();
    let client = server.loaded_client();
    (server, client)
}

/// Waits until the primary's one replica has all that was written so far.
#[track_caller]
fn await_replica(primary: &mut Client) {
    primary.call("PUBLISH progress check");
    assert_eq!(primary.call("WAIT 1 50000").integer(), 1, "the replica catches up");
}
