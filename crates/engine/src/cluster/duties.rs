//! What the cluster asks of this node: which slots to serve, whom to follow, whether to pause.
//! They change together behind the gate, so no command sees a new role with the old slots.

use std::collections::BTreeMap;

use slotwise_cluster::{Bus, Node, NodeFlags, NodeId, Opening, SlotSet};
use slotwise_config::Settings;
use slotwise_store::{Slot, UnixMillis};

use super::{State, options};
use crate::exec::Exec;
use crate::slots::{Endpoint, NodeRef, View};

#[derive(Clone, PartialEq)]
pub(super) struct Duties {
    pub view: View,
    is_replica: bool,
    /// Its host and port, unless they are not known just now.
    primary: Option<(Vec<u8>, u16)>,
    pauses_writes: bool,
}

impl Duties {
    pub fn of(bus: &Bus, settings: &Settings) -> Self {
        let topology = bus.topology();
        let endpoint = |node: &Node| Endpoint {
            host: node.endpoint(options::endpoint_kind(settings)).into(),
            port: node.address.port,
            tls_port: node.address.tls_port,
        };
        let mut view = View::new(endpoint(topology.myself()));
        let mut added = BTreeMap::from([(topology.my_id, NodeRef::MYSELF)]);
        let mut refer = |view: &mut View, id: NodeId| {
            *added.entry(id).or_insert_with(|| view.add_node(endpoint(&topology[id])))
        };
        for node in topology.voters() {
            let owner = refer(&mut view, node.id);
            node.slots.iter().for_each(|number| view.assign(slot(number), owner));
        }
        for (number, opening) in &topology.open_slots {
            match *opening {
                Opening::ImportingFrom(_) => view.set_importing(slot(*number)),
                Opening::MigratingTo(node) => {
                    let to = refer(&mut view, node);
                    view.set_migrating(slot(*number), to);
                }
            }
        }
        view.primary = topology.primary_of(topology.myself()).map(|it| refer(&mut view, it.id));
        view.is_up = topology.is_up;
        Self {
            view,
            is_replica: topology.myself().is(NodeFlags::REPLICA),
            primary: topology.primary_to_follow(settings.tls_replication),
            pauses_writes: bus.pauses_writes(),
        }
    }
}

pub(super) fn slot(number: u16) -> Slot {
    Slot::new(number.into()).expect("the bus knows only real slots")
}

impl State {
    /// Says whether they have changed.
    pub(super) fn refresh_duties(&mut self) -> bool {
        let pauses_writes = self.bus.pauses_writes();
        if self.revision == self.bus.revision() && self.duties.pauses_writes == pauses_writes {
            return false;
        }
        self.revision = self.bus.revision();
        let duties = Duties::of(&self.bus, &self.settings);
        std::mem::replace(&mut self.duties, duties) != self.duties
    }
}

/// These need the gate.
impl Exec<'_> {
    /// Makes a change of settings hold for the cluster too, if this is a node.
    pub fn reconfigure_cluster(&mut self) {
        if self.core.shared.membership.get().is_some() {
            self.do_duties();
        }
    }

    pub(super) fn do_duties(&mut self) {
        let duties = self.core.shared.with_state(|state| {
            state.refresh_duties();
            state.duties.clone()
        });
        let mut stranded = SlotSet::default();
        if let Some((host, port)) = &duties.primary {
            self.follow(host, *port, None);
        } else if !duties.is_replica {
            self.promote();
            stranded = self.drop_lost_slots(&duties.view);
        }
        self.pause_for_failover(duties.pauses_writes);
        self.core.shared.publish_view(duties.view);
        self.adopt_view();
        if !stranded.is_empty() {
            self.adopt_slots(&stranded);
        }
    }

    fn adopt_slots(&mut self, occupied: &SlotSet) {
        self.core.shared.with_state(|state| state.bus.adopt(occupied));
        self.do_duties();
    }

    /// The stream's offset stands still for as long as the pause lasts.
    fn pause_for_failover(&mut self, pauses: bool) {
        let shared = self.core.shared.clone();
        if shared.with_state(|state| state.holds_writers) != pauses {
            self.settle_journal();
            shared.quiet_stream_until(if pauses { UnixMillis::NEVER } else { UnixMillis(0) });
            shared.with_state(|it| shared.restrictions.hold_writers(&mut it.holds_writers, pauses));
            shared.stir();
        }
    }

    /// The keys of a slot that another node has won are stale, unless they had yet to be moved
    /// there. Returns the slots that are left with such keys.
    fn drop_lost_slots(&mut self, new: &View) -> SlotSet {
        let mut stranded = SlotSet::default();
        let Some(old) = self.core.policy.view.clone() else { return stranded };
        let is_lost = |slot: &Slot| {
            old.owner(*slot) == Some(NodeRef::MYSELF)
                && new.owner(*slot).is_some_and(|owner| owner != NodeRef::MYSELF)
        };
        let mut stale = SlotSet::default();
        for slot in Slot::all().filter(is_lost) {
            if old.migrating_to(slot).is_none() {
                stale.insert(slot.index() as u16);
            } else if self.keys_in_slot(slot) > 0 {
                stranded.insert(slot.index() as u16);
            }
        }
        self.core.shared.with_state(|state| {
            if !state.has_loaded {
                state.lost_in_load = state.lost_in_load.with(&std::mem::take(&mut stale));
            }
        });
        stale.iter().for_each(|number| self.drop_slot(slot(number)));
        stranded
    }

    pub(super) fn adopt_loaded_slots(&mut self) {
        let stale = self.core.shared.with_state(|state| {
            std::mem::take(&mut state.lost_in_load).without(&state.bus.topology().myself().slots)
        });
        if !self.core.policy.is_replica() {
            stale.iter().for_each(|number| self.drop_slot(slot(number)));
        }
        if self.holds_keys() {
            let occupied = Slot::all().filter(|slot| self.keys_in_slot(*slot) > 0);
            let occupied: SlotSet = occupied.map(|slot| slot.index() as u16).collect();
            self.adopt_slots(&occupied);
        }
    }
}
