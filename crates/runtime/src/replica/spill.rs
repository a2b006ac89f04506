//! Where a primary's snapshot waits until all of it has come, while the old data is still served.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use glommio::executor;

use super::Failure;

/// The file is written and read in pieces of about this size.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Spill {
    /// It has no name, so not even a crash leaves it behind.
    file: Option<Arc<File>>,
    /// How much has been written to the file, and how much of that has been read.
    written: u64,
    read: u64,
    /// What follows the file's bytes.
    pieces: VecDeque<Vec<u8>>,
}

fn unusable(error: io::Error) -> Failure {
    format!("cannot keep its snapshot in a file: {error}; check `dir`, or set repl-diskless-load")
        .into()
}

impl Spill {
    pub fn in_memory() -> Self {
        Self::default()
    }

    pub async fn in_directory(directory: &Path) -> Result<Self, Failure> {
        let (mut spill, directory) = (Self::default(), directory.to_owned());
        let file = executor().spawn_blocking(|| tempfile::tempfile_in(directory)).await;
        spill.file = Some(file.map_err(unusable)?.into());
        Ok(spill)
    }

    pub fn len(&self) -> u64 {
        self.written + self.pieces.iter().map(|piece| piece.len() as u64).sum::<u64>()
    }

    pub async fn put(&mut self, bytes: Vec<u8>) -> Result<(), Failure> {
        match self.pieces.back_mut().filter(|last| last.len() < PIECE_BYTES) {
            Some(last) => last.extend(bytes),
            None => self.pieces.push_back(bytes),
        }
        if let Some(file) = self.file.clone()
            && let Some(piece) = self.pieces.pop_front_if(|piece| piece.len() >= PIECE_BYTES)
        {
            let at = self.written;
            self.written += piece.len() as u64;
            let write = move || file.write_all_at(&piece, at);
            executor().spawn_blocking(write).await.map_err(unusable)?;
        }
        Ok(())
    }

    /// The next piece of all that was put.
    pub async fn take(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let Some(file) = self.file.clone().filter(|_| self.read < self.written) else {
            return Ok(self.pieces.pop_front());
        };
        let (at, mut piece) =
            (self.read, vec![0; PIECE_BYTES.min((self.written - self.read) as usize)]);
        self.read += piece.len() as u64;
        let read = move || file.read_exact_at(&mut piece, at).map(|()| Some(piece));
        executor().spawn_blocking(read).await.map_err(unusable)
    }
}

impl Drop for Spill {
    /// Freeing a large file's pages takes long.
    fn drop(&mut self) {
        if let Some(file) = self.file.take() {
            glommio::spawn_local(async { executor().spawn_blocking(|| drop(file)).await }).detach();
        }
    }
}
