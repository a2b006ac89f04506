//! Settings files and ACL files.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use slotwise_config::{Files, Settings};

use crate::draft::{self, Mode};

/// The real file system.
pub struct Disk;

impl Files for Disk {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        fs::read(file)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect()
    }
}

pub(crate) fn rewrite_settings(file: &Path, settings: &Settings) -> io::Result<()> {
    let old = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        old => old?,
    };
    replace(file, &settings.rewrite(&old))
}

/// Replaces the file in one step. A link to it stays a link.
pub(crate) fn replace(file: &Path, text: &[u8]) -> io::Result<()> {
    let file = &behind_links(file);
    draft::install(file, text, Mode::Private)?;
    draft::sync_directory_of(file)
}

pub(crate) fn behind_links(file: &Path) -> PathBuf {
    file.canonicalize().unwrap_or_else(|_| file.into())
}
