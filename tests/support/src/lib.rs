//! What the tests that stand outside the server share. It depends on none of the server's crates,
//! so that a fault in their reading of the protocol cannot hide itself.

pub mod certificates;
mod client;
pub mod cluster;
pub mod comparison;
mod contents;
mod following;
pub mod generator;
mod mask;
mod server;
pub mod transcript;
mod value;
pub mod words;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

pub use client::{Client, Protocol, encode, encode_lines};
pub use contents::Contents;
pub use mask::Mask;
pub use server::{Port, PortRow, Server, Signal};
pub use value::Value;

/// A failure, already worded for whoever runs the tests.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T> = std::result::Result<T, Error>;

/// How long anything may take before a test gives up. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// The values of `--shards` under which behaviour is checked.
pub const SHARD_COUNTS: [&str; 2] = ["1", "4"];

/// Polls `probe` until it yields something, or `patience` runs out.
pub fn poll<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > patience {
            return found;
        }
        thread::sleep(Duration::from_millis(2));
    }
}

/// Waits for `condition` to hold, and panics naming `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let held = poll(PATIENCE, || condition().then_some(()));
    assert!(held.is_some(), "gave up waiting until {what}");
}

/// Sets a flag when it is dropped. So threads that run until then stop even if the test fails,
/// which would otherwise wait for them for ever.
pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

/// `path` itself if it is a file, else every `.txt` file below it, in order of name.
pub fn text_files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let mut children = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.retain(|child| child.is_dir() || child.extension().is_some_and(|end| end == "txt"));
    children.sort();
    let nested = children.iter().map(|child| text_files(child)).collect::<Result<Vec<_>>>()?;
    Ok(nested.concat())
}

/// Ends a tool, printing its failure as it is worded.
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    outcome
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
