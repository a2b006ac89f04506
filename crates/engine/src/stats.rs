//! One core's counters. Only that core adds to them, so adding takes no locked instruction; INFO
//! sums them over all cores.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::diagnosis::{Histogram, Marks};
use crate::registry::{Entry, REGISTRY};

/// Scripts can make up error codes; only this many are counted by name on each core.
const MAX_ERROR_CODES: usize = 128;
const MAX_ERROR_CODE_LEN: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct Counter {
    total: AtomicU64,
    /// The total at the last CONFIG RESETSTAT, which another core may run.
    base: AtomicU64,
}

impl Counter {
    #[inline]
    pub fn add(&self, amount: u64) {
        self.total.store(self.total.load(Relaxed).wrapping_add(amount), Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.total.load(Relaxed).saturating_sub(self.base.load(Relaxed))
    }

    fn reset(&self) {
        self.base.store(self.total.load(Relaxed), Relaxed);
    }
}

macro_rules! counters {
    ($name:ident { $($(#[$doc:meta])* $field:ident,)* } $($other:ident: $type:ty)?) => {
        #[derive(Debug, Default)]
        pub(crate) struct $name {
            $($(#[$doc])* pub $field: Counter,)*
            $(pub $other: $type,)?
        }

        impl $name {
            fn reset(&self) {
                $(self.$field.reset();)*
                $(self.$other.reset();)?
            }
        }
    };
}

counters!(CommandCounters {
    calls,
    nanos,
    /// Refused before they ran.
    rejected,
    failed,
} latencies: Histogram);

counters!(CoreCounters {
    connections,
    rejected_connections,
    input_bytes,
    output_bytes,
    /// The part of that which is for replicas.
    replication_output_bytes,
    /// From a primary. The link's task alone adds to this, among the first core's counters.
    replication_input_bytes,
    reads,
    writes,
    error_replies,
    query_limit_disconnections,
    output_limit_disconnections,
    evicted_clients,
    /// Keys and values handed over to be freed in the background.
    lazily_freed,
    /// Entries and values that defragmenting moved, and the time that it took.
    defrag_moves,
    defrag_nanos,
    /// What expiry reclaimed unasked, the time that it took, and how often it left work over.
    upkeep_keys,
    upkeep_members,
    upkeep_nanos,
    upkeep_cut_short,
    errand_nanos,
    ticks,
    /// The sum of all commands' calls, which is sampled often.
    calls,
    /// Clients' runs, and the requests in them.
    runs,
    requests,
    rounds,
    /// Clients' commands, and pieces of them, that ran on another core's shard.
    hopped_commands,
    /// Parts left in another core's dock, to be run later.
    hops,
    /// Parts run on another core's shard while it lay in its dock.
    docked_parts,
    /// Rounds that borrowed shards.
    loans,
    /// Runs of scripts that held only the shards of their keys, and that held all.
    narrow_scripts,
    wide_scripts,
});

#[derive(Debug)]
pub(crate) struct Stats {
    pub core: CoreCounters,
    /// By [`Entry::index`].
    pub commands: Box<[CommandCounters]>,
    pub errors: Mutex<BTreeMap<Vec<u8>, u64>>,
    /// The commands that it has planned for each shard.
    pub by_shard: Box<[Counter]>,
    pub marks: Mutex<Marks>,
}

impl Stats {
    pub fn new(shards: usize) -> Self {
        Self {
            core: CoreCounters::default(),
            commands: (0..REGISTRY.len).map(|_| CommandCounters::default()).collect(),
            errors: Mutex::default(),
            by_shard: (0..shards).map(|_| Counter::default()).collect(),
            marks: Mutex::default(),
        }
    }

    #[inline]
    pub fn of(&self, entry: &Entry) -> Option<&CommandCounters> {
        self.commands.get(entry.index?)
    }

    /// Counts an error reply, by the code that it starts with.
    pub fn count_error(&self, message: &[u8]) {
        self.core.error_replies.add(1);
        let end = message.iter().take(MAX_ERROR_CODE_LEN).position(|byte| *byte == b' ');
        let code = end.map_or(&b"ERR"[..], |end| &message[..end]);
        let mut errors = self.errors.lock();
        if let Some(count) = errors.get_mut(code) {
            *count += 1;
        } else if errors.len() < MAX_ERROR_CODES {
            errors.insert(code.to_vec(), 1);
        }
    }

    /// Counts the error of a call that was refused before it ran.
    pub fn count_refusal(&self, entry: Option<&Entry>, message: &[u8]) {
        entry.and_then(|entry| self.of(entry)).inspect(|counters| counters.rejected.add(1));
        self.count_error(message);
    }

    /// Counts the error of a call that ran.
    pub fn count_failure(&self, entry: &Entry, message: &[u8]) {
        self.of(entry).inspect(|counters| counters.failed.add(1));
        self.count_error(message);
    }

    pub fn reset(&self) {
        self.core.reset();
        self.commands.iter().for_each(CommandCounters::reset);
        self.errors.lock().clear();
        self.by_shard.iter().for_each(Counter::reset);
    }
}
