//! Black-box tests: each starts the built server and talks to it as a client would.

mod access;
mod acl;
mod aof;
mod atomicity;
mod blocking;
mod busy_scripts;
mod check_config;
mod check_data;
mod clients;
mod cluster;
mod collections;
mod cores;
mod diagnosis;
mod eviction;
mod expiry;
mod harness;
mod home;
mod introspection;
mod lifecycle;
mod limits;
mod memory;
mod messages;
mod metrics;
mod ordering;
mod primary;
mod protocol;
mod replica;
mod scan;
mod settings;
mod slots;
mod snapshots;
mod tls;
mod tracking;
mod transcripts;

use std::ops::Range;
use std::process::Command;
use std::thread;

use slotwise_testkit::{Client, Server, Value};

const PROGRAM: &str = env!("CARGO_BIN_EXE_slotwise");
const MIB: usize = 1 << 20;
/// On four shards, these keys fall one on each, in order.
const SPREAD: [&str; 4] = ["b", "c", "d", "a"];

/// A server with four shards, unless `flags` say otherwise.
#[track_caller]
fn start(flags: &[&str]) -> Server {
    let shards: &[&str] = if flags.contains(&"--shards") { &[] } else { &["--shards", "4"] };
    Server::start(PROGRAM, &[flags, shards].concat()).unwrap()
}

/// The last line from a server that must refuse to start.
#[track_caller]
fn refusal(flags: &[&str]) -> String {
    let mut server = Server::spawn(Command::new(PROGRAM).args(flags)).unwrap();
    assert_eq!(server.wait_for_exit().code(), Some(1));
    server.log().lines().last().unwrap().to_owned()
}

/// A count or a size from INFO.
#[track_caller]
fn figure(client: &mut Client, field: &str) -> usize {
    client.info(field).integer() as usize
}

/// Runs `command(n)` for each number, in pipelines, and fails on an error reply.
#[track_caller]
fn for_numbers(client: &mut Client, numbers: Range<usize>, command: impl Fn(usize) -> String) {
    const DEPTH: usize = 1000;
    for first in numbers.clone().step_by(DEPTH) {
        let replies = client.pipeline((first..numbers.end.min(first + DEPTH)).map(&command));
        assert_eq!(replies.iter().find(|reply| matches!(reply, Value::Error(_))), None);
    }
}

/// Runs `work` on so many clients at once, each with its number, and gives what each returns.
fn crowd<T: Send>(
    server: &Server,
    clients: usize,
    work: impl Fn(usize, &mut Client) -> T + Sync,
) -> Vec<T> {
    let (clients, work) = ((0..clients).map(|_| server.client()).collect::<Vec<_>>(), &work);
    thread::scope(|scope| {
        let spawn = |(number, mut client)| scope.spawn(move || work(number, &mut client));
        let threads: Vec<_> = clients.into_iter().enumerate().map(spawn).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[track_caller]
fn assert_serves(client: &mut Client) {
    assert_eq!(client.call("ECHO alive"), Value::bulk("alive"));
}
