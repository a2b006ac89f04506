//! slotwise beside real Redis and Valkey servers. `make compat` provides them and runs this.

mod acl;
mod aof;
mod cluster;
mod declarations;
mod diagnosis;
mod digests;
mod introspection;
mod payloads;
mod primary;
mod pushes;
mod random;
mod replica;
mod slots;
mod snapshots;
mod tls;

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use slotwise_testkit::Server;

const SLOTWISE: &str = env!("CARGO_BIN_EXE_slotwise");

/// The path of the server that this environment variable names.
fn peer(variable: &str) -> String {
    env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set"))
}

/// A program that came with that server.
fn peer_tool(variable: &str, name: &str) -> Command {
    Command::new(Path::new(&peer(variable)).with_file_name(name))
}

/// One of Redis's clients, such as redis-cli, aimed at this port.
fn redis_tool(name: &str, port: u16) -> Command {
    let mut command = peer_tool("REDIS_SERVER", name);
    command.args(["-p", &port.to_string()]);
    command
}

/// Runs a program that must succeed, and gives its output, and then its error output.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?}:\n{text}");
    text
}

fn start_peer(variable: &str) -> Server {
    // Timeouts are noticed `hz` times a second, and the templates wait for many.
    Server::start(peer(variable), &["--hz", "500"]).unwrap()
}

fn start_slotwise(shards: &str) -> Server {
    Server::start(SLOTWISE, &["--shards", shards]).unwrap()
}
