//! One key, opened for change. Whoever changes it says so with [`KeyMut::changed`]; the events
//! `new`, `overwritten` and `type_changed` fire by themselves.

use std::sync::Arc;

use slotwise_resp::Blob;

use super::{Item, Keyspace, Place, Record, Write};
use crate::db::{Content, Db, MAX_INLINE};
use crate::sizes::SizeClass;
use crate::{Event, Stored, Str, UnixMillis, Value, WrongType};

/// A string this long grows by an eighth at a time, rather than doubling.
const SLOW_GROWTH_LEN: usize = 1 << 20;

/// What becomes of the deadline of a key or field when it gets a new value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expiry {
    Never,
    Keep,
    At(UnixMillis),
}

impl Expiry {
    /// The deadline of what had the deadline `old`.
    #[inline]
    pub(crate) fn applied_to(self, old: Option<UnixMillis>) -> Option<UnixMillis> {
        match self {
            Self::Never => None,
            Self::Keep => old,
            Self::At(deadline) => Some(deadline),
        }
    }
}

pub struct KeyMut<'a> {
    pub(super) keys: &'a mut Keyspace,
    pub(super) key: &'a [u8],
    pub(super) place: Place,
}

impl<'a> KeyMut<'a> {
    /// The database, to change the key in it. A snapshot that lacks the key gets it first.
    #[inline]
    pub(super) fn db(&mut self) -> &mut Db {
        let db = self.keys.db_at_mut(self.place.shard);
        db.preserve(self.place.handle);
        db
    }

    #[inline]
    pub fn name(&self) -> &'a [u8] {
        self.key
    }

    #[inline]
    pub fn exists(&self) -> bool {
        self.place.handle.is_some()
    }

    #[inline]
    pub fn item(&self) -> Option<Item<'_>> {
        self.keys.item_at(self.place)
    }

    #[inline]
    pub fn string(&self) -> Result<Option<Str<'_>>, WrongType> {
        self.item().map(Item::string).transpose()
    }

    #[inline]
    pub fn deadline(&self) -> Option<UnixMillis> {
        self.item()?.deadline()
    }

    /// The collection at the key, if there is one.
    #[inline]
    pub fn collection<T: Stored>(self) -> Result<Option<Write<'a, T>>, WrongType> {
        self.exists().then(|| Write::new(self, false)).transpose()
    }

    /// The collection at the key, which is made by `create` if it is missing.
    #[inline]
    pub fn collection_or<T: Stored>(
        mut self,
        create: impl FnOnce() -> T,
    ) -> Result<Write<'a, T>, WrongType> {
        let fresh = !self.exists();
        if fresh {
            self.store(Content::Value(create().into()), None, false);
        }
        Write::new(self, fresh)
    }

    /// Replaces whatever the key holds, as SET does.
    #[inline]
    pub fn set_string(&mut self, string: Str<'_>, expiry: Expiry) {
        let deadline = expiry.applied_to(self.deadline());
        self.announce("string");
        self.store(self.content(string), deadline, false);
    }

    /// Gives a missing key or a string a new string, as INCR does. The deadline stays.
    #[inline]
    pub fn update_string(&mut self, string: &[u8]) {
        if !self.exists() {
            self.notify(Event::NEW);
        }
        self.store(self.content(string.into()), self.deadline(), false);
    }

    /// The string, to change in place as APPEND and SETBIT do. It is created if it is missing, and
    /// padded with zeros to at least `min_len`, which the caller has checked against the limit.
    pub fn edit_string(&mut self, min_len: usize) -> Result<&mut [u8], WrongType> {
        let old = self.string()?.map(Str::bytes);
        let len = old.map_or(0, <[u8]>::len).max(min_len);
        if self.item().and_then(Item::value).is_none() && old.is_none_or(|old| old.len() < len) {
            self.pad_inline(len);
        }
        let handle = self.place.handle.expect("the string exists by now");
        let (hash, db) = (self.place.hash, self.db());
        db.entries.set_raw(handle, true);
        let Some(value) = db.entries.value_mut(handle) else {
            return db.entries.resize_inline(handle, len).ok_or(WrongType);
        };
        let (before, class) = (value.heap_bytes(), SizeClass::of(value));
        pad(value.blob_mut().ok_or(WrongType)?, len);
        let after = value.heap_bytes();
        db.sizes.change(class, SizeClass::of(value));
        db.resized(hash, before, after);
        let blob = db.entries.value_mut(handle).and_then(Value::blob_mut).ok_or(WrongType)?;
        Ok(Arc::make_mut(blob).as_mut_slice())
    }

    /// Makes a missing or inline string `len` long, moving it out of the entry if it must.
    fn pad_inline(&mut self, len: usize) {
        if !self.exists() {
            self.notify(Event::NEW);
        }
        let old = self.item().map_or(&[][..], |item| item.0.inline());
        if Content::fits_inline(self.key, len) {
            let mut padded = [0; MAX_INLINE];
            padded[..old.len()].copy_from_slice(old);
            self.store(Content::Inline(&padded[..len]), self.deadline(), true);
        } else {
            let mut padded = vec![0; len];
            padded[..old.len()].copy_from_slice(old);
            self.store(Content::Value(Value::String(padded.into())), self.deadline(), true);
        }
    }

    /// Replaces whatever the key holds, as the STORE commands do. A collection is not empty.
    pub fn put(&mut self, record: impl Into<Record>) {
        let Record { value, deadline, raw } = record.into();
        self.announce(value.type_name());
        match value.blob() {
            Some(blob) => self.store(self.content(Str::Blob(blob)), deadline, raw),
            None => self.store(Content::Value(value), deadline, raw),
        }
    }

    /// Removes the key, and returns what it held.
    pub fn take(&mut self) -> Option<Record> {
        let item = self.item()?;
        let (deadline, raw) = (item.deadline(), item.is_raw());
        let inline = item.value().is_none().then(|| item.to_record());
        self.unlink().map(|value| Record { value, deadline, raw }).or(inline)
    }

    /// Removes the key, and returns whether it existed.
    pub fn delete(&mut self) -> bool {
        self.delete_freeing(self.keys.settings.lazyfree_lazy_server_del)
    }

    /// Like [`Self::delete`]; with `lazily`, a large value is freed in the background.
    pub fn delete_freeing(&mut self, lazily: bool) -> bool {
        let existed = self.exists();
        let value = self.unlink();
        self.keys.dispose(value, lazily);
        existed
    }

    /// Sets or clears the deadline, if the key exists.
    pub fn set_deadline(&mut self, deadline: Option<UnixMillis>) {
        let Place { hash, handle: Some(handle), .. } = self.place else { return };
        self.place.handle = Some(self.db().set_deadline(hash, handle, deadline));
        self.timer_set();
    }

    /// Reports a change: watches trip, cached copies go stale, and `event` is published.
    #[inline]
    pub fn changed(&mut self, event: Event) {
        self.keys.changed(self.key, event);
    }

    /// Reports a change that has no event.
    #[inline]
    pub fn modified(&mut self) {
        self.keys.changes.key(self.keys.db, self.key, true, None);
    }

    /// Publishes `event`, but trips no watch.
    #[inline]
    pub fn notify(&mut self, event: Event) {
        self.keys.notify(self.key, event);
    }

    /// Fires the events for a value of this type taking the key.
    #[inline]
    fn announce(&mut self, type_name: &str) {
        if self.keys.changes.events.is_empty() {
            return;
        }
        let Some(old) = self.item().map(Item::type_name) else { return self.notify(Event::NEW) };
        self.notify(Event::OVERWRITTEN);
        if old != type_name {
            self.notify(Event::TYPE_CHANGED);
        }
    }

    #[inline]
    fn content<'s>(&self, string: Str<'s>) -> Content<'s> {
        match Content::fits_inline(self.key, string.bytes().len()) {
            true => Content::Inline(string.bytes()),
            false => Content::Value(Value::String(string.to_blob())),
        }
    }

    #[inline]
    fn store(&mut self, content: Content<'_>, deadline: Option<UnixMillis>, raw: bool) {
        let (key, hash, usage) = (self.key, self.place.hash, self.keys.usage.fresh);
        let handle = match self.place.handle {
            Some(handle) => {
                let (handle, old) = self.db().replace((hash, handle), key, content, deadline);
                self.keys.dispose(old, self.keys.settings.lazyfree_lazy_server_del);
                handle
            }
            None => {
                let handle = self.db().insert(hash, key, content, deadline);
                self.db().entries.set_usage(handle, usage);
                handle
            }
        };
        self.place.handle = Some(handle);
        let entries = &mut self.keys.db_at_mut(self.place.shard).entries;
        entries.set_raw(handle, raw);
        if entries.get(handle).is_timed() {
            self.timer_set();
        }
    }

    /// Removes the key, and returns its value unless that was inline.
    fn unlink(&mut self) -> Option<Value> {
        let (hash, handle) = (self.place.hash, self.place.handle?);
        let value = self.db().remove(hash, handle);
        self.place.handle = None;
        value
    }

    /// Sets the timer again, after members' deadlines have changed or it rang early.
    pub(super) fn reschedule(&mut self) {
        let Place { hash, handle: Some(handle), .. } = self.place else { return };
        let deadline = self.deadline();
        self.place.handle = Some(self.db().reschedule(hash, handle, deadline));
        self.timer_set();
    }

    fn timer_set(&mut self) {
        self.keys.held[self.place.shard].timer_set(self.keys.db);
    }
}

/// Pads a string with zeros, leaving room to grow. A reply that shares it keeps the old bytes.
fn pad(blob: &mut Blob, len: usize) {
    let bytes = Arc::make_mut(blob);
    if len > bytes.capacity() {
        let room = if len < SLOW_GROWTH_LEN { len } else { len / 8 };
        bytes.reserve_exact(len + room - bytes.len());
    }
    bytes.resize(len, 0);
}
