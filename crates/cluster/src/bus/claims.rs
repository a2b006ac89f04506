//! Who serves which slots, and who follows whom. Of two claims to a slot, the later epoch wins.

use super::{Bus, LinkId};
use crate::packet::{Body, Header};
use crate::{Epoch, Node, NodeFlags, NodeId, Opening, SlotSet};

impl Bus {
    /// Takes in the role and the slots that a member's heartbeat shows.
    pub(super) fn update_claim(&mut self, link: LinkId, header: &Header) {
        match header.primary {
            None => {
                self.disown(header.sender, &header.slots);
                self.claim(header.sender, header.claim_epoch, &header.slots);
                self.break_tie(header);
            }
            Some(primary) => self.hear_of_replica(header, primary),
        }
        let claimant = self.topology.get(header.primary.unwrap_or(header.sender));
        if claimant.is_none_or(|claimant| claimant.slots != header.slots) {
            let newer = self.newer_claims(header).filter(|owner| owner.id != header.sender);
            let updates: Vec<Body> = newer.map(|owner| self.update(owner)).collect();
            updates.into_iter().for_each(|update| self.send(link, update));
        }
    }

    pub(super) fn update(&self, owner: &Node) -> Body {
        let slots = owner.slots.without(&self.disowned).without(&self.withheld);
        Body::Update { owner: owner.id, epoch: owner.epoch, slots }
    }

    /// The nodes that have taken some of the slots in this header since.
    pub(super) fn newer_claims(&self, header: &Header) -> impl Iterator<Item = &Node> {
        let slots = header.slots.without(&self.disowned).without(&self.withheld);
        let voters = self.topology.voters();
        voters.filter(move |owner| owner.epoch > header.claim_epoch && owner.slots.overlaps(&slots))
    }

    /// A third node passes on a claim.
    pub(super) fn hear_of_claim(&mut self, owner: NodeId, epoch: Epoch, slots: &SlotSet) {
        if self.is_peer(owner) && self.topology[owner].epoch < epoch {
            self.claim(owner, epoch, slots);
        }
    }

    /// A slot that its owner has let go stays with it until another claims it, so that clients are
    /// sent to a node that knows where it went.
    fn disown(&mut self, id: NodeId, claimed: &SlotSet) {
        let held = &self.topology[id].slots;
        if held != claimed || self.disowned.overlaps(held) {
            self.disowned = self.disowned.without(held).with(&held.without(claimed));
        }
    }

    fn claim(&mut self, id: NodeId, epoch: Epoch, claimed: &SlotSet) {
        let node = &mut self.topology[id];
        let (former_primary, shard) = (node.primary, node.shard);
        if !node.is(NodeFlags::PRIMARY) || epoch > node.epoch {
            self.promote(id, epoch);
        }
        if self.topology[id].slots == *claimed {
            return;
        }
        let defended = (self.topology.voters())
            .filter(|owner| owner.epoch >= epoch)
            .fold(SlotSet::default(), |all, owner| all.with(&owner.slots));
        let won = claimed.without(&defended.without(&self.disowned));
        let won = won.without(&self.topology[id].slots);
        if won.is_empty() {
            return;
        }
        let losers = self.topology.voters().filter(|owner| owner.slots.overlaps(&won));
        let losers: Vec<NodeId> = losers.map(|owner| owner.id).collect();
        self.assign(&won, Some(id));
        for loser in losers {
            let is_successor = former_primary == Some(loser) || self.topology[loser].shard == shard;
            self.succeed(loser, id, is_successor);
        }
    }

    /// Makes a node a primary whose epoch is at least this.
    pub(super) fn promote(&mut self, id: NodeId, epoch: Epoch) {
        let node = &mut self.topology[id];
        if node.is(NodeFlags::REPLICA) {
            (node.contact.promoted_at, node.contact.merits_replicas) = (self.now, true);
        }
        node.set_primary(None);
        node.epoch = node.epoch.max(epoch);
        self.topology.current_epoch = self.topology.current_epoch.max(epoch);
        self.changed();
    }

    /// Gives slots to a node, or to none.
    pub(super) fn assign(&mut self, slots: &SlotSet, owner: Option<NodeId>) {
        let my_id = self.topology.my_id;
        self.has_news |= owner == Some(my_id) || self.topology[my_id].slots.overlaps(slots);
        for node in self.topology.nodes.values_mut() {
            if Some(node.id) == owner {
                node.slots = node.slots.with(slots);
            } else if node.slots.overlaps(slots) {
                node.slots = node.slots.without(slots);
            }
        }
        self.disowned = self.disowned.without(slots);
        self.changed();
    }

    /// `winner` has taken slots from `loser`: by a failover if it `is_successor`.
    pub(super) fn succeed(&mut self, loser: NodeId, winner: NodeId, is_successor: bool) {
        if self.topology[loser].is_voter() {
            return;
        }
        let others = self.topology.open_slots.values_mut().map(Opening::other_node_mut);
        others.filter(|other| is_successor && **other == loser).for_each(|other| *other = winner);
        let myself = self.topology.myself();
        if myself.primary.unwrap_or(myself.id) == loser
            && (is_successor || self.options.allows_replica_migration)
        {
            self.follow(winner);
        }
    }

    fn hear_of_replica(&mut self, header: &Header, primary: NodeId) {
        let node = &self.topology[header.sender];
        if node.primary == Some(primary) {
            return;
        }
        // A packet from before its promotion, overtaken by one on the other link.
        if node.is_voter()
            && header.claim_epoch < node.epoch
            && self.since(node.contact.promoted_at) < self.timeouts(1)
        {
            return;
        }
        let (slots, epoch) = (node.slots.clone(), node.epoch);
        self.topology[header.sender].set_primary(Some(primary));
        self.changed();
        if slots.is_empty() {
            return;
        }
        // It vouches for its primary's claim, which may not have come this way yet.
        if self.is_peer(primary) && header.claim_epoch > epoch {
            self.claim(primary, header.claim_epoch, &header.slots);
        }
        let rest = self.topology[header.sender].slots.clone();
        self.assign(&rest, None);
    }

    /// Two primaries must not share an epoch. The one with the lesser id moves on.
    fn break_tie(&mut self, header: &Header) {
        let myself = self.topology.myself();
        if myself.is(NodeFlags::PRIMARY)
            && myself.epoch == header.claim_epoch
            && myself.id < header.sender
        {
            self.take_next_epoch();
        }
    }

    pub(super) fn take_next_epoch(&mut self) {
        self.topology.current_epoch = self.topology.next_epoch();
        self.topology.myself_mut().epoch = self.topology.current_epoch;
        self.changed();
    }

    /// Makes this node, which has no slots, a replica.
    pub(super) fn follow(&mut self, primary: NodeId) {
        log::info!("Becoming a replica of {}", self.topology[primary]);
        let shard = self.topology[primary].shard;
        let myself = self.topology.myself_mut();
        myself.set_primary(Some(primary));
        myself.shard = shard;
        self.topology.open_slots.clear();
        self.topology.predecessor = None;
        (self.election, self.manual) = (None, None);
        self.announce();
    }

    /// Keeps a replica in its primary's shard, and from being the replica of a replica.
    pub(super) fn follow_the_head(&mut self) {
        let myself = self.topology.myself();
        let Some(primary) = self.topology.primary_of(myself) else { return };
        if let Some(head) = self.topology.primary_of(primary)
            && head.is(NodeFlags::PRIMARY)
        {
            self.follow(head.id);
        } else if primary.shard != myself.shard {
            self.topology.myself_mut().shard = primary.shard;
            self.announce();
        }
    }
}
