//! The server's entry point.

mod check;

use std::process::ExitCode;

use slotwise_config::Invocation;
use slotwise_runtime::{Disk, serve};

/// The store's accounting follows this allocator's size classes.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    let invocation = Invocation::parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let settings = invocation.load(&Disk).map_err(|error| error.to_string());
    let outcome = settings.and_then(|accepted| match invocation.check_data {
        Some(path) => check::run(&path, accepted.settings),
        None => serve(accepted, invocation.file).map(|()| ExitCode::SUCCESS),
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("slotwise: {error}");
        ExitCode::FAILURE
    })
}
