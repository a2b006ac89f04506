//! Snapshots without a fork: the cut, and the walk that follows it.
//!
//! A keeper belongs to a database's contents rather than to its number, so it follows SWAPDB. A
//! flushed database that still owes keys stays with its shard until it has been walked.

use slotwise_config::{EvictionPolicy, Ranking};

use super::{Garbage, Item, Keyspace};
use crate::Keeper;
use crate::usage::Usage;

impl Keyspace {
    /// Begins a snapshot of the held shards. `keeper_for` is asked, with the database's number, for
    /// each database of each shard that has keys. The walk of an earlier snapshot must be over.
    pub fn cut(&mut self, mut keeper_for: impl FnMut(usize) -> Box<dyn Keeper>) {
        let dbs = self.held.iter_mut().flat_map(|shard| shard.dbs.iter_mut().enumerate());
        dbs.filter(|(_, db)| db.len() > 0).for_each(|(number, db)| db.cut(keeper_for(number)));
    }

    /// Gives the keepers about `budget` bytes from each held shard. Returns whether any are left.
    pub fn walk(&mut self, budget: usize) -> bool {
        let mut is_unfinished = false;
        for shard in &mut self.held {
            let mut budget = budget;
            shard.flushed.iter_mut().for_each(|db| db.release_if_abandoned());
            // Flushed ones go first, since that frees their memory.
            for db in shard.flushed.iter_mut().chain(shard.dbs.iter_mut()) {
                db.walk(&mut budget);
                if db.is_captured() {
                    is_unfinished = true;
                    break;
                }
            }
            let spent = shard.flushed.extract_if(.., |db| !db.is_captured());
            self.garbage.extend(spent.map(|db| Garbage::new(db.len(), db)));
        }
        is_unfinished
    }

    /// What gives a key's idle seconds or its counter of uses as of now, as
    /// [`super::KeyMut::restore_usage`] takes them. There is none if the policy goes by neither.
    pub fn usage_reader(
        &self,
    ) -> Option<impl Fn(Item<'_>) -> (Option<u64>, Option<u8>) + Send + Sync + use<>> {
        let usage = Usage::new(&self.settings, self.now);
        let is_unused = self.settings.maxmemory_policy == EvictionPolicy::NoEviction
            || matches!(usage.ranking, Ranking::Random | Ranking::Deadline);
        (!is_unused).then_some(move |item: Item<'_>| usage.to_save(item.0.usage()))
    }

    /// Visits every key of `db` now, expired ones too, until `visit` fails.
    pub fn try_for_each<E>(
        &self,
        db: usize,
        mut visit: impl FnMut(Item<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut slices = self.held.iter().filter_map(|shard| shard.dbs.get(db));
        slices.try_for_each(|slice| slice.try_for_each(|entry| visit(Item(entry))))
    }
}
