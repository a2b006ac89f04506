//! The keys of one slot.

use slotwise_resp::Arguments;
use slotwise_store::Slot;

use crate::exec::Exec;
use crate::registry::REGISTRY;

/// Each of these needs the shards that it asks about.
impl Exec<'_> {
    pub fn holds_keys(&self) -> bool {
        self.bench.keys.size(0).keys > 0
    }

    pub fn keys_in_slot(&self, slot: Slot) -> usize {
        self.bench.keys.iter().filter(|item| Slot::of(item.key()) == slot).count()
    }

    /// Deletes the keys of a slot that went to another node. It is journaled, but is no event.
    pub fn drop_slot(&mut self, slot: Slot) {
        let unlink = REGISTRY.find(b"unlink").expect("it is declared");
        let keys = self.bench.keys.iter().map(|item| item.key());
        let keys: Arguments = keys.filter(|key| Slot::of(key) == slot).collect();
        for name in keys.all().iter() {
            let changes = self.bench.keys.changes.count;
            let mut key = self.bench.keys.open(name);
            if key.delete_freeing(true) {
                key.modified();
            }
            self.observe_changes();
            if self.bench.scribe.rewrite.is_wanted {
                let command: Arguments = [b"UNLINK", name].into_iter().collect();
                self.journal(unlink, command.all(), changes, true);
                self.bench.scribe.unit.1 += 1;
            }
        }
    }
}
