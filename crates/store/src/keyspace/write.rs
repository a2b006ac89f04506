//! The guard through which a collection is changed.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::KeyMut;
use crate::hash::Hash;
use crate::sizes::SizeClass;
use crate::stream::Features;
use crate::value::MEMBERS_EXPIRED;
use crate::{Event, Stored, UnixMillis, WrongType};

/// Derefs to the collection. When dropped, it accounts for the memory, sets the timer for members
/// that expire, and removes the key, with a `del` event, if the collection was emptied.
pub struct Write<'a, T: Stored> {
    key: KeyMut<'a>,
    bytes_before: usize,
    features_before: Features,
    class_before: SizeClass,
    deadline_before: Option<UnixMillis>,
    /// The key was created for this guard, and nobody has been told yet.
    fresh: bool,
    collection: PhantomData<&'a mut T>,
}

impl<'a, T: Stored> Write<'a, T> {
    #[inline]
    pub(super) fn new(key: KeyMut<'a>, fresh: bool) -> Result<Self, WrongType> {
        let item = key.item().ok_or(WrongType)?;
        let (value, class_before): (&T, _) = (item.collection()?, item.0.size_class());
        let (bytes_before, deadline_before) = (value.heap_bytes(), value.next_deadline());
        let features_before = value.features();
        Ok(Self {
            key,
            bytes_before,
            features_before,
            class_before,
            deadline_before,
            fresh,
            collection: PhantomData,
        })
    }

    /// The name of its key.
    #[inline]
    pub fn name(&self) -> &'a [u8] {
        self.key.name()
    }

    /// Reports a change: watches trip, cached copies go stale, and `event` is published.
    #[inline]
    pub fn changed(&mut self, event: Event) {
        self.changed_fields(event, std::iter::empty::<&[u8]>());
    }

    /// Like [`Self::changed`], naming the fields. They are read only if [`Self::wants_fields`].
    #[inline]
    pub fn changed_fields(
        &mut self,
        event: Event,
        fields: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) {
        self.announce();
        let KeyMut { keys, key, .. } = &mut self.key;
        keys.changes.key_with(keys.db, key, true, Some(event), fields);
    }

    /// Whether subkey notifications are on.
    #[inline]
    pub fn wants_fields(&self) -> bool {
        self.key.keys.changes.wants_subkeys()
    }

    /// Reports a change that has no event.
    pub fn modified(&mut self) {
        self.announce();
        self.key.modified();
    }

    /// Reports a change that only persistence hears of, such as one to a stream's group.
    pub fn altered(&mut self) {
        self.announce();
        self.key.keys.changes.count += 1;
    }

    /// Keeps the change that was just reported from counting towards a save point.
    #[inline]
    pub fn discount(&mut self) {
        let changes = &mut self.key.keys.changes;
        changes.count -= 1;
        changes.has_uncounted = changes.journaled;
    }

    /// Like [`Self::altered`], and publishes `event` and lets blocked clients look again.
    pub fn notify(&mut self, event: Event) {
        self.altered();
        self.key.notify(event);
    }

    /// Like [`Self::altered`], and publishes `event`.
    pub fn publish(&mut self, event: Event) {
        self.signal(Some(event));
    }

    /// Like [`Self::altered`], and lets blocked clients look again.
    pub fn wake(&mut self) {
        self.signal(None);
    }

    fn signal(&mut self, event: Option<Event>) {
        self.altered();
        let KeyMut { keys, key, .. } = &mut self.key;
        keys.changes.signal(keys.db, key, event);
    }

    #[inline]
    fn announce(&mut self) {
        if std::mem::take(&mut self.fresh) {
            self.key.notify(Event::NEW);
        }
    }
}

impl Write<'_, Hash> {
    /// Reclaims a field if it has expired, before a write whose result depends on its absence.
    #[inline]
    pub fn reclaim(&mut self, field: &[u8]) {
        if self.remove_lapsed(field) {
            self.key.keys.held[self.key.place.shard].stats.expired_members += 1;
            self.changed_fields(MEMBERS_EXPIRED, [field]);
        }
    }
}

impl<T: Stored> Deref for Write<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.key.item().and_then(|item| item.collection().ok()).expect("the type was checked")
    }
}

impl<T: Stored> DerefMut for Write<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        let value =
            self.key.place.handle.and_then(|handle| self.key.db().entries.value_mut(handle));
        value.and_then(T::of_mut).expect("the type was checked")
    }
}

impl<T: Stored> Drop for Write<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let value: &T = self;
        let (bytes, deadline, void) = (value.heap_bytes(), value.next_deadline(), value.is_void());
        let class = self.key.item().map_or(self.class_before, |item| item.0.size_class());
        let (features, hash, db) = (value.features(), self.key.place.hash, self.key.db());
        db.resized(hash, self.bytes_before, bytes);
        db.sizes.change(self.class_before, class);
        if features != self.features_before {
            db.features = db.features.replace(self.features_before, features);
        }
        if void {
            self.key.delete();
            if !self.fresh {
                self.key.changed(Event::DEL);
                self.discount();
            }
            return;
        }
        self.announce();
        if deadline != self.deadline_before {
            self.key.reschedule();
        }
    }
}
