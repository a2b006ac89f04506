//! A cluster as one node sees it. No slot has two owners, and only primaries have any.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use crate::node::MAX_EPOCH;
use crate::{Epoch, Node, NodeFlags, NodeId, SlotSet};

/// A slot whose keys are on their way between this node and another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    MigratingTo(NodeId),
    ImportingFrom(NodeId),
}

impl Opening {
    pub fn other_node(mut self) -> NodeId {
        *self.other_node_mut()
    }

    pub(crate) fn other_node_mut(&mut self) -> &mut NodeId {
        let (Self::MigratingTo(node) | Self::ImportingFrom(node)) = self;
        node
    }
}

#[derive(Clone, Debug)]
pub struct Topology {
    pub my_id: NodeId,
    pub(crate) nodes: BTreeMap<NodeId, Node>,
    pub open_slots: BTreeMap<u16, Opening>,
    pub current_epoch: Epoch,
    pub last_vote_epoch: Epoch,
    /// Whose place this node has won, until enough nodes have heard of that.
    pub(crate) predecessor: Option<NodeId>,
    /// Whether this node serves keys.
    pub is_up: bool,
}

impl Topology {
    pub fn new(myself: Node) -> Self {
        Self {
            my_id: myself.id,
            current_epoch: myself.epoch,
            nodes: [(myself.id, myself)].into(),
            open_slots: BTreeMap::new(),
            last_vote_epoch: 0,
            predecessor: None,
            is_up: false,
        }
    }

    pub fn add(&mut self, node: Node) {
        self.current_epoch = self.current_epoch.max(node.epoch);
        self.nodes.insert(node.id, node);
    }

    pub fn myself(&self) -> &Node {
        &self[self.my_id]
    }

    pub(crate) fn myself_mut(&mut self) -> &mut Node {
        let id = self.my_id;
        &mut self[id]
    }

    pub fn get(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id)
    }

    /// All of them, in the order of their ids.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = &Node> + Clone {
        self.nodes.values()
    }

    /// The other nodes whose ids are known.
    pub(crate) fn peers(&self) -> impl Iterator<Item = &Node> {
        self.nodes().filter(|node| node.id != self.my_id && !node.is(NodeFlags::HANDSHAKE))
    }

    pub fn voters(&self) -> impl Iterator<Item = &Node> {
        self.nodes().filter(|node| node.is_voter())
    }

    /// A greater one than the last could neither be sent nor be read back from nodes.conf.
    pub(crate) fn next_epoch(&self) -> Epoch {
        MAX_EPOCH.min(self.current_epoch + 1)
    }

    pub(crate) fn majority(&self) -> usize {
        self.voters().count() / 2 + 1
    }

    pub fn replicas_of(&self, primary: NodeId) -> impl Iterator<Item = &Node> {
        self.nodes().filter(move |node| node.primary == Some(primary))
    }

    pub fn primary_of(&self, node: &Node) -> Option<&Node> {
        self.get(node.primary?)
    }

    /// The node's primary, or else the node itself.
    pub fn head_of<'a>(&'a self, node: &'a Node) -> &'a Node {
        self.primary_of(node).unwrap_or(node)
    }

    /// The host and port that this node replicates, if it is a replica and they are known.
    pub fn primary_to_follow(&self, over_tls: bool) -> Option<(Vec<u8>, u16)> {
        let address = &self.primary_of(self.myself())?.address;
        (!address.ip.is_empty()).then(|| (address.ip.clone().into(), address.client_port(over_tls)))
    }

    pub fn owner(&self, slot: u16) -> Option<&Node> {
        self.voters().find(|node| node.slots.contains(slot))
    }

    pub fn assigned_slots(&self) -> SlotSet {
        self.voters().fold(SlotSet::default(), |all, node| all.with(&node.slots))
    }
}

impl Index<NodeId> for Topology {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[&id]
    }
}

impl IndexMut<NodeId> for Topology {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes.get_mut(&id).expect("the node is known")
    }
}
