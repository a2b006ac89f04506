//! A consumer group: how far it has read, its consumers, and the entries that await an
//! acknowledgement.
//!
//! Invariants: each pending entry has one place in `queue`, and is listed by its owner and by no
//! other consumer. It may outlive the stream's entry of that ID.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::option;
use std::sync::Arc;

use super::{Progress, StreamId, tree_bytes};
use crate::{UnixMillis, alloc_size};

/// Shared between a consumer and the entries that it owns.
pub type ConsumerName = Arc<[u8]>;

/// An entry that was delivered and is not yet acknowledged.
#[derive(Clone, Debug)]
pub struct Pending {
    /// None once it has been released, for any consumer to claim.
    pub owner: Option<ConsumerName>,
    /// The epoch, for a released entry.
    pub delivered_at: UnixMillis,
    pub deliveries: i64,
    turn: u64,
}

impl Pending {
    pub fn idle(&self, now: UnixMillis) -> i64 {
        now.since(self.delivered_at).max(0)
    }

    /// Whether a claim that asks for `min_idle` milliseconds may take it.
    pub fn is_claimable(&self, min_idle: i64, now: UnixMillis) -> bool {
        self.owner.is_none() || self.idle(now) >= min_idle
    }

    fn place(&self) -> Place {
        let time = if self.owner.is_some() { self.delivered_at } else { UnixMillis(i64::MIN) };
        (time, self.turn)
    }
}

/// Released entries come first, then the longest idle; ties go by who joined the queue first.
type Place = (UnixMillis, u64);

#[derive(Clone, Debug)]
pub struct Consumer {
    /// When it last tried to read or claim.
    pub seen_at: UnixMillis,
    /// When it last got an entry.
    pub active_at: Option<UnixMillis>,
    pending: BTreeSet<StreamId>,
}

impl Consumer {
    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub progress: Progress,
    pending: BTreeMap<StreamId, Pending>,
    queue: BTreeMap<Place, StreamId>,
    turns: u64,
    released: usize,
    consumers: BTreeMap<ConsumerName, Consumer>,
    consumer_bytes: usize,
}

/// The part of a consumer's cost that does not depend on its pending entries.
fn consumer_bytes(name: &[u8]) -> usize {
    const COUNTS: usize = 2 * size_of::<usize>();
    alloc_size(COUNTS + name.len()) + tree_bytes::<StreamId, ()>(1)
}

/// `BTreeMap::range` panics on a range that runs backwards.
fn forwards(ids: RangeInclusive<StreamId>) -> option::IntoIter<RangeInclusive<StreamId>> {
    (!ids.is_empty()).then_some(ids).into_iter()
}

impl Group {
    pub fn consumer(&self, name: &[u8]) -> Option<&Consumer> {
        self.consumers.get(name)
    }

    /// In the order of their names.
    pub fn consumers(&self) -> impl ExactSizeIterator<Item = (&[u8], &Consumer)> + Clone {
        self.consumers.iter().map(|(name, consumer)| (&**name, consumer))
    }

    /// Whether it is new.
    pub fn add_consumer(&mut self, name: &[u8], now: UnixMillis) -> bool {
        let new = !self.consumers.contains_key(name);
        if new {
            let consumer = Consumer { seen_at: now, active_at: None, pending: BTreeSet::new() };
            self.consumers.insert(name.into(), consumer);
            self.consumer_bytes += consumer_bytes(name);
        }
        new
    }

    /// Notes that a consumer, which exists, is asking for entries.
    pub fn attend(&mut self, name: &[u8], now: UnixMillis) -> ConsumerName {
        self.consumer_mut(name).seen_at = now;
        self.consumers.get_key_value(name).expect("a known consumer").0.clone()
    }

    /// Notes that a consumer got entries.
    pub fn mark_active(&mut self, name: &ConsumerName, now: UnixMillis) {
        self.consumer_mut(name).active_at = Some(now);
    }

    fn consumer_mut(&mut self, name: &[u8]) -> &mut Consumer {
        self.consumers.get_mut(name).expect("a known consumer")
    }

    /// Removes a consumer and its pending entries, and returns how many it had.
    pub fn remove_consumer(&mut self, name: &[u8]) -> Option<usize> {
        let ids = std::mem::take(&mut self.consumers.get_mut(name)?.pending);
        ids.iter().for_each(|id| _ = self.acknowledge(*id));
        self.consumers.remove(name);
        self.consumer_bytes -= consumer_bytes(name);
        Some(ids.len())
    }

    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }

    /// How many pending entries have no owner.
    pub fn released_len(&self) -> usize {
        self.released
    }

    pub fn pending(&self, id: StreamId) -> Option<&Pending> {
        self.pending.get(&id)
    }

    pub fn pending_in(
        &self,
        ids: RangeInclusive<StreamId>,
    ) -> impl DoubleEndedIterator<Item = (StreamId, &Pending)> {
        forwards(ids).flat_map(|ids| self.pending.range(ids)).map(|(id, pending)| (*id, pending))
    }

    /// Those of [`Self::pending_in`] that one consumer owns.
    pub fn pending_of(
        &self,
        consumer: &[u8],
        ids: RangeInclusive<StreamId>,
    ) -> impl Iterator<Item = (StreamId, &Pending)> {
        let owned = self.consumer(consumer).into_iter().zip(forwards(ids));
        owned.flat_map(|(consumer, ids)| consumer.pending.range(ids)).map(|id| self.listed(id))
    }

    /// The released entries in the order of their release, then the others, longest idle first.
    pub fn pending_by_idleness(&self) -> impl Iterator<Item = (StreamId, &Pending)> {
        self.queue.values().map(|id| self.listed(id))
    }

    fn listed(&self, id: &StreamId) -> (StreamId, &Pending) {
        (*id, &self.pending[id])
    }

    /// Makes `id` pending for `owner`, whoever had it.
    pub fn assign(&mut self, id: StreamId, owner: &ConsumerName, at: UnixMillis, deliveries: i64) {
        self.put(id, Some(owner.clone()), at, deliveries);
    }

    /// Makes `id` pending for nobody.
    pub fn release(&mut self, id: StreamId, deliveries: i64) {
        self.put(id, None, UnixMillis(0), deliveries);
    }

    fn put(&mut self, id: StreamId, owner: Option<ConsumerName>, at: UnixMillis, deliveries: i64) {
        self.acknowledge(id);
        match &owner {
            Some(owner) => _ = self.consumer_mut(owner).pending.insert(id),
            None => self.released += 1,
        }
        self.turns += 1;
        let pending = Pending { owner, delivered_at: at, deliveries, turn: self.turns };
        self.queue.insert(pending.place(), id);
        self.pending.insert(id, pending);
    }

    /// Whether `id` was pending.
    pub fn acknowledge(&mut self, id: StreamId) -> bool {
        let Some(pending) = self.pending.remove(&id) else { return false };
        self.queue.remove(&pending.place());
        match &pending.owner {
            Some(owner) => _ = self.consumer_mut(owner).pending.remove(&id),
            None => self.released -= 1,
        }
        true
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let pending = self.pending.len();
        self.consumer_bytes
            + tree_bytes::<ConsumerName, Consumer>(self.consumers.len())
            + tree_bytes::<StreamId, Pending>(pending)
            + tree_bytes::<Place, StreamId>(pending)
            + tree_bytes::<StreamId, ()>(pending - self.released)
    }

    pub(super) fn recount(&self) -> usize {
        let consumers: usize = self.consumers.keys().map(|name| consumer_bytes(name)).sum();
        self.heap_bytes() - self.consumer_bytes + consumers
    }
}
