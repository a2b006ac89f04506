//! The bounded buffer between the shards that encode a snapshot and the consumer that takes it.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use slotwise_store::{Item, Keeper};

use super::format::Encoder;
use crate::Shared;

/// A feeder hands over its records once they come to this.
const PIECE_BYTES: usize = 32 << 10;
/// The consumer is woken for this much, and takes about this much at a time.
pub(super) const CHUNK_BYTES: usize = 512 << 10;
/// The walk rests while the spool holds this much, which leaves the rest to old values.
const WALK_BYTES: usize = 2 << 20;
/// Writers wait while it holds this much, and so do expiry and eviction.
const FULL_BYTES: usize = 6 << 20;

pub(super) type OnEnd = Box<dyn FnOnce(&Shared, io::Result<u64>) + Send>;

/// Whole records of one database.
pub(super) struct Piece {
    pub db: usize,
    keys: usize,
    pub records: Vec<u8>,
}

struct State {
    pieces: VecDeque<Piece>,
    /// The feeders that have not finished, and one more until all have been made.
    feeders: usize,
    holds_writers: bool,
    /// Whether writers go on however full it is. Its consumer then gives up at a limit of its own.
    spares_writers: bool,
    consumer: Option<Waker>,
    on_end: Option<OnEnd>,
}

pub(crate) struct Spool {
    /// Shards hold the spool, and the server holds them.
    shared: Weak<Shared>,
    state: Mutex<State>,
    /// The size of the pieces. It and `has_ended` change under the lock.
    bytes: AtomicUsize,
    has_ended: AtomicBool,
    largest_piece: AtomicUsize,
    keys_taken: AtomicUsize,
    keys: usize,
}

impl Spool {
    pub(super) fn new(shared: &Arc<Shared>, keys: usize, on_end: OnEnd) -> Arc<Self> {
        let (pieces, on_end) = (VecDeque::new(), Some(on_end));
        let state = State {
            pieces,
            feeders: 1,
            holds_writers: false,
            spares_writers: false,
            consumer: None,
            on_end,
        };
        Arc::new(Self {
            shared: Arc::downgrade(shared),
            state: state.into(),
            bytes: 0.into(),
            has_ended: false.into(),
            largest_piece: 0.into(),
            keys_taken: 0.into(),
            keys,
        })
    }

    pub(super) fn feeder(self: &Arc<Self>, db: usize, encoder: Encoder) -> Feeder {
        self.state.lock().feeders += 1;
        Feeder { spool: self.clone(), encoder, piece: Piece { db, keys: 0, records: Vec::new() } }
    }

    /// Says that all feeders have been made, or that one has finished.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.feeders -= 1;
        self.settle(&mut state, self.bytes.load(Ordering::Acquire));
    }

    #[inline]
    pub fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::Acquire)
    }

    #[inline]
    pub(super) fn wants_more(&self) -> bool {
        self.bytes.load(Ordering::Acquire) < WALK_BYTES
    }

    pub fn spare_writers(&self) {
        self.state.lock().spares_writers = true;
    }

    /// How much more it holds than the walk alone could have put there, with one value a shard.
    pub fn surplus(&self) -> usize {
        let shards = self.shared.upgrade().map_or(1, |shared| shared.map.shard_count());
        let walked = FULL_BYTES + shards * self.largest_piece.load(Ordering::Relaxed);
        self.bytes.load(Ordering::Acquire).saturating_sub(walked)
    }

    /// How many keys the consumer has taken, and how many there were at the cut.
    pub fn progress(&self) -> (usize, usize) {
        (self.keys_taken.load(Ordering::Relaxed), self.keys)
    }

    /// Ends the snapshot now, unless it has ended. The consumer finds out at its next step.
    pub fn abandon(&self) {
        self.end(Err(abandoned()));
    }

    pub(super) fn end(&self, outcome: io::Result<u64>) {
        let mut state = self.state.lock();
        let Some(on_end) = state.on_end.take() else { return };
        self.has_ended.store(true, Ordering::Release);
        state.pieces.clear();
        self.settle(&mut state, 0);
        drop(state);
        // It hears last, so that a client who learns of the end from it can start another at once.
        if let Some(shared) = self.shared.upgrade() {
            on_end(&shared, outcome);
            shared.stir();
        }
    }

    /// Notes the size of the pieces, and tells whom that concerns.
    fn settle(&self, state: &mut State, bytes: usize) {
        let before = self.bytes.swap(bytes, Ordering::AcqRel);
        if bytes >= CHUNK_BYTES || state.feeders == 0 || self.has_ended() {
            state.consumer.take().into_iter().for_each(Waker::wake);
        }
        let Some(shared) = self.shared.upgrade() else { return };
        let holds = bytes >= FULL_BYTES && !state.spares_writers;
        shared.restrictions.hold_writers(&mut state.holds_writers, holds);
        if [WALK_BYTES, FULL_BYTES].iter().any(|level| (bytes + 1..=before).contains(level)) {
            shared.stir();
        }
    }

    fn push(&self, piece: Piece) {
        let mut state = self.state.lock();
        if !self.has_ended() {
            let bytes = self.bytes.load(Ordering::Acquire) + piece.records.len();
            self.largest_piece.fetch_max(piece.records.len(), Ordering::Relaxed);
            state.pieces.push_back(piece);
            self.settle(&mut state, bytes);
        }
    }

    /// About a chunk's worth of pieces; none at the end.
    pub(super) fn poll_pieces(&self, context: &Context<'_>) -> Poll<io::Result<VecDeque<Piece>>> {
        let mut state = self.state.lock();
        let bytes = self.bytes.load(Ordering::Acquire);
        if self.has_ended() {
            return Poll::Ready(Err(abandoned()));
        }
        if bytes < CHUNK_BYTES && state.feeders > 0 {
            state.consumer = Some(context.waker().clone());
            return Poll::Pending;
        }
        let (mut pieces, mut taken) = (VecDeque::new(), 0);
        while let Some(piece) = state.pieces.pop_front_if(|_| taken < CHUNK_BYTES) {
            taken += piece.records.len();
            self.keys_taken.fetch_add(piece.keys, Ordering::Relaxed);
            pieces.push_back(piece);
        }
        self.settle(&mut state, bytes - taken);
        Poll::Ready(Ok(pieces))
    }
}

fn abandoned() -> io::Error {
    io::Error::new(io::ErrorKind::Interrupted, "the snapshot was given up")
}

/// Encodes the keys of one database of one shard into a spool.
pub(super) struct Feeder {
    spool: Arc<Spool>,
    encoder: Encoder,
    piece: Piece,
}

impl Keeper for Feeder {
    #[inline]
    fn keep(&mut self, item: Item<'_>) -> usize {
        if self.is_abandoned() {
            return 0;
        }
        let Piece { db, keys, records } = &mut self.piece;
        let start = records.len();
        (self.encoder)(item, records);
        *keys += 1;
        let added = records.len() - start;
        if records.len() >= PIECE_BYTES {
            let next = Piece { db: *db, keys: 0, records: Vec::with_capacity(PIECE_BYTES * 5 / 4) };
            self.spool.push(std::mem::replace(&mut self.piece, next));
        }
        added
    }

    fn is_abandoned(&self) -> bool {
        self.spool.has_ended()
    }

    fn finish(self: Box<Self>) {
        if self.piece.keys > 0 {
            self.spool.push(self.piece);
        }
        self.spool.close();
    }
}
