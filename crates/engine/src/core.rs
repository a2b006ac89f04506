//! One core: its clients, and its rounds in flight.
//!
//! Input and messages only plan and assemble. Commands that need a shard run in [`Core::tick`]
//! alone, so a long script can let the core take input and messages while it runs.

use std::cell::RefCell;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use slab::Slab;
use slotwise_resp::Reply;
use slotwise_store::{ShardId, UnixMillis};

use crate::chores::Chores;
use crate::client::{Client, ClientHandle, Connection};
use crate::exec::Workbench;
use crate::memory::Defrag;
use crate::message::{Body, Delivery};
use crate::order::Gate;
use crate::plan::Errand;
use crate::primary::Feeds;
use crate::pubsub::Volume;
use crate::round::Rounds;
use crate::scripting::Scripts;
use crate::shared::Policy;
use crate::stats::Stats;
use crate::transaction::Transaction;
use crate::{Io, Message, Shared};

pub struct Core {
    /// The shard that it owns, which also names the core.
    pub(crate) id: ShardId,
    pub(crate) shared: Arc<Shared>,
    pub(crate) policy: Policy,
    epoch: u64,
    /// The time at the start of the latest tick.
    pub(crate) now: UnixMillis,

    pub(crate) clients: Slab<Client>,
    /// Clients with input that can be planned now.
    pub(crate) plannable: VecDeque<Connection>,
    /// Clients whose next command waits for eviction to catch up.
    pub(crate) awaiting_room: Vec<ClientHandle>,
    /// Clients that may have output to send, or need closing.
    pub(crate) touched: Vec<Connection>,
    /// When blocked or paused clients next need attention.
    pub(crate) alarms: BTreeSet<(UnixMillis, Connection)>,
    pub(crate) next_idle_check: UnixMillis,
    /// Deliveries that overtook the round in which their client blocked.
    pub(crate) early: Vec<Delivery>,
    /// Work on shards that the engine itself has asked for, not yet planned.
    pub(crate) errands: Vec<Errand>,
    pub(crate) chores: Chores,
    pub(crate) gate: Gate,
    pub(crate) feeds: Feeds,
    pub(crate) defrag: Defrag,

    pub(crate) rounds: Rounds,
    /// Whether a job that waits for its own shard may be due.
    pub(crate) jobs_stirred: bool,
    /// Other shards for which a job may be due. It runs that, or calls the owner.
    pub(crate) stirred_docks: Vec<ShardId>,
    /// Absent while a command runs.
    pub(crate) workbench: Option<Box<Workbench>>,
    pub(crate) scripts: Scripts,
    pub(crate) published: Volume,

    pub(crate) scratch: Reply,
    pub(crate) later_pieces: RefCell<Vec<Option<u64>>>,
    pub(crate) spare_outputs: Vec<Reply>,
    pub(crate) spare_transaction: Option<Box<Transaction>>,
}

impl Core {
    /// The core that owns shard `id`. `seed` drives its random choices.
    pub fn new(shared: Arc<Shared>, id: ShardId, seed: u64) -> Self {
        let (policy, epoch) = shared.policy();
        Self {
            id,
            epoch,
            now: shared.system.now(),
            clients: Slab::new(),
            plannable: VecDeque::new(),
            awaiting_room: Vec::new(),
            touched: Vec::new(),
            alarms: BTreeSet::new(),
            next_idle_check: UnixMillis(0),
            early: Vec::new(),
            errands: Vec::new(),
            chores: Chores::default(),
            gate: Gate::default(),
            feeds: Feeds::default(),
            defrag: Defrag::default(),
            rounds: Rounds::new(shared.map),
            jobs_stirred: false,
            stirred_docks: Vec::new(),
            workbench: Some(Box::new(Workbench::new(shared.map, policy.settings.clone(), seed))),
            scripts: Scripts::new(&shared.catalog),
            published: Volume::default(),
            scratch: Reply::default(),
            later_pieces: RefCell::default(),
            spare_outputs: Vec::new(),
            spare_transaction: None,
            policy,
            shared,
        }
    }

    /// Takes a message from a core. All that have arrived are posted before new input is given.
    pub fn post(&mut self, message: Message) {
        match message.0 {
            Body::Done(round) => self.collect_parts(round),
            Body::Lent(round) => self.collect_lanes(round),
            Body::Stir => self.stirred(),
            // The tick that follows does it.
            Body::Feed => {}
            Body::Watch => self.feeds.due = UnixMillis(0),
            Body::Docked => self.jobs_stirred = true,
            Body::Next(round) => self.rounds.let_run(round),
            Body::Released(round) => self.assemble(round),
            Body::Deliver(deliveries) => deliveries.into_iter().for_each(|one| self.deliver(one)),
            Body::Errand(errand) => self.errands.push(*errand),
            Body::Replay(replay) => self.plan_replay(replay.0, replay.1),
            Body::Hold(client) => self.hold(client),
            Body::Holding(connection) => self.holding(connection),
            Body::Unhold => self.unhold(),
            Body::Kill(client) => self.kill(client),
            Body::Purge => self.purge(),
        }
    }

    pub(crate) fn deliver(&mut self, delivery: Delivery) {
        match delivery {
            Delivery::Blocked(waiter, retry_at) => self.start_waiting(waiter, retry_at),
            Delivery::Retry(waiter, at) => self.retry_waiter(waiter, at),
            Delivery::Unblocked(client, reply) => self.unblocked(client, reply),
            Delivery::SeeOff(client) => self.see_off(client),
            Delivery::ToBus(published) => self.shared.hand_to_bus(*published),
            Delivery::Overflow(client) => self.overflowed(client),
            Delivery::Withhold(client, withheld) => self.withhold(client, withheld),
            Delivery::Message { to, len, body, is_foreign, .. } => {
                self.push_message(&to, len, &body, is_foreign)
            }
            Delivery::Feed(feed) => self.show_feed(feed),
            Delivery::ChannelGone(client, channel) => self.channel_gone(client, &channel),
            Delivery::Invalidate(client, what) => self.push_invalidation(client, what),
        }
    }

    /// Does all that can be done now, and hands the output to `io`.
    pub fn tick(&mut self, io: &mut dyn Io) {
        self.now = self.shared.system.now();
        self.refresh_policy();
        self.stats().core.ticks.add(1);
        self.shared.sample_if_due(self.now);
        self.ring_alarms();
        self.close_idle_clients();
        self.plan_backlogs();
        if self.workbench.is_some() {
            self.plan_chores();
            self.plan_defrag();
            self.plan_upkeep();
            self.run_rounds(io);
        } else {
            self.call_owners();
        }
        self.answer_holds();
        self.serve_replicas();
        self.flush(io);
    }

    /// When the next tick is needed, if no input or message comes first.
    pub fn next_tick(&self) -> UnixMillis {
        if (!self.plannable.is_empty() && self.is_planning())
            || !self.errands.is_empty()
            || self.jobs_stirred
            || self.rounds.have_work()
        {
            return UnixMillis(0);
        }
        let alarm = self.alarms.first().map_or(UnixMillis::NEVER, |(at, _)| *at);
        alarm
            .min(self.upkeep_due())
            .min(self.eviction_due())
            .min(self.chores_due())
            .min(self.idle_check_due())
            .min(self.defrag_due())
            .min(self.feeds.due)
    }

    #[inline]
    pub(crate) fn refresh_policy(&mut self) {
        if self.epoch != self.shared.epoch() {
            self.recheck_paused_clients();
            (self.policy, self.epoch) = self.shared.policy();
            self.scripts.tidy();
            self.stirred();
        }
    }

    #[inline]
    pub(crate) fn stats(&self) -> &Stats {
        &self.shared.stats[self.id.index()]
    }

    fn ring_alarms(&mut self) {
        while let Some(&(at, connection)) = self.alarms.first()
            && at <= self.now
        {
            self.set_alarm(connection, UnixMillis::NEVER);
            self.check_waiter(connection);
            self.resume_if_paused(connection);
        }
    }

    pub(crate) fn set_alarm(&mut self, connection: Connection, at: UnixMillis) {
        let old = std::mem::replace(&mut self[connection].alarm, at);
        self.alarms.remove(&(old, connection));
        if at != UnixMillis::NEVER {
            self.alarms.insert((at, connection));
        }
    }
}
