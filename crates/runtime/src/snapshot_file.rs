//! Writes a snapshot to a file, on the control executor: a temporary file, a sync, a rename, and a
//! sync of the directory. So a crash at any moment leaves the old file or the new, whole.

use std::future::poll_fn;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, io, process};

use glommio::io::{BufferedFile, Directory};
use glommio::{GlommioError, Task};
use slotwise_config::Settings;
use slotwise_engine::Snapshot;

use crate::control::Control;

/// With `rdb-save-incremental-fsync`, so much is written while the part before it is synced.
const SYNC_BYTES: u64 = 16 << 20;
/// How soon `rdb-key-save-delay` notices that the snapshot was given up.
const DELAY_STEP: Duration = Duration::from_millis(10);

/// The temporary files that may exist. Renames take the lock too: so that of a snapshot that was given
/// up cannot come after that of its successor.
static TEMPORARY: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);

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
        let name = format!("temp-{}-{}.rdb", process::id(), NEXT_NUMBER.fetch_add(1, Relaxed));
        let temporary = path.with_file_name(name);
        let written = fill(&temporary, &mut snapshot, pace).await;
        let directory = path.with_file_name("");
        let install = move || {
            let outcome = install(&temporary, &path, written, &snapshot);
            (snapshot, outcome)
        };
        let (snapshot, outcome) = glommio::executor().spawn_blocking(install).await;
        snapshot.end(match outcome {
            Ok(()) => sync_directory(&directory).await,
            Err(error) => Err(error),
        });
    });
}

/// Removes the files of the snapshots that are being written, as the process is about to end.
pub(crate) fn remove_temporary_files() {
    TEMPORARY
        .lock()
        .into_iter()
        .for_each(|files| files.iter().for_each(|it| _ = fs::remove_file(it)));
}

async fn fill(path: &Path, snapshot: &mut Snapshot, pace: Pace) -> io::Result<()> {
    let failed = |action| move |error| explain(action, path, os_error(error));
    let listed = path.to_owned();
    glommio::executor().spawn_blocking(|| _ = TEMPORARY.lock().map(|mut it| it.push(listed))).await;
    let file = Rc::new(BufferedFile::create(path).await.map_err(failed("create"))?);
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

/// Renames the temporary file if all went well, and else removes it. Either may block for long.
fn install(
    temporary: &Path,
    path: &Path,
    written: io::Result<()>,
    snapshot: &Snapshot,
) -> io::Result<()> {
    let mut files = TEMPORARY.lock().expect("a panic ends the process");
    files.retain(|file| file != temporary);
    let outcome = written.and_then(|()| match snapshot.is_abandoned() {
        true => Err(io::ErrorKind::Interrupted.into()),
        false => fs::rename(temporary, path).map_err(|error| explain("replace", path, error)),
    });
    outcome.inspect_err(|_| _ = fs::remove_file(temporary))
}

/// Makes the directory's new and renamed files last. Its path is absolute.
pub(crate) async fn sync_directory(path: &Path) -> io::Result<()> {
    let sync = async {
        let directory = Directory::open(path).await?;
        directory.sync().await?;
        directory.close().await
    };
    sync.await.map_err(|error| explain("sync", path, os_error(error)))
}

/// The cause alone, without glommio's account of descriptors.
pub(crate) fn os_error(error: GlommioError<()>) -> io::Error {
    error.raw_os_error().map_or_else(|| error.into(), io::Error::from_raw_os_error)
}

/// The result is never of the kind `Interrupted`, which stands for a snapshot that was given up.
fn explain(action: &str, path: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("cannot {action} {}: {error}", path.display()))
}
