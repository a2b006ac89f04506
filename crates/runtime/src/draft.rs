//! Drafts: files that are written under a temporary name, and renamed once they are whole. So a
//! crash leaves the old file or the new.
//!
//! A draft is locked for as long as it is open. One that nobody has locked was left by a crash,
//! which holds even where servers share a directory and cannot see each other's processes.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use slotwise_engine::TEMPORARY_PREFIX;
use tempfile::{Builder, NamedTempFile};

/// The letters and digits that follow the prefix.
const RANDOM_LEN: usize = 20;

/// Who may read and write a new file, as far as the umask allows.
#[derive(Clone, Copy)]
pub(crate) enum Mode {
    Private = 0o600,
    Public = 0o644,
}

pub(crate) fn directory_of(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Makes the new and renamed files beside `file` last.
pub(crate) fn sync_directory_of(file: &Path) -> io::Result<()> {
    File::open(directory_of(file))?.sync_all()
}

/// An empty draft of `file`, which is removed if it is dropped.
pub(crate) fn begin(file: &Path, suffix: &str, mode: Mode) -> io::Result<NamedTempFile> {
    let mut builder = Builder::new();
    builder.prefix(TEMPORARY_PREFIX).rand_bytes(RANDOM_LEN).suffix(suffix);
    builder.permissions(Permissions::from_mode(mode as u32));
    loop {
        let draft = builder.tempfile_in(directory_of(file))?;
        // Where there are no locks, nothing is swept.
        let _ = draft.as_file().lock();
        // Another server may have swept it before it was locked.
        if draft.path().try_exists()? {
            return Ok(draft);
        }
    }
}

/// Replaces `file`, which keeps its permissions, and returns it locked. The change lasts once the
/// directory is synced.
pub(crate) fn install(file: &Path, contents: &[u8], mode: Mode) -> io::Result<File> {
    let mut draft = begin(file, ".tmp", mode)?;
    if let Ok(old) = fs::metadata(file)
        && old.permissions() != draft.as_file().metadata()?.permissions()
    {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.write_all(contents)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file)?)
}

/// Whether a file is named as a draft is. A name that a person chose is not.
pub(crate) fn is_draft(name: &str) -> bool {
    let random = name.strip_prefix(TEMPORARY_PREFIX).and_then(|rest| rest.split_once('.'));
    random.is_some_and(|(random, extension)| {
        random.len() >= RANDOM_LEN
            && random.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && matches!(extension, "rdb" | "tmp")
    })
}
