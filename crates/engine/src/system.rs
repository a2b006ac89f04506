//! What the engine needs from the world.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use slotwise_config::Settings;
use slotwise_resp::Reply;
use slotwise_store::{Garbage, MAX_PAGE_BYTES, ShardId, UnixMillis};

use crate::slots::{Fault, Receipt, Shipment};
use crate::{Chunks, Core, Message, Snapshot};

/// The process, as all cores see it.
pub trait System: Send + Sync {
    /// The wall clock, in microseconds since the Unix epoch.
    fn unix_micros(&self) -> i64;

    fn now(&self) -> UnixMillis {
        UnixMillis(self.unix_micros() / 1000)
    }

    /// A cheap steady clock, in nanoseconds. It is read once for each command.
    fn nanos(&self) -> u64;

    /// How long the core's thread has had a CPU.
    fn busy_time(&self, _core: ShardId) -> Duration {
        Duration::ZERO
    }

    /// Holds up the calling core, as while SAVE waits for the disk.
    fn sleep(&self, duration: Duration);

    /// For DEBUG SLEEP: like [`Self::sleep`], and the links to other servers fall silent too.
    fn freeze(&self, duration: Duration) {
        self.sleep(duration);
    }

    /// For DEBUG SEGFAULT.
    fn segfault(&self) {}

    /// Has `message` given to [`Core::post`] on the core that owns `shard`, which may be this
    /// one. Messages that are [`Message::is_ordered`] arrive in the order in which they were sent.
    fn send(&self, shard: ShardId, message: Message);

    /// Hears that a connection's first `commands` have their place in the order, and run at time
    /// `now`. The simulator checks this account against what clients see.
    fn ordered(&self, _socket: SocketId, _commands: u64, _now: UnixMillis) {}

    /// The journal has something new for [`crate::Shared::take_journal`]. This must not block.
    fn wake_keeper(&self) {}

    /// Drops something large away from the serving cores.
    fn discard(&self, _garbage: Garbage) {}

    /// Carries out the part of a CONFIG SET that concerns the process. An error gives the name of
    /// the setting at fault and the reason, and means that nothing changed. `named` has the
    /// settings that were given, whether or not their values are new.
    fn reconfigure(
        &self,
        _old: &Settings,
        _new: &Settings,
        _named: &[&'static str],
    ) -> Result<(), (&'static str, String)> {
        Ok(())
    }

    /// Hears that the settings have changed, by CONFIG SET or with the server's role.
    fn adopt_settings(&self, _settings: &Settings) {}

    /// Writes the settings into the file that they came from, or gives `None` if there is none.
    fn rewrite_settings(&self, _settings: &Settings) -> Option<io::Result<()>> {
        None
    }

    /// Has the snapshot written in the background, to replace the file at `path` in one step, and
    /// then ends it.
    fn write_snapshot(&self, snapshot: Snapshot, path: PathBuf, settings: &Settings);

    /// Has MIGRATE's requests taken to another server in the background, and then reports.
    fn ship(&self, shipment: Shipment) {
        (shipment.report)(Receipt { replies: Vec::new(), fault: Some(Fault::Writing) });
    }

    /// How many idle connections are kept for that.
    fn kept_shipping_connections(&self) -> usize {
        0
    }

    /// Replaces a file in one step, for ACL SAVE.
    fn replace_file(&self, _path: &Path, _text: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The absolute path of a directory, for CONFIG SET `dir`, or why there is none.
    fn find_directory(&self, path: &Path) -> Result<PathBuf, String> {
        Ok(path.into())
    }

    /// Opens a file for DEBUG RELOAD or ACL LOAD, which read it on a serving core.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>>;

    /// Removes a file that [`Self::write_snapshot`] has made, and gives its bytes without blocking.
    fn read_back(&self, _path: &Path) -> io::Result<Chunks> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn identity(&self) -> &Identity;

    fn usage(&self) -> Usage {
        Usage::default()
    }

    /// The allocator's own statistics, as text.
    fn allocator_report(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Has the allocator give its free pages to the kernel.
    fn purge_allocator(&self) {}

    /// Turns this thread's allocator cache on or off. With it, what is freed is handed out next.
    fn set_allocator_cache(&self, _is_on: bool) {}

    /// The most memory that the process may have, of which `maxmemory` can be a share.
    fn memory_ceiling(&self) -> usize {
        self.usage().system_memory
    }

    /// The size of one database's pages on one shard at which no more data is let in. The rest is
    /// for commands that are under way, and for those that only move keys.
    fn database_ceiling(&self) -> usize {
        MAX_PAGE_BYTES - (2 << 30)
    }

    /// Ends the process.
    fn shut_down(&self);
}

/// What INFO says about the process.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    pub os: String,
    pub host_name: String,
    pub process_id: u32,
    /// Forty random hexadecimal digits.
    pub run_id: String,
    /// The service manager that it reports to, or `no`.
    pub supervisor: &'static str,
    pub executable: PathBuf,
    pub settings_file: Option<PathBuf>,
}

/// What the process uses just now. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// What the allocator has handed out. The shards' slabs come from the kernel instead.
    pub allocated: usize,
    /// The allocator's pages that are in use, wholly or in part.
    pub active: usize,
    /// Those, its free pages that are still resident, and its own records.
    pub held: usize,
    pub resident: usize,
    pub system_memory: usize,
    /// The `objects` of the garbage that is not yet dropped.
    pub objects_to_free: usize,
    pub user_time: Duration,
    pub system_time: Duration,
}

impl Usage {
    pub(crate) fn allocator_waste(&self) -> usize {
        self.active.saturating_sub(self.allocated)
    }
}

/// The runtime's name for a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SocketId(pub usize);

/// The two ends of a connection.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    /// As CLIENT LIST shows them: `host:port`, or `path:0` for a Unix socket.
    pub address: String,
    pub local_address: String,
    pub descriptor: i32,
    pub is_unix: bool,
    /// Whether it comes from loopback or a Unix socket.
    pub is_local: bool,
    /// The core whose own port it came to.
    pub core: Option<ShardId>,
    pub is_tls: bool,
    /// The user that its TLS certificate names, under `tls-auth-clients-user`.
    pub certificate_user: Option<String>,
}

/// One core's sockets.
pub trait Io {
    /// Sends all of `output`, reporting through [`Core::sent`] and [`Core::send_finished`]. A
    /// socket has one send at a time.
    fn send(&mut self, socket: SocketId, output: Reply);

    /// Stops or resumes reading.
    fn set_reading(&mut self, socket: SocketId, reading: bool);

    /// Closes the socket. The core has forgotten the connection, and must hear no more of it.
    fn close(&mut self, socket: SocketId);

    /// Gives `core` the input and messages that have arrived, then calls [`Core::tick`], without
    /// waiting. A long script calls this so that the server still answers.
    fn pump(&mut self, core: &mut Core);
}
