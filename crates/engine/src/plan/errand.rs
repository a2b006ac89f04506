//! Errands: work on shards that the engine itself asks for, such as noting a watch or reclaiming
//! expired keys. They are commands without a reply, and are ordered like any other.

use slotwise_commands::{Args, Result};
use slotwise_resp::{Arguments, Reply};
use slotwise_store::{Keyspace, ShardId, UnixMillis};

use super::Planner;
use crate::client::{Caller, Connection};
use crate::eviction::EVICT;
use crate::exec::Exec;
use crate::message::Body;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

/// One turn of upkeep reclaims this many keys, plus one for each task since the last turn, so that
/// it keeps up with any rate of writes; but never more than the maximum.
const MIN_UPKEEP: usize = 1000;
const MAX_UPKEEP: usize = 8000;

pub(crate) struct Errand {
    pub entry: &'static Entry,
    pub caller: Caller,
    pub argv: Arguments,
}

static UPKEEP: Entry = Entry::errand(declare("upkeep", 1, Handler::Ordered(upkeep)));

fn upkeep(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let observers = exec.bench.observers.iter_mut();
    let tasks: usize = observers.map(|shard| std::mem::take(&mut shard.tasks_since_upkeep)).sum();
    let keys = &mut exec.bench.keys;
    let expired = |keys: &Keyspace| {
        let counts =
            keys.shards().map(|shard| (shard.stats.expired_keys, shard.stats.expired_members));
        counts.fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1))
    };
    let before = expired(keys);
    keys.expire_due((MIN_UPKEEP + tasks).min(MAX_UPKEEP));
    let (after, counters) = (expired(keys), &exec.core.stats().core);
    counters.upkeep_keys.add(after.0 - before.0);
    counters.upkeep_members.add(after.1 - before.1);
    counters.upkeep_cut_short.add(keys.shards().any(|shard| shard.next_due() <= keys.now()).into());
    Ok(())
}

impl Errand {
    fn new<'a>(
        entry: &'static Entry,
        caller: Caller,
        arguments: impl IntoIterator<Item = &'a [u8]>,
    ) -> Self {
        Self { entry, caller, argv: [entry.name.as_bytes()].into_iter().chain(arguments).collect() }
    }
}

impl Shared {
    /// Has `core` plan an errand, after all that it has planned so far. Any thread may ask.
    pub(crate) fn send_errand<'a>(
        &self,
        core: ShardId,
        entry: &'static Entry,
        caller: Caller,
        arguments: impl IntoIterator<Item = &'a [u8]>,
    ) {
        self.send(core, Body::Errand(Box::new(Errand::new(entry, caller, arguments))));
    }
}

impl Core {
    /// Asks for `entry` to be run with these arguments. Asked by a command, it runs before that
    /// command's reply is sent; else before any command that this core plans later.
    pub(crate) fn run_errand<'a>(
        &mut self,
        entry: &'static Entry,
        caller: Caller,
        arguments: impl IntoIterator<Item = &'a [u8]>,
    ) {
        self.errands.push(Errand::new(entry, caller, arguments));
    }

    /// Plans the errands that no command asked for, as a run of their own.
    #[inline]
    pub(crate) fn plan_errands(&mut self) {
        if self.errands.is_empty() {
            return;
        }
        let mut round = self.rounds.take_open();
        round.begin_run(None, 0);
        let is_upkeep = |entry| std::ptr::eq(entry, &UPKEEP) || std::ptr::eq(entry, &EVICT);
        round.is_upkeep |= self.errands.iter().any(|errand| is_upkeep(errand.entry));
        let (connection, unit) = (Connection::default(), round.tasks);
        Planner { core: self, round: &mut round, connection, unit, muted: true }.add_errands();
        round.end_unit();
        self.rounds.put_open(round);
    }

    /// When this core's shard next needs upkeep. It gets none while writes are paused, nor on a
    /// replica.
    pub(crate) fn upkeep_due(&self) -> UnixMillis {
        if self.rounds.upkeep_in_flight
            || !self.gate.is_open()
            || self.shared.suspends_reclaiming()
            || !self.policy.expires_actively
            || self.policy.is_replica()
        {
            return UnixMillis::NEVER;
        }
        self.shared.docks[self.id.index()].next_due().max(self.policy.writes_paused_until)
    }

    pub(crate) fn plan_upkeep(&mut self) {
        let evicts = self.eviction_due() <= self.now;
        if self.upkeep_due() <= self.now {
            self.rounds.upkeep_in_flight = true;
            self.run_errand(&UPKEEP, Caller::default(), []);
        }
        if evicts {
            self.plan_eviction();
        }
        self.plan_errands();
    }
}

impl Planner<'_> {
    #[inline]
    pub fn add_errands(&mut self) {
        self.round.placement = None;
        for Errand { entry, caller, argv } in std::mem::take(&mut self.core.errands) {
            let request = self.round.batch.arguments.extend(argv.all());
            self.route(entry, request, caller, false);
        }
    }
}
