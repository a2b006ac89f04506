//! A stream: a log of entries in the order of their IDs, and the consumer groups that read it.
//!
//! Unlike other collections, a stream keeps its key when it is empty.

mod features;
mod group;
mod id;
mod log;
mod node;
mod progress;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

pub use features::Features;
pub use group::{Consumer, ConsumerName, Group, Pending};
pub use id::{IdText, StreamId};
pub use log::{Log, MAX_ENTRY_BYTES, NodeLimits, Threshold, Trim, payload_len};
use node::Verdict;
pub use node::{Entry, NewFields};
pub use progress::Progress;

use crate::{Collection, Sweep, alloc_size};

/// What deleting an entry does about the groups that still need it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum References {
    /// Their pending lists keep its ID.
    #[default]
    Keep,
    /// Their pending lists lose its ID.
    Delete,
    /// It stays until every group has read and acknowledged it.
    Respect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Deleted,
    Missing,
    StillReferenced,
}

/// What a trim has removed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trimmed {
    pub count: usize,
    /// The newest of them, if an older entry was spared.
    pub past_spared: Option<StreamId>,
}

#[derive(Clone, Debug, Default)]
pub struct Stream(Box<Parts>);

#[derive(Clone, Debug, Default)]
struct Parts {
    log: Log,
    groups: BTreeMap<Box<[u8]>, Group>,
    totals: Totals,
}

/// Sums over the groups.
#[derive(Clone, Debug, Default)]
struct Totals {
    /// What the groups and their names point to.
    bytes: usize,
    consumers: usize,
    released: usize,
}

impl Totals {
    fn add(&mut self, group: &Group) {
        self.bytes += group.heap_bytes();
        self.consumers += group.consumers().len();
        self.released += group.released_len();
    }

    fn remove(&mut self, group: &Group) {
        self.bytes -= group.heap_bytes();
        self.consumers -= group.consumers().len();
        self.released -= group.released_len();
    }
}

impl Stream {
    #[inline]
    pub fn log(&self) -> &Log {
        &self.0.log
    }

    #[inline]
    pub fn log_mut(&mut self) -> &mut Log {
        &mut self.0.log
    }

    pub fn group(&self, name: &[u8]) -> Option<&Group> {
        self.0.groups.get(name)
    }

    pub fn group_mut(&mut self, name: &[u8]) -> Option<GroupMut<'_>> {
        let Parts { log, groups, totals } = &mut *self.0;
        Some(GroupMut::new(groups.get_mut(name)?, log, totals))
    }

    /// In the order of their names.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = (&[u8], &Group)> {
        self.0.groups.iter().map(|(name, group)| (&**name, group))
    }

    /// Whether it is new; one that exists is left as it is.
    pub fn add_group(&mut self, name: &[u8], progress: Progress) -> bool {
        let new = self.group(name).is_none();
        if new {
            self.0.groups.entry(name.into()).or_default().progress = progress;
            self.0.totals.bytes += alloc_size(name.len());
        }
        new
    }

    pub fn remove_group(&mut self, name: &[u8]) -> bool {
        let Some(group) = self.0.groups.remove(name) else { return false };
        self.0.totals.bytes -= alloc_size(name.len());
        self.0.totals.remove(&group);
        true
    }

    /// Deletes an entry. The groups are consulted even if there is no such entry.
    pub fn delete(&mut self, id: StreamId, references: References) -> Deletion {
        let Parts { log, groups, totals } = &mut *self.0;
        if settle(groups, totals, id, references) != Verdict::Delete {
            Deletion::StillReferenced
        } else if log.delete(id) {
            Deletion::Deleted
        } else {
            Deletion::Missing
        }
    }

    /// Removes old entries.
    pub fn trim(&mut self, trim: Trim, references: References) -> Trimmed {
        let Parts { log, groups, totals } = &mut *self.0;
        if references == References::Keep || groups.is_empty() {
            return Trimmed { count: log.trim(trim, None), past_spared: None };
        }
        let (mut has_spared, mut past_spared) = (false, None);
        let mut judge = |id| {
            let verdict = settle(groups, totals, id, references);
            has_spared |= verdict == Verdict::Keep;
            if has_spared && verdict == Verdict::Delete {
                past_spared = Some(id);
            }
            verdict
        };
        Trimmed { count: log.trim(trim, Some(&mut judge)), past_spared }
    }

    fn fixed_bytes(&self) -> usize {
        alloc_size(size_of::<Parts>()) + tree_bytes::<Box<[u8]>, Group>(self.0.groups.len())
    }
}

/// Deals with the groups' references to an entry that is about to be deleted.
fn settle(
    groups: &mut BTreeMap<Box<[u8]>, Group>,
    totals: &mut Totals,
    id: StreamId,
    references: References,
) -> Verdict {
    match references {
        References::Keep => {}
        References::Delete => {
            for group in groups.values_mut() {
                totals.remove(group);
                group.acknowledge(id);
                totals.add(group);
            }
        }
        References::Respect => {
            if groups.values().any(|group| group.progress.last_delivered < id) {
                return Verdict::Stop;
            }
            if groups.values().any(|group| group.pending(id).is_some()) {
                return Verdict::Keep;
            }
        }
    }
    Verdict::Delete
}

/// A group that is being changed, and the entries that it reads. Accounts for the change when
/// dropped.
pub struct GroupMut<'a> {
    pub log: &'a Log,
    group: &'a mut Group,
    totals: &'a mut Totals,
}

impl<'a> GroupMut<'a> {
    fn new(group: &'a mut Group, log: &'a Log, totals: &'a mut Totals) -> Self {
        totals.remove(group);
        Self { log, group, totals }
    }
}

impl Deref for GroupMut<'_> {
    type Target = Group;

    fn deref(&self) -> &Group {
        self.group
    }
}

impl DerefMut for GroupMut<'_> {
    fn deref_mut(&mut self) -> &mut Group {
        self.group
    }
}

impl Drop for GroupMut<'_> {
    fn drop(&mut self) {
        self.totals.add(self.group);
    }
}

impl Collection for Stream {
    const TYPE_NAME: &'static str = "stream";

    fn encoding(&self) -> &'static str {
        "stream"
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        self.fixed_bytes() + self.log().heap_bytes() + self.0.totals.bytes
    }

    fn renew(&mut self, sweep: &mut Sweep) -> bool {
        self.0.log.renew(sweep)
    }

    fn recount(&self) -> usize {
        let groups = self.groups().map(|(name, group)| alloc_size(name.len()) + group.recount());
        self.fixed_bytes() + self.log().recount() + groups.sum::<usize>()
    }

    #[inline]
    fn features(&self) -> Features {
        let Totals { consumers, released, .. } = self.0.totals;
        Features { consumers: (consumers > 0).into(), released_entries: (released > 0).into() }
    }

    fn is_void(&self) -> bool {
        false
    }
}

/// An estimate of what a `BTreeMap` takes, which it does not tell. Its nodes have room for eleven
/// items, and keys that arrive in order leave six in each and one in its parent.
#[inline]
fn tree_bytes<K, V>(len: usize) -> usize {
    let leaf = 2 * size_of::<usize>() + 11 * (size_of::<K>() + size_of::<V>());
    len.div_ceil(6) * alloc_size(leaf)
}
