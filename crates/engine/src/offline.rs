//! The data of an engine that serves nobody, as `--check-data` needs it.

use slotwise_store::{Keyspace, Shard};

use crate::Shared;

impl Shared {
    /// Lets `work` at all the keys, for which no deadline has passed. No round may be under way.
    pub fn with_keys<R>(&self, work: impl FnOnce(&mut Keyspace) -> R) -> R {
        let mut keys = Keyspace::new(self.map, self.settings());
        keys.set_now(self.system.now());
        keys.set_replaying(true);
        for id in self.map.shards() {
            keys.attach(self.docks[id.index()].swap_shard(Box::new(Shard::new(id))));
        }
        let result = work(&mut keys);
        while let Some(shard) = keys.detach() {
            self.docks[shard.id().index()].swap_shard(shard);
        }
        result
    }

    pub fn library_count(&self) -> usize {
        self.catalog.usage().libraries
    }
}
