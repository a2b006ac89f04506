//! Replica migration: a primary that has lost its replicas gets one from a primary with spares.
//!
//! Every replica works out the same donor from the same topology, so they need not confer.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::Bus;
use crate::{NodeFlags, NodeId};

/// How long a primary must be without replicas. After a failover, the others come by themselves.
const ORPHAN_MILLIS: i64 = 5000;

impl Bus {
    /// A primary that has slots in a cluster with replicas is meant to have some too.
    pub(super) fn note_who_merits_replicas(&mut self) {
        let has_replicas = self.topology.nodes().any(|node| node.primary.is_some());
        let followed: Vec<NodeId> = self.topology.nodes().filter_map(|node| node.primary).collect();
        for node in self.topology.nodes.values_mut() {
            let is_new_voter =
                !std::mem::replace(&mut node.contact.was_voter, !node.slots.is_empty())
                    && node.is_voter();
            node.contact.merits_replicas |= is_new_voter && has_replicas;
        }
        for id in followed {
            self.topology.nodes.entry(id).and_modify(|node| node.contact.merits_replicas = true);
        }
    }

    pub(super) fn consider_migrating(&mut self) {
        let Some(my_primary) = self.topology.myself().primary else { return };
        // For each primary, how many working replicas it has, and the first of them.
        let mut replicas: BTreeMap<NodeId, (usize, NodeId)> = BTreeMap::new();
        for node in self.topology.nodes().filter(|node| !node.is(NodeFlags::SILENT)) {
            if let Some(primary) = node.primary {
                replicas.entry(primary).or_insert((0, node.id)).0 += 1;
            }
        }
        let mut needy = None;
        for node in self.topology.nodes.values_mut() {
            let is_orphan = node.is_voter()
                && node.contact.merits_replicas
                && !node.is(NodeFlags::SILENT)
                && !replicas.contains_key(&node.id);
            let since = node.contact.orphaned_at.unwrap_or(self.now);
            node.contact.orphaned_at = is_orphan.then_some(since);
            if is_orphan && self.now.0 - since.0 > ORPHAN_MILLIS {
                needy.get_or_insert(node.id);
            }
        }
        let donor = replicas.values().min_by_key(|(count, first)| (Reverse(*count), *first));
        if let (Some(needy), Some(&(count, first))) = (needy, donor)
            && first == self.topology.my_id
            && count > self.options.migration_barrier.max(1)
            && self.options.allows_replica_migration
            && self.topology.is_up
            && self.topology.get(my_primary).is_some_and(|node| !node.is(NodeFlags::SILENT))
        {
            self.follow(needy);
        }
    }
}
