//! Notices an AOF that has lost its manifest. A new one would be written over its files.

use std::fs;
use std::path::Path;

use slotwise_aof::manifest_name;

use crate::StartError;
use crate::load::unloadable;

/// The size of a snapshot of nothing, which a crash within the very first start can leave.
const EMPTY_BASE_BYTES: u64 = 18;

/// Fails if `directory`, which has no manifest, has a base and some data. Without a base it has
/// only what a first rewrite left unfinished.
pub(super) fn refuse_unlisted(directory: &Path, stem: &str) -> Result<(), StartError> {
    let (mut has_base, mut has_data) = (false, false);
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let Some(rest) = name.to_str().and_then(|name| name.strip_prefix(stem)) else { continue };
        let len = entry.metadata().map_or(0, |metadata| metadata.len());
        match rest.split('.').collect::<Vec<_>>()[..] {
            [""] | ["", _, "base", "rdb" | "aof"] => {
                has_base = true;
                has_data |= len > EMPTY_BASE_BYTES;
            }
            ["", _, "incr", "aof"] => has_data |= len > 0,
            _ => {}
        }
    }
    if has_base && has_data {
        let cause =
            "it is missing, but the files beside it hold data (restore it, or move them away)";
        return Err(unloadable(&directory.join(manifest_name(stem)), cause));
    }
    Ok(())
}
