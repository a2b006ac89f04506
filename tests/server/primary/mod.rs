//! The primary's side of replication, mostly against a replica that the test plays by hand.

mod failover;
mod faults;
mod follower;
mod stopping;
mod stream;
mod syncs;
mod waits;

use slotwise_testkit::{Client, Server};

use crate::for_numbers;

/// A server that starts a full sync at once, and sends no pings.
fn start(flags: &[&str]) -> (Server, Client) {
    let usual = ["--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "3600"];
    let server = crate::start(&[&usual, flags].concat());
    let client = server.client();
    (server, client)
}

/// Writes more than the sockets of a replica that does not read can hold.
fn overfill_sockets(client: &mut Client) {
    client.ok("CONFIG SET rdbcompression no");
    for_numbers(client, 0..400, |number| format!("SETRANGE big:{number} 100000 x"));
}
