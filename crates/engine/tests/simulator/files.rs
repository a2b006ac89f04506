//! The disk, as far as snapshots go: it takes a chunk at a time, whenever the scheduler says.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use parking_lot::Mutex;
use slotwise_engine::Snapshot;
use slotwise_store::UnixMillis;

#[derive(Clone)]
pub struct File {
    pub path: PathBuf,
    pub begun_at: UnixMillis,
    pub bytes: Vec<u8>,
    pub is_whole: bool,
}

/// The disk takes a step only when it is woken, so a forgotten wake-up leaves a file unfinished.
#[derive(Default)]
struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

#[derive(Default)]
pub struct Files {
    /// Every snapshot that was begun, in that order.
    pub written: Mutex<Vec<File>>,
    /// Those that are being written, with their places in that list.
    open: Mutex<Vec<(usize, Snapshot)>>,
    alarm: Arc<Alarm>,
    pub is_stalled: AtomicBool,
    pub is_full: AtomicBool,
}

impl Files {
    pub fn begin(&self, snapshot: Snapshot, path: PathBuf, begun_at: UnixMillis) {
        let mut written = self.written.lock();
        self.open.lock().push((written.len(), snapshot));
        written.push(File { path, begun_at, bytes: Vec::new(), is_whole: false });
        self.alarm.wake_by_ref();
    }

    pub fn has_work(&self) -> bool {
        self.alarm.0.load(Relaxed) && !self.is_stalled.load(Relaxed)
    }

    /// Takes a chunk of each open snapshot. Returns whether it was woken.
    pub fn step(&self) -> bool {
        if !self.has_work() {
            return false;
        }
        self.alarm.0.store(false, Relaxed);
        let (waker, open) =
            (Waker::from(self.alarm.clone()), std::mem::take(&mut *self.open.lock()));
        for (index, mut snapshot) in open {
            match snapshot.poll_next(&Context::from_waker(&waker)) {
                Poll::Ready(Ok(Some(_))) if self.is_full.load(Relaxed) => {
                    snapshot.end(Err(io::ErrorKind::StorageFull.into()));
                }
                Poll::Ready(Ok(Some(bytes))) => {
                    self.written.lock()[index].bytes.extend(bytes);
                    self.open.lock().push((index, snapshot));
                    waker.wake_by_ref();
                }
                Poll::Ready(Ok(None)) => {
                    self.written.lock()[index].is_whole = !snapshot.is_abandoned();
                    snapshot.end(Ok(()));
                }
                Poll::Ready(Err(error)) => snapshot.end(Err(error)),
                Poll::Pending => self.open.lock().push((index, snapshot)),
            }
        }
        true
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let written = self.written.lock();
        let file = written.iter().rfind(|file| file.is_whole && file.path == path);
        file.map(|file| file.bytes.clone()).ok_or(io::ErrorKind::NotFound.into())
    }
}
