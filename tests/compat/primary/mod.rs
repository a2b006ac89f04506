//! slotwise as the primary of each peer, and of Redis's tools.

mod migration;
mod pairings;
mod tools;

use std::env;
use std::path::PathBuf;

use slotwise_testkit::{Client, Server, wait_until};

const SLOTWISE: &str = env!("CARGO_BIN_EXE_slotwise");

fn peer(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set")).into()
}

fn start(program: impl Into<PathBuf>, flags: &[&str]) -> (Server, Client) {
    let usual = ["--repl-diskless-sync-delay", "0", "--enable-debug-command", "yes"];
    let server = Server::start(program.into(), &[&usual, flags].concat()).unwrap();
    let mut client = server.client();
    wait_until("it has loaded", || client.info("loading").integer() == 0);
    (server, client)
}

/// Waits until the primary's one replica has all that was written so far.
#[track_caller]
fn await_replica(primary: &mut Client) {
    primary.call("PUBLISH progress check");
    assert_eq!(primary.call("WAIT 1 50000").integer(), 1, "the replica catches up");
}
