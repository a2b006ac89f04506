//! Writes a snapshot to a file, on the control executor: a draft, a sync, a rename, and a sync of the
//! directory.

use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;
use std::{fs, io};

use glommio::io::BufferedFile;
use glommio::{GlommioError, Task, executor};
use slotwise_config::Settings;
use slotwise_engine::Snapshot;
use tempfile::NamedTempFile;

use crate::adopt;
use crate::control::Control;
use crate::draft::{self, Mode};

/// With `rdb-save-incremental-fsync`, so much is written while the part before it is synced.
const SYNC_BYTES: u64 = 16 << 20;
/// How soon `rdb-key-save-delay` notices that the snapshot was given up.
const DELAY_STEP: Duration = Duration::from_millis(10);

/// The drafts that are being written. Renames take the lock too: so that of a snapshot that was
/// given up cannot come after that of its successor.
fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    DRAFTS.lock().expect("a panic ends the process")
}

#[derive(Clone, Copy)]
struct Pace {
    syncs_as_it_goes: bool,
    delay_per_key: Duration,
}

pub(crate) fn write(control: &Control, mut snapshot: Snapshot, path: PathBuf, settings: &Settings) {
    let pace = Pace {
        syncs_as_it_goes: settings.rdb_save_incremental_fsync,
        delay_per_key: Duration::from_micros(settings.rdb_key_save_delay),
    };
    control.spawn(move || async move {
        let target = path.clone();
        let draft = match executor().spawn_blocking(move || begin(&target)).await {
            Ok(draft) => draft,
            Err(error) => return snapshot.end(Err(explain("create", &path, error))),
        };
        let written = fill(&draft, &mut snapshot, pace).await;
        let install = move || (install(draft, &path, written, &snapshot), snapshot);
        let (outcome, snapshot) = executor().spawn_blocking(install).await;
        snapshot.end(outcome);
    });
}

/// Removes the drafts that are being written, as the process is about to end.
pub(crate) fn remove_drafts() {
    drafts().iter().for_each(|draft| _ = fs::remove_file(draft));
}

fn begin(path: &Path) -> io::Result<NamedTempFile> {
    let mut drafts = drafts();
    draft::begin(path, ".rdb", Mode::Public).inspect(|draft| drafts.push(draft.path().into()))
}

async fn fill(draft: &NamedTempFile, snapshot: &mut Snapshot, pace: Pace) -> io::Result<()> {
    let path = draft.path();
    let failed = |action| move |error| explain(action, path, os_error(error));
    let file = draft.as_file().try_clone().map_err(|error| explain("open", path, error))?;
    let file = Rc::new(adopt::file(file));
    let (mut size, mut synced, mut keys) = (0, 0, 0);
    let mut syncing: Option<Task<io::Result<()>>> = None;
    while let Some(bytes) = poll_fn(|context| snapshot.poll_next(context)).await? {
        let end = size + bytes.len() as u64;
        write_all(&file, bytes, size).await.map_err(|error| explain("write", path, error))?;
        size = end;
        if pace.syncs_as_it_goes && size - synced >= SYNC_BYTES {
            let file = file.clone();
            let sync = async move { file.fdatasync().await.map_err(os_error) };
            if let Some(earlier) = syncing.replace(glommio::spawn_local(sync)) {
                earlier.await.map_err(|error| explain("sync", path, error))?;
            }
            synced = size;
        }
        let new_keys = snapshot.keys_taken() - std::mem::replace(&mut keys, snapshot.keys_taken());
        delay(pace.delay_per_key.saturating_mul(new_keys as u32), snapshot).await;
    }
    // The kernel reports a failed write to one sync only.
    if let Some(earlier) = syncing {
        earlier.await.map_err(|error| explain("sync", path, error))?;
    }
    file.fdatasync().await.map_err(failed("sync"))?;
    let Some(file) = Rc::into_inner(file) else { return Ok(()) };
    file.close().await.map_err(failed("close"))
}

/// glommio keeps the buffer of a write, so a short one cannot be completed. Only a full or failing
/// disk causes one, and one more write finds out which.
async fn write_all(file: &BufferedFile, bytes: Vec<u8>, position: u64) -> io::Result<()> {
    let len = bytes.len();
    let written = file.write_at(bytes, position).await.map_err(os_error)?;
    if written < len {
        file.write_at(vec![0], position + written as u64).await.map_err(os_error)?;
        return Err(io::ErrorKind::WriteZero.into());
    }
    Ok(())
}

async fn delay(mut time: Duration, snapshot: &Snapshot) {
    while !time.is_zero() && !snapshot.is_abandoned() {
        glommio::timer::sleep(time.min(DELAY_STEP)).await;
        time = time.saturating_sub(DELAY_STEP);
    }
}

/// Renames the draft if all went well, and else removes it. Either may block for long.
fn install(
    draft: NamedTempFile,
    path: &Path,
    written: io::Result<()>,
    snapshot: &Snapshot,
) -> io::Result<()> {
    let mut drafts = drafts();
    drafts.retain(|listed| listed != draft.path());
    let _locked = written.and_then(|()| match snapshot.is_abandoned() {
        true => Err(io::ErrorKind::Interrupted.into()),
        false => draft.persist(path).map_err(|failure| explain("replace", path, failure.error)),
    })?;
    drop(drafts);
    draft::sync_directory_of(path).map_err(|error| explain("sync the directory of", path, error))
}

/// The cause alone, without glommio's account of descriptors.
fn os_error(error: GlommioError<()>) -> io::Error {
    error.raw_os_error().map_or_else(|| error.into(), io::Error::from_raw_os_error)
}

/// The result is never of the kind `Interrupted`, which stands for a snapshot that was given up.
fn explain(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("cannot {action} {}: {error}", path.display()))
}
