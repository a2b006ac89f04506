//! The server's entry point.

mod check;

use std::io::{self, Write};
use std::process::ExitCode;

use slotwise_config::{Accepted, Invocation};
use slotwise_runtime::{Disk, check_settings, serve};

/// The store's accounting follows this allocator's size classes.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> ExitCode {
    let invocation = Invocation::parse(std::env::args_os()).unwrap_or_else(|error| error.exit());
    let settings = invocation.load(&Disk).map_err(|error| error.to_string());
    let outcome = settings.and_then(|accepted| match invocation.check_data {
        Some(path) => check::run(&path, accepted.settings),
        None if invocation.checks_settings => check_config(accepted),
        None => serve(accepted, invocation.file).map(|()| ExitCode::SUCCESS),
    });
    outcome.unwrap_or_else(|error| {
        eprintln!("slotwise: {error}");
        ExitCode::FAILURE
    })
}

fn check_config(Accepted { settings, notices }: Accepted) -> Result<ExitCode, String> {
    check_settings(settings)?;
    let notices: String = notices.iter().map(|notice| format!("{notice}\n")).collect();
    writeln!(io::stdout(), "{notices}The configuration is valid")
        .map_err(|error| error.to_string())?;
    Ok(ExitCode::SUCCESS)
}
