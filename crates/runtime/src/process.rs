//! The process, as the engine sees it.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::Thread;
use std::time::{Duration, SystemTime};

use crossbeam_utils::CachePadded;

use slotwise_config::Settings;
use slotwise_engine::{Chunks, CorePorts, Identity, Message, Shipment, Snapshot, System, Usage};
use slotwise_store::{Garbage, ShardId};
use socket2::Socket;

use crate::control::Control;
use crate::lazy_free::LazyFree;
use crate::mailbox::{Mail, Mailbox};
use crate::service::{Freeze, Service, cpu_time, crash};
use crate::tls::{Door, Greeted};
use crate::{allocator, cgroup, descriptors, facts, files, snapshot_file};

pub(crate) struct Process {
    pub mailboxes: Vec<CachePadded<Mailbox>>,
    pub identity: Identity,
    pub core_ports: CorePorts,
    pub clock: quanta::Clock,
    pub lazy_free: LazyFree,
    pub control: Control,
    pub door: Door,
    pub service: Service,
    /// The AOF's thread.
    pub keeper: OnceLock<Thread>,
    /// Closing it ends the main thread's wait for signals.
    pub signals: signal_hook::iterator::Handle,
}

impl Process {
    /// Gives a new connection to the core whose port it came to, or else to that with the fewest.
    pub fn assign(&self, socket: Socket, tls: Option<Box<Greeted>>) {
        let own = || self.core_ports.core_at(socket.local_addr().ok()?.as_socket()?.port());
        let own =
            self.core_ports.are_any().then(own).flatten().map(|id| &self.mailboxes[id.index()]);
        let emptiest = || self.mailboxes.iter().min_by_key(|core| core.connections.load(Relaxed));
        let mailbox = own.or_else(emptiest).expect("there is a core");
        mailbox.connections.fetch_add(1, Relaxed);
        mailbox.send(Mail::Accepted(socket, tls));
    }
}

impl System for Process {
    fn unix_micros(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
    }

    fn nanos(&self) -> u64 {
        self.clock.delta_as_nanos(0, self.clock.raw())
    }

    fn busy_time(&self, core: ShardId) -> Duration {
        cpu_time::of(core)
    }

    fn freeze(&self, duration: Duration) {
        Freeze::all(self, duration);
    }

    fn segfault(&self) {
        crash::segfault();
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }

    fn send(&self, shard: ShardId, message: Message) {
        self.mailboxes[shard.index()].send(Mail::Message(message));
    }

    fn wake_keeper(&self) {
        self.keeper.get().inspect(|thread| thread.unpark());
    }

    fn discard(&self, garbage: Garbage) {
        self.lazy_free.discard(garbage);
    }

    fn reconfigure(
        &self,
        old: &Settings,
        new: &Settings,
        named: &[&'static str],
    ) -> Result<(), (&'static str, String)> {
        let tls = self.door.prepare(old, new, named, &self.control)?;
        self.service.check(old, new)?;
        if new.maxclients > old.maxclients {
            let fit = descriptors::make_room_for(new.maxclients, self.mailboxes.len());
            if fit < new.maxclients {
                let reason =
                    "The operating system is not able to handle the specified number of clients";
                return Err(("maxclients", format!("{reason}, try with {fit}")));
            }
        }
        if new.dir != old.dir {
            std::env::set_current_dir(&new.dir).map_err(|error| ("dir", error.to_string()))?;
        }
        self.door.apply(tls);
        Ok(())
    }

    fn adopt_settings(&self, settings: &Settings) {
        self.service.adopt(settings);
    }

    fn rewrite_settings(&self, settings: &Settings) -> Option<io::Result<()>> {
        self.identity.settings_file.as_ref().map(|file| files::rewrite_settings(file, settings))
    }

    fn write_snapshot(&self, snapshot: Snapshot, path: PathBuf, settings: &Settings) {
        snapshot_file::write(&self.control, snapshot, path, settings);
    }

    fn replace_file(&self, path: &Path, text: &[u8]) -> io::Result<()> {
        files::replace(path, text)
    }

    fn find_directory(&self, path: &Path) -> Result<PathBuf, String> {
        path.canonicalize().map_err(|error| error.to_string())
    }

    fn ship(&self, shipment: Shipment) {
        self.control.spawn(|| crate::shipping::ship(shipment));
    }

    fn kept_shipping_connections(&self) -> usize {
        crate::shipping::kept_connections()
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(Box::new(File::open(path)?))
    }

    fn read_back(&self, path: &Path) -> io::Result<Chunks> {
        crate::read_back::read_back(path)
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn usage(&self) -> Usage {
        Usage { objects_to_free: self.lazy_free.pending(), ..facts::usage() }
    }

    fn memory_ceiling(&self) -> usize {
        facts::usage().system_memory.min(cgroup::memory_limit().unwrap_or(usize::MAX))
    }

    fn allocator_report(&self) -> Vec<u8> {
        allocator::report()
    }

    fn purge_allocator(&self) {
        allocator::purge();
    }

    fn set_allocator_cache(&self, is_on: bool) {
        allocator::set_cache(is_on);
    }

    fn shut_down(&self) {
        self.signals.close();
    }
}
