//! Hands out stamps. A round takes the next stamp of every shard that it touches in one step, so
//! all shards agree on the order of any two rounds, and loans cannot deadlock.

use slotwise_store::{ShardId, Slot, SlotMap};

use super::{RoundNumber, ShardSet};

/// A place in one shard's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// The slots of a blocking command that has several keys. Serving it takes all of their shards,
/// so while it may be waiting, a round that writes to one of the slots borrows them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Claim(pub Vec<Slot>);

pub(crate) struct Sequencer {
    map: SlotMap,
    stamps: Vec<Stamp>,
    next_number: RoundNumber,
    /// How many claims there are on each slot; empty until the first.
    claims_by_slot: Vec<u32>,
    claims_by_shard: Vec<usize>,
    claims: usize,
}

impl Sequencer {
    pub fn new(map: SlotMap) -> Self {
        Self {
            map,
            stamps: vec![Stamp::default(); map.shard_count()],
            next_number: RoundNumber::default(),
            claims_by_slot: Vec::new(),
            claims_by_shard: vec![0; map.shard_count()],
            claims: 0,
        }
    }

    #[inline]
    pub fn stamp(&mut self, shard: ShardId) -> Stamp {
        let next = self.stamps[shard.index()].next();
        std::mem::replace(&mut self.stamps[shard.index()], next)
    }

    pub fn number(&mut self) -> RoundNumber {
        let next = self.next_number.next();
        std::mem::replace(&mut self.next_number, next)
    }

    pub fn claim(&mut self, claim: &Claim) {
        self.claims_by_slot.resize(Slot::COUNT, 0);
        for slot in &claim.0 {
            self.claims_by_slot[slot.index()] += 1;
            self.claims_by_shard[self.map.owner(*slot).index()] += 1;
        }
        self.claims += 1;
    }

    pub fn release(&mut self, claim: &Claim) {
        for slot in &claim.0 {
            self.claims_by_slot[slot.index()] -= 1;
            self.claims_by_shard[self.map.owner(*slot).index()] -= 1;
        }
        self.claims -= 1;
    }

    pub fn has_claims(&self) -> bool {
        self.claims > 0
    }

    /// The stamp that the shard's next round gets, and the number of the next numbered round.
    pub fn upcoming(&self, shard: ShardId) -> (Stamp, RoundNumber) {
        (self.stamps[shard.index()], self.next_number)
    }

    /// The shards that a round which writes to these slots must borrow. One waiter may ready the
    /// key of the next, so that is the shards of all claims.
    #[inline]
    pub fn claimed_with(&self, written: &[Slot]) -> ShardSet {
        if self.claims == 0 || written.iter().all(|slot| self.claims_by_slot[slot.index()] == 0) {
            return ShardSet::default();
        }
        self.map.shards().filter(|shard| self.claims_by_shard[shard.index()] > 0).collect()
    }
}
