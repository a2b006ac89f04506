//! The consumer's end of a snapshot.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::Format;
use super::spool::{CHUNK_BYTES, Piece, Spool};

/// Room for the changes of database in one chunk, as a rule.
const SELECTION_BYTES: usize = 256;

/// The bytes of a snapshot, for one consumer on any thread, who ends it with [`Self::end`].
pub struct Snapshot {
    spool: Arc<Spool>,
    /// Absent once the tail has been given.
    format: Option<Box<dyn Format>>,
    /// Taken from the spool, and not yet given.
    pieces: VecDeque<Piece>,
    selected: Option<usize>,
    head: Vec<u8>,
    size: u64,
}

impl Snapshot {
    pub(super) fn new(spool: Arc<Spool>, mut format: Box<dyn Format>) -> Self {
        let (head, format) = (format.head(), Some(format));
        Self { spool, format, pieces: VecDeque::new(), selected: None, head, size: 0 }
    }

    pub(crate) fn spool(&self) -> Arc<Spool> {
        self.spool.clone()
    }

    /// The next bytes, or `None` at the end. It fails if the snapshot was given up.
    pub fn poll_next(&mut self, context: &Context<'_>) -> Poll<io::Result<Option<Vec<u8>>>> {
        let Some(format) = &mut self.format else { return Poll::Ready(Ok(None)) };
        if self.pieces.is_empty() {
            self.pieces = ready!(self.spool.poll_pieces(context))?;
        }
        let (mut bytes, is_last) = (std::mem::take(&mut self.head), self.pieces.is_empty());
        let small = self.pieces.iter().map(|piece| piece.records.len());
        bytes.reserve(small.filter(|len| *len < CHUNK_BYTES).sum::<usize>() + SELECTION_BYTES);
        while let Some(Piece { db, records, .. }) = self.pieces.front_mut() {
            if self.selected.replace(*db) != Some(*db) {
                format.select(*db, &mut bytes);
            }
            if records.len() < CHUNK_BYTES {
                bytes.append(records);
                self.pieces.pop_front();
                continue;
            }
            // A large value goes by itself, so that it is not copied again.
            if bytes.is_empty() {
                bytes = std::mem::take(records);
                self.pieces.pop_front();
            }
            break;
        }
        format.passed(&bytes);
        if is_last {
            bytes.extend(format.tail());
            self.format = None;
        }
        self.size += bytes.len() as u64;
        Poll::Ready(Ok(Some(bytes)))
    }

    /// About how many keys the bytes so far hold.
    pub fn keys_taken(&self) -> usize {
        self.spool.progress().0
    }

    /// Whether the server has given it up. Its bytes must then replace nothing.
    pub fn is_abandoned(&self) -> bool {
        self.spool.has_ended()
    }

    /// Says that all bytes have arrived for good, or why they will not.
    pub fn end(self, outcome: io::Result<()>) {
        self.spool.end(outcome.map(|()| self.size));
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.spool.abandon();
    }
}
