//! Failure detection, and whether this node may serve.
//!
//! A node that does not answer is *suspected*. Once a majority of the voters suspects it, it has
//! *failed*, and everyone is told.

use slotwise_store::Slot;

use super::Bus;
use crate::packet::Body;
use crate::{Node, NodeFlags, NodeId};

/// For how many node timeouts a voter's suspicion counts.
const ACCUSATION_TIMEOUTS: i64 = 2;
/// For how many a primary that answers again stays failed, so that an election can finish.
const PARDON_TIMEOUTS: i64 = 2;
/// A primary that was cut off waits a node timeout, within these bounds, to hear of a successor.
const REJOIN_MILLIS: (i64, i64) = (500, 2000);

impl Bus {
    /// A pong has come back.
    pub(super) fn answered(&mut self, id: NodeId) {
        let node = &self.topology[id];
        let is_pardoned =
            !node.is_voter() || self.since(node.contact.failed_at) > self.timeouts(PARDON_TIMEOUTS);
        let cleared = if is_pardoned { NodeFlags::SILENT } else { NodeFlags::SUSPECTED };
        let node = &mut self.topology[id];
        (node.ping_sent, node.pong_received) = (None, self.now);
        if node.is(cleared) {
            log::info!("{node} answers again");
            node.flags -= cleared;
            self.changed();
        }
    }

    pub(super) fn suspect_the_silent(&mut self) {
        let is_overdue = |node: &&Node| {
            let waits_since = node.ping_sent.map(|sent| sent.max(node.contact.heard_at));
            !node.is(NodeFlags::SILENT)
                && waits_since.is_some_and(|time| self.since(time) > self.timeouts(1))
        };
        let overdue: Vec<NodeId> =
            self.topology.peers().filter(is_overdue).map(|it| it.id).collect();
        for id in &overdue {
            log::info!("{} does not answer", self.topology[*id]);
            self.topology[*id].flags |= NodeFlags::SUSPECTED;
            self.changed();
            self.judge_failure(*id);
        }
        // A failover waits for this, so it does not wait for the next pings.
        if self.topology.myself().is_voter()
            && overdue.iter().any(|id| self.topology[*id].is_voter())
        {
            self.tell(|node| {
                node.is_voter() || node.primary.is_some_and(|id| overdue.contains(&id))
            });
        }
    }

    /// A replica that suspects its primary keeps asking the voters for a while, since Redis and
    /// Valkey do not say so unasked.
    pub(super) fn wants_opinion(&self, voter: &Node) -> bool {
        let is_open_question = |primary: &Node| {
            primary.is(NodeFlags::SUSPECTED)
                && primary.ping_sent.is_some_and(|sent| self.since(sent) < self.timeouts(2))
                && !primary.contact.accusers.contains_key(&voter.id)
        };
        voter.is_voter()
            && self.topology.primary_of(self.topology.myself()).is_some_and(is_open_question)
    }

    /// A member says whether it finds another silent.
    pub(super) fn hear_opinion(&mut self, teller: NodeId, id: NodeId, is_silent: bool) {
        if is_silent && self.topology.get(teller).is_some_and(Node::is_voter) {
            self.topology[id].contact.accusers.insert(teller, self.now);
            self.judge_failure(id);
        } else {
            self.topology[id].contact.accusers.remove(&teller);
        }
    }

    /// How many other voters have lately found the node silent.
    pub fn failure_reports(&self, node: &Node) -> usize {
        let counts = |(id, at): &(&NodeId, &_)| {
            self.since(**at) <= self.timeouts(ACCUSATION_TIMEOUTS)
                && self.topology.get(**id).is_some_and(Node::is_voter)
        };
        node.contact.accusers.iter().filter(counts).count()
    }

    fn judge_failure(&mut self, id: NodeId) {
        let (node, own) = (&self.topology[id], usize::from(self.topology.myself().is_voter()));
        if node.is(NodeFlags::SUSPECTED)
            && self.failure_reports(node) + own >= self.topology.majority()
        {
            self.hear_of_failure(id);
            self.broadcast(Body::Fail(id));
        }
    }

    pub(super) fn hear_of_failure(&mut self, id: NodeId) {
        if self.is_peer(id) && !self.topology[id].is(NodeFlags::FAILED) {
            let node = &mut self.topology[id];
            log::warn!("{node} has failed");
            node.flags = (node.flags - NodeFlags::SUSPECTED) | NodeFlags::FAILED;
            node.contact.failed_at = self.now;
            self.changed();
        }
    }

    pub(super) fn judge_health(&mut self) {
        let myself = self.topology.myself();
        // Suspicion starts only with the next ping. A voter goes by what it last heard instead, so
        // that it has stopped within a node timeout of being cut off.
        let lease = (self.timeouts(1) - self.tick_period()).max(4 * self.tick_period());
        let is_in_reach = |node: &&Node| {
            let is_heard = !myself.is_voter() || self.since(node.contact.heard_at) < lease;
            match node.id == myself.id {
                true => self.is_seated() || self.since(node.contact.promoted_at) < lease,
                false => is_heard && !node.is(NodeFlags::SILENT),
            }
        };
        let has_majority =
            self.topology.voters().filter(is_in_reach).count() >= self.topology.majority();
        let working = self.topology.voters().filter(|node| !node.is(NodeFlags::FAILED));
        let is_covered = working.map(|node| node.slots.len()).sum::<usize>() == Slot::COUNT;
        let delay = self.timeouts(1).clamp(REJOIN_MILLIS.0, REJOIN_MILLIS.1);
        let is_rejoining = myself.is_voter() && self.since(self.last_in_minority_at) < delay;
        let is_up = has_majority
            && (is_covered || !self.options.requires_full_coverage)
            && (self.topology.is_up || !is_rejoining);
        if !has_majority && myself.is_voter() {
            self.last_in_minority_at = self.now;
        }
        if is_up != self.topology.is_up {
            match (is_up, has_majority) {
                (true, _) => log::info!("The cluster is up"),
                (false, true) => log::warn!("The cluster is down: not every slot is served"),
                (false, false) => {
                    log::warn!("The cluster is down: most primaries are out of reach")
                }
            }
            self.topology.is_up = is_up;
            self.changed();
        }
    }
}
