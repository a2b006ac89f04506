//! The process around the cores: mailboxes that work as the runtime's do, and count.

use std::cell::{Cell, RefCell};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use slotwise_config::Settings;
use slotwise_engine::{Identity, Message, Snapshot, System};
use slotwise_store::{Garbage, ShardId, UnixMillis};

use crate::cpus::{self, Nanos};
use crate::{callgrind, costs};

/// The wall clock when virtual time begins.
const START: UnixMillis = UnixMillis(1_800_000_000_000);

#[derive(Default)]
pub struct Mailbox {
    pub messages: Vec<Message>,
    pub has_mail: bool,
    /// Whether the next sender must wake its CPU.
    pub is_asleep: bool,
}

thread_local! {
    /// One for each core, and then that of the AOF's keeper.
    pub static MAILBOXES: RefCell<Vec<Mailbox>> = const { RefCell::new(Vec::new()) };
    pub static MESSAGES: Cell<u64> = const { Cell::new(0) };
    pub static WAKE_UPS: Cell<u64> = const { Cell::new(0) };
}

pub fn virtual_time(time: UnixMillis) -> Nanos {
    (time.since(START).max(0) as Nanos).saturating_mul(1_000_000)
}

/// Sleeps until `due`, unless there is mail or some comes.
pub fn sleep(cpu: usize, due: Nanos) {
    if due > cpus::now() && !MAILBOXES.with_borrow(|all| all[cpu].has_mail) {
        cpus::wait_until(due.saturating_add(costs::WAKE));
    }
}

fn notify(cpu: usize, message: Option<Message>) {
    MAILBOXES.with_borrow_mut(|all| {
        all[cpu].messages.extend(message);
        all[cpu].has_mail = true;
        if std::mem::take(&mut all[cpu].is_asleep) {
            WAKE_UPS.set(WAKE_UPS.get() + 1);
            cpus::spend(costs::RING_BELL);
            cpus::wake(cpu, cpus::now() + costs::WAKE);
        }
    });
}

pub struct Host {
    shards: usize,
    identity: Identity,
}

impl Host {
    pub fn new(shards: usize) -> Self {
        MAILBOXES.set((0..=shards).map(|_| Mailbox::default()).collect());
        Self { shards, identity: Identity::default() }
    }
}

impl System for Host {
    fn unix_micros(&self) -> i64 {
        START.0 * 1000 + (cpus::now() / 1000) as i64
    }

    /// The engine calls this between commands, with shards out of their docks and no lock held.
    fn nanos(&self) -> u64 {
        if cpus::spend(costs::RUN) {
            callgrind::toggled(cpus::give_way);
        }
        cpus::now()
    }

    fn sleep(&self, duration: Duration) {
        cpus::spend(duration.as_nanos() as Nanos);
    }

    fn send(&self, shard: ShardId, message: Message) {
        callgrind::toggled(|| {
            MESSAGES.set(MESSAGES.get() + 1);
            cpus::spend(costs::MESSAGE);
            notify(shard.index(), Some(message));
        });
    }

    fn wake_keeper(&self) {
        callgrind::toggled(|| notify(self.shards, None));
    }

    fn discard(&self, garbage: Garbage) {
        callgrind::toggled(|| drop(garbage));
    }

    fn write_snapshot(&self, _: Snapshot, _: PathBuf, _: &Settings) {}

    fn open(&self, _: &Path) -> io::Result<Box<dyn Read>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn shut_down(&self) {}
}
