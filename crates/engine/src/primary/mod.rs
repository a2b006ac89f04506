//! Serving the journal to replicas.

#![allow(dead_code)]

mod history;
mod report;

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

pub use history::Relay;
use parking_lot::Mutex;
use slotwise_config::Settings;
use slotwise_replication::History;

use crate::registry::Declaration;

pub(crate) const COMMANDS: &[Declaration] = &[];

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
    /// It may be locked while the ordered stage is, and not the other way round.
    pub state: Mutex<State>,
}

pub(crate) struct State {
    history: History,
    settings: Arc<Settings>,
    is_upstream_up: bool,
}

impl Primary {
    pub fn new(settings: Arc<Settings>) -> Self {
        let history = History::new(history::random_id(), 0);
        let state = State { history, settings, is_upstream_up: false };
        Self { mode: AtomicU8::new(Mode::Off as u8), offset: 0.into(), state: state.into() }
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
