//! How what a round left in docks gets back to it: in trays, so that it takes one message for
//! all its parts and one for all the shards that it borrows, however many those are.

use std::sync::Arc;

use parking_lot::Mutex;
use slotwise_store::ShardId;

use super::{Part, RoundId};
use crate::order::Lane;

/// Exactly one call of [`Self::add`] or [`Self::expect`] finds it full.
pub(super) struct Tray<T>(Mutex<Contents<T>>);

struct Contents<T> {
    items: Vec<T>,
    /// 0 until it is known.
    expected: usize,
}

impl<T> Default for Tray<T> {
    fn default() -> Self {
        Self(Mutex::new(Contents { items: Vec::new(), expected: 0 }))
    }
}

impl<T> Tray<T> {
    /// Returns whether it is full now.
    pub fn add(&self, item: T) -> bool {
        let mut contents = self.0.lock();
        contents.items.push(item);
        contents.items.len() == contents.expected
    }

    /// Says how many items fill it, and returns whether it has them already.
    pub fn expect(&self, count: usize) -> bool {
        let mut contents = self.0.lock();
        contents.expected = count;
        contents.items.len() == count
    }

    pub fn empty(&self, take: impl FnMut(T)) {
        let mut contents = self.0.lock();
        contents.items.drain(..).for_each(take);
        contents.expected = 0;
    }
}

#[derive(Default)]
pub(super) struct Trays {
    pub parts: Tray<(ShardId, Box<Part>)>,
    pub lanes: Tray<Lane>,
}

/// The round that a job belongs to.
pub(crate) struct Origin {
    pub(super) core: ShardId,
    pub(super) round: RoundId,
    pub(super) trays: Arc<Trays>,
}

impl Origin {
    pub(super) fn new(core: ShardId, round: RoundId, trays: &Arc<Trays>) -> Self {
        Self { core, round, trays: trays.clone() }
    }
}
