//! Evicts for a short while: between the units of any part, or as an errand.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::{Args, Result, Route, Scope};
use slotwise_resp::{Argv, Reply};
use slotwise_store::{Shard, ShardId, UnixMillis};

use super::MemoryLimits;
use crate::Core;
use crate::client::Caller;
use crate::exec::Exec;
use crate::order::GateTurn;
use crate::registry::{Entry, ExecFn, Handler, declare};
use crate::round::{Batch, Round};

/// Eviction stops this far below the limit, so that it comes in batches: a share of the limit, but
/// no more than the maximum.
const HEADROOM_DIVISOR: usize = 256;
const MAX_HEADROOM: usize = 64 << 10;
/// A shard that is at hand gives up keys unless another's priority is this many times its own.
const NEARNESS: f32 = 1.25;

/// Its part evicts, as every part does.
pub(crate) static EVICT: Entry = on_one_shard("evict", |_, _, _| Ok(()));
static APPRAISE: Entry = on_one_shard("appraise", appraise);

/// An errand whose argument is the number of its shard.
const fn on_one_shard(name: &'static str, handler: ExecFn) -> Entry {
    fn scope(argv: Argv<'_>) -> Scope {
        Scope::Shard(shard_named(argv.at(1)))
    }
    let mut declaration = declare(name, 2, Handler::Ordered(handler));
    declaration.route = Route::By(scope);
    Entry::errand(declaration)
}

fn shard_named(argument: &[u8]) -> ShardId {
    ShardId::new(argument.try_into().map_or(0, usize::from_ne_bytes))
}

fn appraise(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.evict_batch(shard_named(args.bytes()?), 0);
    Ok(())
}

/// How long one part may evict. The scale is Redis's: 500 µs at 10, and no end at 100.
fn slice_nanos(tenacity: u8) -> u64 {
    match tenacity {
        0..=10 => 50_000 * u64::from(tenacity),
        11..100 => (500_000.0 * 1.15_f64.powi(i32::from(tenacity) - 10)) as u64,
        100.. => u64::MAX,
    }
}

impl Core {
    /// Whether `maxmemory` is set.
    #[inline]
    pub fn has_memory_limit(&self) -> bool {
        self.policy.memory_limits.total > 0
    }

    fn run_errand_on(&mut self, errand: &'static Entry, shard: ShardId) {
        self.run_errand(errand, Caller::default(), [&shard.index().to_ne_bytes()[..]]);
    }

    #[inline]
    fn has_excess(&self) -> bool {
        self.has_memory_limit()
            && self.shared.ledger.used() > self.policy.memory_limits.total
            && self.shared.eviction.appraisals.any_evictable()
            && !self.shared.suspends_reclaiming()
    }

    /// When eviction next needs this core. Its errand counts as upkeep, so one is out at a time.
    #[inline]
    pub(crate) fn eviction_due(&self) -> UnixMillis {
        let is_needed = self.has_excess() || !self.awaiting_room.is_empty();
        match is_needed && !self.rounds.upkeep_in_flight && self.gate.is_open() {
            true => self.policy.writes_paused_until,
            false => UnixMillis::NEVER,
        }
    }

    #[cold]
    pub(crate) fn plan_eviction(&mut self) {
        self.retry_writers();
        if self.has_excess() {
            let appraisals = &self.shared.eviction.appraisals;
            let own = appraisals.priority(self.id).unwrap_or(-1.0);
            let first = appraisals.first(|_| true).filter(|(_, first)| own * NEARNESS < *first);
            self.rounds.upkeep_in_flight = true;
            self.run_errand_on(&EVICT, first.map_or(self.id, |(shard, _)| shard));
        }
    }

    /// Whether a round that is stamped now may evict. Behind a closed gate, errands still run, but
    /// the settings that say who must hear of an eviction may be about to change.
    #[inline]
    pub(crate) fn may_evict_in(&self, round: &Round) -> bool {
        let holds_gate = |connection| self[connection].gate == GateTurn::Holding;
        !round.batch.is_replay
            && !self.shared.suspends_reclaiming()
            && (self.gate.is_open()
                || round.runs.iter().filter_map(|run| run.client).any(holds_gate))
    }
}

impl Exec<'_> {
    /// Posts what the held shards use, and evicts from them if need be. No unit is under way.
    #[inline]
    pub fn make_room(&mut self, batch: &Batch) {
        if self.core.has_memory_limit() {
            self.keep_to_limit(batch.may_evict);
        }
    }

    fn keep_to_limit(&mut self, may_evict: bool) {
        let (limit, now) = (self.core.policy.memory_limits.total, self.bench.keys.now());
        let growth = self.post_shards();
        self.bench.keys.set_turnover(self.core.shared.eviction.turn_over(growth, limit));
        if self.core.shared.ledger.used() > limit
            && may_evict
            && self.core.policy.writes_paused_until <= now
        {
            self.evict_slice(limit - (limit / HEADROOM_DIVISOR).min(MAX_HEADROOM));
        }
        self.core.shared.eviction.note_level(self.core.shared.ledger.used() > limit, now);
    }

    /// Returns by how much they have grown.
    fn post_shards(&mut self) -> usize {
        let (shared, policy) = (&self.core.shared, self.core.policy.settings.maxmemory_policy);
        let mut growth = 0;
        for (shard, observers) in self.bench.keys.shards().zip(&mut self.bench.observers) {
            let bytes = shard.used_bytes();
            growth += bytes.saturating_sub(observers.posted_bytes);
            shared.eviction.appraisals.set_evictable(shard.id(), shard.evictable_keys(policy) > 0);
            shared.ledger.dataset.post(&mut observers.posted_bytes, bytes, 0);
        }
        growth
    }

    /// Evicts until memory is down to `target`, the part's time is up, or it is another's turn.
    fn evict_slice(&mut self, target: usize) {
        let shared = self.core.shared.clone();
        let (eviction, started) = (&shared.eviction, shared.system.nanos());
        let allowed = slice_nanos(self.core.policy.settings.maxmemory_eviction_tenacity);
        let (mut spent, mut batches) = (0, 0);
        while let Some(excess @ 1..) = shared.ledger.used().checked_sub(target)
            && !shared.suspends_reclaiming()
            && let Some(shard) = self.next_to_evict()
        {
            self.evict_batch(shard, excess);
            (spent, batches) = (shared.system.nanos().saturating_sub(started), batches + 1);
            // However short the time, each held shard can be appraised and then give up a batch.
            if self.bench.eviction_nanos + spent >= allowed
                && batches >= 2 * self.bench.observers.len()
            {
                break;
            }
        }
        self.bench.eviction_nanos += spent;
        shared.note_latency("eviction-cycle", std::time::Duration::from_nanos(spent));
        if batches > 0 {
            eviction.low_water.fetch_min(shared.ledger.used(), Relaxed);
            for shard in eviction.appraisals.take_outdated(self.bench.keys.now()) {
                self.core.run_errand_on(&APPRAISE, shard);
            }
            self.end_unit();
        }
    }

    /// The held shard whose turn it is, if any.
    fn next_to_evict(&self) -> Option<ShardId> {
        let appraisals = &self.core.shared.eviction.appraisals;
        let (shard, own) = appraisals.first(|it| self.bench.keys.position_of(it).is_some())?;
        appraisals.first(|_| true).is_none_or(|(_, first)| own * NEARNESS >= first).then_some(shard)
    }

    /// Samples a held shard and publishes its priority. It evicts up to `bytes` on the way, but
    /// spares keys that are much fresher than another shard's victims.
    fn evict_batch(&mut self, shard: ShardId, bytes: usize) {
        let (keys, appraisals) = (&mut self.bench.keys, &self.core.shared.eviction.appraisals);
        let position = keys.position_of(shard).expect("the shard is held");
        let size = keys.shards().nth(position).map_or(0, Shard::used_bytes);
        let weight = (size as f32 + 1.0).sqrt();
        let rival = appraisals.first(|other| other != shard).map_or(0.0, |(_, first)| first);
        let staleness = keys.evict(position, bytes, rival / NEARNESS / weight);
        appraisals.publish(shard, staleness * weight, keys.now());
        self.post_shards();
        if !self.bench.keys.changes.is_empty() {
            self.observe_changes();
        }
    }

    /// Takes up the limits in new settings. The command holds the gate.
    pub fn apply_memory_limits(&mut self) {
        let shared = self.core.shared.clone();
        let limits = MemoryLimits::of(&self.core.policy.settings, &*shared.system);
        if limits.total != self.core.policy.memory_limits.total {
            shared.eviction.low_water.store(usize::MAX, Relaxed);
            shared.eviction.note_level(false, self.bench.keys.now());
        }
        // Priorities under another policy mean nothing.
        shared
            .map
            .shards()
            .for_each(|shard| shared.eviction.appraisals.set_evictable(shard, false));
        self.post_shards();
        self.change_policy(|policy| policy.memory_limits = limits);
        self.core.evict_clients();
    }
}
