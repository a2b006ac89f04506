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

use slotwise_testkit::Server;

/// Starts the server whose path is in this environment variable.
fn start_peer(variable: &str) -> Server {
    let program = env::var_os(variable);
    let program = program.unwrap_or_else(|| panic!("{variable} is not set"));
    // Timeouts are noticed `hz` times a second, and the templates wait for many.
    Server::start(program, &["--hz", "500"]).unwrap()
}

fn start_slotwise(shards: &str) -> Server {
    Server::start(env!("CARGO_BIN_EXE_slotwise"), &["--shards", shards]).unwrap()
}
