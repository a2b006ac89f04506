//! The ordered stage: lets the effects and replies of numbered rounds go, in the order of their
//! numbers. A round that can push nothing to any client takes no number, and skips it.
//!
//! All that the stage sends goes through the inbox of its core, even from that core itself. So a
//! core sees the pushes of earlier rounds, then a round's replies, then the pushes of later ones.

use std::collections::BTreeMap;

use slotwise_store::ShardId;

use crate::Shared;
use crate::message::Body;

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
    /// The messages of rounds that finished before their turn.
    early: BTreeMap<RoundNumber, Vec<(ShardId, Body)>>,
}

impl Stage {
    /// The first round that it has not let go.
    pub fn awaited(&self) -> RoundNumber {
        self.next
    }

    /// Sends the messages of a finished round, as soon as those of all earlier ones are sent.
    pub fn submit(&mut self, shared: &Shared, number: RoundNumber, messages: Vec<(ShardId, Body)>) {
        if number != self.next {
            self.early.insert(number, messages);
            return;
        }
        let mut due = Some(messages);
        while let Some(messages) = due {
            messages.into_iter().for_each(|(core, body)| shared.send(core, body));
            self.next = self.next.next();
            due = self.early.remove(&self.next);
        }
    }
}
