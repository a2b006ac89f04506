//! Removes the [drafts](crate::draft) that crashes have left.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use slotwise_aof::{Manifest, manifest_name};
use slotwise_config::Settings;

use crate::draft::{directory_of, is_draft};
use crate::files::behind_links;

/// Looks in each directory in which the server replaces files. A draft that the server has been
/// told to use, as someone might who rescues one after a crash, is data and stays.
pub(crate) fn sweep(settings: &Settings, settings_file: Option<&Path>) {
    let aof = slotwise_aof::directory(settings);
    let named = [settings_file, settings.aclfile.as_deref(), Some(&*settings.cluster_config_file)];
    let named = named.into_iter().flatten().map(|file| behind_links(&settings.dir.join(file)));
    let mut in_use: Vec<PathBuf> = named.collect();
    let directories = in_use.iter().map(|file| directory_of(file).to_owned());
    let directories: BTreeSet<_> = directories.chain([settings.dir.clone(), aof.clone()]).collect();

    in_use.push(behind_links(&settings.dir.join(&settings.dbfilename)));
    if let Ok(text) = fs::read(aof.join(manifest_name(&settings.appendfilename)))
        && let Ok(manifest) = Manifest::parse(&text)
    {
        in_use.extend(manifest.live_files().map(|file| behind_links(&aof.join(&file.name))));
    }
    for entry in directories.iter().flat_map(fs::read_dir).flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_draft)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && !in_use.contains(&behind_links(&entry.path()))
        {
            remove_unless_locked(&entry.path());
        }
    }
}

fn remove_unless_locked(path: &Path) {
    if let Ok(draft) = File::options().write(true).open(path)
        && draft.try_lock().is_ok()
    {
        match fs::remove_file(path) {
            Ok(()) => log::info!("Removed {}, which a crash had left", path.display()),
            Err(error) => log::warn!("Cannot remove {}: {error}", path.display()),
        }
    }
}
