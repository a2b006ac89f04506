//! The keys that a command can reach: one database of the shards that a core holds.
//!
//! Commands see neither shards nor threads. They read through [`Item`], and change a key only
//! through [`KeyMut`] or [`Write`], which do the bookkeeping. A key that is past its deadline is
//! never seen.

mod eviction;
mod expiry;
mod item;
mod key_mut;
mod slots;
mod snapshot;
mod upcoming;
mod whole;
mod write;

use std::sync::Arc;

pub(crate) use eviction::Compaction;
use eviction::Sample;
pub use item::{Item, Record};
pub use key_mut::{Expiry, KeyMut};
use slots::KnownKey;
use slotwise_config::Settings;
pub use upcoming::PREFETCH_KEYS;
use upcoming::Upcoming;
pub use write::Write;

use crate::db::{Db, Handle};
use crate::usage::Usage;
use crate::{Changes, Event, Shard, ShardId, SlotMap, Stored, Str, UnixMillis, Value, WrongType};

/// Values smaller than this are freed at once, which costs less than handing them over.
const LAZY_FREE_MIN_BYTES: usize = 8 << 10;
/// A lookup reclaims no more members than this, so that many expiring together cause no pause.
const MEMBERS_EXPIRED_PER_LOOKUP: usize = 128;
const NOT_HELD: u16 = u16::MAX;
const BEFORE_ALL_DEADLINES: UnixMillis = UnixMillis(0);

/// Something to drop away from the serving cores.
pub struct Garbage {
    /// How many keys or values it stands for.
    pub objects: usize,
    _contents: Box<dyn Send>,
}

impl Garbage {
    pub fn new(objects: usize, contents: impl Send + 'static) -> Self {
        Self { objects, _contents: Box::new(contents) }
    }
}

/// Where a key is, or would be.
#[derive(Clone, Copy)]
struct Place {
    /// An index into the held shards.
    shard: usize,
    hash: u64,
    handle: Option<Handle>,
}

pub struct Keyspace {
    #[expect(clippy::vec_box, reason = "shards move in and out by pointer")]
    held: Vec<Box<Shard>>,
    /// For each shard, where it is in `held`.
    positions: Vec<u16>,
    map: SlotMap,
    settings: Arc<Settings>,
    db: usize,
    now: UnixMillis,
    /// See [`Self::horizon`].
    horizon: UnixMillis,
    usage: Usage,
    sample: Sample,
    known: Option<KnownKey>,
    upcoming: Upcoming,
    /// The one shard that the caller sees as the whole server, if any, and whether that holds now.
    pub node: Option<ShardId>,
    is_narrowed: bool,
    /// Whether reading a key counts as using it. CLIENT NO-TOUCH turns it off.
    pub touching: bool,
    /// Whether reading leaves what has expired in place, as on a replica, whose primary says when
    /// it goes. Such keys are still never seen; readers of fields ask [`Self::horizon`].
    pub hides_expired: bool,
    pub changes: Changes,
    pub garbage: Vec<Garbage>,
}

impl Keyspace {
    pub fn new(map: SlotMap, settings: Arc<Settings>) -> Self {
        Self {
            held: Vec::new(),
            positions: vec![NOT_HELD; map.shard_count()],
            map,
            usage: Usage::new(&settings, UnixMillis(0)),
            settings,
            db: 0,
            now: UnixMillis(0),
            horizon: UnixMillis(0),
            sample: Sample::default(),
            known: None,
            upcoming: Upcoming::default(),
            node: None,
            is_narrowed: false,
            touching: true,
            hides_expired: false,
            changes: Changes::default(),
            garbage: Vec::new(),
        }
    }

    pub fn configure(&mut self, settings: Arc<Settings>) {
        self.usage.configure(&settings);
        self.settings = settings;
    }

    /// Brings a shard within reach. Shards are attached in the order of their ids.
    #[inline]
    pub fn attach(&mut self, shard: Box<Shard>) {
        debug_assert!(self.held.last().is_none_or(|last| last.id < shard.id));
        self.positions[shard.id.index()] = self.held.len() as u16;
        self.held.push(shard);
    }

    /// Gives back the shard that was attached last.
    #[inline]
    pub fn detach(&mut self) -> Option<Box<Shard>> {
        let shard = self.held.pop()?;
        self.known = None;
        self.forget_announced();
        self.positions[shard.id.index()] = NOT_HELD;
        Some(shard)
    }

    pub fn shards(&self) -> impl ExactSizeIterator<Item = &Shard> {
        self.held.iter().map(|shard| &**shard)
    }

    pub fn shards_mut(&mut self) -> impl Iterator<Item = &mut Shard> {
        self.held.iter_mut().map(|shard| &mut **shard)
    }

    /// Where among [`Self::shards`] this one is, if it is held.
    #[inline]
    pub fn position_of(&self, shard: ShardId) -> Option<usize> {
        let position = *self.positions.get(shard.index())?;
        (position != NOT_HELD).then_some(position.into())
    }

    /// Whether the shard of `key` is held. The engine sees to it that a command's keys are.
    pub fn reaches(&self, key: &[u8]) -> bool {
        self.position_of(self.map.shard_of(key)).is_some()
    }

    /// Where among [`Self::shards`] the shard of `key` is.
    #[inline(always)]
    pub fn position_for(&self, key: &[u8]) -> usize {
        debug_assert!(self.reaches(key), "a command reached for a key that it did not declare");
        if self.held.len() == 1 { 0 } else { self.position_among_several(key) }
    }

    #[inline(never)]
    fn position_among_several(&self, key: &[u8]) -> usize {
        self.positions[self.map.shard_of(key).index()].into()
    }

    /// The time of the running command. It stands still for a transaction or script.
    #[inline]
    pub fn now(&self) -> UnixMillis {
        self.now
    }

    #[inline]
    pub fn set_now(&mut self, now: UnixMillis) {
        (self.now, self.horizon) = (now, now);
        self.usage.set_now(now);
    }

    /// The time against which deadlines are judged. It is now, but in a replay nothing is due:
    /// the journal says when each key went, and later commands in it may count on the key.
    #[inline]
    pub fn horizon(&self) -> UnixMillis {
        self.horizon
    }

    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.horizon == BEFORE_ALL_DEADLINES
    }

    #[inline]
    pub fn set_replaying(&mut self, replaying: bool) {
        self.horizon = if replaying { BEFORE_ALL_DEADLINES } else { self.now };
    }

    /// The selected database.
    #[inline]
    pub fn db(&self) -> usize {
        self.db
    }

    /// The caller checks `db` against the `databases` setting.
    #[inline]
    pub fn select(&mut self, db: usize) {
        self.db = db;
    }

    /// Runs `work` with another database selected.
    pub fn in_db<R>(&mut self, db: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        let selected = std::mem::replace(&mut self.db, db);
        let result = work(self);
        self.db = selected;
        result
    }

    #[inline]
    fn db_at(&self, shard: usize) -> &Db {
        &self.held[shard].dbs[self.db]
    }

    /// The selected database, which was opened on that shard when a key's [`Place`] was found.
    #[inline]
    fn db_at_mut(&mut self, shard: usize) -> &mut Db {
        self.held[shard].dbs.opened(self.db)
    }

    #[inline]
    fn item_at(&self, place: Place) -> Option<Item<'_>> {
        place.handle.map(|handle| Item(self.db_at(place.shard).entries.get(handle)))
    }

    /// Finds a key, first removing it, or members of it, if they have expired. Unless it
    /// `is_for_change`, a key that has expired may only be hidden.
    #[inline]
    fn locate(&mut self, key: &[u8], touch: bool, is_for_change: bool) -> Place {
        let shard = self.position_for(key);
        let (hash, handle) = self.find(shard, key);
        let place = Place { shard, hash, handle };
        let Some(handle) = handle else { return place };
        let db = self.held[shard].dbs.opened(self.db);
        if touch && self.touching {
            db.entries.set_usage(handle, self.usage.used(db.entries.get(handle).usage()));
        }
        let entry = db.entries.get(handle);
        if !entry.is_timed() {
            return place;
        }
        if entry.due().is_some_and(|due| due < self.horizon) {
            if self.hides_expired && !is_for_change {
                let is_hidden = Item(entry).is_expired(self.horizon);
                return Place { handle: place.handle.filter(|_| !is_hidden), ..place };
            }
            return self.expire(key, place, MEMBERS_EXPIRED_PER_LOOKUP).0;
        }
        // Fields may have lapsed while this was a primary. Now another says when they go.
        if self.horizon == BEFORE_ALL_DEADLINES
            && let Some(Value::Hash(hash)) = db.entries.value_mut(handle)
        {
            hash.revive();
        }
        place
    }

    #[inline]
    fn locate_to_read(&mut self, key: &[u8], touch: bool) -> Option<Item<'_>> {
        let place = self.locate(key, touch, false);
        self.count_read(key, place)
    }

    #[inline]
    fn count_read(&mut self, key: &[u8], place: Place) -> Option<Item<'_>> {
        let stats = &mut self.held[place.shard].stats;
        if place.handle.is_some() {
            stats.hits += 1;
        } else {
            stats.misses += 1;
            self.notify(key, Event::KEY_MISS);
        }
        self.item_at(place)
    }

    /// Looks a key up to read it: this counts as a hit or a miss, and as a use of the key.
    #[inline]
    pub fn lookup(&mut self, key: &[u8]) -> Option<Item<'_>> {
        self.locate_to_read(key, true)
    }

    /// Like [`Self::lookup`], but it is no use of the key: for TYPE, TTL, EXISTS and OBJECT.
    #[inline]
    pub fn inspect(&mut self, key: &[u8]) -> Option<Item<'_>> {
        self.locate_to_read(key, false)
    }

    /// Looks a key up with no effect at all, so that several can be held at once. Expired members
    /// are still there, unless the key was looked up in another way first.
    #[inline]
    pub fn peek(&self, key: &[u8]) -> Option<Item<'_>> {
        let db = self.held[self.position_for(key)].dbs.get(self.db)?;
        let item = Item(db.entries.get(db.find(self.hash(key), key)?));
        (!item.is_expired(self.horizon)).then_some(item)
    }

    /// Whether a key exists. It is reclaimed if it has expired; nothing else is counted.
    pub fn contains(&mut self, key: &[u8]) -> bool {
        self.locate(key, false, false).handle.is_some()
    }

    #[inline]
    pub fn read_string(&mut self, key: &[u8]) -> Result<Option<Str<'_>>, WrongType> {
        self.lookup(key).map(Item::string).transpose()
    }

    #[inline]
    pub fn read<T: Stored>(&mut self, key: &[u8]) -> Result<Option<&T>, WrongType> {
        self.lookup(key).map(Item::collection).transpose()
    }

    /// Like [`Self::read`], but first reclaims every expired member, however many there are,
    /// unless it [`Self::hides_expired`].
    pub fn read_whole<T: Stored>(&mut self, key: &[u8]) -> Result<Option<&T>, WrongType> {
        let mut place = self.locate(key, true, false);
        let due = self.item_at(place).and_then(Item::value).and_then(Value::next_deadline);
        if due.is_some_and(|due| due < self.horizon) && !self.hides_expired {
            place = self.expire(key, place, usize::MAX).0;
        }
        self.count_read(key, place).map(Item::collection).transpose()
    }

    /// Looks up several keys to read them side by side.
    pub fn lookup_many<'k>(
        &mut self,
        keys: impl Iterator<Item = &'k [u8]> + Clone,
    ) -> Vec<Option<Item<'_>>> {
        for key in keys.clone() {
            self.lookup(key);
        }
        keys.map(|key| self.peek(key)).collect()
    }

    /// Looks a key up to change it, whether it exists or not.
    #[inline]
    pub fn open<'a>(&'a mut self, key: &'a [u8]) -> KeyMut<'a> {
        KeyMut { place: self.locate(key, true, true), keys: self, key }
    }

    #[inline]
    pub fn write<'a, T: Stored>(
        &'a mut self,
        key: &'a [u8],
    ) -> Result<Option<Write<'a, T>>, WrongType> {
        self.open(key).collection()
    }

    /// The value at `key`, or a new empty one that vanishes again if it is left empty.
    #[inline]
    pub fn write_or_create<'a, T: Stored + Default>(
        &'a mut self,
        key: &'a [u8],
    ) -> Result<Write<'a, T>, WrongType> {
        self.open(key).collection_or(T::default)
    }

    /// Reports a change to `key`: watches trip, cached copies go stale, and `event` is published.
    #[inline]
    pub fn changed(&mut self, key: &[u8], event: Event) {
        self.changes.key(self.db, key, true, Some(event));
    }

    /// Publishes `event`, and lets blocked clients look again, but trips no watch.
    #[inline]
    pub fn notify(&mut self, key: &[u8], event: Event) {
        self.changes.key(self.db, key, false, Some(event));
    }

    #[inline]
    fn dispose(&mut self, value: Option<Value>, lazily: bool) {
        if let Some(value) = value
            && lazily
            && value.heap_bytes() >= LAZY_FREE_MIN_BYTES
        {
            self.garbage.push(Garbage::new(1, value));
        }
    }
}
