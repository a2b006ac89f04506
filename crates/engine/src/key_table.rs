//! A map from keys to whoever is interested in them.

use slotwise_store::{Dict, hash_bytes};

struct Row<V> {
    db: usize,
    key: Box<[u8]>,
    value: V,
}

impl<V> Row<V> {
    fn hash(&self) -> u64 {
        hash(self.db, &self.key)
    }

    fn is(&self, db: usize, key: &[u8]) -> bool {
        self.db == db && *self.key == *key
    }
}

fn hash(db: usize, key: &[u8]) -> u64 {
    hash_bytes(key) ^ (db as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub(crate) struct KeyTable<V>(Dict<Row<V>>);

impl<V> Default for KeyTable<V> {
    fn default() -> Self {
        Self(Dict::default())
    }
}

impl<V: Default> KeyTable<V> {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn random_key(&self, rng: &mut fastrand::Rng) -> Option<&[u8]> {
        self.0.random(rng).map(|row| &*row.key)
    }

    pub fn get_mut(&mut self, db: usize, key: &[u8]) -> Option<&mut V> {
        if self.is_empty() {
            return None;
        }
        self.0.find_mut(hash(db, key), |row| row.is(db, key)).map(|row| &mut row.value)
    }

    pub fn get_or_default(&mut self, db: usize, key: &[u8]) -> &mut V {
        if self.get_mut(db, key).is_none() {
            let row = Row { db, key: key.into(), value: V::default() };
            return &mut self.0.insert_unique(row.hash(), row, Row::hash).value;
        }
        self.get_mut(db, key).expect("it was just found")
    }

    pub fn remove(&mut self, db: usize, key: &[u8]) -> Option<V> {
        self.0.remove(hash(db, key), |row| row.is(db, key), Row::hash).map(|row| row.value)
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &[u8], &V)> {
        self.0.iter().map(|row| (row.db, &*row.key, &row.value))
    }
}
