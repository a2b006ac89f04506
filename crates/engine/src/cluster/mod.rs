//! This node as a member of a cluster.
//!
//! The bus's state is behind one lock, which commands and the runtime's bus thread take in turn.
//! Whatever it then asks of this node is brought about behind the gate (`duties`).

mod admin;
mod cores;
mod duties;
mod messages;
mod options;
mod report;

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub(crate) use admin::slot_number;
pub use cores::CorePorts;
use duties::Duties;
use messages::Inbox;
pub use options::bus_port;
pub(crate) use options::check_announcements;
use parking_lot::Mutex;
use slotwise_cluster::{Action, Bus, Replication, Revision, SlotSet, Topology};
use slotwise_commands::prelude::*;
use slotwise_config::{ClusterMode, Settings};
use slotwise_store::UnixMillis;

use crate::Shared;
use crate::registry::{Declaration, Handler};
use crate::restrictions::Restriction;

pub(crate) const FAMILY: Family<Handler> = Family {
    group: Group::CLUSTER,
    commands: &[&[CLUSTER], admin::COMMANDS, report::COMMANDS, crate::slots::COMMANDS],
};

const CLUSTER: Declaration =
    Declaration::container("cluster").docs("3.0.0", "", "Shows and changes the cluster.");

pub(crate) const DISABLED: Error = Error::new("ERR This instance has cluster support disabled");

/// Whether clients are shown a cluster: one of several servers, or one of this server's cores.
pub(crate) fn is_enabled(settings: &Settings) -> bool {
    settings.cluster_enabled != ClusterMode::No
}

/// Whether the server is one node of several, so that the bus decides its slots and its role.
#[inline]
pub(crate) fn is_node(settings: &Settings) -> bool {
    settings.cluster_enabled == ClusterMode::Yes
}

/// For INFO and HELLO.
pub(crate) fn mode(settings: &Settings) -> &'static str {
    if is_enabled(settings) { "cluster" } else { "standalone" }
}

/// What a member needs from the runtime.
pub trait BusHost: Send + Sync {
    /// Replaces nodes.conf in one step, and syncs it.
    fn save(&self, text: &str) -> io::Result<()>;

    /// There is something for [`Shared::take_bus_work`]. This must not block.
    fn wake(&self);
}

/// What the bus wants done. If it `needs_saving`, [`Shared::save_nodes`] comes first.
pub struct BusWork {
    pub needs_saving: bool,
    pub actions: Vec<Action>,
}

pub(crate) struct Membership {
    state: Mutex<State>,
    host: Box<dyn BusHost>,
    /// Where the bus listens, whatever becomes of the settings.
    port: u16,
    /// Whether the last save failed. It is held while one is under way, and taken before `state`.
    save_failed: Mutex<bool>,
    inbox: Mutex<Inbox>,
    /// Of the messages that are on their way to the bus.
    outgoing_bytes: AtomicUsize,
    /// The wall clock less the steady one. A step of the wall clock must not look like silence.
    clock_offset: i64,
}

struct State {
    bus: Bus,
    settings: Arc<Settings>,
    /// What was last asked for, and as of when.
    duties: Duties,
    revision: Revision,
    /// Whether the pause that the bus wants has taken effect.
    holds_writers: bool,
    has_loaded: bool,
    /// Slots that other nodes won before then. Their keys can go only once all have been read.
    lost_in_load: SlotSet,
}

impl Shared {
    /// Makes this server a node: the one that was `saved` in nodes.conf, or a new one.
    pub fn join_cluster(
        &self,
        saved: Option<Topology>,
        seed: u64,
        host: Box<dyn BusHost>,
    ) -> std::result::Result<(), String> {
        let (settings, now) = (self.settings(), self.system.now());
        check_announcements(&settings)
            .map_err(|(name, reason)| format!("bad `{name}`: {reason}"))?;
        let port = bus_port(&settings).unwrap_or_default();
        let bus = Bus::new(options::of(&settings, port), saved, seed, now);
        log::info!("This is cluster node {}", bus.topology().my_id);
        let state = State {
            duties: Duties::of(&bus, &settings),
            revision: bus.revision(),
            bus,
            settings,
            holds_writers: false,
            has_loaded: false,
            lost_in_load: SlotSet::default(),
        };
        self.change_policy(|policy| policy.view = Some(Arc::new(state.duties.view.clone())));
        self.membership.get_or_init(|| Membership {
            state: Mutex::new(state),
            host,
            port,
            save_failed: Mutex::new(false),
            inbox: Mutex::default(),
            outgoing_bytes: AtomicUsize::new(0),
            clock_offset: now.0 - self.steady_millis(),
        });
        Ok(())
    }

    fn steady_millis(&self) -> i64 {
        (self.system.nanos() / 1_000_000) as i64
    }

    fn member(&self) -> &Membership {
        self.membership.get().expect("this server is a node")
    }

    /// Lets `work` use the bus, which has been brought up to date, and acts on what it changed.
    pub fn with_bus<T>(&self, work: impl FnOnce(&mut Bus) -> T) -> T {
        self.with_state(|state| {
            let outcome = work(&mut state.bus);
            state.bus.take_messages().into_iter().for_each(|heard| self.deliver_from_bus(heard));
            if state.refresh_duties() {
                self.decree(|exec| exec.do_duties());
            }
            if !state.has_loaded && !self.is_loading() {
                state.has_loaded = true;
                self.decree(|exec| exec.adopt_loaded_slots());
            }
            outcome
        })
    }

    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        let member = self.member();
        let mut state = member.state.lock();
        let now = UnixMillis(member.clock_offset + self.steady_millis());
        let replication = Replication { is_paused: state.holds_writers, ..self.replication() };
        state.bus.observe(now, replication);
        let settings = self.settings();
        if !Arc::ptr_eq(&settings, &state.settings) {
            let options = options::of(&settings, member.port);
            if options != *state.bus.options() {
                state.bus.configure(options);
            }
            // The duties depend on settings too.
            (state.settings, state.revision) = (settings, Revision::default());
        }
        let outcome = work(&mut state);
        if state.bus.has_actions() || state.bus.is_unsaved() {
            member.host.wake();
        }
        outcome
    }

    fn replication(&self) -> Replication {
        let link = self.link_status();
        let is_replica = self.restrictions.has(Restriction::Replica);
        // A full sync that has begun leaves no copy until it ends.
        let has_copy = link.changed_at.is_some() && self.stream_point().is_some();
        let in_step_at = link.down_since().unwrap_or(link.last_contact);
        Replication {
            offset: if has_copy || !is_replica { self.stream_offset() } else { 0 },
            data_age: has_copy.then(|| self.system.now().since(in_step_at)),
            is_paused: false,
        }
    }

    pub fn take_bus_work(&self) -> BusWork {
        let bus = &mut self.member().state.lock().bus;
        BusWork { needs_saving: bus.is_unsaved(), actions: bus.take_actions() }
    }

    /// Writes nodes.conf if it is out of date, or `always`. It waits for the disk.
    pub fn save_nodes(&self, always: bool) -> io::Result<()> {
        let member = self.member();
        let mut has_failed = member.save_failed.lock();
        let conf = self.with_state(|it| (always || it.bus.is_unsaved()).then(|| it.bus.conf()));
        let Some((revision, text)) = conf else { return Ok(()) };
        let outcome = member.host.save(&text);
        match (&outcome, std::mem::replace(&mut *has_failed, outcome.is_err())) {
            (Ok(()), true) => log::info!("The cluster's configuration is saved again"),
            (Err(error), false) => log::warn!(
                "Cannot save the cluster's configuration: {error}; this node casts no vote until it can"
            ),
            _ => {}
        }
        outcome.map(|()| self.with_state(|state| state.bus.saved(revision)))
    }
}
