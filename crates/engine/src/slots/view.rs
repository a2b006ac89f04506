//! What planning knows of the cluster. A view never changes once it is published: the next one
//! replaces it behind the gate, so no round is planned under one view and run under another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use slotwise_config::Settings;
use slotwise_store::Slot;

use crate::Shared;
use crate::exec::Exec;

/// Where clients are sent to reach a node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Endpoint {
    /// As `cluster-preferred-endpoint-type` has it.
    pub host: String,
    pub port: u16,
    /// For clients that came over TLS.
    pub tls_port: u16,
}

/// A node of one view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NodeRef(u16);

impl NodeRef {
    pub const MYSELF: Self = Self(0);
    const NOBODY: Self = Self(u16::MAX);
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct View {
    /// Whether `cluster_state` is `ok`.
    pub is_up: bool,
    /// The node whose replica this one is.
    pub primary: Option<NodeRef>,
    nodes: Vec<Endpoint>,
    /// By slot.
    owners: Vec<NodeRef>,
    /// A bit for each slot that is this node's and not leaving. Unlike `owners`, it stays in the cache.
    settled: [u64; Slot::COUNT / 64],
    migrating: BTreeMap<Slot, NodeRef>,
    importing: BTreeSet<Slot>,
}

impl View {
    /// A cluster that is down, in which nobody serves any slot.
    pub fn new(myself: Endpoint) -> Self {
        Self {
            is_up: false,
            primary: None,
            nodes: vec![myself],
            owners: vec![NodeRef::NOBODY; Slot::COUNT],
            settled: [0; _],
            migrating: BTreeMap::new(),
            importing: BTreeSet::new(),
        }
    }

    /// What a server goes by until a view is published.
    pub fn at_start(settings: &Settings) -> Option<Arc<Self>> {
        crate::cluster::is_node(settings).then(|| Arc::new(Self::new(Endpoint::default())))
    }

    /// Only a node that serves or takes a slot need be added, or this node's primary.
    pub fn add_node(&mut self, endpoint: Endpoint) -> NodeRef {
        self.nodes.push(endpoint);
        NodeRef(self.nodes.len() as u16 - 1)
    }

    pub fn assign(&mut self, slot: Slot, owner: NodeRef) {
        self.owners[slot.index()] = owner;
        self.note_whether_settled(slot);
    }

    pub fn set_migrating(&mut self, slot: Slot, to: NodeRef) {
        self.migrating.insert(slot, to);
        self.note_whether_settled(slot);
    }

    fn note_whether_settled(&mut self, slot: Slot) {
        let is_settled =
            self.owner(slot) == Some(NodeRef::MYSELF) && self.migrating_to(slot).is_none();
        let (word, bit) = (&mut self.settled[slot.index() / 64], slot.index() % 64);
        *word = *word & !(1 << bit) | u64::from(is_settled) << bit;
    }

    pub fn set_importing(&mut self, slot: Slot) {
        self.importing.insert(slot);
    }

    pub fn endpoint(&self, node: NodeRef) -> &Endpoint {
        &self.nodes[usize::from(node.0)]
    }

    #[inline]
    pub fn owner(&self, slot: Slot) -> Option<NodeRef> {
        Some(self.owners[slot.index()]).filter(|owner| *owner != NodeRef::NOBODY)
    }

    /// Where the slot is going, if it is this node's.
    #[inline]
    pub fn migrating_to(&self, slot: Slot) -> Option<NodeRef> {
        self.migrating.get(&slot).copied().filter(|_| self.owner(slot) == Some(NodeRef::MYSELF))
    }

    #[inline]
    pub fn is_importing(&self, slot: Slot) -> bool {
        self.importing.contains(&slot)
    }

    /// Whether this node serves the slot with nothing more to ask.
    #[inline]
    pub(super) fn is_settled_here(&self, slot: Slot) -> bool {
        self.is_up && self.settled[slot.index() / 64] >> (slot.index() % 64) & 1 == 1
    }

    /// Whether this node or its primary serves the slot.
    pub(super) fn is_of_my_shard(&self, slot: Slot) -> bool {
        self.owners[slot.index()] == self.primary.unwrap_or(NodeRef::MYSELF)
    }
}

/// The view that was published last, which planning may not have yet.
#[derive(Default)]
pub(crate) struct LatestView(Mutex<Option<Arc<View>>>);

impl Shared {
    /// Has planning go by `view` soon, unless a later one comes first. Any thread may call it.
    pub(crate) fn publish_view(&self, view: View) {
        let mut latest = self.slots.latest.0.lock();
        if latest.as_deref() != Some(&view) {
            *latest = Some(Arc::new(view));
            self.decree(|exec| exec.adopt_view());
        }
    }
}

impl Exec<'_> {
    /// Makes planning go by the latest view at once. For decrees and `Exclusive` commands.
    pub fn adopt_view(&mut self) {
        let latest = self.core.shared.slots.latest.0.lock().clone();
        if let Some((old, new)) = self.core.policy.view.clone().zip(latest)
            && !Arc::ptr_eq(&old, &new)
        {
            self.change_policy(|policy| policy.view = Some(new.clone()));
            self.see_off(&old, &new);
        }
    }
}
