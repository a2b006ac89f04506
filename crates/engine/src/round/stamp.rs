//! Gives a round its place in the order, and its time.

use slotwise_commands::Flags;
use slotwise_script::Propagation;

use super::{Round, Task};
use crate::Core;
use crate::order::{Lane, Stamp};
use crate::primary::Mode;

impl Core {
    /// Returns the round's one shard if that is free for it now. Else the round has its stamps.
    #[inline]
    pub(super) fn stamp(&self, round: &mut Round) -> Option<Lane> {
        let settings = &self.policy.settings;
        let (is_replay, is_relayed) = (round.batch.is_replay, round.relay.is_some());
        let is_journaled = settings.appendonly && (!is_replay || is_relayed);
        round.batch.readers = Propagation::empty();
        round.batch.readers.set(Propagation::AOF, is_journaled);
        let is_numbered = is_journaled
            || round.may_push
            || !round.sightings.is_empty()
            || is_relayed
            || !settings.notify_keyspace_events.is_empty();
        round.batch.may_evict = self.may_evict_in(round);
        round.list_shards();
        let lane = if is_numbered { None } else { self.take_free_shard(round) };
        if lane.is_none() {
            self.sequence(round, is_numbered);
        }
        for connection in round.runs.iter().filter_map(|run| run.client) {
            self.report_order(connection, round.batch.now);
        }
        lane
    }

    /// Orders a round without the sequencer's mutex, if it is one part that needs no number, and
    /// every stamp of its shard has run. The dock's lock makes what those rounds did visible here.
    #[inline]
    fn take_free_shard(&self, round: &mut Round) -> Option<Lane> {
        let ([(shard, _)], shared) = (&round.stamps[..], &self.shared) else { return None };
        let is_for_another = *shard != self.id && round.is_large_on(*shard);
        if !round.borrowed.is_empty() || round.has_claims || is_for_another {
            return None;
        }
        shared.docks[shard.index()].take_between_turns(|stamp| {
            // Read first, so that a round which is stamped later reads a later time.
            round.batch.now = shared.system.now();
            round.batch.number = None;
            shared.sequencer.upcoming(*shard) == stamp
                && shared.primary.mode() != Mode::Recording
                && !shared.has_trackers()
                && (round.written.is_empty() || !shared.sequencer.has_claims())
        })
    }

    /// All that is done under the sequencer's mutex. `make scaling` finds it by its name.
    #[inline(never)]
    fn sequence(&self, round: &mut Round, is_numbered: bool) {
        let mut issuer = self.shared.sequencer.lock();
        if round.has_claims {
            for connection in round.runs.iter().filter_map(|run| run.client) {
                self[connection].claim.iter().for_each(|claim| issuer.claim(claim));
            }
        }
        if let Some(claimed) = issuer.claimed_with(&round.written) {
            round.borrowed.add_all(claimed);
            round.list_shards();
        }
        issuer.stamp(&mut round.stamps);
        // Read under the lock, so that the history misses no round after the first that it has.
        let mode = self.shared.primary.mode();
        let is_recorded = mode == Mode::Recording && !round.batch.is_replay;
        round.batch.readers.set(Propagation::REPLICAS, is_recorded);
        round.awaits_stage = mode != Mode::Off && round.may_cut();
        let is_numbered =
            is_numbered || is_recorded || round.awaits_stage || self.shared.has_trackers();
        round.batch.number = is_numbered.then(|| issuer.number());
        // Read under the lock, so that time never runs backwards along the order.
        round.batch.now = self.shared.system.now();
    }
}

impl Round {
    /// Lists the shards that need a stamp.
    #[inline]
    fn list_shards(&mut self) {
        self.touched.add_all(self.borrowed);
        self.stamps.clear();
        self.stamps.extend(self.touched.iter().map(|shard| (shard, Stamp::default())));
    }

    /// Whether it may cut a snapshot, which then needs its place in the history: it holds all
    /// shards, for an operator or for the engine itself.
    fn may_cut(&self) -> bool {
        let may =
            |task: &Task| task.entry.index.is_none() || task.entry.flags.contains(Flags::ADMIN);
        self.borrowed.len() == self.parts.len() && self.loan.tasks.iter().any(may)
    }
}
