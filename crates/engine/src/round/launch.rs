//! Runs a round's parts and its loan, or leaves those in the docks to wait for their turns.

use std::sync::Arc;

use slotwise_store::ShardId;

use super::{Batch, Origin, Part, Round, RoundId, Task};
use crate::order::{Job, Lane, Stamp};
use crate::{Core, Io};

/// Up to this many tasks cost less to run on a docked shard than to hand to its owner.
const MAX_DOCKED_TASKS: usize = 64;
/// A tick runs about so many tasks that wait for the core's own shard. Others may keep leaving
/// more, which must not keep it from its sockets.
const MAX_OWN_TASKS: usize = 4096;
/// And about so many that wait for other shards, before it calls their owners instead.
const MAX_OTHER_TASKS: usize = 256;
/// Tasks may be slow, so a tick that is this old starts no further job of either kind.
const MAX_TICK_MILLIS: i64 = 2;

impl Core {
    /// Launches what is planned, and runs what this core is able to.
    pub(crate) fn run_rounds(&mut self, io: &mut dyn Io) {
        let (mut own_tasks, mut other_tasks) = (0, 0);
        loop {
            if let Some(id) = self.rounds.runnable.pop_front() {
                self.run_loan(id, io);
            } else if let Some(shard) = self.stirred_docks.pop() {
                other_tasks += self.help(shard, self.has_time(other_tasks, MAX_OTHER_TASKS), io);
            } else if self.jobs_stirred && self.has_time(own_tasks, MAX_OWN_TASKS) {
                own_tasks += self.run_own_job(io);
            } else if let Some(round) =
                self.rounds.sealed.pop_front().or_else(|| self.rounds.open.take())
            {
                self.launch(round, io);
            } else {
                return;
            }
        }
    }

    /// Whether this tick runs another waiting job, after `tasks` of them. It always runs a first.
    #[inline]
    fn has_time(&self, tasks: usize, most: usize) -> bool {
        tasks == 0 || (tasks < most && self.shared.system.now() < self.now.plus(MAX_TICK_MILLIS))
    }

    fn launch(&mut self, mut round: Box<Round>, io: &mut dyn Io) {
        let free_lane = self.stamp(&mut round);
        self.count_round(&round);
        round.swap_batch();
        round.outstanding = 1;
        let (batch, id) =
            (round.shared_batch.clone(), RoundId(self.rounds.in_flight.insert(round)));
        match free_lane {
            Some(lane) => self.run_part(id, &batch, lane, io),
            None => self.take_turns(id, &batch, io),
        }
        drop(batch);
        self.one_done(id);
    }

    /// Uses each of the round's stamps, or leaves a job for it in the dock.
    fn take_turns(&mut self, id: RoundId, batch: &Batch, io: &mut dyn Io) {
        let round = self.rounds.get(id);
        let (mut stamps, borrowed) = (std::mem::take(&mut round.stamps), round.borrowed);
        if !borrowed.is_empty() {
            self.borrow(id, stamps.extract_if(.., |(shard, _)| borrowed.contains(*shard)));
        }
        // Large parts go to their shards' owners first, and so hold up no small one.
        let parts = stamps.len();
        stamps.retain(|&(shard, stamp)| !self.leave_if_large(id, shard, stamp));
        let mut left = parts - stamps.len();
        for (shard, stamp) in stamps.drain(..) {
            left += usize::from(!self.run_or_leave(id, batch, shard, stamp, io));
        }
        let round = self.rounds.get(id);
        round.stamps = stamps;
        if left > 0 {
            round.outstanding += 1;
            if round.trays.parts.expect(left) {
                self.collect_parts(id);
            }
        }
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

    /// Takes the shards of the round's loan, or has them lent when their turns come.
    fn borrow(&mut self, id: RoundId, stamps: impl Iterator<Item = (ShardId, Stamp)>) {
        let round = self.rounds.get(id);
        round.gather_loan();
        round.outstanding += 1;
        for (shard, stamp) in stamps {
            let job = || {
                let origin = Origin::new(self.id, id, &round.trays);
                Job { stamp, origin, work: None, needs_owner: false }
            };
            let lane = self.shared.docks[shard.index()].take_or_leave(stamp, job).ok();
            round.lanes.extend(lane);
        }
        let missing = round.borrowed.len() - round.lanes.len();
        if missing == 0 || round.trays.lanes.expect(missing) {
            self.collect_lanes(id);
        }
    }

    /// Leaves a part for its shard's owner, if it is large.
    #[inline]
    fn leave_if_large(&mut self, id: RoundId, shard: ShardId, stamp: Stamp) -> bool {
        let round = self.rounds.get(id);
        if !round.is_large_on(shard) {
            return false;
        }
        let is_due = self.shared.docks[shard.index()].leave(round.job(self.id, id, shard, stamp));
        self.stats().core.hops.add((shard != self.id).into());
        if is_due {
            self.call_owner(shard);
        }
        true
    }

    /// Runs a part if it is its turn, and returns whether it did. Else it waits in the dock.
    #[inline]
    fn run_or_leave(
        &mut self,
        id: RoundId,
        batch: &Batch,
        shard: ShardId,
        stamp: Stamp,
        io: &mut dyn Io,
    ) -> bool {
        let round = self.rounds.get(id);
        let job = || round.job(self.id, id, shard, stamp);
        match self.shared.docks[shard.index()].take_or_leave(stamp, job) {
            Ok(lane) => {
                self.run_part(id, batch, lane, io);
                true
            }
            Err(is_due) => {
                self.stats().core.hops.add((shard != self.id).into());
                if is_due {
                    self.stir_dock(shard);
                }
                false
            }
        }
    }

    #[inline]
    fn run_part(&mut self, id: RoundId, batch: &Batch, lane: Lane, io: &mut dyn Io) {
        let shard = lane.shard.id();
        let mut part = self.rounds.get(id).take_part(shard);
        self.stats().core.docked_parts.add((shard != self.id).into());
        self.execute([lane], batch, &mut part, io);
        self.rounds.get(id).parts[shard.index()] = Some(part);
    }

    /// All the shards of the round's loan have come.
    pub(crate) fn collect_lanes(&mut self, id: RoundId) {
        let round = self.rounds.get(id);
        round.trays.lanes.empty(|lane| round.lanes.push(lane));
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

    /// All the parts that the round left in docks have run.
    pub(crate) fn collect_parts(&mut self, id: RoundId) {
        let round = self.rounds.get(id);
        round.trays.parts.empty(|(shard, part)| round.parts[shard.index()] = Some(part));
        self.one_done(id);
    }
}

impl Round {
    /// Whether its part for `shard` is one that only the owner runs.
    #[inline]
    pub(super) fn is_large_on(&self, shard: ShardId) -> bool {
        self.parts[shard.index()].as_ref().is_some_and(|part| part.tasks.len() > MAX_DOCKED_TASKS)
    }

    #[inline]
    fn take_part(&mut self, shard: ShardId) -> Box<Part> {
        self.parts[shard.index()].take().expect("a shard that is not borrowed has a part")
    }

    /// Its part for `shard`, to be run later. `core` is its origin.
    fn job(&mut self, core: ShardId, id: RoundId, shard: ShardId, stamp: Stamp) -> Job {
        let (is_large, part) = (self.is_large_on(shard), self.take_part(shard));
        // What names no key was put on this shard because it is this core's.
        let is_at_home =
            |task: &Task| task.entry.index.is_none() || task.entry.key_specs.is_empty();
        let needs_owner = is_large || shard == core && part.tasks.iter().any(is_at_home);
        let work = Some((self.shared_batch.clone(), part));
        Job { stamp, origin: Origin::new(core, id, &self.trays), work, needs_owner }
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
