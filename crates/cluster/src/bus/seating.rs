//! Keeps two majorities from forming while a shard's vote passes from one node to another.
//!
//! With voters A, B and C, and A replaced by A', those who have not heard yet count on A and C, and
//! the others on A' and B. So A' does not vote until most of the earlier voters have heard of it,
//! and never in an epoch that they had seen by then. Any later majority that counts on A has one of
//! those witnesses in it, and a voter passes on the latest claims before its vote.

use std::cmp::Reverse;

use super::{Bus, LinkId};
use crate::{Node, NodeId};

/// How many claims go before a vote.
const MAX_BRIEFING: usize = 4;

impl Bus {
    /// This node has just been elected.
    pub(super) fn await_seat(&mut self, predecessor: NodeId) {
        self.topology.predecessor = (self.topology.voters().count() > 1).then_some(predecessor);
        self.topology.nodes.values_mut().for_each(|node| node.contact.is_witness = false);
    }

    pub(super) fn is_seated(&self) -> bool {
        self.topology.predecessor.is_none()
    }

    /// Whether this node still wants that one to confirm its election.
    pub(super) fn wants_witness(&self, node: &Node) -> bool {
        !self.is_seated() && !node.contact.is_witness && self.was_voter(node)
    }

    fn was_voter(&self, node: &Node) -> bool {
        node.is_voter() || self.topology.predecessor == Some(node.id)
    }

    /// A node has answered the ping that it was last sent.
    pub(super) fn note_witness(&mut self, id: NodeId) {
        let elected_at = self.topology.myself().contact.promoted_at;
        if self.is_seated() || self.topology[id].ping_sent.is_none_or(|sent| sent <= elected_at) {
            return;
        }
        self.topology[id].contact.is_witness = true;
        self.take_seat_if_due();
    }

    pub(super) fn take_seat_if_due(&mut self) {
        if self.is_seated() {
            return;
        }
        let peers = self.topology.peers();
        let witnesses =
            peers.filter(|node| node.contact.is_witness && self.was_voter(node)).count();
        // If the predecessor is gone for good, the others are all that there is to ask.
        let is_unanimous = !self.topology.peers().any(|it| it.is_voter() && !it.contact.is_witness);
        if witnesses >= self.topology.majority() || is_unanimous {
            self.topology.predecessor = None;
            self.topology.last_vote_epoch = self.topology.current_epoch;
            self.changed();
        }
    }

    pub(super) fn brief_candidate(&mut self, link: LinkId) {
        let mut owners: Vec<&Node> = self.topology.voters().collect();
        owners.sort_by_key(|owner| Reverse(owner.epoch));
        let updates: Vec<_> = owners.iter().take(MAX_BRIEFING).map(|it| self.update(it)).collect();
        updates.into_iter().for_each(|update| self.send(link, update));
    }
}
