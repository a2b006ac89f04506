//! Serving the journal to replicas.
//!
//! The ordered stage extends the `history`. A replica is a client of some core, which has said
//! PSYNC (`handshake`). If it cannot resume, it first gets a snapshot (`full_sync`, `transfer`).
//! Its core gives it the next stretch whenever its socket has taken the last (`feed`), so nothing
//! ever waits for it. The first core keeps the time for all (`watch`).

mod failover;
mod feed;
mod full_sync;
mod handshake;
mod history;
mod replicas;
mod report;
mod stop;
mod transfer;
mod wait;
mod watch;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering};

use failover::Failover;
pub(crate) use feed::Feeds;
use handshake::Wishes;
pub use history::Relay;
use parking_lot::Mutex;
use replicas::Replica;
use slotwise_config::Settings;
use slotwise_replication::History;
use slotwise_store::UnixMillis;
use stop::Stop;
pub use transfer::Chunks;
pub(crate) use wait::parse_deadline;

use crate::blocking::Waiter;
use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] =
    &[handshake::REPLCONF, handshake::PSYNC, handshake::SYNC, wait::WAIT, failover::FAILOVER];

/// What extends the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Nothing: a primary that no replica needs pays nothing.
    Off,
    /// The server's own journal.
    Recording,
    /// The stream from its primary.
    Relaying,
}

pub(crate) struct Primary {
    /// It changes under the lock of `state`, and is read as a round is stamped.
    mode: AtomicU8,
    /// A copy of the history's.
    offset: AtomicU64,
    /// The offset after the latest write. A request for acknowledgements is answered with that.
    written_to: AtomicU64,
    /// It may be locked while the ordered stage is, and not the other way round.
    pub state: Mutex<State>,
}

pub(crate) struct State {
    history: History,
    settings: Arc<Settings>,
    is_upstream_up: bool,
    replicas: Vec<Replica>,
    /// The calls of WAIT and WAITAOF, each with the offset that replicas must reach.
    waiters: VecDeque<(u64, Arc<Waiter>)>,
    /// The offset before the latest request for acknowledgements.
    asked_at: Option<u64>,
    pinged_at: UnixMillis,
    /// Until then the stream gets nothing but writes.
    quiet_until: UnixMillis,
    /// When the backlog last had a replica to serve.
    needed_at: UnixMillis,
    /// Whether the watch has asked for a decree that has yet to run.
    is_acting: bool,
    failover: Option<Failover>,
    stop: Option<Stop>,
    holds_writers: bool,
    /// The backlog's share of the ledger.
    posted_bytes: usize,
    pub counts: Counts,
}

/// For INFO.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub full_syncs: u64,
    pub resumptions: u64,
    pub refused_resumptions: u64,
    pub dropped_at_limit: u64,
}

/// The part of a client's card that concerns replication.
#[derive(Default)]
pub(crate) struct Standing {
    is_replica: AtomicBool,
    /// An offset at which the history has all of the client's writes.
    written_to: AtomicU64,
    /// What REPLCONF has said.
    wishes: Mutex<Option<Box<Wishes>>>,
}

impl Standing {
    #[inline]
    pub fn is_replica(&self) -> bool {
        self.is_replica.load(Ordering::Relaxed)
    }
}

impl Primary {
    pub fn new(settings: Arc<Settings>) -> Self {
        let state = State {
            history: History::new(history::random_id(), 0),
            settings,
            is_upstream_up: false,
            replicas: Vec::new(),
            waiters: VecDeque::new(),
            asked_at: None,
            pinged_at: UnixMillis(0),
            quiet_until: UnixMillis(0),
            needed_at: UnixMillis(0),
            is_acting: false,
            failover: None,
            stop: None,
            holds_writers: false,
            posted_bytes: 0,
            counts: Counts::default(),
        };
        Self {
            mode: AtomicU8::new(Mode::Off as u8),
            offset: 0.into(),
            written_to: 0.into(),
            state: state.into(),
        }
    }

    #[inline]
    pub fn mode(&self) -> Mode {
        match self.mode.load(Ordering::Acquire) {
            0 => Mode::Off,
            1 => Mode::Recording,
            _ => Mode::Relaying,
        }
    }

    fn set_mode(&self, mode: Mode) {
        self.mode.store(mode as u8, Ordering::Release);
    }
}

/// A setting's seconds, as milliseconds.
fn millis(seconds: u64) -> i64 {
    i64::try_from(seconds).unwrap_or(i64::MAX).saturating_mul(1000)
}
