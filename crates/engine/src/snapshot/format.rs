//! What the bytes of a snapshot look like.

use std::sync::Arc;

use slotwise_rdb::{Checksum, Compression, Version, write};
use slotwise_replication::StreamPoint;
use slotwise_store::{DbSize, Item};

use crate::REDIS_VERSION;
use crate::exec::Exec;

/// Appends a key's records. Each database of each shard has one of its own.
pub(crate) type Encoder = Box<dyn FnMut(Item<'_>, &mut Vec<u8>) + Send>;

/// The encoding of keys, which the shards do, and what goes around them, which the consumer does.
pub(crate) trait Format: Send {
    fn encoder(&self) -> Encoder;

    /// All that comes before the keys.
    fn head(&mut self) -> Vec<u8>;

    /// Appends what says that keys of `db` follow. A snapshot returns to a database many times.
    fn select(&mut self, db: usize, out: &mut Vec<u8>);

    /// Sees every byte before the tail, in order.
    fn passed(&mut self, _bytes: &[u8]) {}

    fn tail(&mut self) -> Vec<u8> {
        Vec::new()
    }
}

/// Gives a key's idle seconds or its counter of uses, so that eviction goes on after a restart.
type UsageReader = Arc<dyn Fn(Item<'_>) -> (Option<u64>, Option<u8>) + Send + Sync>;

/// What an RDB says and holds, besides the keys.
#[derive(Clone, Copy, Default)]
pub(crate) struct RdbOptions {
    pub is_aof_base: bool,
    /// Its place in the history, from which whoever loads it can resume.
    pub point: Option<StreamPoint>,
    /// In place of the oldest that holds all of the data.
    pub version: Option<Version>,
    pub omits_functions: bool,
    /// Whatever the settings say.
    pub omits_compression: bool,
    pub omits_checksum: bool,
}

struct Rdb {
    head: Vec<u8>,
    version: Version,
    compression: Compression,
    usage: Option<UsageReader>,
    checksum: Option<Checksum>,
    /// By database, until they have been announced.
    sizes: Vec<Option<DbSize>>,
}

impl Exec<'_> {
    /// The oldest version that holds all of the data. The command holds every shard.
    pub fn rdb_version(&self) -> Version {
        let keys = &self.bench.keys;
        (0..keys.dbs_in_use())
            .map(|db| Version::needed_for(&keys.size(db)))
            .max()
            .unwrap_or_default()
    }

    /// RDB, for a snapshot of this instant. The command holds every shard.
    pub fn rdb_format(&self, options: RdbOptions) -> Box<dyn Format> {
        let (keys, settings) = (&self.bench.keys, &self.core.policy.settings);
        let sizes: Vec<_> = (0..keys.dbs_in_use()).map(|db| Some(keys.size(db))).collect();
        let version = options.version.unwrap_or_else(|| self.rdb_version());
        let mut head = Vec::new();
        write::header(&mut head, version);
        write::aux(&mut head, "redis-ver", REDIS_VERSION);
        write::aux(&mut head, "redis-bits", usize::BITS.to_string());
        write::aux(&mut head, "ctime", (keys.now().0 / 1000).to_string());
        write::aux(&mut head, "used-mem", self.used_memory().to_string());
        if let Some(StreamPoint { id, offset, db }) = options.point {
            write::aux(&mut head, "repl-stream-db", db.to_string());
            write::aux(&mut head, "repl-id", id.as_bytes());
            write::aux(&mut head, "repl-offset", offset.to_string());
        }
        write::aux(&mut head, "aof-base", if options.is_aof_base { "1" } else { "0" });
        let catalog = &self.core.shared.catalog;
        if !options.omits_functions {
            catalog.for_each_library(|library| write::function(&mut head, library.source()));
        }
        let compression = (settings.rdbcompression && !options.omits_compression).into();
        let checksum = (settings.rdbchecksum && !options.omits_checksum).then(Checksum::default);
        let usage = keys.usage_reader().map(|reader| Arc::new(reader) as UsageReader);
        Box::new(Rdb { head, version, compression, usage, checksum, sizes })
    }
}

impl Format for Rdb {
    fn encoder(&self) -> Encoder {
        let (version, compression, usage) = (self.version, self.compression, self.usage.clone());
        Box::new(move |item, out| {
            match usage.as_ref().map(|usage| usage(item)) {
                Some((Some(seconds), _)) => write::idle(out, seconds),
                Some((_, Some(count))) => write::frequency(out, count),
                _ => {}
            }
            let needed = write::item(out, item, compression, version);
            debug_assert!(needed <= version, "the header's version is too old for a value");
        })
    }

    fn head(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.head)
    }

    fn select(&mut self, db: usize, out: &mut Vec<u8>) {
        write::select_db(out, db);
        if let Some(size) = self.sizes[db].take() {
            write::db_sizes(out, size.keys, size.volatile);
        }
    }

    fn passed(&mut self, bytes: &[u8]) {
        self.checksum.iter_mut().for_each(|checksum| checksum.update(bytes));
    }

    fn tail(&mut self) -> Vec<u8> {
        let mut tail = Vec::new();
        write::end(&mut tail, self.checksum);
        tail
    }
}
