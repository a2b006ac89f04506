//! Runs tasks on the shards that a core holds.

mod local;
mod observe;

use std::collections::VecDeque;
use std::sync::Arc;

pub(crate) use local::Local;
pub(crate) use observe::Observers;
use slotwise_commands::{Args, Block, Context, Error, Flags, Result, Route};
use slotwise_config::Settings;
use slotwise_resp::{Argv, Reply};
use slotwise_store::{Changes, Keyspace, PREFETCH_KEYS, SlotMap};

use crate::client::{Caller, Session};
use crate::diagnosis::{Running, Sightings};
use crate::journal::Scribe;
use crate::message::Delivery;
use crate::order::{Lane, Stamp};
use crate::registry::{Entry, Handler};
use crate::round::{Batch, Part, Task};
use crate::shared::Policy;
use crate::slots::Metrics;
use crate::tracking::Broadcasts;
use crate::{Core, Io};

/// Room is made before each window of so many tasks.
const WINDOW: usize = 32;
/// The keys of a longer command would have left the cache again before their use.
const MAX_PREFETCHED_ARGUMENTS: usize = 320;
/// How much reply a client may get from one part, if it has no output limit. Long strings are
/// shared rather than copied, and do not count.
const REPLY_BUDGET: usize = 2 << 30;

/// What a core needs to run commands: the shards that it holds just now, and scratch space.
pub(crate) struct Workbench {
    pub keys: Keyspace,
    /// In the order of `keys.shards()`.
    #[expect(clippy::vec_box, reason = "they move in and out by pointer")]
    pub observers: Vec<Box<Observers>>,
    stamps: Vec<Stamp>,
    settings: Arc<Settings>,
    pub rng: fastrand::Rng,
    /// Keys that have changed while a client waits for them.
    pub ready: VecDeque<(usize, Box<[u8]>)>,
    pub broadcasts: Broadcasts,
    pub scribe: Scribe,
    pub sightings: Sightings,
    /// How long the running part has spent evicting.
    pub eviction_nanos: u64,
    changes: Changes,
}

impl Workbench {
    pub fn new(map: SlotMap, settings: Arc<Settings>, seed: u64) -> Self {
        Self {
            keys: Keyspace::new(map, settings.clone()),
            observers: Vec::new(),
            stamps: Vec::new(),
            settings,
            rng: fastrand::Rng::with_seed(seed),
            ready: VecDeque::new(),
            broadcasts: Broadcasts::new(),
            scribe: Scribe::default(),
            sightings: Sightings::default(),
            eviction_nanos: 0,
            changes: Changes::default(),
        }
    }

    #[inline]
    fn configure(&mut self, settings: &Arc<Settings>) {
        if !Arc::ptr_eq(&self.settings, settings) {
            self.settings = settings.clone();
            self.keys.configure(settings.clone());
        }
        self.keys.changes.events = settings.notify_keyspace_events;
    }

    /// Starts loading the keys of the first tasks, so that their cache misses overlap. Returns how
    /// many tasks that covers.
    #[inline(never)]
    fn prefetch(&mut self, batch: &Batch, tasks: &[Task]) -> usize {
        self.keys.forget_announced();
        let mut covered = 0;
        while let Some(task) = tasks.get(covered)
            && covered.max(self.keys.announced()) < PREFETCH_KEYS
        {
            covered += 1;
            let (argv, db) =
                (batch.arguments.argv(task.argv.clone()), batch.callers[task.caller as usize].db);
            match (task.entry.only_key, task.entry.route) {
                (Some(index), _) => {
                    if let Some(placement) = task.placement {
                        self.keys.expect(argv.at(index), placement.slot);
                    }
                    self.keys.announce(db, argv.at(index));
                }
                (None, Route::Split(_)) if argv.len() < MAX_PREFETCHED_ARGUMENTS => {
                    task.entry.find_keys(argv, |index, _| {
                        self.keys.announce(db, argv.at(index));
                    });
                }
                (None, _) => {}
            }
        }
        self.keys.prefetch();
        covered
    }
}

/// What the handler of an engine command that holds shards works with.
pub(crate) struct Exec<'a> {
    pub core: &'a mut Core,
    pub io: &'a mut dyn Io,
    pub bench: &'a mut Workbench,
    /// Whose command is running. Change it with [`Self::act_for`].
    pub caller: Caller,
    pub deliveries: &'a mut Vec<(u32, Delivery)>,
    /// The `order` of the running task.
    pub order: u32,
    /// Whether a script called the running command.
    pub in_script: bool,
    /// Whether the running command, if it is one of the engine's, may wait.
    pub can_block: bool,
}

impl Core {
    /// Runs a part on these shards, which are in ascending order, and puts them back.
    pub(crate) fn execute(
        &mut self,
        lanes: impl IntoIterator<Item = Lane>,
        batch: &Batch,
        part: &mut Part,
        io: &mut dyn Io,
    ) {
        let mut bench = self.workbench.take().expect("a core runs one part at a time");
        self.refresh_policy();
        bench.configure(&self.policy.settings);
        for Lane { stamp, shard, mut observers } in lanes {
            observers.tasks_since_upkeep += part.tasks.len();
            bench.stamps.push(stamp);
            bench.keys.attach(shard);
            bench.observers.push(observers);
        }
        let first = bench.keys.shards().next().map(|shard| shard.id());
        Running::note_shards(first.map(|first| (first, bench.stamps.len())));
        bench.keys.set_now(batch.now);
        bench.eviction_nanos = 0;
        bench.keys.set_replaying(batch.is_replay);
        bench.keys.hides_expired = self.policy.is_replica()
            || self.shared.is_failing_over()
            || self.policy.writes_paused_until > batch.now;
        bench.journal_for(batch.readers);
        bench.scribe.round = batch.number;
        if !batch.readers.is_empty() {
            std::mem::swap(&mut bench.scribe.records, &mut part.records);
        }
        bench.keys.changes.observed = self.shared.has_trackers()
            || self.policy.is_writable_replica()
            || bench.keys.ranks_by_modification()
            || bench.observers.iter().any(|shard| !shard.is_empty());
        let Part { tasks, reply, ends, deliveries, piece_nanos, .. } = part;
        let caller = Caller::default();
        let mut exec = Exec {
            core: self,
            io,
            bench: &mut bench,
            caller,
            deliveries,
            order: 0,
            in_script: false,
            can_block: false,
        };
        exec.run_tasks(batch, tasks, reply, ends, piece_nanos);
        Running::note_command(None);
        Running::note_shards(None);
        part.sightings.take_from(&mut bench.sightings);
        if !batch.readers.is_empty() || !bench.scribe.records.is_empty() {
            std::mem::swap(&mut bench.scribe.records, &mut part.records);
        }
        self.shared.saving.post_changes(self.id, bench.keys.changes.count);
        while let (Some(stamp), Some(shard), Some(observers)) =
            (bench.stamps.pop(), bench.keys.detach(), bench.observers.pop())
        {
            self.dock(Lane { stamp, shard, observers });
        }
        for garbage in bench.keys.garbage.drain(..) {
            self.stats().core.lazily_freed.add(garbage.objects as u64);
            self.shared.system.discard(garbage);
        }
        self.workbench = Some(bench);
    }
}

impl Exec<'_> {
    fn run_tasks(
        &mut self,
        batch: &Batch,
        tasks: &[Task],
        reply: &mut Reply,
        ends: &mut Vec<slotwise_resp::Mark>,
        piece_nanos: &mut Vec<u64>,
    ) {
        let (mut caller, mut unit, mut clock) = (u32::MAX, u32::MAX, 0);
        let budget = match self.core.policy.settings.client_output_buffer_limit.normal.hard {
            0 => REPLY_BUDGET,
            limit => limit,
        };
        let is_clustered = self.core.shared.map.is_clustered();
        let metrics = is_clustered
            .then(|| Metrics::of(&self.bench.settings))
            .filter(|it| it.count_commands());
        let survey = self.survey();
        // A lone key has no other to overlap with.
        let mut prefetched = usize::from(matches!(tasks, [task] if task.entry.only_key.is_some()));
        let mut done = 0;
        while done < tasks.len() {
            if done == prefetched {
                prefetched += self.bench.prefetch(batch, &tasks[done..]);
            }
            let window = &tasks[done..prefetched.min(done + WINDOW)];
            done += window.len();
            if window[0].unit != unit {
                unit = self.begin_unit(&window[0]);
                self.make_room(batch);
            }
            clock = self.core.shared.system.nanos().max(clock);
            for task in window {
                if task.unit != unit {
                    unit = self.begin_unit(task);
                }
                if task.caller != caller {
                    caller = task.caller;
                    self.act_for(batch.callers[caller as usize], reply);
                    reply.set_budget(budget);
                }
                self.order = task.order;
                Running::note_command(Some(task.entry));
                // Made anew for each use: a copy would have to wait for the stores before it.
                let (argv, start) = (|| batch.arguments.argv(task.argv.clone()), reply.mark());
                if task.placement.is_some_and(|at| !self.enter_slot(at, task.entry, argv(), reply))
                {
                    ends.push(reply.mark());
                    continue;
                }
                let block = self.run(task.entry, argv(), reply, task.can_block);
                if reply.is_over_budget() {
                    reply.truncate(start);
                    reply.set_budget(0);
                    self.deliver(Delivery::Overflow(self.caller.client));
                }
                ends.push(reply.mark());
                let started = std::mem::replace(&mut clock, self.core.shared.system.nanos());
                let nanos = clock.saturating_sub(started);
                if let Some(survey) = &survey {
                    self.count_keys(survey, (task.entry, argv()), nanos, reply.len_since(start));
                }
                if let Some(charged) = task.placement.map(|at| at.slot).zip(metrics) {
                    self.count_in_slot(
                        charged,
                        (task.entry, argv()),
                        nanos,
                        reply.len_since(start),
                    );
                }
                if let Some(block) = block {
                    self.block(task.entry, argv(), *block, nanos);
                } else if task.is_piece() {
                    self.core.count_piece(task, nanos);
                    piece_nanos.push(nanos);
                } else {
                    self.core.count_call(task.entry, argv(), self.caller.client.id, nanos);
                }
            }
        }
        self.end_unit();
        self.make_room(batch);
    }

    /// Ends the unit before `task`, and returns that of `task`.
    #[inline]
    fn begin_unit(&mut self, task: &Task) -> u32 {
        self.end_unit();
        (self.order, self.bench.scribe.unit) = (task.order, (task.unit, 0));
        task.unit
    }

    /// Does what waits for the end of a command, transaction or script.
    #[inline]
    pub fn end_unit(&mut self) {
        if !self.bench.ready.is_empty() {
            self.bench.scribe.unit.1 += 1;
            self.serve_waiters();
        }
        if !self.bench.broadcasts.is_empty() {
            self.send_broadcasts();
        }
    }

    /// Makes `caller` the one whose commands run, and whose protocol `reply` speaks.
    #[inline]
    pub fn act_for(&mut self, caller: Caller, reply: &mut Reply) {
        self.caller = caller;
        self.bench.keys.select(caller.db);
        self.bench.keys.touching = !caller.no_touch;
        self.bench.keys.node = caller.node();
        reply.protocol = caller.protocol;
    }

    /// Runs a command inside a transaction or script, and counts it. Its arity has been checked.
    pub fn call(&mut self, entry: &'static Entry, argv: Argv<'_>, reply: &mut Reply) {
        let is_monitored = self.core.shared.is_monitored();
        if is_monitored {
            self.sight(entry, argv, false);
        }
        let outer = Running::note_command(Some(entry));
        let (started, start) = (self.core.shared.system.nanos(), reply.mark());
        self.run(entry, argv, reply, false);
        let nanos = self.core.shared.system.nanos().saturating_sub(started);
        Running::note_command(outer);
        if is_monitored {
            self.sight(entry, argv, true);
        }
        self.core.count_call(entry, argv, self.caller.client.id, nanos);
        if !self.in_script
            && let Some(survey) = self.survey()
        {
            self.count_keys(&survey, (entry, argv), nanos, reply.len_since(start));
        }
    }

    /// Runs a command's handler, and acts on what it changed. Returns what it blocks on, if so.
    #[inline(always)]
    pub fn run(
        &mut self,
        entry: &'static Entry,
        argv: Argv<'_>,
        reply: &mut Reply,
        can_block: bool,
    ) -> Option<Box<Block>> {
        let (mark, args) = (reply.mark(), &mut Args::new(argv.skip(entry.words)));
        let changes = self.bench.keys.changes.count;
        let result: Result<()> = match entry.handler {
            Some(Handler::Data(handler)) => {
                let reads_any_key = !entry.flags.contains(Flags::MOVABLEKEYS)
                    || self.core.policy.users.reads_any_key(self.caller.user, entry, argv);
                let Workbench { keys, rng, settings, scribe, .. } = self.bench;
                let rewrite = &mut scribe.rewrite;
                let (command, config, in_script) = (entry.name, &**settings, self.in_script);
                handler(
                    &mut Context {
                        keys,
                        reply,
                        config,
                        rewrite,
                        rng,
                        command,
                        can_block,
                        in_script,
                        reads_any_key,
                    },
                    args,
                )
            }
            Some(
                Handler::Ordered(handler) | Handler::Alone(handler) | Handler::Exclusive(handler),
            ) => {
                self.can_block = can_block;
                handler(self, args, reply)
            }
            Some(Handler::Local(handler) | Handler::Settled(handler)) => {
                self.run_local(entry, handler, argv, reply);
                Ok(())
            }
            None => Err(Error::arity(entry.name)),
        };
        let succeeded = result.is_ok();
        let block = result.err().and_then(|error| self.core.fail(entry, argv, error, mark, reply));
        if !self.bench.keys.changes.is_empty() {
            self.observe_changes();
        }
        if self.bench.scribe.rewrite.is_wanted {
            self.journal(entry, argv, changes, succeeded);
        }
        if self.caller.notes_reads
            && entry.flags.contains(Flags::READONLY)
            && matches!(entry.handler, Some(Handler::Data(_)))
        {
            self.note_reads(entry, argv);
        }
        block
    }

    /// Runs a handler that needs no shard, and then the errands that it asks for.
    fn run_local(
        &mut self,
        entry: &'static Entry,
        handler: crate::registry::LocalFn,
        argv: Argv<'_>,
        reply: &mut Reply,
    ) {
        let (mut caller, others) = (self.caller, self.core.errands.len());
        Local { core: self.core, caller: &mut caller, entry }.run(handler, argv, reply);
        self.act_for(caller, reply);
        self.run_errands_from(others, reply);
    }

    /// Runs the errands that were asked for after the first `others`. Their shards are held.
    pub fn run_errands_from(&mut self, others: usize, reply: &mut Reply) {
        let caller = self.caller;
        for errand in self.core.errands.split_off(others) {
            self.act_for(errand.caller, reply);
            self.run(errand.entry, errand.argv.all(), reply, false);
        }
        self.act_for(caller, reply);
    }

    /// Has something done to a client, once this round is over.
    pub fn deliver(&mut self, delivery: Delivery) {
        self.deliveries.push((self.order, delivery));
    }

    /// The caller's session. Only `Alone` and `Exclusive` commands that scripts cannot call may
    /// ask, since only they are sure to be on the caller's core.
    pub fn session(&mut self) -> &mut Session {
        self.core.session_of(self.caller)
    }

    /// For `Exclusive` commands.
    pub fn change_policy(&mut self, change: impl FnOnce(&mut Policy)) {
        self.core.shared.change_policy(change);
        self.core.refresh_policy();
        self.bench.configure(&self.core.policy.settings);
    }
}
