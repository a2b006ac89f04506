//! Runs the jobs that wait in docks, and passes a shard on when a turn is over.

use slotwise_store::ShardId;

use crate::ledger::COARSE_BYTES;
use crate::message::Body;
use crate::order::{Job, Lane, Next};
use crate::{Core, Io, Message};

impl Core {
    /// Runs the job that is due on its own shard, if any. Returns how many tasks that had.
    pub(super) fn run_own_job(&mut self, io: &mut dyn Io) -> usize {
        self.jobs_stirred = false;
        let due = self.shared.docks[self.id.index()].take_due();
        due.map_or(0, |(job, lane)| self.run_job(job, lane, io))
    }

    /// Runs the job that is due on another core's shard, if it may, or else calls that core to it.
    /// Returns how many tasks it ran.
    pub(super) fn help(&mut self, shard: ShardId, has_time: bool, io: &mut dyn Io) -> usize {
        let dock = &self.shared.docks[shard.index()];
        match has_time.then(|| dock.take_due_for_helper()).flatten() {
            Some((job, lane)) => self.run_job(job, lane, io),
            None => {
                self.call_owner(shard);
                0
            }
        }
    }

    /// Notes that a job is due on `shard`, which this core must see to.
    #[inline]
    pub(super) fn stir_dock(&mut self, shard: ShardId) {
        if shard == self.id { self.jobs_stirred = true } else { self.stirred_docks.push(shard) }
    }

    pub(super) fn call_owner(&mut self, shard: ShardId) {
        if self.shared.docks[shard.index()].needs_call() {
            self.tell(shard, Body::Docked);
        }
    }

    /// For a core that is in the middle of a long script, and can help nobody.
    pub(crate) fn call_owners(&mut self) {
        while let Some(shard) = self.stirred_docks.pop() {
            self.call_owner(shard);
        }
    }

    fn run_job(&mut self, Job { origin, work, .. }: Job, lane: Lane, io: &mut dyn Io) -> usize {
        let (batch, mut part) = work.expect("a loan's turn never begins in the dock");
        let (shard, tasks) = (lane.shard.id(), part.tasks.len());
        self.execute([lane], &batch, &mut part, io);
        drop(batch);
        if origin.trays.parts.add((shard, part)) {
            self.tell(origin.core, Body::Done(origin.round));
        }
        tasks
    }

    /// Ends this core's turn with a shard.
    pub(crate) fn dock(&mut self, mut lane: Lane) {
        let (shard, bytes) = (lane.shard.id(), lane.shard.used_bytes());
        self.shared.ledger.dataset.post(&mut lane.observers.posted_bytes, bytes, COARSE_BYTES);
        self.shared.ledger.peak.raise_to(self.shared.ledger.used(), self.now);
        if lane.observers.page_bytes != lane.shard.page_bytes() {
            self.pages_changed(&mut lane);
        }
        let dock = &self.shared.docks[shard.index()];
        let is_due_sooner = dock.post_due(&lane);
        match dock.put_back(lane) {
            Next::Nothing => {}
            Next::Part => self.stir_dock(shard),
            Next::Loan(origin, lane) => {
                if origin.trays.lanes.add(lane) {
                    self.tell(origin.core, Body::Lent(origin.round));
                }
            }
        }
        if is_due_sooner {
            self.tell(shard, Body::Docked);
        }
    }

    /// Sends a message that need not keep its place among others.
    fn tell(&mut self, core: ShardId, body: Body) {
        if core == self.id { self.post(Message(body)) } else { self.shared.send(core, body) }
    }
}
