//! The process around the cores: a virtual clock, their inboxes, and the order that they report.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};
use std::sync::{self, Arc, OnceLock};

use parking_lot::Mutex;
use slotwise_config::Settings;
use slotwise_engine::{Core, Identity, Message, Peer, Shared, Snapshot, SocketId, System};
use slotwise_store::{ShardId, UnixMillis};

use crate::files::Files;
use crate::world::World;

/// Microseconds since the Unix epoch. No two events have the same, so they also give the order.
pub type Moment = i64;

pub const MILLISECOND: Moment = 1000;
const START: Moment = 1_800_000_000_000_000;

thread_local! {
    /// The world that may interrupt a core between two commands, as other threads would.
    pub static INTERRUPTER: RefCell<Weak<World>> = const { RefCell::new(Weak::new()) };
}

/// The engine's claim that a client's first `commands` are in the order, and run at time `now`.
pub struct Place {
    pub client: usize,
    pub commands: usize,
    pub now: UnixMillis,
    pub reported: Moment,
}

pub struct Host {
    clock: AtomicI64,
    /// How much time passes whenever the engine times a command.
    pub command_time: AtomicI64,
    /// For each core, the messages on their way to it, and when each was sent.
    pub inboxes: Vec<Mutex<VecDeque<(Moment, Message)>>>,
    pub order: Mutex<Vec<Place>>,
    pub files: Files,
    pub is_keeper_woken: AtomicBool,
    pub database_ceiling: AtomicUsize,
    shared: OnceLock<sync::Weak<Shared>>,
    identity: Identity,
}

impl Host {
    /// Starts a server.
    pub fn start(settings: Settings, shards: usize, seed: u64) -> (Arc<Self>, Vec<Core>) {
        let inboxes = (0..shards).map(|_| Mutex::default()).collect();
        let host = Arc::new(Self {
            clock: START.into(),
            command_time: 0.into(),
            inboxes,
            order: Mutex::default(),
            files: Files::default(),
            is_keeper_woken: false.into(),
            database_ceiling: usize::MAX.into(),
            shared: OnceLock::new(),
            identity: Identity::default(),
        });
        let shared = Shared::new(Settings { save: Vec::new(), ..settings }, shards, host.clone());
        host.shared.get_or_init(|| Arc::downgrade(&shared));
        let core = |id| Core::new(shared.clone(), ShardId::new(id), seed ^ id as u64);
        (host, (0..shards).map(core).collect())
    }

    pub fn shared(&self) -> Arc<Shared> {
        self.shared.get().and_then(sync::Weak::upgrade).expect("the cores are there")
    }

    /// The moment of a new event.
    pub fn moment(&self) -> Moment {
        self.clock.fetch_add(1, Relaxed) + 1
    }

    pub fn advance_to(&self, moment: Moment) {
        self.clock.fetch_max(moment, Relaxed);
    }
}

pub fn local_peer() -> Peer {
    Peer { is_local: true, ..Peer::default() }
}

pub fn moment_of(time: UnixMillis) -> Moment {
    time.0.saturating_mul(MILLISECOND)
}

impl System for Host {
    fn unix_micros(&self) -> i64 {
        self.clock.load(Relaxed)
    }

    fn nanos(&self) -> u64 {
        if let Some(world) = INTERRUPTER.with_borrow(Weak::upgrade) {
            world.interrupt();
        }
        self.clock.fetch_add(self.command_time.load(Relaxed), Relaxed);
        (self.unix_micros() - START) as u64 * 1000
    }

    fn sleep(&self, duration: std::time::Duration) {
        self.files.step();
        self.clock.fetch_add(duration.as_micros() as i64, Relaxed);
    }

    fn send(&self, shard: ShardId, message: Message) {
        self.inboxes[shard.index()].lock().push_back((self.unix_micros(), message));
    }

    fn ordered(&self, socket: SocketId, commands: u64, now: UnixMillis) {
        let (commands, reported) = (commands as usize, self.unix_micros());
        self.order.lock().push(Place { client: socket.0, commands, now, reported });
    }

    fn wake_keeper(&self) {
        self.is_keeper_woken.store(true, Relaxed);
    }

    fn write_snapshot(&self, snapshot: Snapshot, path: PathBuf, _: &Settings) {
        self.files.begin(snapshot, path, self.now());
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(io::Cursor::new(self.files.read(path)?)))
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn database_ceiling(&self) -> usize {
        self.database_ceiling.load(Relaxed)
    }

    fn shut_down(&self) {
        panic!("no simulated client sends SHUTDOWN");
    }
}
