//! The log of what commands did to keys. The engine reads it after each command, to trip watches,
//! wake blocked clients, and send notifications and invalidations. Nothing is logged while
//! nobody looks.

use slotwise_config::KeyspaceEvents;
use slotwise_resp::{ArgRange, Arguments, Argv};

use crate::value::MEMBERS_EXPIRED;

/// A keyspace event, as in `notify-keyspace-events`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub class: KeyspaceEvents,
    pub name: &'static str,
}

macro_rules! event_classes {
    ($($constructor:ident => $class:ident,)*) => {$(
        pub const fn $constructor(name: &'static str) -> Self {
            Self { class: KeyspaceEvents::$class, name }
        }
    )*};
}

impl Event {
    event_classes! {
        generic => GENERIC,
        string => STRING,
        list => LIST,
        set => SET,
        hash => HASH,
        zset => ZSET,
        stream => STREAM,
    }

    pub const DEL: Self = Self::generic("del");
    pub const NEW: Self = Self { class: KeyspaceEvents::NEW, name: "new" };
    pub const OVERWRITTEN: Self = Self { class: KeyspaceEvents::OVERWRITTEN, name: "overwritten" };
    pub const TYPE_CHANGED: Self =
        Self { class: KeyspaceEvents::TYPE_CHANGED, name: "type_changed" };
    pub const EXPIRED: Self = Self { class: KeyspaceEvents::EXPIRED, name: "expired" };
    pub const EVICTED: Self = Self { class: KeyspaceEvents::EVICTED, name: "evicted" };
    pub const KEY_MISS: Self = Self { class: KeyspaceEvents::KEY_MISS, name: "keymiss" };

    /// Whether it tells of the server's own doing, expiry or eviction, and not of a command's.
    #[inline]
    pub fn is_reclaim(self) -> bool {
        self.class.intersects(KeyspaceEvents::EXPIRED.union(KeyspaceEvents::EVICTED))
            || self == MEMBERS_EXPIRED
    }
}

/// What happened to a key.
#[derive(Clone, Copy, Debug)]
pub struct KeyChange<'a> {
    pub db: usize,
    pub key: &'a [u8],
    /// Whether watches trip and cached copies go stale.
    pub modified: bool,
    /// Whether clients that are blocked on the key look again.
    pub wakes: bool,
    pub event: Option<Event>,
    /// The fields concerned, if subkey notifications are on, or if they expired under a journal.
    pub subkeys: Argv<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    Key(KeyChange<'a>),
    /// One database was emptied, or all were.
    Flushed(Option<usize>),
    Swapped(usize, usize),
}

#[derive(Clone, Debug)]
enum Record {
    Key { db: usize, names: ArgRange, modified: bool, wakes: bool, event: Option<Event> },
    Flushed(Option<usize>),
    Swapped(usize, usize),
}

const SUBKEY_CHANNELS: KeyspaceEvents = KeyspaceEvents::SUBKEYSPACE
    .union(KeyspaceEvents::SUBKEYEVENT)
    .union(KeyspaceEvents::SUBKEYSPACE_ITEM)
    .union(KeyspaceEvents::SUBKEYSPACE_EVENT);

/// Buffer space that the log keeps between commands.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct Changes {
    records: Vec<Record>,
    names: Arguments,
    /// Whether all changes are logged. Events of the classes in `events` are in any case.
    pub observed: bool,
    pub events: KeyspaceEvents,
    /// Whether expiry and eviction are logged in any case, for the journal.
    pub journaled: bool,
    /// Counts the changes that commands make to data, logged or not. Expiry makes none.
    pub count: u64,
    /// Whether the running command made a change that `count` leaves out, but the journal needs.
    pub has_uncounted: bool,
}

impl Changes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Change<'_>> {
        self.records.iter().map(|record| match record.clone() {
            Record::Key { db, names, modified, wakes, event } => {
                let names = self.names.argv(names);
                Change::Key(KeyChange {
                    db,
                    key: names.at(0),
                    modified,
                    wakes,
                    event,
                    subkeys: names.skip(1),
                })
            }
            Record::Flushed(db) => Change::Flushed(db),
            Record::Swapped(a, b) => Change::Swapped(a, b),
        })
    }

    /// Moves the records into `other`, which loses its own.
    pub fn drain_into(&mut self, other: &mut Self) {
        other.records.clear();
        other.records.shrink_to(KEPT_BYTES / size_of::<Record>());
        other.names.clear(KEPT_BYTES);
        std::mem::swap(&mut self.records, &mut other.records);
        std::mem::swap(&mut self.names, &mut other.names);
    }

    #[inline]
    pub(crate) fn wants_subkeys(&self) -> bool {
        self.events.intersects(SUBKEY_CHANNELS)
    }

    #[inline]
    pub(crate) fn key(&mut self, db: usize, key: &[u8], modified: bool, event: Option<Event>) {
        self.key_with(db, key, modified, event, std::iter::empty::<&[u8]>());
    }

    #[inline]
    pub(crate) fn key_with(
        &mut self,
        db: usize,
        key: &[u8],
        modified: bool,
        event: Option<Event>,
        subkeys: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) {
        let class = event.map_or(KeyspaceEvents::empty(), |event| event.class);
        let wakes = modified || KeyspaceEvents::ALL.intersects(class);
        let is_reclaim = event.is_some_and(Event::is_reclaim);
        let is_journaled = is_reclaim && self.journaled;
        self.count += u64::from(modified && !is_reclaim);
        if (self.observed && wakes) || self.events.intersects(class) || is_journaled {
            let first = self.names.len();
            self.names.push(key);
            if self.wants_subkeys() || is_journaled {
                subkeys.into_iter().for_each(|subkey| self.names.push(subkey.as_ref()));
            }
            let names = first..self.names.len();
            self.records.push(Record::Key { db, names, modified, wakes, event });
        }
    }

    /// Logs an event that wakes nobody, or with none a wake-up alone.
    pub(crate) fn signal(&mut self, db: usize, key: &[u8], event: Option<Event>) {
        if event.map_or(self.observed, |event| self.events.intersects(event.class)) {
            self.names.push(key);
            let (names, wakes) = (self.names.len() - 1..self.names.len(), event.is_none());
            self.records.push(Record::Key { db, names, modified: false, wakes, event });
        }
    }

    pub(crate) fn flushed(&mut self, db: Option<usize>) {
        self.records.push(Record::Flushed(db));
    }

    pub(crate) fn swapped(&mut self, a: usize, b: usize) {
        self.records.push(Record::Swapped(a, b));
    }
}
