//! nodes.conf on the disk. It is locked, so that two servers cannot be the same node.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use slotwise_cluster::Topology;

use crate::StartError;
use crate::draft::{self, Mode};

/// Far more than the most nodes and open slots need.
const MAX_LEN: u64 = 16 << 20;

pub(super) struct NodesFile {
    path: PathBuf,
    /// The present version, which holds the lock.
    current: Mutex<File>,
}

impl NodesFile {
    /// Locks the file, making it if need be, and reads it.
    pub fn open(path: &Path, has_tls: bool) -> Result<(Self, Option<Topology>), StartError> {
        let cannot = |error: io::Error| {
            format!("cannot use {}: {error}; check `cluster-config-file`", path.display())
        };
        let file =
            File::options().read(true).append(true).create(true).open(path).map_err(cannot)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => cannot(error),
            TryLockError::WouldBlock => format!(
                "another server is using {}; give each node a `cluster-config-file` of its own",
                path.display()
            ),
        })?;
        let mut text = Vec::new();
        if (&file).take(MAX_LEN + 1).read_to_end(&mut text).map_err(cannot)? as u64 > MAX_LEN {
            return Err(cannot(io::ErrorKind::FileTooLarge.into()));
        }
        let saved = Topology::from_conf(&text, has_tls).map_err(|error| {
            format!(
                "cannot read {}: {error}; mend it, or remove it to start a new node",
                path.display()
            )
        })?;
        let path = fs::canonicalize(path).map_err(cannot)?;
        Ok((Self { path, current: Mutex::new(file) }, saved))
    }

    pub fn replace(&self, text: &str) -> io::Result<()> {
        let mut current = self.current.lock().expect("a panic ends the process");
        *current = draft::install(&self.path, text.as_bytes(), Mode::Public)?;
        draft::sync_directory_of(&self.path)
    }
}
