//! A stream's entries, in nodes ordered by ID, and the counters that outlive the entries.
//!
//! Invariants: a node's live entries lie between its base ID and the next node's; no live entry
//! and no base is above `last_id`; a full node has no spare capacity.
//!
//! Approximate trimming shows where nodes end, so they begin and go just as Redis's do. That can
//! leave a node with no live entry at the threshold of a trim, until a later trim passes it.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::ops::RangeInclusive;

use super::node::{Entry, NewFields, Node, Verdict};
use super::{StreamId, tree_bytes};
use crate::defrag::MAX_SHARED_BYTES;
use crate::listpack::{self, Listpack};
use crate::{Sweep, alloc_size};

/// The most bytes of names and values in one entry.
pub const MAX_ENTRY_BYTES: usize = listpack::MAX_BYTES;
/// A new node starts as large as the one before it ended, up to this.
const MAX_PREALLOCATION: usize = 4096;

/// When a node is full; zero is no limit.
#[derive(Clone, Copy, Debug)]
pub struct NodeLimits {
    pub max_bytes: usize,
    pub max_entries: usize,
}

impl NodeLimits {
    #[inline]
    fn admit(self, node: &Node, payload: usize) -> bool {
        let max_bytes = match self.max_bytes {
            1..listpack::MAX_BYTES => self.max_bytes,
            _ => listpack::MAX_BYTES,
        };
        node.packed_len() + payload < max_bytes
            && (self.max_entries == 0 || node.stored() < self.max_entries)
    }
}

/// Which of the oldest entries to remove.
#[derive(Clone, Copy, Debug)]
pub struct Trim {
    pub threshold: Threshold,
    /// Leave alone a node that holds any entry within the threshold.
    pub whole_nodes: bool,
    /// Stop before a node that could take the number removed past this.
    pub limit: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    MaxLen(usize),
    MinId(StreamId),
}

#[derive(Debug, Default)]
pub struct Log {
    nodes: BTreeMap<StreamId, Node>,
    node_bytes: usize,
    len: usize,
    last_id: StreamId,
    max_deleted_id: StreamId,
    entries_added: u64,
}

impl Clone for Log {
    fn clone(&self) -> Self {
        let nodes = self.nodes.clone();
        // The copies have no spare capacity.
        Self { node_bytes: nodes.values().map(bytes_of).sum(), nodes, ..*self }
    }
}

fn bytes_of(node: &Node) -> usize {
    alloc_size(node.capacity())
}

impl Log {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The ID that new entries must exceed.
    pub fn last_id(&self) -> StreamId {
        self.last_id
    }

    /// The highest ID deleted by name; trimming does not count.
    pub fn max_deleted_id(&self) -> StreamId {
        self.max_deleted_id
    }

    /// How many entries were ever added.
    pub fn entries_added(&self) -> u64 {
        self.entries_added
    }

    pub(super) fn renew(&mut self, sweep: &mut Sweep) -> bool {
        for (base, node) in self.nodes.range_mut(sweep.stream_node..) {
            if !sweep.spend(0, 0) {
                sweep.stream_node = *base;
                return true;
            }
            if bytes_of(node) <= MAX_SHARED_BYTES {
                self.node_bytes -= bytes_of(node);
                *node = node.clone();
                self.node_bytes += bytes_of(node);
            }
            sweep.spend(1, bytes_of(node));
        }
        false
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Each node with its base ID, as an RDB file holds them.
    pub fn packed_nodes(&self) -> impl Iterator<Item = (StreamId, Listpack)> {
        self.nodes.iter().map(|(base, node)| (*base, node.to_listpack()))
    }

    /// The inverse of [`Self::packed_nodes`], for untrusted nodes; [`Self::set_counters`] follows
    /// the last. Returns whether the node is well formed, and lies after the others.
    pub fn append_node(&mut self, base: StreamId, pack: &Listpack) -> bool {
        let follows = self.nodes.is_empty() || base > self.last_id;
        let Some(node) = Node::from_listpack(base, pack).filter(|_| follows) else { return false };
        self.last_id = node.entries(base).next_back().map_or(base, |entry| entry.id);
        self.len += node.live();
        self.node_bytes += bytes_of(&node);
        self.nodes.insert(base, node);
        true
    }

    pub fn first(&self) -> Option<Entry<'_>> {
        self.nodes.iter().find_map(|(base, node)| node.entries(*base).next())
    }

    /// The ID of the first entry, or zero.
    pub fn first_id(&self) -> StreamId {
        self.first().map_or(StreamId::ZERO, |entry| entry.id)
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.nodes.iter().rev().find_map(|(base, node)| node.entries(*base).next_back())
    }

    pub fn get(&self, id: StreamId) -> Option<Entry<'_>> {
        let (base, node) = self.nodes.range(..=id).next_back()?;
        node.entries(*base).find(|entry| entry.id >= id).filter(|entry| entry.id == id)
    }

    /// The entries in `ids`, oldest first.
    pub fn range(&self, ids: RangeInclusive<StreamId>) -> impl Iterator<Item = Entry<'_>> {
        let (start, end) = ids.into_inner();
        let from = self.nodes.range(..=start).next_back().map_or(start, |(base, _)| *base);
        (self.nodes.range(from..).flat_map(|(base, node)| node.entries(*base)))
            .skip_while(move |entry| entry.id < start)
            .take_while(move |entry| entry.id <= end)
    }

    /// The entries in `ids`, newest first.
    pub fn range_rev(&self, ids: RangeInclusive<StreamId>) -> impl Iterator<Item = Entry<'_>> {
        let (start, end) = ids.into_inner();
        (self.nodes.range(..=end).rev().flat_map(|(base, node)| node.entries(*base).rev()))
            .skip_while(move |entry| entry.id > end)
            .take_while(move |entry| entry.id >= start)
    }

    /// The entries above `id`, oldest first.
    pub fn after(&self, id: StreamId) -> impl Iterator<Item = Entry<'_>> {
        let start = id.successor().filter(|_| id < self.last_id);
        start.into_iter().flat_map(|start| self.range(start..=StreamId::MAX))
    }

    /// Adds an entry of at most [`MAX_ENTRY_BYTES`], whose ID is above [`Self::last_id`].
    #[inline]
    pub fn append<'a>(&mut self, id: StreamId, fields: impl NewFields<'a>, limits: NodeLimits) {
        assert!(id > self.last_id, "stream IDs ascend");
        let payload = payload_len(fields.clone());
        self.len += 1;
        self.last_id = id;
        // A payload may bring any count. One that wrapped below the length would not load again.
        self.entries_added = self.entries_added.saturating_add(1);

        let mut capacity = 0;
        if let Some(mut tail) = self.nodes.last_entry() {
            let (base, node) = (*tail.key(), tail.get_mut());
            let (before, fits) = (node.capacity(), limits.admit(node, payload));
            if fits {
                node.push(base, id, fields.clone());
            } else {
                node.shrink_to_fit();
            }
            if node.capacity() != before {
                self.node_bytes = self.node_bytes - alloc_size(before) + bytes_of(node);
            }
            if fits {
                return;
            }
            capacity = alloc_size(node.capacity()).min(MAX_PREALLOCATION);
        }
        // An entry this long is alone in its node, which should not be left at twice its size.
        let alone = payload >= MAX_PREALLOCATION;
        let slack = 16 * (fields.len() + 4);
        let mut node = Node::new(fields.clone(), if alone { payload + slack } else { capacity });
        node.push(id, id, fields);
        self.node_bytes += bytes_of(&node);
        self.nodes.insert(id, node);
    }

    /// Whether there was such an entry.
    pub fn delete(&mut self, id: StreamId) -> bool {
        let Some((&base, _)) = self.nodes.range(..=id).next_back() else { return false };
        let deleted = self.delete_in(base, true, |found| match found.cmp(&id) {
            Ordering::Less => Verdict::Keep,
            Ordering::Equal => Verdict::Delete,
            Ordering::Greater => Verdict::Stop,
        });
        if deleted > 0 {
            self.max_deleted_id = self.max_deleted_id.max(id);
        }
        deleted > 0
    }

    fn delete_in(
        &mut self,
        base: StreamId,
        remove_if_emptied: bool,
        judge: impl FnMut(StreamId) -> Verdict,
    ) -> usize {
        let node = self.nodes.get_mut(&base).expect("the base of a node");
        let deleted = node.delete_where(base, judge);
        self.len -= deleted;
        if remove_if_emptied && deleted > 0 && node.live() == 0 {
            self.remove_node(base);
        }
        deleted
    }

    fn remove_node(&mut self, base: StreamId) {
        let node = self.nodes.remove(&base).expect("the base of a node");
        self.len -= node.live();
        self.node_bytes -= bytes_of(&node);
    }

    /// Returns how many entries went. A `judge` is asked about each, and may spare it; without
    /// one, whole nodes go unread.
    pub(super) fn trim(
        &mut self,
        trim: Trim,
        mut judge: Option<&mut dyn FnMut(StreamId) -> Verdict>,
    ) -> usize {
        let (before, mut from) = (self.len, Unbounded);
        while let Some((&base, node)) = self.nodes.range((from, Unbounded)).next() {
            let all_beyond = match trim.threshold {
                Threshold::MaxLen(max) if self.len <= max => break,
                Threshold::MaxLen(max) => self.len - node.live() >= max,
                Threshold::MinId(min) => node.last_stored_id(base) < min,
            };
            if before - self.len + node.live() > trim.limit || (trim.whole_nodes && !all_beyond) {
                break;
            }
            from = Excluded(base);
            if all_beyond && (judge.is_none() || node.live() == 0) {
                self.remove_node(base);
                continue;
            }
            let (mut len, mut stopped) = (self.len, false);
            self.delete_in(base, all_beyond, |id| {
                let verdict = match (trim.threshold, &mut judge) {
                    (Threshold::MaxLen(max), _) if len <= max => Verdict::Stop,
                    (Threshold::MinId(min), _) if id >= min => Verdict::Stop,
                    (_, Some(judge)) => judge(id),
                    (_, None) => Verdict::Delete,
                };
                len -= usize::from(verdict == Verdict::Delete);
                stopped = verdict == Verdict::Stop;
                verdict
            });
            if stopped || !all_beyond {
                break;
            }
        }
        before - self.len
    }

    /// Overwrites the counters. No entry may be above `last_id`.
    pub fn set_counters(&mut self, last_id: StreamId, added: u64, max_deleted_id: StreamId) {
        assert!(self.last().is_none_or(|entry| entry.id <= last_id), "stream IDs ascend");
        while let Some((&base, _)) = self.nodes.range((Excluded(last_id), Unbounded)).next() {
            self.remove_node(base);
        }
        (self.last_id, self.entries_added, self.max_deleted_id) = (last_id, added, max_deleted_id);
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.node_bytes + tree_bytes::<StreamId, Node>(self.nodes.len())
    }

    pub(super) fn recount(&self) -> usize {
        self.heap_bytes() - self.node_bytes + self.nodes.values().map(bytes_of).sum::<usize>()
    }
}

/// The bytes of an entry's names and values.
#[inline]
pub fn payload_len<'a>(fields: impl NewFields<'a>) -> usize {
    fields.map(|(name, value)| name.len() + value.len()).sum()
}
