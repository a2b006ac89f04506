//! The append-only file, in Redis's multi-part form: a base, the journal since then in incremental
//! files, and a manifest that lists them. Nothing here touches a file or a clock.

#![forbid(unsafe_code)]

mod manifest;
mod reader;

pub use manifest::{File, Kind, Manifest, ManifestError, manifest_name};
pub use reader::{Commands, Damage, Reader};
