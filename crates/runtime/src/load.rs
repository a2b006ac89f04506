//! Loads the data at start. One thread reads the file, and the cores store its keys.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use slotwise_engine::{Loader, Shared, Source};

use crate::StartError;

const READ_BYTES: usize = 256 << 10;
/// How long the reader sleeps between looks, while the cores are behind.
pub(crate) const WAIT: Duration = Duration::from_micros(500);

/// The work of loading, for a thread of its own once the cores run.
pub(crate) type Load = Box<dyn FnOnce() -> Result<(), StartError> + Send>;

/// Finds what there is to load, and has clients get LOADING until that is done.
pub(crate) fn prepare(shared: &Arc<Shared>) -> Result<Option<Load>, StartError> {
    let Some((path, mut file)) = open_snapshot(shared)? else { return Ok(None) };
    let shared = shared.clone();
    Ok(Some(Box::new(move || {
        load_rdb(&shared, &path, &mut file, Source::Snapshot)?;
        shared.end_loading();
        Ok(())
    })))
}

/// Opens the snapshot file and begins the state of loading, if there is such a file.
pub(crate) fn open_snapshot(shared: &Shared) -> Result<Option<(PathBuf, File)>, StartError> {
    let settings = shared.settings();
    let path = settings.dir.join(&settings.dbfilename);
    let file = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(|error| unloadable(&path, error))?,
    };
    shared.begin_loading(file.metadata().map_err(|error| unloadable(&path, error))?.len());
    Ok(Some((path, file)))
}

/// Loads the RDB with which `file` starts, and returns its length once all keys are stored. The
/// file has then been read to somewhere past that.
pub(crate) fn load_rdb(
    shared: &Arc<Shared>,
    path: &Path,
    file: &mut File,
    source: Source,
) -> Result<u64, StartError> {
    log::info!("Loading {}", path.display());
    let (mut loader, mut buffer) = (Loader::new(shared.clone(), source), vec![0; READ_BYTES]);
    loop {
        let len = file.read(&mut buffer).map_err(|error| unloadable(path, error))?;
        let keys = loader.keys_read();
        let has_ended = loader.feed(&buffer[..len]).map_err(|error| unloadable(path, error))?;
        let delay = shared.settings().key_load_delay.saturating_mul(loader.keys_read() - keys);
        thread::sleep(Duration::from_micros(delay));
        while loader.is_busy().map_err(|error| unloadable(path, error))? {
            thread::sleep(WAIT);
        }
        if has_ended {
            let len = file.metadata().map_err(|error| unloadable(path, error))?.len();
            // In an AOF, commands follow.
            if let (Source::Snapshot, extra @ 1..) = (source, len.saturating_sub(loader.offset())) {
                log::warn!("Ignoring {extra} bytes after the end of the RDB in {}", path.display());
            }
            return Ok(loader.offset());
        }
    }
}

pub(crate) fn unloadable(path: &Path, cause: impl std::fmt::Display) -> StartError {
    format!("cannot load {}: {cause}; the file is untouched", path.display())
}
