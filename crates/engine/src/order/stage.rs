//! The ordered stage: lets the effects and replies of numbered rounds go, in the order of their
//! numbers. With no journal, a round that can push nothing to any client takes no number.
//!
//! All that the stage sends goes through the inbox of its core, even from that core itself. So a
//! core sees the pushes of earlier rounds, then a round's replies, then the pushes of later ones.

use std::collections::BTreeMap;

use slotwise_store::ShardId;

use crate::Shared;
use crate::journal::{Chapter, Letters, Queue};
use crate::message::Body;
use crate::round::RoundId;

/// A place in the order of all numbered rounds, which agrees with each shard's stamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RoundNumber(u64);

impl RoundNumber {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

#[derive(Default)]
pub(crate) struct Stage {
    next: RoundNumber,
    /// Rounds that finished before their turn.
    early: BTreeMap<RoundNumber, (Chapter, Letters)>,
    /// The round that holds all shards until it is the next, and its origin.
    waiting: Option<(RoundNumber, ShardId, RoundId)>,
    pub journal: Queue,
}

impl Stage {
    /// The first round that it has not let go.
    pub fn awaited(&self) -> RoundNumber {
        self.next
    }

    /// Whether all rounds before this one are in the journal. If not, `core` hears when they are.
    pub fn is_next_or_tell(&mut self, number: RoundNumber, core: ShardId, round: RoundId) -> bool {
        self.waiting = (number != self.next).then_some((number, core, round));
        self.waiting.is_none()
    }

    /// Passes a finished round on to the journal, as soon as all earlier ones have been.
    /// `make scaling` finds it by its name.
    #[inline(never)]
    pub fn submit(&mut self, shared: &Shared, number: RoundNumber, round: (Chapter, Letters)) {
        if number != self.next {
            self.early.insert(number, round);
            return;
        }
        let mut due = Some(round);
        while let Some((chapter, letters)) = due {
            self.journal.add(shared, chapter, letters);
            self.next = self.next.next();
            due = self.early.remove(&self.next);
        }
        if let Some((_, core, round)) = self.waiting.take_if(|(number, ..)| *number == self.next) {
            shared.send(core, Body::Next(round));
        }
    }
}
