//! Reclaims expired keys and members: when they are looked up, and when their timers ring.

use super::{KeyMut, Keyspace, Place};
use crate::sizes::SizeClass;
use crate::value::MEMBERS_EXPIRED;
use crate::{Event, UnixMillis};

impl Keyspace {
    /// Reclaims up to about `budget` keys and members on each held shard, soonest first.
    pub fn expire_due(&mut self, budget: usize) {
        let selected = self.db;
        let mut key = Vec::new();
        for shard in 0..self.held.len() {
            let (mut budget, mut next_due) = (budget, UnixMillis::NEVER);
            for db in self.held[shard].dbs.numbers() {
                self.db = db;
                while let Some((due, handle)) = self.db_at(shard).first_timer() {
                    if due > self.now || budget == 0 {
                        next_due = next_due.min(due);
                        break;
                    }
                    self.held[shard].dbs.open(db).entries.get(handle).key().clone_into(&mut key);
                    let place = Place { shard, hash: self.hash(&key), handle: Some(handle) };
                    budget -= self.expire(&key, place, budget).1.clamp(1, budget);
                }
            }
            self.held[shard].next_due = next_due;
        }
        self.db = selected;
    }

    /// Removes the key if it has expired, or else up to `limit` of its expired members, and sets
    /// its timer again. Returns where the key is now, and how many members went.
    #[cold]
    pub(super) fn expire(&mut self, key: &[u8], place: Place, limit: usize) -> (Place, usize) {
        let count = self.changes.count;
        let outcome = self.reclaim(key, place, limit);
        self.changes.count = count;
        outcome
    }

    fn reclaim(&mut self, key: &[u8], place: Place, limit: usize) -> (Place, usize) {
        let (now, lazily) = (self.now, self.settings.lazyfree_lazy_expire);
        let mut key = KeyMut { keys: self, key, place };
        if key.item().is_some_and(|item| item.is_expired(now)) {
            key.keys.held[place.shard].stats.expired_keys += 1;
            key.delete_freeing(lazily);
            key.changed(Event::EXPIRED);
            return (key.place, 0);
        }
        let members = key.expire_members(limit);
        key.reschedule();
        (key.place, members)
    }
}

impl KeyMut<'_> {
    /// Deletes the key, if it exists, because it was given a deadline that has passed.
    pub fn expire_now(&mut self) {
        if self.delete_freeing(self.keys.settings.lazyfree_lazy_expire) {
            self.changed(Event::DEL);
        }
    }

    /// Stands for storing a value whose deadline has passed, which counts as an expiry.
    pub fn store_expired(&mut self) {
        self.keys.held[self.place.shard].stats.expired_keys += 1;
        self.expire_now();
    }

    fn expire_members(&mut self, limit: usize) -> usize {
        let changes = &self.keys.changes;
        let (now, wants_names) = (self.keys.now, changes.wants_subkeys() || changes.journaled);
        let Some(handle) = self.place.handle else { return 0 };
        let Some(value) = self.db().entries.value_mut(handle) else { return 0 };
        let (before, mut count, mut names) = (value.heap_bytes(), 0, Vec::new());
        let class_before = SizeClass::of(value);
        value.expire_members(now, limit, &mut |name| {
            count += 1;
            names.extend(wants_names.then(|| name.to_vec()));
        });
        let (after, void, class) = (value.heap_bytes(), value.is_void(), SizeClass::of(value));
        self.db().sizes.change(class_before, class);
        let hash = self.place.hash;
        self.db().resized(hash, before, after);
        if count > 0 {
            self.keys.held[self.place.shard].stats.expired_members += count as u64;
            self.keys.changes.key_with(self.keys.db, self.key, true, Some(MEMBERS_EXPIRED), names);
        }
        if void {
            self.delete();
            self.changed(Event::DEL);
        }
        count
    }
}
