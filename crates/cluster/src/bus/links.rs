//! Links. Each pair of nodes has two: a node asks on the one that it dialled, and answers on the
//! other. A link that misbehaves is closed, and nothing else comes of it.

use bytes::{Bytes, BytesMut};
use slotwise_store::UnixMillis;

use super::{Action, Bus, Published};
use crate::packet::{Body, HEADER_LEN, Kind, Malformed, Packet, Preamble};
use crate::{Node, NodeFlags, NodeId};

/// The longest packet, other than a known node's message. Gossip of every node fits.
const MAX_PACKET_LEN: usize = 1 << 20;
/// What may wait to be sent on a link when `cluster-link-sendbuf-limit` is 0.
const MAX_UNSENT: usize = 1 << 30;
/// And on a link from a node that is not known, which is owed nothing but pongs.
const MAX_UNSENT_TO_STRANGER: usize = 1 << 20;
/// How many links from nodes that are not known may be open. The oldest makes room.
const MAX_STRANGERS: usize = 1024;
/// How long a link from such a node may be silent, at least.
const MIN_STRANGER_PATIENCE: i64 = 10_000;
/// The time between two tries to reach a node.
const REDIAL_MILLIS: i64 = 100;
/// What an empty input buffer may keep.
const KEPT_INPUT: usize = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkId(u64);

#[derive(Default)]
pub(super) struct Link {
    pub node: Option<NodeId>,
    /// The far and the near address of a link that the other side dialled.
    pub accepted: Option<(String, String)>,
    pub created_at: UnixMillis,
    heard_at: UnixMillis,
    pub input: BytesMut,
    pub unsent: usize,
}

impl Bus {
    fn open_link(&mut self, link: Link) -> LinkId {
        self.last_link.0 += 1;
        let link = Link { created_at: self.now, heard_at: self.now, ..link };
        self.links.insert(self.last_link, link);
        self.last_link
    }

    /// Another node has connected, from `peer_ip` to `local_ip`.
    pub fn accepted(&mut self, peer_ip: String, local_ip: String) -> LinkId {
        let strangers = self.links.iter().rev().filter(|(_, link)| link.node.is_none());
        if let Some(oldest) = strangers.map(|(id, _)| *id).nth(MAX_STRANGERS - 1) {
            self.close(oldest);
        }
        self.open_link(Link { accepted: Some((peer_ip, local_ip)), ..Link::default() })
    }

    /// An [`Action::Dial`] has succeeded.
    pub fn connected(&mut self, link: LinkId) {
        if let Some(id) = self.links.get(&link).and_then(|link| link.node) {
            self.topology[id].is_connected = true;
            self.ping(id);
        }
    }

    /// The link has ended, or could not be made.
    pub fn closed(&mut self, link: LinkId) {
        let Some(id) = self.links.remove(&link).and_then(|link| link.node) else { return };
        let node = &mut self.topology[id];
        node.contact.inbound.take_if(|inbound| *inbound == link);
        if node.contact.outbound.take_if(|outbound| *outbound == link).is_some() {
            node.is_connected = false;
            node.ping_sent.get_or_insert(self.now);
        }
    }

    pub(super) fn close(&mut self, link: LinkId) {
        if self.links.contains_key(&link) {
            self.closed(link);
            self.actions.push(Action::Close(link));
        }
    }

    /// So many bytes of an [`Action::Send`] have left.
    pub fn sent(&mut self, link: LinkId, len: usize) {
        self.links.entry(link).and_modify(|link| link.unsent -= len);
    }

    pub fn received(&mut self, id: LinkId, bytes: &[u8]) {
        let Some(link) = self.links.get_mut(&id) else { return };
        link.input.extend_from_slice(bytes);
        link.heard_at = self.now;
        // A node that is in the middle of a long message is alive.
        if let Some(node) = link.node.filter(|_| link.input.len() > MAX_PACKET_LEN) {
            self.topology[node].contact.heard_at = self.now;
        }
        if let Err(fault) = self.read_packets(id) {
            match self.links[&id].node {
                Some(node) => log::warn!("Closing a link with {}: {fault}", self.topology[node]),
                None => log::debug!("Closing a link to the cluster bus: {fault}"),
            }
            self.close(id);
        }
    }

    fn read_packets(&mut self, id: LinkId) -> Result<(), Malformed> {
        while let Some(link) = self.links.get_mut(&id)
            && let Some(Preamble { len, kind }) = Preamble::read(&link.input)?
        {
            let is_message = matches!(kind, Some(Kind::Publish | Kind::PublishInShard));
            let room =
                if is_message && link.node.is_some() { self.options.max_bulk_len } else { 0 };
            if len > MAX_PACKET_LEN.saturating_add(room.saturating_mul(2)) {
                return Err("a packet is too long");
            }
            if link.input.len() < len {
                break;
            }
            let bytes = link.input.split_to(len).freeze();
            if len > KEPT_INPUT {
                link.input = BytesMut::from(&link.input[..]);
            }
            kind.inspect(|kind| self.traffic.received[*kind as usize] += 1);
            if let Some(packet) = Packet::decode(&bytes)? {
                self.handle(id, packet);
                self.settle();
            }
        }
        Ok(())
    }

    /// Dials the nodes that have no link, and gives up on links that seem dead.
    pub(super) fn tend_links(&mut self) {
        let patience = self.timeouts(2).max(MIN_STRANGER_PATIENCE);
        let is_dead = |link: &Link| match link.node {
            None => self.since(link.heard_at) > patience,
            Some(_) if link.accepted.is_some() => false,
            // Half the timeout leaves a fresh link the time to prove the node alive.
            Some(id) => {
                let half = (self.timeouts(1) / 2).max(REDIAL_MILLIS);
                self.since(link.heard_at) > half
                    && self.topology[id].ping_sent.is_some_and(|sent| self.since(sent) > half)
                    && (link.unsent == 0 || self.since(self.topology[id].contact.heard_at) > half)
            }
        };
        let dead = self.links.iter().filter(|(_, link)| is_dead(link)).map(|(id, _)| *id);
        dead.collect::<Vec<_>>().into_iter().for_each(|link| self.close(link));
        let unlinked = self.topology.nodes().filter(|node| {
            node.contact.outbound.is_none() && self.since(node.contact.dialled_at) >= REDIAL_MILLIS
        });
        unlinked.map(|node| node.id).collect::<Vec<_>>().into_iter().for_each(|id| self.dial(id));
    }

    pub(super) fn dial(&mut self, id: NodeId) {
        if id == self.topology.my_id {
            return;
        }
        let node = &mut self.topology[id];
        node.ping_sent.get_or_insert(self.now);
        if node.is(NodeFlags::NO_ADDRESS) || node.address.ip.is_empty() {
            return;
        }
        let (host, port) = (node.address.ip.clone(), node.address.bus_port);
        let link = self.open_link(Link { node: Some(id), ..Link::default() });
        let contact = &mut self.topology[id].contact;
        (contact.outbound, contact.dialled_at) = (Some(link), self.now);
        self.actions.push(Action::Dial { link, host, port });
    }

    pub(super) fn send(&mut self, link: LinkId, body: Body) {
        self.send_encoded(link, body.kind(), self.packet(body).encode());
    }

    pub(super) fn send_encoded(&mut self, id: LinkId, kind: Kind, bytes: Bytes) {
        let Some(link) = self.links.get_mut(&id) else { return };
        let limit = match (link.node, self.options.send_limit) {
            (None, _) => MAX_UNSENT_TO_STRANGER,
            (_, 0) => MAX_UNSENT,
            (_, limit) => limit,
        };
        if link.unsent > limit {
            log::warn!("Closing a link of the cluster bus: {} bytes wait to be sent", link.unsent);
            self.traffic.overflows += 1;
            return self.close(id);
        }
        link.unsent += bytes.len();
        self.traffic.sent[kind as usize] += 1;
        self.actions.push(Action::Send(id, bytes));
    }

    /// The links to those of the other nodes that are `chosen` and can be reached.
    pub(super) fn links_to(&self, chosen: impl Fn(&Node) -> bool) -> Vec<LinkId> {
        let nodes = self.topology.peers().filter(|node| node.is_connected && chosen(node));
        nodes.filter_map(|node| node.contact.outbound).collect()
    }

    pub(super) fn multicast(&mut self, links: Vec<LinkId>, body: Body) {
        let (kind, bytes) = (body.kind(), self.packet(body).encode());
        links.into_iter().for_each(|link| self.send_encoded(link, kind, bytes.clone()));
    }

    pub(super) fn broadcast(&mut self, body: Body) {
        self.multicast(self.links_to(|_| true), body);
    }

    /// Passes a client's message on to every node, or to those of this node's shard.
    pub fn publish(&mut self, Published { in_shard, channel, message }: Published) {
        let head = self.topology.head_of(self.topology.myself()).id;
        let links = self.links_to(|node| !in_shard || node.primary.unwrap_or(node.id) == head);
        if channel.len() + message.len() > u32::MAX as usize - 2 * HEADER_LEN {
            log::warn!("A message of {} bytes is too long for the cluster bus", message.len());
        } else if !links.is_empty() {
            self.multicast(links, Body::Publish { in_shard, channel, message });
        }
    }
}
