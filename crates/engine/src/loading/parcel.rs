//! Keys on their way from a file to their shard, still as the file has them.

use std::sync::atomic::Ordering;

use slotwise_commands::{Args, Error};
use slotwise_rdb::{Builder, Encoded, Format, Key, Loaded, Quoted};
use slotwise_resp::Reply;
use slotwise_store::{PREFETCH_KEYS, UnixMillis};

use super::LoadError;
use crate::Core;
use crate::diagnosis::UserData;
use crate::exec::Exec;
use crate::registry::{Entry, Handler, declare};

/// A parcel of this size is sent.
const FULL_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
struct Packed {
    db: usize,
    /// Where its name starts in the parcel's bytes, where its value does, and where that ends.
    bounds: [usize; 3],
    format: Format,
    offset: u64,
    deadline: Option<UnixMillis>,
    idle_seconds: Option<u64>,
    frequency: Option<u8>,
}

#[derive(Default)]
pub(super) struct Parcel {
    bytes: Vec<u8>,
    keys: Vec<Packed>,
    /// If the bytes are the source of a library instead, where the file has it.
    library_at: Option<u64>,
}

impl Parcel {
    pub fn of_library(offset: u64, source: &[u8]) -> Self {
        Self { bytes: source.into(), keys: Vec::new(), library_at: Some(offset) }
    }

    #[inline]
    pub fn add_key(&mut self, key: &Key<'_>) {
        let (start, Encoded { format, bytes, offset }) = (self.bytes.len(), key.value);
        self.bytes.extend_from_slice(key.name);
        self.bytes.extend_from_slice(bytes);
        let bounds = [start, start + key.name.len(), self.bytes.len()];
        self.keys.push(Packed {
            db: key.db as usize,
            bounds,
            format,
            offset,
            deadline: key.deadline,
            idle_seconds: key.idle_seconds,
            frequency: key.frequency,
        });
    }

    /// Its memory, which is not 0 unless it is empty.
    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.keys[..]) + usize::from(self.library_at.is_some())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.size() >= FULL_BYTES
    }

    /// Leaves an empty parcel, with room for as much again.
    pub fn take(&mut self) -> Self {
        let bytes = Vec::with_capacity(self.bytes.len().min(FULL_BYTES));
        let keys = Vec::with_capacity(self.keys.len());
        std::mem::replace(self, Self { bytes, keys, library_at: None })
    }

    fn name(&self, key: &Packed) -> &[u8] {
        &self.bytes[key.bounds[0]..key.bounds[1]]
    }
}

impl Exec<'_> {
    /// Stores what a parcel holds, and tells nobody. A key or library that exists is a fault,
    /// unless it `may_replace`.
    pub(super) fn unpack(&mut self, parcel: &Parcel, may_replace: bool) -> Result<(), LoadError> {
        if let Some(offset) = parcel.library_at {
            return self.install_library(&parcel.bytes, may_replace).map_err(|error| {
                let text = if let Error::Reply(text) = &error { &text[..] } else { &[] };
                LoadError::at(
                    offset,
                    format_args!("a library cannot be loaded: {}", UserData(Quoted(text))),
                )
            });
        }
        self.check_room(parcel)?;
        let keys = &mut self.bench.keys;
        let (selected, events) = (keys.db(), std::mem::take(&mut keys.changes.events));
        let stored = self.store_keys(parcel, may_replace);
        self.bench.keys.forget_announced();
        self.bench.keys.select(selected);
        self.bench.keys.changes.events = events;
        self.core.shared.loading.progress.lock().keys_loaded += stored?;
        Ok(())
    }

    /// Whatever a server let in must load again, so this takes most of the room that is kept above
    /// the ceiling for commands. The rest is for one parcel.
    fn check_room(&self, parcel: &Parcel) -> Result<(), LoadError> {
        const FULL: &str = "one database has too much data for one shard; raise `shards`";
        let ceiling = self.core.shared.system.database_ceiling();
        let most = ceiling.saturating_add(ceiling / 16);
        match parcel.keys.first() {
            Some(key) if self.bench.keys.shards().any(|shard| shard.has_db_of(most)) => {
                Err(LoadError::at(key.offset, FULL))
            }
            _ => Ok(()),
        }
    }

    fn store_keys(&mut self, parcel: &Parcel, may_replace: bool) -> Result<u64, LoadError> {
        let (keys, mut builder) = (&mut self.bench.keys, Builder::new(&self.core.policy.settings));
        let mut stored = 0;
        for window in parcel.keys.chunks(PREFETCH_KEYS) {
            keys.forget_announced();
            window.iter().for_each(|key| keys.announce(key.db, parcel.name(key)));
            keys.prefetch();
            for key in window {
                let (name, Packed { format, offset, bounds: [_, start, end], .. }) =
                    (parcel.name(key), *key);
                let encoded = Encoded { format, bytes: &parcel.bytes[start..end], offset };
                let loaded = builder.build(encoded).map_err(|error| error.of_key(name))?;
                if let Loaded::Empty = loaded {
                    log::info!(
                        "Loading skipped the key {}, which has no members",
                        UserData(Quoted(name))
                    );
                    continue;
                }
                keys.select(key.db);
                let mut place = keys.open(name);
                if place.exists() && !may_replace {
                    return Err(LoadError::in_key(offset, name, "the key is there already"));
                }
                loaded.store(&mut place, key.deadline);
                place.restore_usage(key.idle_seconds, key.frequency);
                stored += 1;
            }
        }
        Ok(stored)
    }
}

static UNPACK: Entry = Entry::errand(declare("unpack", 1, Handler::Ordered(unpack)));

fn unpack(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> slotwise_commands::Result<()> {
    let parcel = exec.core.shared.loading.parcels[exec.core.id.index()].lock().pop_front();
    if let Some(parcel) = parcel {
        let outcome = exec.unpack(&parcel, false);
        let loading = &exec.core.shared.loading;
        if let Err(fault) = outcome {
            loading.fault.lock().get_or_insert(fault);
        }
        loading.parcel_bytes.fetch_sub(parcel.size(), Ordering::AcqRel);
    }
    exec.core.chore_done();
    Ok(())
}

impl Core {
    /// The errand that stores a parcel, if this core's shard has one waiting.
    pub(crate) fn load_chore(&self) -> Option<&'static Entry> {
        (!self.shared.loading.parcels[self.id.index()].lock().is_empty()).then_some(&UNPACK)
    }
}
