//! Stamps rounds, gets their parts to the shards, and runs the jobs for this core's own shard.

use std::sync::Arc;

use slotwise_commands::Flags;
use slotwise_script::Propagation;
use slotwise_store::ShardId;

use super::{Batch, Part, Round, RoundId, Task};
use crate::ledger::COARSE_BYTES;
use crate::message::{Body, Job};
use crate::order::{Lane, Stamp};
use crate::primary::Mode;
use crate::{Core, Io};

/// Up to this many tasks cost less to run on a docked shard than to hand to its owner.
const MAX_DOCKED_TASKS: usize = 64;

impl Core {
    /// Launches what is planned, and runs all that this core is able to.
    pub(crate) fn run_rounds(&mut self, io: &mut dyn Io) {
        loop {
            if let Some(id) = self.rounds.runnable.pop_front() {
                self.run_loan(id, io);
            } else if self.jobs_stirred {
                self.run_next_job(io);
            } else if let Some(round) =
                self.rounds.sealed.pop_front().or_else(|| self.rounds.open.take())
            {
                self.launch(round, io);
            } else {
                return;
            }
        }
    }

    /// Gives the round its place in the order, and its time.
    fn stamp(&mut self, round: &mut Round) {
        let settings = &self.policy.settings;
        let (is_replay, is_relayed) = (round.batch.is_replay, round.relay.is_some());
        let mut readers = Propagation::empty();
        readers.set(Propagation::AOF, settings.appendonly && (!is_replay || is_relayed));
        let pushes = round.may_push
            || !round.sightings.is_empty()
            || is_relayed
            || !settings.notify_keyspace_events.is_empty();
        round.batch.may_evict = self.may_evict_in(round);
        self.sequence(round, readers, pushes);
    }

    /// All that is done under the sequencer's mutex. `make scaling` finds it by its name.
    #[inline(never)]
    fn sequence(&mut self, round: &mut Round, mut readers: Propagation, pushes: bool) {
        let is_replay = round.batch.is_replay;
        let mut sequencer = self.shared.sequencer.lock();
        for connection in round.runs.iter().filter_map(|run| run.client) {
            self[connection].claim.iter().for_each(|claim| sequencer.claim(claim));
        }
        round.borrowed.add_all(sequencer.claimed_with(&round.written));
        round.touched.add_all(round.borrowed);
        round.stamps.extend(round.touched.iter().map(|shard| (shard, sequencer.stamp(shard))));
        // Read under the lock, so that the history misses no round after the first that it has.
        let mode = self.shared.primary.mode();
        readers.set(Propagation::REPLICAS, mode == Mode::Recording && !is_replay);
        round.awaits_stage = mode != Mode::Off && round.may_cut();
        let is_numbered =
            pushes || !readers.is_empty() || round.awaits_stage || self.shared.has_trackers();
        (round.batch.readers, round.batch.number) =
            (readers, is_numbered.then(|| sequencer.number()));
        // Read under the lock, so that time never runs backwards along the order.
        round.batch.now = self.shared.system.now();
        for connection in round.runs.iter().filter_map(|run| run.client) {
            self.report_order(connection, round.batch.now);
        }
    }

    fn launch(&mut self, mut round: Box<Round>, io: &mut dyn Io) {
        self.stamp(&mut round);
        self.count_round(&round);
        round.swap_batch();
        if !round.borrowed.is_empty() {
            round.gather_loan();
        }
        // One more than it has parts, so that it cannot finish before they are all on their way.
        let parts = round.touched.len() - round.borrowed.len();
        round.outstanding = parts + usize::from(!round.borrowed.is_empty()) + 1;
        let mut stamps = std::mem::take(&mut round.stamps);
        let id = RoundId(self.rounds.in_flight.insert(round));
        // What other cores can work on goes first, and then what this one runs itself.
        stamps.retain(|&(shard, stamp)| !self.dispatch(id, shard, stamp));
        for (shard, stamp) in stamps.drain(..) {
            let job = self.job(id, shard, stamp);
            match self.shared.docks[shard.index()].try_take(stamp) {
                Some(lane) => {
                    self.stats().core.docked_parts.add(1);
                    self.run_job(job, lane, io);
                }
                None => self.hop(shard, job),
            }
        }
        self.rounds.get(id).stamps = stamps;
        self.one_done(id);
    }

    /// A command in a loan counts for each shard that is borrowed.
    #[inline]
    fn count_round(&self, round: &Round) {
        let stats = self.stats();
        stats.core.rounds.add(1);
        stats.core.loans.add((!round.borrowed.is_empty()).into());
        for shard in round.touched.iter() {
            let own = round.parts[shard.index()].as_ref().map_or(0, |part| part.commands);
            let lent = if round.borrowed.contains(shard) { round.loan.commands } else { 0 };
            stats.by_shard[shard.index()].add(own + lent);
            if shard != self.id && !round.batch.is_replay {
                stats.core.hopped_commands.add(own);
            }
        }
    }

    /// Sends the round's job for `shard` on its way, unless it is a small part for another core.
    fn dispatch(&mut self, id: RoundId, shard: ShardId, stamp: Stamp) -> bool {
        let round = self.rounds.get(id);
        let is_borrowed = round.borrowed.contains(shard);
        let tasks = round.parts[shard.index()].as_ref().map_or(0, |part| part.tasks.len());
        if shard != self.id && !is_borrowed && tasks <= MAX_DOCKED_TASKS {
            return false;
        }
        let job = self.job(id, shard, stamp);
        if shard == self.id {
            self.queue_job(job);
        } else if is_borrowed && let Some(lane) = self.shared.docks[shard.index()].try_take(stamp) {
            self.lane_arrived(id, lane);
        } else {
            self.hop(shard, job);
        }
        true
    }

    fn job(&mut self, id: RoundId, shard: ShardId, stamp: Stamp) -> Job {
        let round = self.rounds.get(id);
        let part = round.parts[shard.index()].take_if(|_| !round.borrowed.contains(shard));
        let work = part.map(|part| (round.shared_batch.clone(), part));
        Job { stamp, origin: self.id, round: id, work }
    }

    fn hop(&mut self, shard: ShardId, job: Job) {
        self.stats().core.hops.add(1);
        self.shared.send(shard, Body::Job(job));
    }

    pub(crate) fn queue_job(&mut self, job: Job) {
        let position = self.jobs.partition_point(|queued| queued.stamp < job.stamp);
        self.jobs.insert(position, job);
        self.jobs_stirred = true;
    }

    fn run_next_job(&mut self, io: &mut dyn Io) {
        let dock = &self.shared.docks[self.id.index()];
        let lane = self.jobs.front().and_then(|job| dock.take_or_await(job.stamp));
        self.jobs_stirred = lane.is_some();
        if let Some(lane) = lane
            && let Some(job) = self.jobs.pop_front()
        {
            self.run_job(job, lane, io);
        }
    }

    fn run_job(&mut self, job: Job, lane: Lane, io: &mut dyn Io) {
        let shard = lane.shard.id();
        let answer = match job.work {
            None => Body::Lent(job.round, lane),
            Some((batch, mut part)) => {
                self.execute([lane], &batch, &mut part, io);
                Body::Done(job.round, shard, part)
            }
        };
        if job.origin == self.id {
            self.post(crate::Message(answer));
        } else {
            self.shared.send(job.origin, answer);
        }
    }

    pub(crate) fn lane_arrived(&mut self, id: RoundId, lane: Lane) {
        let round = self.rounds.get(id);
        round.lanes.push(lane);
        if round.lanes.len() < round.borrowed.len() {
            return;
        }
        let number = round.shared_batch.number.filter(|_| round.awaits_stage);
        if number.is_none_or(|number| self.shared.stage.lock().is_next_or_tell(number, self.id, id))
        {
            self.rounds.let_run(id);
        }
    }

    fn run_loan(&mut self, id: RoundId, io: &mut dyn Io) {
        let round = self.rounds.get(id);
        let (mut lanes, mut loan) =
            (std::mem::take(&mut round.lanes), std::mem::take(&mut round.loan));
        let batch: Arc<Batch> = round.shared_batch.clone();
        lanes.sort_unstable_by_key(|lane| lane.shard.id());
        self.execute(lanes.drain(..), &batch, &mut loan, io);
        drop(batch);
        let round = self.rounds.get(id);
        (round.lanes, round.loan) = (lanes, loan);
        self.one_done(id);
    }

    pub(crate) fn part_done(&mut self, id: RoundId, shard: ShardId, part: Box<Part>) {
        self.rounds.get(id).parts[shard.index()] = Some(part);
        self.one_done(id);
    }

    /// Ends this core's turn with a shard.
    pub(crate) fn dock(&mut self, mut lane: Lane) {
        let (shard, bytes) = (lane.shard.id(), lane.shard.used_bytes());
        self.shared.ledger.dataset.post(&mut lane.observers.posted_bytes, bytes, COARSE_BYTES);
        self.shared.ledger.peak.raise_to(self.shared.ledger.used(), self.now);
        if lane.observers.page_bytes != lane.shard.page_bytes() {
            self.pages_changed(&mut lane);
        }
        if !self.shared.docks[shard.index()].put_back(lane) {
            return;
        }
        if shard == self.id {
            self.jobs_stirred = true;
        } else {
            self.shared.send(shard, Body::Docked);
        }
    }
}

impl Round {
    /// Whether it may cut a snapshot, which then needs its place in the history: it holds all
    /// shards, for an operator or for the engine itself.
    fn may_cut(&self) -> bool {
        let may =
            |task: &Task| task.entry.index.is_none() || task.entry.flags.contains(Flags::ADMIN);
        self.borrowed.len() == self.parts.len() && self.loan.tasks.iter().any(may)
    }

    /// Moves the batch to where parts can share it, or back.
    pub(super) fn swap_batch(&mut self) {
        let shared = Arc::get_mut(&mut self.shared_batch).expect("parts let go before they return");
        std::mem::swap(&mut self.batch, shared);
    }

    /// Moves the tasks of borrowed shards into the loan.
    fn gather_loan(&mut self) {
        for shard in self.borrowed.iter() {
            if let Some(part) = &mut self.parts[shard.index()] {
                self.loan.tasks.append(&mut part.tasks);
            }
        }
        self.loan.tasks.sort_by_key(|task| task.order);
    }
}
