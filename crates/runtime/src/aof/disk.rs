//! The file system, as the AOF's keeper needs it. Syncs go through a ring of its own.

#![expect(unsafe_code, reason = "submitting to a ring is unsafe")]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use io_uring::{IoUring, opcode, types};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use slotwise_aof::Disk;
use slotwise_engine::Shared;

use super::unlisted::keep_aside;
use crate::draft::{self, Mode, sync_directory_of};

/// Room is set aside this far ahead of what is asked for, if the disk has it.
const SPARE_ROOM: u64 = 1 << 20;

pub(super) struct RealDisk {
    ring: IoUring,
    shared: Arc<Shared>,
}

pub(super) struct Appending {
    file: File,
    len: u64,
    /// The file can grow to this length.
    reserved: u64,
}

impl RealDisk {
    pub fn new(shared: Arc<Shared>) -> io::Result<Self> {
        Ok(Self { ring: IoUring::new(1)?, shared })
    }
}

impl Appending {
    /// Opens a file that exists, and cuts it to `len`.
    pub fn open(path: &Path, len: u64) -> io::Result<Self> {
        let file = File::options().append(true).open(path)?;
        if file.metadata()?.len() != len {
            file.set_len(len)?;
            file.sync_all()?;
        }
        Ok(Self { file, len, reserved: len })
    }

    fn set_aside(&mut self, bytes: u64) -> io::Result<()> {
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| self.len + bytes > limit) {
            return Err(Errno::FBIG.into());
        }
        match fallocate(&self.file, FallocateFlags::KEEP_SIZE, self.len, bytes) {
            // Where room cannot be set aside, a write finds out.
            Ok(()) | Err(Errno::OPNOTSUPP | Errno::NOSYS | Errno::INVAL) => {
                self.reserved = self.len + bytes;
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }
}

impl Disk for RealDisk {
    type File = Appending;

    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some),
        }
    }

    fn make_directory(&mut self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)?;
        sync_directory_of(path)
    }

    fn create(&mut self, path: &Path) -> io::Result<Appending> {
        keep_aside(path)?;
        File::create(path).map(|file| Appending { file, len: 0, reserved: 0 })
    }

    fn append(&mut self, file: &mut Appending, bytes: &[u8]) -> io::Result<usize> {
        let started = Instant::now();
        let written = loop {
            match file.file.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                outcome => break outcome?,
            }
        };
        self.shared.note_latency("aof-write", started.elapsed());
        file.len += written as u64;
        Ok(written)
    }

    fn reserve(&mut self, file: &mut Appending, bytes: usize) -> io::Result<()> {
        let bytes = bytes as u64;
        if file.len + bytes <= file.reserved {
            return Ok(());
        }
        file.set_aside(bytes + SPARE_ROOM).or_else(|_| file.set_aside(bytes))
    }

    fn start_sync(&mut self, file: &mut Appending) {
        let sync = opcode::Fsync::new(types::Fd(file.file.as_raw_fd()));
        let sync = sync.flags(types::FsyncFlags::DATASYNC).build();
        // SAFETY: a sync refers to no memory of ours.
        unsafe { self.ring.submission().push(&sync) }.expect("one sync runs at a time");
    }

    fn finish_sync(&mut self, _: &mut Appending, wait: bool) -> Option<io::Result<()>> {
        let started = Instant::now();
        loop {
            // It fails only for the moment: on a signal, or while the kernel lacks memory.
            if self.ring.submit_and_wait(wait.into()).is_err() {
                thread::yield_now();
            }
            if wait {
                self.shared.note_latency("aof-fsync-always", started.elapsed());
            }
            match self.ring.completion().next().map(|done| done.result()) {
                Some(0..) => return Some(Ok(())),
                Some(code) => return Some(Err(io::Error::from_raw_os_error(-code))),
                None if wait => {}
                None => return None,
            }
        }
    }

    fn replace(&mut self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let started = Instant::now();
        // The files that it lists must be there first.
        sync_directory_of(path)?;
        draft::install(path, contents, Mode::Public)?;
        sync_directory_of(path)
            .inspect(|()| self.shared.note_latency("aof-rename", started.elapsed()))
    }

    /// Freeing a large file takes long, and happens when it is closed: so another thread does that.
    fn remove(&mut self, path: &Path) {
        let Ok(file) = File::open(path) else { return };
        if let Err(error) = fs::remove_file(path) {
            log::warn!("Cannot remove {}: {error}", path.display());
        }
        let _ = thread::Builder::new().name("aof-remove".into()).spawn(move || drop(file));
    }
}
