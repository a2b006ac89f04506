//! Guards the files of an AOF that no manifest lists. New ones would be written over them.

use std::path::Path;
use std::{fs, io};

use slotwise_aof::{Manifest, manifest_name};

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

/// Renames the incremental files that hold data and are not in `manifest`. It may have lost their
/// lines, but a crash within a rewrite leaves such files too, so they must not stop the start.
pub(super) fn keep_unlisted(directory: &Path, stem: &str, manifest: &Manifest) -> io::Result<()> {
    let entries = match fs::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    entries
        .iter()
        .filter(|entry| entry.file_name().to_str().is_some_and(|name| manifest.omits(stem, name)))
        .try_for_each(|entry| keep_aside(&entry.path()))
}

/// If there is data at `path`, gives it a name that the AOF never uses.
pub(super) fn keep_aside(path: &Path) -> io::Result<()> {
    let len = match path.metadata() {
        Ok(metadata) if metadata.is_file() && metadata.len() > 0 => metadata.len(),
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => return Ok(()),
    };
    let mut names = (1u64..).map(|number| path.with_extension(format!("aof.unlisted-{number}")));
    let kept = names.find(|name| !name.exists()).expect("the directory has an end");
    fs::rename(path, &kept)?;
    log::warn!(
        "The manifest does not list {}, so its {len} bytes were not loaded, and are kept as {}. \
         Either a rewrite was interrupted, or the manifest has lost a line and writes are missing",
        path.display(),
        kept.display()
    );
    Ok(())
}
