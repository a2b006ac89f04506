//! Reads an RDB on one thread, and has its keys built and stored by the cores, all at once.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use slotwise_rdb::{Decoder, Quoted, Record};
use slotwise_replication::{ReplicationId, StreamPoint};
use slotwise_resp::parse_i64;
use slotwise_store::{ShardId, UnixMillis};

use super::Parcel;
use crate::Shared;
use crate::diagnosis::UserData;
use crate::message::Body;

/// The reader rests while the cores have this much yet to store.
const MAX_WAITING_BYTES: usize = 4 << 20;

/// What an RDB is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Keys whose time has passed are left out, unless that is for a primary to say, or replicas
    /// must hear of it.
    Snapshot,
    /// They are kept, since the commands that follow may count on them.
    Aof,
    /// A full sync. They are kept, for the same reason.
    Primary,
}

const BEFORE_ALL_DEADLINES: UnixMillis = UnixMillis(i64::MIN);

/// What an RDB says of its place in a history.
#[derive(Default)]
struct Origin {
    id: Option<ReplicationId>,
    offset: Option<u64>,
    db: usize,
}

/// The offset, and what is wrong there.
#[derive(Clone, Debug)]
pub struct LoadError(String);

impl LoadError {
    pub(super) fn at(offset: u64, cause: impl fmt::Display) -> Self {
        Self(format!("at offset {offset}: {cause}"))
    }

    pub(super) fn in_key(offset: u64, key: &[u8], cause: impl fmt::Display) -> Self {
        Self(format!("at offset {offset}, in the key {}: {cause}", UserData(Quoted(key))))
    }
}

impl From<slotwise_rdb::Error> for LoadError {
    fn from(error: slotwise_rdb::Error) -> Self {
        match &error.key {
            Some(key) => Self::in_key(error.offset, key, error.cause),
            None => Self::at(error.offset, error.cause),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for LoadError {}

/// Loads one RDB, from bytes in any pieces. It never waits: its caller does, while it is busy.
pub struct Loader {
    shared: Arc<Shared>,
    decoder: Decoder,
    databases: u64,
    /// Keys with an earlier deadline are left out.
    horizon: UnixMillis,
    /// By shard.
    parcels: Vec<Parcel>,
    keys_read: u64,
    source: Source,
    origin: Origin,
}

impl Loader {
    pub fn new(shared: Arc<Shared>, source: Source) -> Self {
        let (settings, mut decoder) = (shared.settings(), Decoder::default());
        if !settings.rdbchecksum {
            decoder.ignore_checksum();
        }
        let horizon = match source {
            Source::Snapshot if settings.replicaof.is_none() => shared.system.now(),
            Source::Snapshot | Source::Aof | Source::Primary => BEFORE_ALL_DEADLINES,
        };
        let parcels = shared.map.shards().map(|_| Parcel::default()).collect();
        Self {
            shared,
            decoder,
            databases: settings.databases as u64,
            horizon,
            parcels,
            keys_read: 0,
            source,
            origin: Origin::default(),
        }
    }

    /// Takes the next bytes; none mean that there are no more. Returns whether the RDB has ended.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<bool, LoadError> {
        let shared = self.shared.clone();
        let has_ended = self.read(bytes, |shard, parcel| {
            shared.loading.parcel_bytes.fetch_add(parcel.size(), Ordering::AcqRel);
            shared.loading.parcels[shard.index()].lock().push_back(parcel);
            shared.send(shard, Body::Stir);
            Ok(())
        })?;
        if let Origin { id: Some(id), offset: Some(offset), db } = self.origin
            && has_ended
            && self.source == Source::Snapshot
        {
            shared.resume_history(StreamPoint { id, offset, db });
        }
        Ok(has_ended)
    }

    /// The database that the stream which follows the RDB has selected.
    pub fn stream_db(&self) -> usize {
        self.origin.db
    }

    /// Whether the cores are behind: with so much that feeding should wait, or after the end with
    /// anything at all. It fails if they have found a value that cannot be loaded.
    pub fn is_busy(&self) -> Result<bool, LoadError> {
        let waiting = self.shared.loading.parcel_bytes.load(Ordering::Acquire);
        let limit = if self.parcels.is_empty() { 0 } else { MAX_WAITING_BYTES };
        self.shared.loading.fault.lock().clone().map_or(Ok(waiting > limit), Err)
    }

    pub fn keys_read(&self) -> u64 {
        self.keys_read
    }

    /// After the end: the RDB's length. More than that may have been fed.
    pub fn offset(&self) -> u64 {
        self.decoder.offset()
    }

    /// Like [`Self::feed`], giving the parcels to `deliver`.
    pub(super) fn read(
        &mut self,
        bytes: &[u8],
        mut deliver: impl FnMut(ShardId, Parcel) -> Result<(), LoadError>,
    ) -> Result<bool, LoadError> {
        if bytes.is_empty() {
            self.decoder.finish()
        } else {
            self.decoder.feed(bytes)
        }
        let (start, map, mut expired) = (self.decoder.offset(), self.shared.map, 0);
        let has_ended = loop {
            let offset = self.decoder.offset();
            match self.decoder.next_record()? {
                None => break false,
                Some(Record::End) => break true,
                Some(Record::Key(key)) if key.db >= self.databases => {
                    let cause = format!("it is in database {}; raise `databases`", key.db);
                    return Err(LoadError::in_key(offset, key.name, cause));
                }
                Some(Record::Key(key)) if key.deadline.is_some_and(|at| at < self.horizon) => {
                    expired += 1;
                }
                Some(Record::Key(key)) => {
                    let shard = map.shard_of(key.name);
                    let parcel = &mut self.parcels[shard.index()];
                    parcel.add_key(&key);
                    self.keys_read += 1;
                    if parcel.is_full() {
                        deliver(shard, parcel.take())?;
                    }
                }
                Some(Record::Function(source)) => {
                    deliver(ShardId::FIRST, Parcel::of_library(offset, source))?;
                }
                Some(Record::Aux { name: b"used-mem", value }) => {
                    let bytes = parse_i64(value).unwrap_or(0);
                    self.shared.loading.progress.lock().writer_memory = bytes.max(0) as u64;
                }
                Some(Record::Aux { name: b"repl-id", value }) => {
                    (self.origin.id, self.horizon) =
                        (ReplicationId::parse(value), BEFORE_ALL_DEADLINES);
                }
                Some(Record::Aux { name: b"repl-offset", value }) => {
                    self.origin.offset = parse_i64(value).and_then(|it| it.try_into().ok());
                }
                Some(Record::Aux { name: b"repl-stream-db", value }) => {
                    self.origin.db = parse_i64(value).unwrap_or(0).max(0) as usize;
                }
                Some(Record::Notice(notice)) => log::info!("Loading {}", UserData(notice)),
                Some(Record::Aux { .. } | Record::DbSizes { .. }) => {}
            }
        };
        self.shared.loading.progress.lock().keys_expired += expired;
        self.shared.note_loaded(self.decoder.offset() - start);
        if has_ended {
            let parcels = map.shards().zip(std::mem::take(&mut self.parcels));
            for (shard, parcel) in parcels.filter(|(_, parcel)| parcel.size() > 0) {
                deliver(shard, parcel)?;
            }
        }
        Ok(has_ended)
    }
}
