//! The append-only file, in Redis's multi-part form: a base, the journal since then in incremental
//! files, and a manifest that lists them. Nothing here touches a file or a clock.

#![forbid(unsafe_code)]

mod keeper;
mod manifest;
mod reader;

use std::io;
use std::path::PathBuf;

pub use keeper::{Disk, Keeper, Loaded};
pub use manifest::{File, Kind, Manifest, ManifestError, manifest_name};
pub use reader::{Commands, Damage, Reader};
use slotwise_config::Settings;

pub fn directory(settings: &Settings) -> PathBuf {
    settings.dir.join(&settings.appenddirname)
}

/// An error as Redis words it, without its number.
fn describe(error: &io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().into()
}
