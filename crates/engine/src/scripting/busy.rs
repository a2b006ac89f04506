//! The scripts that have run past `busy-reply-threshold`. Narrow ones run side by side, so there
//! may be several. Any core can kill one, unless it has written.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

use parking_lot::Mutex;
use slotwise_commands::{Error, Result};
use slotwise_resp::{Arguments, Reply};

use super::Kind;
use super::host::Job;

/// A script leaves `RUNNING` once: by its first write or by a kill, whichever comes first.
const RUNNING: u8 = 0;
const WRITING: u8 = 1;
const KILLED: u8 = 2;

pub(super) struct BusyScript {
    kind: Kind,
    name: Vec<u8>,
    command: Arguments,
    started: u64,
    state: AtomicU8,
}

impl BusyScript {
    /// Returns whether it is in `state` now.
    fn enter(&self, state: u8) -> bool {
        self.state
            .compare_exchange(RUNNING, state, Relaxed, Relaxed)
            .err()
            .is_none_or(|old| old == state)
    }

    /// Returns false if it has been killed.
    pub fn begin_writing(&self) -> bool {
        self.enter(WRITING)
    }

    pub fn is_killed(&self) -> bool {
        self.state.load(Relaxed) == KILLED
    }
}

impl Kind {
    fn busy_error(self) -> Error {
        Error::new(match self {
            Self::Script => {
                "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
            }
            Self::Function => {
                "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
            }
        })
    }
}

#[derive(Default)]
pub(crate) struct BusyScripts {
    /// The length of `scripts`, which every request reads.
    count: AtomicUsize,
    scripts: Mutex<Vec<Arc<BusyScript>>>,
}

impl BusyScripts {
    #[inline]
    pub fn any(&self) -> bool {
        self.count.load(Relaxed) > 0
    }

    /// What a command gets while a script is busy.
    #[cold]
    pub fn error(&self) -> Error {
        self.scripts.lock().first().map_or(Kind::Script, |script| script.kind).busy_error()
    }

    pub(super) fn add(&self, job: &Job<'_>, started: u64, has_written: bool) -> Arc<BusyScript> {
        let kill = if job.kind == Kind::Script { "SCRIPT KILL" } else { "FUNCTION KILL" };
        let name = job.name.escape_ascii();
        log::warn!(
            "Script {name} is past busy-reply-threshold. {kill} ends it, unless it has written"
        );
        let script = Arc::new(BusyScript {
            kind: job.kind,
            name: job.name.into(),
            command: [job.command.as_bytes()].into_iter().chain(job.given.iter()).collect(),
            started,
            state: AtomicU8::new(if has_written { WRITING } else { RUNNING }),
        });
        let mut scripts = self.scripts.lock();
        scripts.push(script.clone());
        self.count.store(scripts.len(), Relaxed);
        script
    }

    pub(super) fn remove(&self, script: &Arc<BusyScript>) {
        let mut scripts = self.scripts.lock();
        scripts.retain(|other| !Arc::ptr_eq(other, script));
        self.count.store(scripts.len(), Relaxed);
    }

    /// Kills all of this kind that have not written. Fails if there is none.
    pub(super) fn kill(&self, kind: Kind) -> Result<()> {
        let scripts = self.scripts.lock();
        if scripts.iter().filter(|script| script.kind == kind && script.enter(KILLED)).count() > 0 {
            return Ok(());
        }
        Err(match scripts.iter().find(|script| script.state.load(Relaxed) != WRITING) {
            Some(other) => other.kind.busy_error(),
            None if scripts.is_empty() => Error::new("NOTBUSY No scripts in execution right now."),
            None => Error::new(
                "UNKILLABLE Sorry the script already executed write commands against the dataset. \
                 You can either wait the script termination or kill the server in a hard way using \
                 the SHUTDOWN NOSAVE command.",
            ),
        })
    }

    /// Writes what FUNCTION STATS shows of the function that has been busy longest.
    pub(super) fn describe_function(&self, now: u64, reply: &mut Reply) -> Result<()> {
        let scripts = self.scripts.lock();
        match scripts.iter().find(|script| script.kind == Kind::Function) {
            Some(function) => {
                reply.map(3);
                reply.bulk("name");
                reply.bulk(&function.name);
                reply.bulk("command");
                reply.bulks(function.command.all().iter());
                reply.bulk("duration_ms");
                reply.integer((now.saturating_sub(function.started) / 1_000_000) as i64);
            }
            None if scripts.is_empty() => reply.null(),
            None => return Err(Kind::Script.busy_error()),
        }
        Ok(())
    }
}
