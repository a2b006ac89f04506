//! One database of one shard: its entries, the dict that finds them, and their timers.
//!
//! Every entry that has a deadline, or a member with one, has a timer that rings no later than
//! one tick after it. Operations that may move an entry return its new handle.

mod capture;
mod census;
mod compact;
mod entry;
mod lead;
mod sample;
mod slab;
mod timers;

use capture::Capture;
pub use capture::Keeper;
pub(crate) use census::{Census, hash_in_slot};
pub(crate) use entry::{Content, Entry, MAX_INLINE};
use entry::{Entries, earliest};
pub(crate) use lead::Lead;
pub(crate) use slab::Handle;
pub use slab::MAX_PAGE_BYTES;
use timers::Timers;

use crate::sizes::{SizeClass, SizedType, Sizes};
use crate::stream::Features;
use crate::{Dict, Slot, UnixMillis, Value, hash_bytes};

pub(crate) struct Db {
    dict: Dict<Handle>,
    pub(crate) entries: Entries,
    timers: Timers,
    /// The memory that entries point to.
    outside_bytes: usize,
    /// How many keys have a deadline, and the sum of those deadlines.
    volatile: usize,
    deadline_sum: i128,
    pub(crate) with_expiring_members: usize,
    pub(crate) features: Features,
    pub(crate) sizes: Sizes,
    capture: Option<Box<Capture>>,
    /// Where sampling for eviction goes on, in the dict or among the timers.
    hand: u64,
    /// Present in cluster mode.
    census: Option<Census>,
}

fn hasher(entries: &Entries, by_slot: bool) -> impl Fn(&Handle) -> u64 {
    move |handle| {
        let key = entries.get(*handle).key();
        if by_slot { hash_in_slot(key, Slot::of(key)) } else { hash_bytes(key) }
    }
}

impl Db {
    pub(crate) fn new(now: UnixMillis, census: Option<Census>) -> Self {
        Self {
            dict: if census.is_some() { Dict::grouped() } else { Dict::default() },
            census,
            entries: Entries::default(),
            timers: Timers::new(now),
            outside_bytes: 0,
            volatile: 0,
            deadline_sum: 0,
            with_expiring_members: 0,
            features: Features::default(),
            sizes: Sizes::default(),
            capture: None,
            hand: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.dict.len()
    }

    /// How many keys have a deadline, and the sum of those deadlines.
    pub(crate) fn deadlines(&self) -> (usize, i128) {
        (self.volatile, self.deadline_sum)
    }

    #[inline]
    pub(crate) fn used_bytes(&self) -> usize {
        self.index_bytes() + self.entry_bytes()
    }

    #[inline]
    fn entry_bytes(&self) -> usize {
        self.entries.block_bytes() + self.outside_bytes
    }

    /// Tells the census of a change to the key of this `hash`, since the entries took `before`.
    #[inline]
    fn note(&mut self, hash: u64, keys: i32, before: usize) {
        let after = self.entry_bytes();
        self.census.iter_mut().for_each(|census| census.note(hash, keys, before, after));
    }

    #[inline]
    pub(crate) fn index_bytes(&self) -> usize {
        self.dict_bytes() + self.timers.heap_bytes()
    }

    #[inline]
    fn dict_bytes(&self) -> usize {
        self.dict.heap_bytes() + self.census.as_ref().map_or(0, Census::heap_bytes)
    }

    /// What [`Self::used_bytes`] should be, counted afresh.
    pub(crate) fn recount(&self) -> usize {
        let size = |entry: Entry<'_>| entry.block_bytes() + entry.outside_bytes(Value::recount);
        self.index_bytes() + self.iter().map(size).sum::<usize>()
    }

    /// Whether `sizes` is what a count of all entries gives.
    pub(crate) fn has_true_sizes(&self) -> bool {
        let mut sizes = Sizes::default();
        self.iter().for_each(|entry| sizes.add(entry.size_class()));
        sizes.counts() == self.sizes.counts()
    }

    #[inline]
    pub(crate) fn find(&self, hash: u64, key: &[u8]) -> Option<Handle> {
        self.dict.find(hash, |handle| self.entries.get(*handle).key() == key).copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Entry<'_>> {
        self.dict.iter().map(|handle| self.entries.get(*handle))
    }

    pub(crate) fn scan<'a>(
        &'a self,
        cursor: u64,
        count: usize,
        mut visit: impl FnMut(Entry<'a>),
    ) -> u64 {
        let visit = |handle: &Handle| visit(self.entries.get(*handle));
        self.dict.scan(cursor, count, hasher(&self.entries, self.census.is_some()), visit)
    }

    pub(crate) fn random(&self, rng: &mut fastrand::Rng) -> Option<Entry<'_>> {
        self.dict.random(rng).map(|handle| self.entries.get(*handle))
    }

    /// The entry whose timer rings first, and when.
    pub(crate) fn first_timer(&self) -> Option<(UnixMillis, Handle)> {
        self.timers.first()
    }

    /// Adds a key that is missing.
    #[inline]
    pub(crate) fn insert(
        &mut self,
        hash: u64,
        key: &[u8],
        content: Content<'_>,
        deadline: Option<UnixMillis>,
    ) -> Handle {
        let before = self.entry_bytes();
        let handle = self.create(key, content, deadline);
        self.note(hash, 1, before);
        if self.census.is_some() {
            // Working out slots takes too many steps for the keys' cache misses to overlap.
            self.dict.before_moving(hash, |handle| self.entries.prefetch(*handle));
        }
        *self.dict.insert_unique(hash, handle, hasher(&self.entries, self.census.is_some()))
    }

    /// Removes a key, and returns its value unless that was inline.
    pub(crate) fn remove(&mut self, hash: u64, handle: Handle) -> Option<Value> {
        self.dict.remove(
            hash,
            |other| *other == handle,
            hasher(&self.entries, self.census.is_some()),
        );
        let (before, value) = (self.entry_bytes(), self.destroy(handle));
        self.note(hash, -1, before);
        value
    }

    /// Gives a key new contents, and returns its old value unless that was inline.
    #[inline]
    pub(crate) fn replace(
        &mut self,
        (hash, handle): (u64, Handle),
        key: &[u8],
        content: Content<'_>,
        deadline: Option<UnixMillis>,
    ) -> (Handle, Option<Value>) {
        let old_len = self.entries.get(handle).inline().len();
        if let Content::Inline(string) = content
            && let Some(bytes) = self.entries.resize_inline(handle, string.len())
        {
            bytes.copy_from_slice(string);
            let class = |len| SizeClass::new(SizedType::String, len);
            self.sizes.change(class(old_len), class(string.len()));
            return (self.set_deadline(hash, handle, deadline), None);
        }
        let (usage, before) = (self.entries.get(handle).usage(), self.entry_bytes());
        let old = self.destroy(handle);
        let new = self.create(key, content, deadline);
        self.entries.set_usage(new, usage);
        self.repoint(hash, handle, new);
        self.note(hash, 0, before);
        (new, old)
    }

    #[inline]
    pub(crate) fn set_deadline(
        &mut self,
        hash: u64,
        handle: Handle,
        deadline: Option<UnixMillis>,
    ) -> Handle {
        match self.entries.get(handle).deadline() {
            old if old == deadline => handle,
            // The timer rings early, and is set again then.
            old @ Some(_) if deadline > old => {
                self.count_deadline(old, deadline);
                self.entries.set_deadline(handle, deadline);
                handle
            }
            _ => self.reschedule(hash, handle, deadline),
        }
    }

    /// Gives the entry `deadline`, and exactly the timer that it and its members need.
    pub(crate) fn reschedule(
        &mut self,
        hash: u64,
        mut handle: Handle,
        deadline: Option<UnixMillis>,
    ) -> Handle {
        let entry = self.entries.get(handle);
        let due = earliest(deadline, entry.value().and_then(Value::next_deadline));
        let position = entry.timer_position();
        self.count_deadline(entry.deadline(), deadline);
        match (position, due) {
            (None, None) => {}
            (Some(position), Some(due)) => self.timers.reset(position, due, &mut self.entries),
            (Some(position), None) => {
                self.timers.remove(position, &mut self.entries);
                handle = self.relocate(hash, handle, false);
            }
            (None, Some(due)) => {
                handle = self.relocate(hash, handle, true);
                self.timers.add(handle, due, &mut self.entries);
            }
        }
        if due.is_some() {
            self.entries.set_deadline(handle, deadline);
        }
        self.count_members(handle, true);
        handle
    }

    /// Accounts for a value that was changed in place.
    #[inline]
    pub(crate) fn resized(&mut self, hash: u64, before: usize, after: usize) {
        self.outside_bytes = self.outside_bytes + after - before;
        self.census.iter_mut().for_each(|census| census.note(hash, 0, before, after));
    }

    #[inline]
    fn create(&mut self, key: &[u8], content: Content<'_>, deadline: Option<UnixMillis>) -> Handle {
        let due = match &content {
            Content::Inline(_) => deadline,
            Content::Value(value) => {
                self.features = self.features.replace(Features::default(), value.features());
                earliest(deadline, value.next_deadline())
            }
        };
        let handle = self.entries.create(key, content, due.is_some());
        self.sizes.add(self.entries.get(handle).size_class());
        self.outside_bytes += self.entries.get(handle).outside_bytes(Value::heap_bytes);
        if let Some(due) = due {
            self.entries.set_deadline(handle, deadline);
            self.count_deadline(None, deadline);
            self.count_members(handle, true);
            self.timers.add(handle, due, &mut self.entries);
        }
        handle
    }

    fn destroy(&mut self, handle: Handle) -> Option<Value> {
        let entry = self.entries.get(handle);
        self.sizes.remove(entry.size_class());
        self.outside_bytes -= entry.outside_bytes(Value::heap_bytes);
        if let Some(position) = entry.timer_position() {
            self.count_deadline(entry.deadline(), None);
            self.count_members(handle, false);
            self.timers.remove(position, &mut self.entries);
        }
        self.entries.destroy(handle).inspect(|value| {
            self.features = self.features.replace(value.features(), Features::default());
        })
    }

    fn relocate(&mut self, hash: u64, handle: Handle, timed: bool) -> Handle {
        let (before, moved) = (self.entry_bytes(), self.entries.relocate(handle, timed));
        self.note(hash, 0, before);
        self.repoint(hash, handle, moved);
        moved
    }

    fn repoint(&mut self, hash: u64, from: Handle, to: Handle) {
        *self.dict.find_mut(hash, |other| *other == from).expect("the entry is in the dict") = to;
    }

    /// Keeps count of the entries that have expiring members; one that does not stay has none.
    fn count_members(&mut self, handle: Handle, stays: bool) {
        let has =
            stays && self.entries.get(handle).value().and_then(Value::next_deadline).is_some();
        let had = self.entries.set_expiring_members(handle, has);
        self.with_expiring_members =
            self.with_expiring_members + usize::from(has) - usize::from(had);
    }

    fn count_deadline(&mut self, old: Option<UnixMillis>, new: Option<UnixMillis>) {
        let millis = |deadline: Option<UnixMillis>| deadline.map_or(0, |at| i128::from(at.0));
        self.volatile = self.volatile + usize::from(new.is_some()) - usize::from(old.is_some());
        self.deadline_sum += millis(new) - millis(old);
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        // Entries that point to nothing go with their chunks.
        if self.outside_bytes > 0 {
            for &handle in self.dict.iter() {
                if self.entries.get(handle).value().is_some() {
                    self.entries.destroy(handle);
                }
            }
        }
    }
}
