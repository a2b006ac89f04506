//! The server's entry point.

use std::process::ExitCode;

use slotwise_config::Invocation;
use slotwise_runtime::{Disk, serve};

/// The store's accounting follows this allocator's size classes.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    let invocation = Invocation::parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let settings = invocation.load(&Disk).map_err(|error| error.to_string());
    match settings.and_then(|settings| serve(settings, invocation.file)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("slotwise: {error}");
            ExitCode::FAILURE
        }
    }
}
