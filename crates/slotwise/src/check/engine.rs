//! The real engine with one shard, on the calling thread. It has no socket and no file.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant, SystemTime};

use slotwise_config::{ClusterMode, Settings};
use slotwise_engine::{
    Access, Core, Failure, Identity, Io, Message, Replay, Shared, Snapshot, SocketId, System,
};
use slotwise_resp::Reply;
use slotwise_store::{ShardId, UnixMillis};

pub struct Engine {
    pub shared: Arc<Shared>,
    pub started_at: UnixMillis,
    core: Core,
    inbox: mpsc::Receiver<Message>,
}

impl Engine {
    /// It is in the state of loading, so nothing expires, is evicted or is saved.
    pub fn new(mut settings: Settings) -> io::Result<Self> {
        // It has no bus, checks nobody's rights, and writes a report rather than a log.
        (settings.cluster_enabled, settings.aclfile) = (ClusterMode::No, None);
        settings.hide_user_data_from_log = false;
        let access = Access::load(&settings, |_| Ok(io::empty())).map_err(io::Error::other)?;
        let (outbox, inbox) = mpsc::channel();
        let system =
            Arc::new(Alone { outbox, started: Instant::now(), identity: Identity::default() });
        let (started_at, shared) = (system.now(), Shared::new(settings, 1, system));
        shared.control_access(access);
        shared.begin_loading(0);
        let core = Core::new(shared.clone(), ShardId::FIRST, 0);
        Ok(Self { shared, started_at, core, inbox })
    }

    /// Runs the commands, and gives one failure for each that has failed.
    pub fn replay(&mut self, replay: Replay) -> Vec<Failure> {
        let (report, outcome) = mpsc::channel();
        self.shared.replay(replay, move |failures| _ = report.send(failures));
        loop {
            self.inbox.try_iter().for_each(|message| self.core.post(message));
            self.core.tick(&mut NoSockets);
            if let Ok(mut failures) = outcome.try_recv() {
                failures.dedup_by_key(|failure| failure.command);
                return failures;
            }
        }
    }

    /// Adds a function library, or says why it cannot be added.
    pub fn load_library(&mut self, source: &[u8]) -> Result<(), String> {
        let arguments = [&b"FUNCTION"[..], b"LOAD", source].into_iter().collect();
        let mut failures = self.replay(Replay { arguments, commands: vec![(0..3, 0)] });
        failures.pop().map_or(Ok(()), |failure| Err(failure.message))
    }
}

struct Alone {
    outbox: mpsc::Sender<Message>,
    started: Instant,
    identity: Identity,
}

impl System for Alone {
    fn unix_micros(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
    }

    fn nanos(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn sleep(&self, _: Duration) {}

    fn send(&self, _: ShardId, message: Message) {
        // It cannot fail while there is an engine to send anything.
        let _ = self.outbox.send(message);
    }

    fn write_snapshot(&self, snapshot: Snapshot, _: PathBuf, _: &Settings) {
        snapshot.end(Err(ErrorKind::Unsupported.into()));
    }

    fn open(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Err(ErrorKind::Unsupported.into())
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn shut_down(&self) {}
}

struct NoSockets;

impl Io for NoSockets {
    fn send(&mut self, _: SocketId, _: Reply) {}

    fn set_reading(&mut self, _: SocketId, _: bool) {}

    fn close(&mut self, _: SocketId) {}

    fn pump(&mut self, _: &mut Core) {}
}
