//! What all cores share. None of it holds keys, and a plain command locks none of it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::{Mutex, RwLock};
use slotwise_config::Settings;
use slotwise_script::Catalog;
use slotwise_store::{Shard, ShardId, SlotMap, UnixMillis};

use crate::acl::{DenialLog, Users};
use crate::blocking::BlockedClients;
use crate::client::{Card, ClientHandle, ClientId};
use crate::diagnosis::{Events, Monitors, SlowLog, hide_user_data};
use crate::eviction::{Eviction, MemoryLimits};
use crate::hotkeys::Survey;
use crate::journal::Aof;
use crate::ledger::Ledger;
use crate::loading::Loading;
use crate::memory::DefragBoard;
use crate::message::{Body, Delivery};
use crate::metrics::Readers;
use crate::order::{Decrees, Dock, GateQueue, Sequencer, Stage};
use crate::primary::Primary;
use crate::pubsub::Audience;
use crate::rates::Samples;
use crate::registry::{REGISTRY, Registry};
use crate::replica::Following;
use crate::restrictions::Restrictions;
use crate::saving::Saving;
use crate::scripting::{self, BusyScripts};
use crate::slots::{Metrics, Slots, View};
use crate::snapshot::Snapshots;
use crate::stats::Stats;
use crate::tracking::TrackingTotals;
use crate::{Message, System};

/// What planning reads. Only a command that holds the gate changes it.
#[derive(Clone)]
pub(crate) struct Policy {
    pub settings: Arc<Settings>,
    pub users: Arc<Users>,
    /// The commands under the names that clients and scripts use, after `rename-command`.
    pub commands: &'static Registry,
    /// Until when CLIENT PAUSE holds back writes, and until when everything.
    pub writes_paused_until: UnixMillis,
    pub all_paused_until: UnixMillis,
    /// DEBUG SET-ACTIVE-EXPIRE.
    pub expires_actively: bool,
    pub memory_limits: MemoryLimits,
    pub hotkeys: Option<Arc<Survey>>,
    /// Present with `cluster-enabled yes`.
    pub view: Option<Arc<View>>,
}

pub struct Shared {
    pub(crate) system: Arc<dyn System>,
    pub(crate) map: SlotMap,
    policy: Mutex<Policy>,
    /// Counts the changes of policy, so that cores can keep a copy.
    epoch: AtomicU64,
    pub(crate) gate_queue: Mutex<GateQueue>,
    pub(crate) decrees: Mutex<Decrees>,
    pub(crate) slots: Slots,
    pub(crate) busy_scripts: BusyScripts,
    pub(crate) restrictions: CachePadded<Restrictions>,
    pub(crate) membership: std::sync::OnceLock<crate::cluster::Membership>,
    pub(crate) snapshots: Snapshots,
    pub(crate) saving: Saving,
    pub(crate) loading: Loading,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) sequencer: Sequencer,
    pub(crate) stage: CachePadded<Mutex<Stage>>,
    pub(crate) docks: Vec<CachePadded<Dock>>,
    pub(crate) ledger: CachePadded<Ledger>,
    pub(crate) eviction: CachePadded<Eviction>,
    pub(crate) clients: CachePadded<Mutex<Roster>>,
    pub(crate) blocked: CachePadded<BlockedClients>,
    pub(crate) audience: CachePadded<RwLock<Audience>>,
    pub(crate) tracking: CachePadded<TrackingTotals>,
    pub(crate) samples: CachePadded<Samples>,
    pub(crate) defrag: CachePadded<DefragBoard>,
    pub(crate) started_at: UnixMillis,
    pub(crate) primary: CachePadded<Primary>,
    pub(crate) following: CachePadded<Following>,
    pub(crate) aof: Mutex<Aof>,
    pub(crate) denials: Mutex<DenialLog>,
    pub(crate) readers: Readers,
    pub(crate) slowlog: Mutex<SlowLog>,
    pub(crate) latency_events: Events,
    pub(crate) monitors: CachePadded<Monitors>,
    pub(crate) stats: Vec<CachePadded<Stats>>,
}

/// Every connected client.
#[derive(Default)]
pub(crate) struct Roster {
    pub cards: BTreeMap<ClientId, Arc<Card>>,
    pub last_id: ClientId,
}

impl Shared {
    /// The state of a server with so many shards, at least one.
    pub fn new(settings: Settings, shards: usize, system: Arc<dyn System>) -> Arc<Self> {
        let map = SlotMap::for_mode(shards, settings.cluster_enabled);
        let weighs_slots = Metrics::of(&settings).memory;
        let catalog = scripting::new_catalog(&settings);
        hide_user_data(settings.hide_user_data_from_log);
        let policy = Policy {
            memory_limits: MemoryLimits::of(&settings, &*system),
            hotkeys: None,
            view: View::at_start(&settings),
            users: Arc::new(Users::new(&settings)),
            commands: &REGISTRY,
            settings: Arc::new(settings),
            writes_paused_until: UnixMillis(0),
            all_paused_until: UnixMillis(0),
            expires_actively: true,
        };
        let shared = Arc::new(Self {
            started_at: system.now(),
            primary: Primary::new(policy.settings.clone()).into(),
            restrictions: CachePadded::default(),
            membership: Default::default(),
            snapshots: Snapshots::new(map),
            saving: Saving::new(map, system.now()),
            loading: Loading::new(map),
            ledger: Ledger { startup: system.usage().allocated, ..Ledger::default() }.into(),
            system,
            map,
            policy: Mutex::new(policy),
            epoch: AtomicU64::new(0),
            gate_queue: Mutex::default(),
            decrees: Mutex::default(),
            slots: Slots::default(),
            busy_scripts: BusyScripts::default(),
            catalog,
            sequencer: Sequencer::new(map),
            stage: CachePadded::default(),
            docks: map
                .shards()
                .map(|shard| Dock::new(Shard::of(shard, map, weighs_slots)).into())
                .collect(),
            eviction: Eviction::new(shards).into(),
            clients: CachePadded::default(),
            blocked: CachePadded::default(),
            audience: CachePadded::default(),
            tracking: CachePadded::default(),
            samples: CachePadded::default(),
            defrag: DefragBoard::new(shards).into(),
            following: CachePadded::default(),
            aof: Mutex::default(),
            denials: Mutex::default(),
            readers: Readers::default(),
            slowlog: Mutex::default(),
            latency_events: Events::default(),
            monitors: CachePadded::default(),
            stats: map.shards().map(|_| Stats::new(shards).into()).collect(),
        });
        shared.configure_primary(shared.settings());
        shared.take_first_role();
        shared
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.policy.lock().settings.clone()
    }

    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub(crate) fn policy(&self) -> (Policy, u64) {
        let policy = self.policy.lock();
        (policy.clone(), self.epoch())
    }

    pub(crate) fn change_policy(&self, change: impl FnOnce(&mut Policy)) {
        let mut policy = self.policy.lock();
        let old = policy.settings.clone();
        change(&mut policy);
        self.epoch.fetch_add(1, Ordering::Release);
        let new = policy.settings.clone();
        drop(policy);
        if !Arc::ptr_eq(&old, &new) {
            hide_user_data(new.hide_user_data_from_log);
            self.system.adopt_settings(&new);
            self.configure_primary(new);
        }
    }

    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        self.busy_scripts.any()
    }

    pub(crate) fn send(&self, core: ShardId, body: Body) {
        self.system.send(core, Message(body));
    }

    /// Sends a delivery that is part of no round.
    pub(crate) fn deliver(&self, delivery: Delivery) {
        self.send(delivery.core(), Body::Deliver(vec![delivery]));
    }

    #[inline]
    pub(crate) fn has_trackers(&self) -> bool {
        self.tracking.clients.load(Ordering::Relaxed) > 0
    }

    /// The cards of all clients, oldest first.
    pub(crate) fn cards(&self) -> Vec<Arc<Card>> {
        self.clients.lock().cards.values().cloned().collect()
    }

    /// Takes a client off the roster.
    pub(crate) fn strike_off(&self, id: ClientId) {
        if let Some(card) = self.clients.lock().cards.remove(&id) {
            card.is_gone.store(true, Ordering::Relaxed);
        }
    }

    /// Has a client of any core closed. It is gone at once for all who look, and its core hears
    /// before it reads from it.
    pub(crate) fn disconnect(&self, client: ClientHandle) {
        self.strike_off(client.id);
        self.send(client.core, Body::Kill(client));
    }

    pub(crate) fn card(&self, id: ClientId) -> Option<Arc<Card>> {
        self.clients.lock().cards.get(&id).cloned()
    }
}
