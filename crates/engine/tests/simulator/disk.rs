//! A disk for the AOF that fills up, fails to sync, and loses what was not synced.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use fastrand::Rng;
use slotwise_aof::Disk;
use slotwise_engine::System;

use crate::host::{Host, Moment};

/// The files that a new start would find.
pub type Image = BTreeMap<PathBuf, Vec<u8>>;

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    synced: usize,
    /// How far the running sync goes.
    syncing: usize,
    /// After a failed sync, no later one makes more of it last.
    is_spoiled: bool,
    is_name_synced: bool,
}

pub struct State {
    host: Arc<Host>,
    rng: Rng,
    files: BTreeMap<PathBuf, File>,
    /// How many of the host's snapshots have become files here.
    snapshots_seen: usize,
    /// The chance that an operation fails, and that a crash before it is noted.
    pub fault_rate: f32,
    pub crash_rate: f32,
    pub loses_power: bool,
    pub is_full: bool,
    pub crashes: Vec<(Moment, Image)>,
}

#[derive(Clone)]
pub struct FlakyDisk(pub Rc<RefCell<State>>);

impl FlakyDisk {
    pub fn new(host: Arc<Host>, seed: u64) -> Self {
        Self(Rc::new(RefCell::new(State {
            host,
            rng: Rng::with_seed(seed),
            files: BTreeMap::new(),
            snapshots_seen: 0,
            fault_rate: 0.0,
            crash_rate: 0.0,
            loses_power: false,
            is_full: false,
            crashes: Vec::new(),
        })))
    }

    /// Runs an operation, which a crash may precede, and which may fail instead.
    fn operate<R>(&self, work: impl FnOnce(&mut State) -> R) -> io::Result<R> {
        let state = &mut *self.0.borrow_mut();
        state.take_snapshots();
        if state.rng.f32() < state.crash_rate {
            let crash = (state.host.unix_micros(), state.image());
            state.crashes.push(crash);
        }
        if state.is_full || state.rng.f32() < state.fault_rate {
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(work(state))
    }
}

impl State {
    fn put(&mut self, path: &Path, bytes: Vec<u8>) {
        let file = File { synced: bytes.len(), bytes, is_name_synced: true, ..File::default() };
        self.files.insert(path.into(), file);
    }

    fn file(&mut self, path: &Path) -> &mut File {
        self.files.get_mut(path).expect("a file is in use after its removal")
    }

    fn take_snapshots(&mut self) {
        let host = self.host.clone();
        for (index, file) in host.files.written.lock().iter().enumerate().skip(self.snapshots_seen)
        {
            if file.is_whole {
                self.put(&file.path, file.bytes.clone());
                self.snapshots_seen = index + 1;
            }
        }
    }

    /// What a crash would leave now.
    pub fn image(&mut self) -> Image {
        let mut image = Image::new();
        for (path, file) in &self.files {
            let mut bytes = file.bytes.clone();
            if self.loses_power {
                bytes.truncate(self.rng.usize(file.synced..=file.bytes.len()));
                bytes.resize(if self.rng.bool() { bytes.len() } else { file.bytes.len() }, 0);
            }
            if file.is_name_synced || !self.loses_power || self.rng.bool() {
                image.insert(path.clone(), bytes);
            }
        }
        image
    }
}

impl Disk for FlakyDisk {
    type File = PathBuf;

    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.operate(|state| state.files.get(path).map(|file| file.bytes.clone()))
    }

    fn make_directory(&mut self, _: &Path) -> io::Result<()> {
        self.operate(|_| ())
    }

    fn create(&mut self, path: &Path) -> io::Result<PathBuf> {
        self.operate(|state| state.files.insert(path.into(), File::default())).map(|_| path.into())
    }

    fn append(&mut self, path: &mut PathBuf, bytes: &[u8]) -> io::Result<usize> {
        self.operate(|state| {
            let len = state.rng.usize(1..=bytes.len() * 3).min(bytes.len());
            state.file(path).bytes.extend(&bytes[..len]);
            len
        })
    }

    fn reserve(&mut self, _: &mut PathBuf, _: usize) -> io::Result<()> {
        self.operate(|_| ())
    }

    fn start_sync(&mut self, path: &mut PathBuf) {
        let state = &mut *self.0.borrow_mut();
        state.file(path).syncing = state.file(path).bytes.len();
    }

    fn finish_sync(&mut self, path: &mut PathBuf, wait: bool) -> Option<io::Result<()>> {
        if !wait && self.0.borrow_mut().rng.bool() {
            return None;
        }
        let outcome = self.operate(|_| ());
        let state = &mut *self.0.borrow_mut();
        let file = state.file(path);
        file.is_spoiled |= outcome.is_err();
        file.synced = if file.is_spoiled { file.synced } else { file.syncing };
        Some(outcome)
    }

    fn replace(&mut self, path: &Path, contents: &[u8]) -> io::Result<()> {
        self.operate(|state| {
            state.files.values_mut().for_each(|file| file.is_name_synced = true);
            state.put(path, contents.into());
        })?;
        // It may fail though the file is in place.
        self.operate(|_| ())
    }

    fn remove(&mut self, path: &Path) {
        let _ = self.operate(|state| state.files.remove(path));
    }
}
