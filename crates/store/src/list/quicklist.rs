//! A long list: a ring of nodes of bounded size.
//!
//! No node is empty. With a compression depth, that many nodes at each end are open and the rest
//! are compressed where it helps. Only the two end nodes keep free room, in proportion to the
//! size of the list.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};

use super::node::Node;
use super::{End, ListLimits};
use crate::defrag::MAX_SHARED_BYTES;
use crate::listpack::{Element, Listpack};
use crate::{Sweep, alloc_size};

/// An end node grows by this fraction of the whole list, and is trimmed at twice that.
const SPARE_DIVISOR: usize = 16;
const MIN_SPARE: usize = 64;
/// What one change adds at most, when it splits a node around a new one.
const MOST_NEW_NODES: usize = 2;

#[derive(Clone)]
pub(super) struct Quicklist {
    nodes: VecDeque<Node>,
    len: usize,
    /// The heap bytes of all the nodes' buffers.
    node_bytes: usize,
    /// The settings when the list became long; later changes apply to later lists.
    limits: ListLimits,
}

impl Quicklist {
    pub(super) fn new(pack: &Listpack, limits: ListLimits) -> Self {
        let mut list = Self { nodes: VecDeque::new(), len: pack.len(), node_bytes: 0, limits };
        if !pack.is_empty() {
            list.link(0, Node::packed(pack.entries(), pack.len()));
        }
        list
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn nodes(&self) -> &VecDeque<Node> {
        &self.nodes
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        self.own_bytes() + self.node_bytes
    }

    pub(super) fn renew(&mut self, sweep: &mut Sweep) -> bool {
        while let Some(node) = self.nodes.get_mut(sweep.member) {
            sweep.member += 1;
            if node.heap_bytes() <= MAX_SHARED_BYTES {
                *node = node.clone();
            }
            if !sweep.spend(1, node.heap_bytes()) {
                return true;
            }
        }
        false
    }

    pub(super) fn recount(&self) -> usize {
        self.own_bytes() + self.nodes.iter().map(Node::heap_bytes).sum::<usize>()
    }

    #[inline]
    fn own_bytes(&self) -> usize {
        alloc_size(size_of::<Self>()) + alloc_size(self.nodes.capacity() * size_of::<Node>())
    }

    /// Shows `visit` the elements from one end on, after the first `skip`, which is below `len`.
    #[inline]
    pub(super) fn walk(
        &self,
        from: End,
        skip: usize,
        visit: &mut impl FnMut(Element) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (first, index) = self.locate(from.index(skip, self.len));
        let node = &self.nodes[first];
        node.walk(from, from.index(index, node.len()), visit)?;
        let whole = |node: &Node| node.walk(from, 0, visit);
        match from {
            End::Head => self.nodes.range(first + 1..).try_for_each(whole),
            End::Tail => self.nodes.range(..first).rev().try_for_each(whole),
        }
    }

    #[inline]
    pub(super) fn push(&mut self, end: End, text: &[u8]) {
        let (limits, spare) = (self.limits, self.spare());
        self.len += 1;
        match self.end_node(end) {
            Some(at) if self.nodes[at].accepts(text, limits) => {
                self.change(at, |node| node.push(end, text, spare, limits));
            }
            full => self.push_node(end, full, Node::single(text, limits)),
        }
    }

    /// Adds a node at the tail. `pack` is within the limits, and not empty.
    pub(super) fn append(&mut self, pack: &Listpack) {
        self.len += pack.len();
        self.push_node(
            End::Tail,
            self.end_node(End::Tail),
            Node::packed(pack.entries(), pack.len()),
        );
    }

    fn push_node(&mut self, end: End, full: Option<usize>, node: Node) {
        if let Some(full) = full {
            self.change(full, Node::shrink_to_fit);
        }
        self.link(if end == End::Head { 0 } else { self.nodes.len() }, node);
        if self.limits.depth < self.nodes.len() {
            let inner = end.index(self.limits.depth, self.nodes.len());
            self.compress(inner..inner + 1);
        }
    }

    /// Drops `count` elements, at most `len`, from one end.
    #[inline]
    pub(super) fn shorten(&mut self, end: End, mut count: usize) {
        self.len -= count;
        let nodes = self.nodes.len();
        while let Some(at) = self.end_node(end).filter(|&at| self.nodes[at].len() <= count) {
            count -= self.unlink(at).len();
        }
        if self.nodes.len() < nodes {
            self.after_unlinking();
        }
        if let Some(at) = self.end_node(end).filter(|_| count > 0) {
            let spare = self.spare();
            self.change(at, |node| {
                node.shorten(end, count);
                if node.capacity() - node.bytes() > 2 * spare {
                    node.reallocate(end, 0);
                }
            });
        }
    }

    /// Overwrites element number `index`, which exists.
    pub(super) fn set(&mut self, index: usize, text: &[u8]) {
        let (at, index) = self.locate(index);
        self.change(at, Node::decompress);
        if self.nodes[at].can_replace(index, text, self.limits) {
            self.change(at, |node| node.splice(index..index + 1, text));
            self.compress(at..at + 1);
        } else {
            self.split(at, index..index + 1, text);
        }
    }

    /// Puts `text` next to element number `index`, which exists, on the side toward `side`.
    pub(super) fn insert(&mut self, index: usize, side: End, text: &[u8]) {
        let (at, index) = self.locate(index);
        let index = index + usize::from(side == End::Tail);
        self.len += 1;
        let accepts = |at: usize| self.nodes.get(at).is_some_and(|n| n.accepts(text, self.limits));
        let at_edge = index == 0 || index == self.nodes[at].len();
        let (at, index) = if accepts(at) {
            (at, index)
        } else if !at_edge {
            return self.split(at, index..index, text);
        } else if index > 0 && accepts(at + 1) {
            (at + 1, 0)
        } else if index == 0 && at > 0 && accepts(at - 1) {
            (at - 1, self.nodes[at - 1].len())
        } else {
            self.change(at, Node::shrink_to_fit);
            let new = at + usize::from(index > 0);
            self.link(new, Node::single(text, self.limits));
            return self.after_linking(new..new + 1);
        };
        self.change(at, |node| {
            node.decompress();
            node.splice(index..index, text);
        });
        self.compress(at..at + 1);
    }

    /// Removes up to `limit` elements equal to `needle`, nearest `from` first; returns how many.
    pub(super) fn remove(&mut self, needle: Element, from: End, limit: usize) -> usize {
        let (nodes, mut visited, mut removed) = (self.nodes.len(), 0, 0);
        while visited < nodes && removed < limit {
            let at = from.index(visited, nodes);
            removed += self.change(at, |node| node.remove(needle, from, limit - removed));
            self.compress(at..at + 1);
            visited += 1;
        }
        self.len -= removed;
        self.unlink_empty(if from == End::Head { 0..visited } else { nodes - visited..nodes });
        removed
    }

    /// Replaces the elements `indices` of the node `at`, which has no space for the result, with
    /// `text` in a node of its own, then joins the pieces to their neighbours where they fit.
    fn split(&mut self, at: usize, indices: Range<usize>, text: &[u8]) {
        let mut old = self.unlink(at);
        old.decompress();
        let piece = |indices: Range<usize>| (!indices.is_empty()).then(|| old.slice(indices));
        let new = Node::single(text, self.limits);
        let pieces = [piece(0..indices.start), Some(new), piece(indices.end..old.len())];
        let mut next = at;
        for node in pieces.into_iter().flatten() {
            self.link(next, node);
            next += 1;
        }
        for right in (at.max(1)..=next.min(self.nodes.len() - 1)).rev() {
            if let Some(both) = self.nodes[right - 1].merged(&self.nodes[right], self.limits) {
                self.unlink(right);
                self.change(right - 1, |left| *left = both);
            }
        }
        self.after_unlinking();
        self.after_linking(at.saturating_sub(1)..next + 1);
    }

    /// The node that holds element number `index`, and the element's number within it.
    #[inline]
    fn locate(&self, index: usize) -> (usize, usize) {
        let from = if index < self.len / 2 { End::Head } else { End::Tail };
        let mut skip = from.index(index, self.len);
        for at in (0..self.nodes.len()).map(|step| from.index(step, self.nodes.len())) {
            let len = self.nodes[at].len();
            if skip < len {
                return (at, from.index(skip, len));
            }
            skip -= len;
        }
        unreachable!("an index within the list")
    }

    #[inline]
    fn end_node(&self, end: End) -> Option<usize> {
        (!self.nodes.is_empty()).then(|| end.index(0, self.nodes.len()))
    }

    #[inline]
    fn spare(&self) -> usize {
        (self.node_bytes / SPARE_DIVISOR).max(MIN_SPARE)
    }

    /// Every change to a node goes through here, which keeps `node_bytes` true.
    #[inline]
    fn change<T>(&mut self, at: usize, change: impl FnOnce(&mut Node) -> T) -> T {
        let node = &mut self.nodes[at];
        let capacity = node.capacity();
        let result = change(node);
        if node.capacity() != capacity {
            self.node_bytes = self.node_bytes + node.heap_bytes() - alloc_size(capacity);
        }
        result
    }

    fn link(&mut self, at: usize, node: Node) {
        self.node_bytes += node.heap_bytes();
        self.nodes.insert(at, node);
    }

    fn unlink(&mut self, at: usize) -> Node {
        let node = self.nodes.remove(at).expect("a node within the list");
        self.node_bytes -= node.heap_bytes();
        node
    }

    /// Drops those of `nodes` that are empty. It takes no longer than reaching them from an end.
    fn unlink_empty(&mut self, nodes: Range<usize>) {
        let mut kept = nodes.start;
        for at in nodes.clone() {
            if self.nodes[at].len() > 0 {
                self.nodes.swap(kept, at);
                kept += 1;
            }
        }
        if kept < nodes.end {
            self.nodes.drain(kept..nodes.end);
            self.after_unlinking();
        }
    }

    /// Compresses the nodes that are `new`, and those that they have pushed away from an end.
    fn after_linking(&mut self, new: Range<usize>) {
        let (first, end) = (self.limits.depth, self.nodes.len().saturating_sub(self.limits.depth));
        self.compress(new);
        self.compress(first..first + MOST_NEW_NODES);
        self.compress(end.saturating_sub(MOST_NEW_NODES)..end);
    }

    /// Opens the nodes that have come near an end, and gives back a mostly unused ring.
    fn after_unlinking(&mut self) {
        let nodes = self.nodes.len();
        for step in 0..self.limits.depth.min(nodes) {
            self.change(step, Node::decompress);
            self.change(nodes - 1 - step, Node::decompress);
        }
        if nodes < self.nodes.capacity() / 4 {
            self.nodes.shrink_to(2 * nodes);
        }
    }

    /// Compresses those of `nodes` that lie deep enough.
    fn compress(&mut self, nodes: Range<usize>) {
        let depth = self.limits.depth;
        if depth > 0 {
            for at in nodes.start.max(depth)..nodes.end.min(self.nodes.len().saturating_sub(depth))
            {
                self.change(at, Node::compress);
            }
        }
    }
}
