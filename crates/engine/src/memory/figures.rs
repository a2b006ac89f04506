//! Where the memory is, at one instant: what INFO, MEMORY STATS and MEMORY DOCTOR all report from.

use slotwise_store::Shard;

use crate::Usage;
use crate::exec::Exec;

/// Sizes in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Figures {
    /// `used_memory`, which is the next five, the dicts of keys and the timers.
    pub used: usize,
    pub startup: usize,
    pub clients: usize,
    /// The replication stream, up to `repl-backlog-size` and beyond.
    pub backlog: usize,
    pub for_replicas: usize,
    pub dataset: usize,
    pub peak: usize,
    /// The blocks of the slabs, and the room between them.
    pub slab_used: usize,
    pub slab_waste: usize,
    pub process: Usage,
}

/// One size against another that it includes.
#[derive(Clone, Copy)]
pub(crate) struct Excess {
    pub ratio: f64,
    pub bytes: i64,
}

impl Excess {
    fn of(whole: usize, part: usize) -> Self {
        Self { ratio: whole as f64 / part.max(1) as f64, bytes: whole as i64 - part as i64 }
    }
}

impl Figures {
    /// The command holds every shard.
    pub fn gather(exec: &Exec<'_>) -> Self {
        let (shared, used) = (&exec.core.shared, exec.used_memory());
        let sum = |size: fn(&Shard) -> usize| exec.bench.keys.shards().map(size).sum::<usize>();
        let indexes = sum(|shard| shard.index_bytes().map(|(dict, timers)| dict + timers).sum());
        let (startup, data) = (shared.ledger.startup, sum(Shard::used_bytes));
        let (backlog, for_replicas) = shared.stream_memory();
        let (clients, used) =
            ((used - startup - data).saturating_sub(backlog), used + for_replicas);
        Self {
            used,
            backlog,
            for_replicas,
            startup,
            clients,
            dataset: data - indexes,
            peak: shared.ledger.peak.raise_to(used, exec.core.now),
            slab_used: sum(Shard::slab_bytes),
            slab_waste: sum(Shard::slab_waste),
            process: shared.system.usage(),
        }
    }

    pub fn overhead(&self) -> usize {
        self.used - self.dataset
    }

    /// The dataset's share of what has been added since the start.
    pub fn dataset_percent(&self) -> f64 {
        100.0 * Excess::of(self.dataset, self.used - self.startup).ratio
    }

    pub fn peak_percent(&self) -> f64 {
        100.0 * Excess::of(self.used, self.peak).ratio
    }

    /// What is allocated, the pages that hold it, and those with the ones that are kept in reserve:
    /// each for the allocator and the slabs together.
    pub fn allocator(&self) -> [usize; 3] {
        let (process, slabs) = (self.process, self.slab_used + self.slab_waste);
        [process.allocated + self.slab_used, process.active + slabs, process.held + slabs]
    }

    /// The room in partly used pages, which defragmenting wins back.
    pub fn allocator_fragmentation(&self) -> Excess {
        let [allocated, active, _] = self.allocator();
        Excess::of(active, allocated)
    }

    /// Free pages that have not gone back to the kernel yet, and the allocator's own records.
    pub fn allocator_reserve(&self) -> Excess {
        let [_, active, held] = self.allocator();
        Excess::of(held, active)
    }

    /// Code, stacks and rings.
    pub fn outside_allocator(&self) -> Excess {
        Excess::of(self.process.resident, self.allocator()[2])
    }

    pub fn fragmentation(&self) -> Excess {
        Excess::of(self.process.resident, self.used)
    }
}
