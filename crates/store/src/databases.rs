//! A shard's databases, and sums over them that cost the same however many there are.
//!
//! One database is *open*, and only that one may gain or lose memory or keys. The sums of the
//! others are kept, and are brought up to date when another is opened.

use std::ops::{Deref, Range};

use crate::db::Db;

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub keys: usize,
    /// Keys that have a deadline.
    pub volatile: usize,
    pub used_bytes: usize,
    /// The slabs' pages that hold a block, and the room in their pages that is in no block.
    pub page_bytes: usize,
    pub slab_waste: usize,
}

impl Tally {
    #[inline(always)]
    pub fn of(db: &Db) -> Self {
        Self {
            keys: db.len(),
            volatile: db.deadlines().0,
            used_bytes: db.used_bytes(),
            page_bytes: db.entries.page_bytes(),
            slab_waste: db.entries.unused_bytes(),
        }
    }

    #[inline(always)]
    fn combine(self, other: Self, operation: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            keys: operation(self.keys, other.keys),
            volatile: operation(self.volatile, other.volatile),
            used_bytes: operation(self.used_bytes, other.used_bytes),
            page_bytes: operation(self.page_bytes, other.page_bytes),
            slab_waste: operation(self.slab_waste, other.slab_waste),
        }
    }
}

/// Derefs to the databases up to the highest that was ever selected here.
#[derive(Default)]
pub(crate) struct Databases {
    all: Vec<Db>,
    open: usize,
    others: Tally,
}

impl Databases {
    /// Inlined, so that a caller pays only for the sums that it reads.
    #[inline(always)]
    pub fn total(&self) -> Tally {
        match self.all.get(self.open) {
            Some(db) => self.others.combine(Tally::of(db), |others, open| others + open),
            None => self.others,
        }
    }

    pub fn numbers(&self) -> Range<usize> {
        0..self.all.len()
    }

    /// Adds databases, which are empty, up to this number.
    #[cold]
    pub fn extend_to(&mut self, number: usize, empty: impl FnMut() -> Db) {
        self.all.resize_with(number + 1, empty);
    }

    /// A database that exists, to change it.
    #[inline]
    pub fn open(&mut self, number: usize) -> &mut Db {
        if number != self.open {
            self.switch_to(number);
        }
        &mut self.all[number]
    }

    #[inline(never)]
    fn switch_to(&mut self, number: usize) {
        self.others = self.total().combine(Tally::of(&self.all[number]), |all, open| all - open);
        self.open = number;
    }

    /// Like [`Self::open`], for the one that was opened last.
    #[inline]
    pub fn opened(&mut self, number: usize) -> &mut Db {
        debug_assert_eq!(number, self.open);
        &mut self.all[number]
    }

    /// For work that changes nothing in a [`Tally`], such as sampling or a snapshot's walk.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Db> {
        self.all.iter_mut()
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        self.open(a);
        self.all.swap(a, b);
        self.open = b;
    }
}

impl Deref for Databases {
    type Target = [Db];

    #[inline]
    fn deref(&self) -> &[Db] {
        &self.all
    }
}
