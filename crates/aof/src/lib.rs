//! The append-only file, in Redis's multi-part form: a base, the journal since then in incremental
//! files, and a manifest that lists them. Nothing here opens a file or reads a clock.

#![forbid(unsafe_code)]

mod keeper;
mod manifest;
mod reader;

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

pub use keeper::{Disk, Keeper, Loaded};
pub use manifest::{File, Kind, Manifest, ManifestError, manifest_name};
pub use reader::{Commands, Damage, Reader, read_commands};
use slotwise_config::Settings;

pub fn directory(settings: &Settings) -> PathBuf {
    settings.dir.join(&settings.appenddirname)
}

/// Whether a file is to be read as a snapshot. An empty one is if it is named so, for it has then
/// lost its data. The file is at its start, before and after.
pub fn is_snapshot(path: &Path, mut file: impl Read + Seek) -> io::Result<bool> {
    let mut start = Vec::new();
    file.by_ref().take(slotwise_rdb::write::HEADER_LEN as u64).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(slotwise_rdb::Decoder::recognizes(&start)
        || start.is_empty() && path.extension().is_some_and(|extension| extension == "rdb"))
}

/// An error as Redis words it, without its number.
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().into()
}
