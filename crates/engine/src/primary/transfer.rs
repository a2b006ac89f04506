//! A snapshot on its way to some replicas, which share each chunk.
//!
//! Whichever of their cores needs the next chunk draws it from the source. The fastest replica
//! gets only a few chunks ahead of the slowest.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Wake, Waker, ready};

use parking_lot::Mutex;
use slotwise_resp::Blob;

use crate::Shared;
use crate::client::ClientId;
use crate::message::Body;
use crate::snapshot::Spool;

const MAX_CHUNKS_AHEAD: usize = 8;

/// Gives the next bytes, or `None` at the end.
pub type Chunks = Box<dyn FnMut(&mut Context<'_>) -> Poll<io::Result<Option<Vec<u8>>>> + Send>;

pub(super) struct Transfer {
    /// Whether the snapshot ends in a mark, or else starts with its length.
    pub is_marked: bool,
    /// Absent if it has no keys.
    pub spool: OnceLock<Arc<Spool>>,
    waker: Waker,
    window: Mutex<Window>,
}

#[derive(Default)]
struct Window {
    source: Source,
    chunks: VecDeque<Blob>,
    /// Each reader, with the index of its next chunk.
    readers: Vec<(ClientId, usize)>,
}

#[derive(Default)]
enum Source {
    #[default]
    Unready,
    /// With what is to follow its last chunk.
    Open(Chunks, Vec<u8>),
    Ended,
    Failed,
}

/// Wakes every core, as any may have a reader.
struct Alarm(Weak<Shared>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.0.upgrade() {
            shared.map.shards().for_each(|core| shared.send(core, Body::Feed));
        }
    }
}

/// One replica's hold on a transfer. The snapshot is given up with the last.
pub(super) struct Place {
    pub transfer: Arc<Transfer>,
    reader: ClientId,
}

impl Transfer {
    pub fn new(shared: &Arc<Shared>, is_marked: bool) -> Arc<Self> {
        let waker = Arc::new(Alarm(Arc::downgrade(shared))).into();
        Arc::new(Self { is_marked, spool: OnceLock::new(), waker, window: Mutex::default() })
    }

    /// Adds a reader, before the first chunk is taken.
    pub fn join(self: &Arc<Self>, reader: ClientId) -> Place {
        self.window.lock().readers.push((reader, 0));
        Place { transfer: self.clone(), reader }
    }

    pub fn open(&self, before: Vec<u8>, chunks: Chunks, after: Vec<u8>) {
        let mut window = self.window.lock();
        window.chunks.push_back(Blob::new(before));
        window.source = Source::Open(chunks, after);
        self.waker.wake_by_ref();
    }

    pub fn fail(&self, error: &io::Error) {
        self.fail_in(&mut self.window.lock(), error);
    }

    fn fail_in(&self, window: &mut Window, error: &io::Error) {
        log::warn!("A full sync has failed: {error}");
        window.source = Source::Failed;
        self.waker.wake_by_ref();
    }

    pub fn has_begun(&self) -> bool {
        !matches!(self.window.lock().source, Source::Unready)
    }

    /// The bytes that writes have had to put aside, since the readers have yet to take them.
    pub fn old_values(&self) -> usize {
        self.spool.get().map_or(0, |spool| spool.surplus())
    }

    /// The reader's next chunk, or `None` at the end. Its core is woken when the wait is over.
    pub fn poll_next(&self, reader: ClientId) -> Poll<Result<Option<Blob>, ()>> {
        let window = &mut *self.window.lock();
        let index = window.readers.iter().position(|(id, _)| *id == reader).ok_or(())?;
        let next = window.readers[index].1;
        if next == window.chunks.len() {
            let chunk = match &mut window.source {
                Source::Ended => return Poll::Ready(Ok(None)),
                Source::Failed => return Poll::Ready(Err(())),
                Source::Open(chunks, after) if next < MAX_CHUNKS_AHEAD => {
                    match ready!(chunks(&mut Context::from_waker(&self.waker))) {
                        Ok(Some(chunk)) => chunk,
                        Ok(None) => {
                            let after = std::mem::take(after);
                            window.source = Source::Ended;
                            after
                        }
                        Err(error) => {
                            self.fail_in(window, &error);
                            return Poll::Ready(Err(()));
                        }
                    }
                }
                Source::Open(..) | Source::Unready => return Poll::Pending,
            };
            window.chunks.push_back(Blob::new(chunk));
        }
        let chunk = window.chunks[next].clone();
        window.readers[index].1 += 1;
        self.advance(window);
        Poll::Ready(Ok(Some(chunk)))
    }

    /// Lets go of the chunks that all have taken.
    fn advance(&self, window: &mut Window) {
        let was_full = window.chunks.len() >= MAX_CHUNKS_AHEAD;
        let taken = window.readers.iter().map(|(_, next)| *next).min().unwrap_or(0);
        window.chunks.drain(..taken);
        window.readers.iter_mut().for_each(|(_, next)| *next -= taken);
        if was_full && taken > 0 {
            self.waker.wake_by_ref();
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut window = self.transfer.window.lock();
        window.readers.retain(|(id, _)| *id != self.reader);
        self.transfer.advance(&mut window);
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        self.spool.get().inspect(|spool| spool.abandon());
    }
}
