//! Who belongs to the cluster, and where each member is.
//!
//! A node is taken in when the operator or the node itself asks with a meet, or when a member
//! speaks of it. Anyone else gets a pong, and is not believed.

use slotwise_store::UnixMillis;

use super::{Bus, LinkId};
use crate::packet::{Header, Kind};
use crate::{Address, Node, NodeFlags, NodeId};

/// How many nodes can be known, those in a handshake included, and how many can be banned.
pub(super) const MAX_NODES: usize = 4096;
const MIN_HANDSHAKE_PATIENCE: i64 = 1000;
pub(super) const BAN_SECONDS: u64 = 60;

impl Bus {
    /// Whether there was room for it.
    pub(super) fn admit(&mut self, mut node: Node) -> bool {
        if self.topology.nodes.len() >= MAX_NODES {
            return false;
        }
        let id = node.id;
        (node.contact.known_since, self.last_joined_at) = (self.now, self.now);
        self.topology.add(node);
        self.dial(id);
        true
    }

    /// Starts to find out who is at this address, unless that is under way.
    pub(super) fn shake_hands(&mut self, address: Address, needs_meet: bool) -> bool {
        let is_same = |node: &Node| {
            node.is(NodeFlags::HANDSHAKE)
                && (&node.address.ip, node.address.bus_port) == (&address.ip, address.bus_port)
        };
        if self.topology.nodes().any(is_same) {
            return true;
        }
        let mut node = Node::new(NodeId::random(&mut self.rng), address, NodeFlags::HANDSHAKE);
        node.contact.needs_meet = needs_meet;
        self.admit(node)
    }

    /// Checks who has answered on a link that this node dialled. Says whether the link lives on.
    pub(super) fn identify(&mut self, link: LinkId, dialled: NodeId, header: &Header) -> bool {
        if dialled == header.sender {
            return true;
        }
        if !self.topology[dialled].is(NodeFlags::HANDSHAKE) {
            log::warn!("{} answers at the address of {}", header.sender, self.topology[dialled]);
            self.topology[dialled].flags |= NodeFlags::NO_ADDRESS;
            self.topology[dialled].address = Address::default();
            self.close(link);
            self.changed();
            return false;
        }
        if self.topology.get(header.sender).is_some() {
            let ip = self.topology[dialled].address.ip.clone();
            self.remove(dialled);
            if header.sender != self.topology.my_id {
                self.relocate(header.sender, self.announced_address(header, &ip));
            }
            return false;
        }
        let mut node = self.topology.nodes.remove(&dialled).expect("it has a link");
        (node.id, node.shard, node.flags) = (header.sender, header.sender, NodeFlags::empty());
        node.address = self.address(crate::packet::Location {
            ip: node.address.ip.clone(),
            bus_port: node.address.bus_port,
            ports: header.location.ports,
        });
        log::info!("Met {node}");
        self.links.entry(link).and_modify(|link| link.node = Some(node.id));
        self.bans.remove(&node.id);
        self.topology.add(node);
        self.changed();
        true
    }

    /// Learns what a ping or a meet shows of both ends' addresses.
    pub(super) fn greeted(&mut self, link: LinkId, kind: Kind, header: &Header) {
        let Some((peer_ip, local_ip)) = self.links[&link].accepted.clone() else { return };
        let my_ip = &mut self.topology.myself_mut().address.ip;
        let is_learnt = (kind == Kind::Meet || my_ip.is_empty()) && *my_ip != local_ip;
        if is_learnt && self.options.address.ip.is_empty() {
            self.topology.myself_mut().address.ip = local_ip;
            self.changed();
        }
        let address = self.announced_address(header, &peer_ip);
        if self.is_peer(header.sender) {
            self.relocate(header.sender, address);
        } else if kind == Kind::Meet && header.sender != self.topology.my_id {
            self.shake_hands(address, false);
        }
    }

    fn announced_address(&self, header: &Header, seen_ip: &str) -> Address {
        let mut address = self.address(header.location.clone());
        if address.ip.is_empty() {
            address.ip = seen_ip.into();
        }
        address
    }

    pub(super) fn is_peer(&self, id: NodeId) -> bool {
        id != self.topology.my_id
            && self.topology.get(id).is_some_and(|node| !node.is(NodeFlags::HANDSHAKE))
    }

    /// Takes in what any packet shows, if it comes from a member. Says whether it does.
    pub(super) fn recognise(&mut self, id: LinkId, header: &Header) -> bool {
        if !self.is_peer(header.sender) {
            return false;
        }
        let Some(link) = self.links.get_mut(&id) else { return false };
        match link.node {
            Some(node) if node != header.sender => return false,
            Some(_) => {}
            None => {
                link.node = Some(header.sender);
                let old = self.topology[header.sender].contact.inbound.replace(id);
                old.inspect(|old| self.close(*old));
            }
        }
        let node = &mut self.topology[header.sender];
        (node.contact.heard_at, node.offset) = (self.now, header.offset);
        if header.current_epoch > self.topology.current_epoch {
            self.topology.current_epoch = header.current_epoch;
            self.changed();
        }
        self.note_pause(header);
        true
    }

    pub(super) fn relocate(&mut self, id: NodeId, address: Address) {
        let node = &mut self.topology[id];
        if node.address == address {
            return;
        }
        let keeps_link =
            (&node.address.ip, node.address.bus_port) == (&address.ip, address.bus_port);
        node.address = address;
        node.flags -= NodeFlags::NO_ADDRESS;
        log::info!("The address of {node} has changed");
        node.contact.outbound.filter(|_| !keeps_link).inspect(|link| self.close(*link));
        self.changed();
    }

    pub(super) fn remove(&mut self, id: NodeId) {
        let contact = &self.topology[id].contact;
        [contact.outbound, contact.inbound].into_iter().flatten().for_each(|link| self.close(link));
        let node = self.topology.nodes.remove(&id).expect("it is known");
        self.topology.open_slots.retain(|_, opening| opening.other_node() != id);
        if !node.is(NodeFlags::HANDSHAKE) {
            self.changed();
        }
    }

    /// Removes a node, and keeps rumours from bringing it back.
    pub(super) fn ban(&mut self, id: NodeId, seconds: u64) {
        log::info!("Forgetting {}", self.topology[id]);
        self.remove(id);
        if self.bans.len() >= MAX_NODES {
            self.bans.pop_first();
        }
        self.bans.insert(id, UnixMillis(self.now.0 + seconds.min(BAN_SECONDS) as i64 * 1000));
    }

    pub(super) fn expire_members(&mut self) {
        self.bans.retain(|_, until| *until > self.now);
        let patience = self.timeouts(1).max(MIN_HANDSHAKE_PATIENCE);
        let unanswered = self.topology.nodes().filter(|node| {
            node.is(NodeFlags::HANDSHAKE) && self.since(node.contact.known_since) > patience
        });
        for id in unanswered.map(|node| node.id).collect::<Vec<_>>() {
            let Address { ip, bus_port, .. } = &self.topology[id].address;
            log::warn!("No node has answered on the cluster bus at {ip}:{bus_port}");
            self.remove(id);
        }
    }
}
