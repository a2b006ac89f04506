//! Heartbeats: pings and pongs, which say what their sender is and what it knows of some others.

use super::{Bus, LinkId};
use crate::packet::{Body, Gossip, Header, Kind, Rumour};
use crate::{Node, NodeFlags, NodeId};

/// A heartbeat speaks of this many healthy nodes, or of a tenth of all if that is more.
const MIN_RUMOURS: usize = 3;
/// Besides the pings that are due, one goes out this often to spread rumours.
const CHAT_MILLIS: i64 = 1000;
/// For so long after a node has joined, such a ping goes out on every tick.
const WELCOME_MILLIS: i64 = 2000;

impl Bus {
    pub(super) fn send_pings(&mut self) {
        let is_voter = self.topology.myself().is_voter();
        let is_free = |node: &&Node| node.is_connected && node.ping_sent.is_none();
        // A voter must keep hearing from the others in order to stay up.
        let is_due = |node: &&Node| {
            let share = if is_voter && node.is_voter() { 3 } else { 2 };
            self.since(node.pong_received) >= self.timeouts(1) / share
                || self.wants_witness(node)
                || self.wants_opinion(node)
        };
        let free = self.topology.peers().filter(is_free);
        let mut due: Vec<NodeId> = free.filter(is_due).map(|node| node.id).collect();
        if self.since(self.last_chat_at) >= CHAT_MILLIS
            || self.since(self.last_joined_at) < WELCOME_MILLIS
        {
            let free = self.topology.peers().filter(is_free);
            let stalest = free.min_by_key(|node| node.pong_received).filter(|_| due.is_empty());
            due.extend(stalest.map(|node| node.id));
            self.last_chat_at = self.now;
        }
        due.into_iter().for_each(|id| self.ping(id));
    }

    pub(super) fn ping(&mut self, id: NodeId) {
        let node = &mut self.topology[id];
        let Some(link) = node.contact.outbound.filter(|_| node.is_connected) else { return };
        node.ping_sent.get_or_insert(self.now);
        let kind = if node.contact.needs_meet { Kind::Meet } else { Kind::Ping };
        let gossip = self.gossip(Some(id));
        self.send(link, Body::Heartbeat(kind, gossip));
    }

    /// Sends a heartbeat that needs no answer to the nodes that are `chosen`.
    pub(super) fn tell(&mut self, chosen: impl Fn(&Node) -> bool) {
        let gossip = self.gossip(None);
        self.multicast(self.links_to(chosen), Body::Heartbeat(Kind::Pong, gossip));
    }

    fn gossip(&mut self, receiver: Option<NodeId>) -> Gossip {
        let (mut told, mut healthy) = (Vec::new(), Vec::with_capacity(self.topology.nodes.len()));
        for node in self.topology.peers().filter(|node| !node.is(NodeFlags::NO_ADDRESS)) {
            if node.is(NodeFlags::SILENT) {
                told.push(node);
            } else if node.is_connected && Some(node.id) != receiver {
                healthy.push(node);
            }
        }
        for _ in 0..healthy.len().min(MIN_RUMOURS.max(self.topology.nodes.len() / 10)) {
            told.push(healthy.swap_remove(self.rng.usize(..healthy.len())));
        }
        let rumour = |node: &Node| Rumour {
            id: node.id,
            location: self.location(&node.address),
            flags: node.flags,
            ping_sent: (node.ping_sent.unwrap_or_default().0 / 1000) as u32,
            pong_received: (node.pong_received.0 / 1000) as u32,
        };
        let myself = self.topology.myself();
        let bans = self.bans.iter().map(|(id, until)| (*id, -self.since(*until) / 1000));
        Gossip {
            rumours: told.into_iter().map(rumour).collect(),
            hostname: myself.hostname.clone(),
            name: myself.name.clone(),
            shard: Some(myself.shard),
            forgotten: bans.filter(|ban| ban.1 > 0).map(|(id, left)| (id, left as u64)).collect(),
        }
    }

    pub(super) fn heartbeat(&mut self, link: LinkId, kind: Kind, header: &Header, gossip: Gossip) {
        let dialled = self.links[&link].node.filter(|_| self.links[&link].accepted.is_none());
        if dialled.is_some_and(|dialled| !self.identify(link, dialled, header)) {
            return;
        }
        if kind != Kind::Pong {
            self.greeted(link, kind, header);
        }
        if self.recognise(link, header) {
            if kind == Kind::Pong && dialled.is_some() {
                self.note_witness(header.sender);
                self.answered(header.sender);
            }
            self.update_description(header, &gossip);
            self.update_claim(link, header);
            gossip.forgotten.iter().for_each(|(id, seconds)| self.hear_of_ban(*id, *seconds));
            gossip.rumours.into_iter().for_each(|rumour| self.hear_rumour(header.sender, rumour));
        }
        // The pong comes last, so that a node with a stale claim is corrected before it is reassured.
        if kind != Kind::Pong {
            let gossip = self.gossip(Some(header.sender));
            self.send(link, Body::Heartbeat(Kind::Pong, gossip));
        }
    }

    fn update_description(&mut self, header: &Header, gossip: &Gossip) {
        let node = &mut self.topology[header.sender];
        let flags = (node.flags - NodeFlags::NO_FAILOVER) | (header.flags & NodeFlags::NO_FAILOVER);
        let shard = gossip.shard.unwrap_or(node.shard);
        if (flags, shard, &gossip.hostname, &gossip.name)
            != (node.flags, node.shard, &node.hostname, &node.name)
        {
            (node.flags, node.shard) = (flags, shard);
            (node.hostname, node.name) = (gossip.hostname.clone(), gossip.name.clone());
            self.changed();
        }
        // It has dialled back, so it knows this node.
        let contact = &mut self.topology[header.sender].contact;
        contact.needs_meet &= contact.inbound.is_none();
    }

    fn hear_of_ban(&mut self, id: NodeId, seconds: u64) {
        if self.is_peer(id) && self.topology.myself().primary != Some(id) {
            self.ban(id, seconds);
        }
    }

    fn hear_rumour(&mut self, teller: NodeId, rumour: Rumour) {
        let Rumour { id, flags, location, .. } = rumour;
        let has_address = !flags.intersects(NodeFlags::NO_ADDRESS | NodeFlags::HANDSHAKE)
            && !location.ip.is_empty();
        if self.is_peer(id) {
            let is_silent = flags.intersects(NodeFlags::SILENT);
            self.hear_opinion(teller, id, is_silent);
            // The teller reaches it, perhaps because it knows a newer address.
            if has_address && !is_silent && self.topology[id].is(NodeFlags::SILENT) {
                self.relocate(id, self.address(location));
            }
        } else if has_address && self.topology.get(id).is_none() && !self.bans.contains_key(&id) {
            let node = Node::new(id, self.address(location), flags & NodeFlags::ROLE);
            if self.admit(node) {
                self.changed();
            }
        }
    }
}
