//! What the operator's CLUSTER subcommands do, with Redis's reasons for refusing them.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use slotwise_store::UnixMillis;

use super::Bus;
use super::members::MAX_NODES;
use crate::{Address, Epoch, Node, NodeFlags, NodeId, Opening, SlotSet, Topology};

/// The text of an error reply, without its code.
pub type Refusal = String;

/// How much of a word that names no node is quoted.
const MAX_QUOTED_LEN: usize = 128;

/// CLUSTER SETSLOT, with the node as the client named it.
#[derive(Clone, Copy, Debug)]
pub enum SlotChange<'a> {
    Migrating(&'a [u8]),
    Importing(&'a [u8]),
    Stable,
    Node(&'a [u8]),
}

impl Topology {
    /// The node that a client has named.
    pub fn named(&self, name: &[u8]) -> Result<&Node, Refusal> {
        self.named_or(name, "Unknown node")
    }

    fn named_or(&self, name: &[u8], refusal: &str) -> Result<&Node, Refusal> {
        NodeId::parse(name).and_then(|id| self.get(id)).ok_or_else(|| {
            format!(
                "{refusal} {}",
                String::from_utf8_lossy(&name[..name.len().min(MAX_QUOTED_LEN)])
            )
        })
    }

    /// A node that may be given slots.
    fn target(&self, name: &[u8], if_unknown: &str) -> Result<NodeId, Refusal> {
        let node = self.named_or(name, if_unknown)?;
        match node.is(NodeFlags::REPLICA | NodeFlags::HANDSHAKE) {
            true => Err("Target node is not a master".into()),
            false => Ok(node.id),
        }
    }
}

/// How long a node keeps quiet about taking another's slot by hand.
const EMBARGO_MILLIS: i64 = 2000;

impl Bus {
    /// Introduces this node to the one that has this port for clients.
    pub fn meet(&mut self, ip: IpAddr, port: u16, bus_port: u16) -> Result<(), Refusal> {
        let address = Address::new(ip.to_string(), [port, 0], bus_port, self.options.has_tls);
        let has_room = self.shake_hands(address, true);
        has_room.then_some(()).ok_or(format!("A cluster can have at most {MAX_NODES} nodes"))
    }

    pub fn forget(&mut self, name: &[u8]) -> Result<(), Refusal> {
        let id = match self.topology.named(name) {
            Err(_) if NodeId::parse(name).is_some_and(|id| self.bans.contains_key(&id)) => {
                return Ok(());
            }
            node => node?.id,
        };
        if id == self.topology.my_id {
            return Err("I tried hard but I can't forget myself...".into());
        }
        if Some(id) == self.topology.myself().primary {
            return Err("Can't forget my master!".into());
        }
        self.ban(id, super::members::BAN_SECONDS);
        self.settle();
        Ok(())
    }

    /// Takes slots that have no owner.
    pub fn add_slots(&mut self, ranges: &[RangeInclusive<u16>]) -> Result<(), Refusal> {
        let slots = self.check_slots(ranges, false)?;
        if self.topology.myself().is(NodeFlags::REPLICA) {
            return Err("A replica can't be given slots".into());
        }
        self.assign_by_hand(&slots, Some(self.topology.my_id));
        Ok(())
    }

    /// Forgets who owns these slots.
    pub fn delete_slots(&mut self, ranges: &[RangeInclusive<u16>]) -> Result<(), Refusal> {
        let slots = self.check_slots(ranges, true)?;
        // `redis-cli --cluster fix` gives a half-moved slot to its target by DELSLOTS and ADDSLOTS,
        // and only then takes it from its source. A Redis source that heard of the claim first
        // would delete its half.
        self.withheld = self.withheld.with(&slots.without(&self.topology.myself().slots));
        self.embargo = self.now.plus(EMBARGO_MILLIS);
        self.assign_by_hand(&slots, None);
        Ok(())
    }

    pub fn flush_slots(&mut self) {
        self.assign_by_hand(&self.topology.myself().slots.clone(), None);
    }

    fn check_slots(&self, ranges: &[RangeInclusive<u16>], owned: bool) -> Result<SlotSet, Refusal> {
        let (assigned, mut slots) = (self.topology.assigned_slots(), SlotSet::default());
        for slot in ranges.iter().cloned().flatten() {
            if assigned.contains(slot) != owned {
                let state = if owned { "unassigned" } else { "busy" };
                return Err(format!("Slot {slot} is already {state}"));
            }
            if !slots.insert(slot) {
                return Err(format!("Slot {slot} specified multiple times"));
            }
        }
        Ok(slots)
    }

    fn assign_by_hand(&mut self, slots: &SlotSet, owner: Option<NodeId>) {
        self.topology.open_slots.retain(|slot, opening| {
            !slots.contains(*slot) || matches!(opening, Opening::MigratingTo(_))
        });
        self.assign(slots, owner);
        self.settle();
    }

    pub fn check_takes_slots(&self) -> Result<(), Refusal> {
        match self.topology.myself().is(NodeFlags::REPLICA) {
            true => Err("Please use SETSLOT only with masters.".into()),
            false => Ok(()),
        }
    }

    /// `has_keys` is whether this node holds any of the slot's.
    pub fn set_slot(
        &mut self,
        slot: u16,
        change: SlotChange<'_>,
        has_keys: bool,
    ) -> Result<(), Refusal> {
        self.check_takes_slots()?;
        let is_mine = self.topology.myself().slots.contains(slot);
        let partner = |name| self.topology.target(name, "I don't know about node");
        let opening = match change {
            SlotChange::Migrating(_) if !is_mine => {
                return Err(format!("I'm not the owner of hash slot {slot}"));
            }
            SlotChange::Importing(_) if is_mine => {
                return Err(format!("I'm already the owner of hash slot {slot}"));
            }
            SlotChange::Migrating(to) => Some(Opening::MigratingTo(partner(to)?)),
            SlotChange::Importing(from) => Some(Opening::ImportingFrom(partner(from)?)),
            SlotChange::Stable => None,
            SlotChange::Node(name) => {
                self.hand_slot(slot, self.topology.target(name, "Unknown node")?, has_keys)?
            }
        };
        match opening {
            Some(opening) => self.topology.open_slots.insert(slot, opening),
            None => self.topology.open_slots.remove(&slot),
        };
        self.changed();
        self.settle();
        Ok(())
    }

    /// Gives what is left of the slot's opening.
    fn hand_slot(
        &mut self,
        slot: u16,
        to: NodeId,
        has_keys: bool,
    ) -> Result<Option<Opening>, Refusal> {
        let my_id = self.topology.my_id;
        let gives_away = to != my_id && self.topology.myself().slots.contains(slot);
        if gives_away && has_keys {
            return Err(format!(
                "Can't assign hashslot {slot} to a different node while I still hold keys for \
                 this hash slot."
            ));
        }
        if !self.topology[to].is(NodeFlags::PRIMARY) {
            self.promote(to, 0);
        }
        self.assign(&SlotSet::from_iter([slot]), Some(to));
        if gives_away {
            self.succeed(my_id, to, false);
        }
        Ok(match self.topology.open_slots.get(&slot).copied() {
            Some(Opening::ImportingFrom(_)) if to == my_id => {
                self.bump_epoch();
                None
            }
            Some(Opening::MigratingTo(_)) if !has_keys => None,
            opening => opening,
        })
    }

    /// Makes this node's epoch the greatest, with no election. Says whether it was not already.
    pub fn bump_epoch(&mut self) -> bool {
        let epoch = self.topology.myself().epoch;
        let is_behind = epoch == 0
            || epoch < self.topology.current_epoch
            || self.topology.peers().any(|node| node.epoch >= epoch);
        if is_behind {
            self.take_next_epoch();
            self.announce();
            self.settle();
        }
        is_behind
    }

    pub fn set_first_epoch(&mut self, epoch: Epoch) -> Result<(), Refusal> {
        if self.topology.nodes.len() > 1 {
            return Err("The user can assign a config epoch only when the node does not know any \
                        other node."
                .into());
        }
        if self.topology.myself().epoch != 0 {
            return Err("Node config epoch is already non-zero".into());
        }
        self.promote(self.topology.my_id, epoch);
        self.settle();
        Ok(())
    }

    pub fn replicate(&mut self, name: &[u8], has_keys: bool) -> Result<(), Refusal> {
        let (primary, myself) = (self.topology.named(name)?, self.topology.myself());
        if primary.id == myself.id {
            return Err("Can't replicate myself".into());
        }
        if primary.is(NodeFlags::REPLICA | NodeFlags::HANDSHAKE) {
            return Err("I can only replicate a master, not a replica.".into());
        }
        if myself.is(NodeFlags::PRIMARY) && (myself.is_voter() || has_keys) {
            return Err("To set a master the node must be empty and without assigned slots.".into());
        }
        self.follow(primary.id);
        self.settle();
        Ok(())
    }

    /// Leaves the cluster. A hard reset also takes a new id, and forgets the epochs.
    pub fn reset(&mut self, is_hard: bool) {
        self.links
            .keys()
            .copied()
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|link| self.close(link));
        let old = &self.topology;
        let mut myself = Node { slots: SlotSet::default(), ..old.myself().clone() };
        if is_hard || myself.is(NodeFlags::REPLICA) {
            myself.shard = NodeId::random(&mut self.rng);
        }
        myself.set_primary(None);
        if is_hard {
            (myself.id, myself.epoch) = (NodeId::random(&mut self.rng), 0);
        }
        let (current_epoch, last_vote_epoch) =
            if is_hard { (0, 0) } else { (old.current_epoch, old.last_vote_epoch) };
        self.topology = Topology { current_epoch, last_vote_epoch, ..Topology::new(myself) };
        (self.election, self.manual, self.ballot) = (None, None, None);
        (self.disowned, self.last_in_minority_at) = (SlotSet::default(), UnixMillis(0));
        self.bans.clear();
        self.changed();
        self.settle();
    }

    /// Accounts for keys that were loaded into slots that are not this node's: it takes those that
    /// have no owner, and marks the others as being imported, for `redis-cli --cluster fix`.
    pub fn adopt(&mut self, occupied: &SlotSet) {
        let strays = occupied.without(&self.topology.myself().slots);
        if strays.is_empty() || self.topology.myself().is(NodeFlags::REPLICA) {
            return;
        }
        log::warn!("There are keys here for {} slots that are not this node's", strays.len());
        for slot in strays.iter() {
            if let Some(owner) = self.topology.owner(slot).map(|owner| owner.id) {
                let opening = self.topology.open_slots.get(&slot);
                if !matches!(opening, Some(Opening::ImportingFrom(_))) {
                    self.topology.open_slots.insert(slot, Opening::ImportingFrom(owner));
                }
            }
        }
        let unowned = strays.without(&self.topology.assigned_slots());
        self.assign_by_hand(&unowned, Some(self.topology.my_id));
    }
}
