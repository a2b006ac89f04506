//! Hands out stamps. A round takes the next stamp of every shard that it touches in one step, so
//! all shards agree on the order of any two rounds, and loans cannot deadlock.
//!
//! What has been handed out can be read without the mutex. A round for one shard that has run all
//! its stamps needs none: nothing can come between, so it runs at once.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize, fence};

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, MutexGuard};
use slotwise_store::{ShardId, Slot, SlotMap};

use super::{RoundNumber, ShardSet};

/// A place in one shard's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub fn next(self) -> Self {
        Self(self.0.wrapping_add(1))
    }

    pub(super) fn previous(self) -> Self {
        Self(self.0.wrapping_sub(1))
    }
}

/// The slots of a blocking command that has several keys. Serving it takes all of their shards,
/// so while it may be waiting, a round that writes to one of the slots borrows them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Claim(pub Vec<Slot>);

/// Its atomics change only under its mutex.
pub(crate) struct Sequencer {
    map: SlotMap,
    stamps: Box<[AtomicU64]>,
    claims: AtomicUsize,
    books: CachePadded<Mutex<Books>>,
}

#[derive(Default)]
struct Books {
    next_number: RoundNumber,
    /// How many claims there are on each slot; empty until the first.
    claims_by_slot: Vec<u32>,
    claims_by_shard: Vec<usize>,
}

/// The sequencer, locked.
pub(crate) struct Issuer<'a> {
    sequencer: &'a Sequencer,
    books: MutexGuard<'a, Books>,
}

impl Sequencer {
    pub fn new(map: SlotMap) -> Self {
        let books = Books { claims_by_shard: vec![0; map.shard_count()], ..Books::default() };
        let stamps = map.shards().map(|_| AtomicU64::new(0)).collect();
        Self { map, stamps, claims: AtomicUsize::new(0), books: Mutex::new(books).into() }
    }

    #[inline]
    pub fn lock(&self) -> Issuer<'_> {
        Issuer { sequencer: self, books: self.books.lock() }
    }

    /// The stamp that the shard's next round gets.
    #[inline]
    pub fn upcoming(&self, shard: ShardId) -> Stamp {
        Stamp(self.stamps[shard.index()].load(SeqCst))
    }

    #[inline]
    pub fn has_claims(&self) -> bool {
        self.claims.load(Relaxed) > 0
    }
}

impl Issuer<'_> {
    /// Fills in the next stamp of each shard. All cores can see that by the time it returns.
    #[inline]
    pub fn stamp(&mut self, stamps: &mut [(ShardId, Stamp)]) {
        let upcoming = &*self.sequencer.stamps;
        for (shard, stamp) in stamps {
            let upcoming = &upcoming[shard.index()];
            *stamp = Stamp(upcoming.load(Relaxed));
            upcoming.store(stamp.next().0, Relaxed);
        }
        fence(SeqCst);
    }

    pub fn number(&mut self) -> RoundNumber {
        let next = self.books.next_number.next();
        std::mem::replace(&mut self.books.next_number, next)
    }

    pub fn upcoming_number(&self) -> RoundNumber {
        self.books.next_number
    }

    pub fn claim(&mut self, claim: &Claim) {
        self.books.claims_by_slot.resize(Slot::COUNT, 0);
        for slot in &claim.0 {
            self.books.claims_by_slot[slot.index()] += 1;
            self.books.claims_by_shard[self.sequencer.map.owner(*slot).index()] += 1;
        }
        self.sequencer.claims.fetch_add(1, Relaxed);
    }

    pub fn release(&mut self, claim: &Claim) {
        for slot in &claim.0 {
            self.books.claims_by_slot[slot.index()] -= 1;
            self.books.claims_by_shard[self.sequencer.map.owner(*slot).index()] -= 1;
        }
        self.sequencer.claims.fetch_sub(1, Relaxed);
    }

    /// The shards that a round which writes to these slots must borrow, if any. One waiter may
    /// ready the key of the next, so that is the shards of all claims.
    #[inline]
    pub fn claimed_with(&self, written: &[Slot]) -> Option<ShardSet> {
        let Books { claims_by_slot, claims_by_shard, .. } = &*self.books;
        let is_claimed = |slot: &Slot| claims_by_slot[slot.index()] > 0;
        (self.sequencer.has_claims() && written.iter().any(is_claimed)).then(|| {
            self.sequencer.map.shards().filter(|shard| claims_by_shard[shard.index()] > 0).collect()
        })
    }
}
