//! The server as a running script sees it.

use std::sync::Arc;
use std::time::Duration;

use slotwise_commands::Flags;
use slotwise_resp::{Argv, Reply};
use slotwise_script::{BadCommand, Host, LogLevel, MAX_LOAD_TIME, Propagation};

use super::Kind;
use super::busy::BusyScript;
use super::reach::Fence;
use crate::acl::Scene;
use crate::eviction::OUT_OF_MEMORY;
use crate::exec::Exec;
use crate::registry::{Entry, Registry};
use crate::restrictions::DATABASE_FULL;
use crate::slots::Confinement;

const KILLED: &str = "Script killed by user with SCRIPT KILL...";

/// A call of a script or function.
pub(super) struct Job<'a> {
    pub kind: Kind,
    /// A digest, or a function's name.
    pub name: &'a [u8],
    /// The command that runs it, and the arguments of that.
    pub command: &'static str,
    pub given: Argv<'a>,
    pub read_only: bool,
    pub allows_stale: bool,
    /// Whether its first write must be one that adds nothing.
    pub out_of_memory: bool,
    /// Absent if it may touch any key.
    pub fence: Option<Fence<'a>>,
    pub confinement: Confinement,
}

pub(super) struct Run<'a, 'e> {
    exec: &'a mut Exec<'e>,
    /// Absent while a library loads, which can call nothing.
    job: Option<Job<'a>>,
    /// On the clock of `System::nanos`.
    started: u64,
    has_written: bool,
    /// Present once it has passed `busy-reply-threshold`.
    busy: Option<Arc<BusyScript>>,
}

fn resolve(
    commands: &Registry,
    command: Argv<'_>,
) -> Result<&'static Entry, (BadCommand, Option<&'static Entry>)> {
    let entry = commands.resolve(command).map_err(|_| (BadCommand::Unknown, None))?;
    entry.accepts(command.len()).then_some(entry).ok_or((BadCommand::WrongArity, Some(entry)))
}

impl<'a, 'e> Run<'a, 'e> {
    pub fn new(exec: &'a mut Exec<'e>, job: Option<Job<'a>>) -> Self {
        let started = exec.core.shared.system.nanos();
        Self { exec, job, started, has_written: false, busy: None }
    }

    /// Decides whether the script may run this command, and notes a write.
    fn admit(&mut self, entry: &Entry, command: Argv<'_>) -> Result<(), String> {
        let job = self.job.as_mut().filter(|_| !entry.flags.contains(Flags::NOSCRIPT));
        let job = job.ok_or("ERR This Redis command is not allowed from script")?;
        if job.read_only && entry.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE) {
            return Err("ERR Write commands are not allowed from read-only scripts.".into());
        }
        if let Some(error) = self.exec.role_error_in_script(entry.flags, job.allows_stale) {
            return Err(error.into());
        }
        self.exec.check_slot_in_script((entry, command), &mut job.confinement)?;
        if job.fence.as_mut().is_some_and(|fence| !fence.admits(entry, command)) {
            return Err("ERR Script attempted to access a key that it did not declare, \
                        and lua-declared-keys-only is set"
                .into());
        }
        if !self.has_written && entry.flags.contains(Flags::DENYOOM) {
            if job.out_of_memory {
                return Err(OUT_OF_MEMORY.into());
            }
            if self.exec.core.shared.restrictions.is_a_database_full() {
                return Err(DATABASE_FULL.into());
            }
        }
        if entry.flags.contains(Flags::WRITE) && !self.has_written {
            self.exec.core.disk_error().map_or(Ok(()), Err)?;
            self.exec.core.replicas_error().map_or(Ok(()), Err)?;
            if self.busy.as_ref().is_some_and(|busy| !busy.begin_writing()) {
                return Err(format!("ERR {KILLED}"));
            }
            self.has_written = true;
        }
        Ok(())
    }

    #[cold]
    fn refuse(&self, entry: Option<&Entry>, message: &str, reply: &mut Reply) {
        self.exec.core.stats().count_refusal(entry, message.as_bytes());
        reply.error(message);
    }
}

impl Drop for Run<'_, '_> {
    fn drop(&mut self) {
        self.exec.bench.scribe.left_out = Propagation::empty();
        if let Some(busy) = self.busy.take() {
            self.exec.core.shared.busy_scripts.remove(&busy);
        }
    }
}

impl Host for Run<'_, '_> {
    fn call(&mut self, command: Argv<'_>, reply: &mut Reply) {
        let entry = match resolve(self.exec.core.policy.commands, command) {
            Ok(entry) => entry,
            Err((BadCommand::Unknown, entry)) => {
                return self.refuse(entry, "ERR Unknown Redis command called from script", reply);
            }
            Err((BadCommand::WrongArity, entry)) => {
                let message = "ERR Wrong number of args calling Redis command from script";
                return self.refuse(entry, message, reply);
            }
        };
        let job = self.job.as_ref().filter(|_| !entry.flags.contains(Flags::NOSCRIPT));
        if job.is_some_and(|job| {
            !self.exec.is_allowed(entry, command, Scene::Script(job.command), reply)
        }) {
            return;
        }
        if let Err(message) = self.admit(entry, command) {
            return self.refuse(Some(entry), &message, reply);
        }
        self.exec.caller.protocol = reply.protocol;
        self.exec.in_script = true;
        self.exec.call(entry, command, reply);
        self.exec.in_script = false;
    }

    fn permits(&mut self, command: Argv<'_>) -> Result<bool, BadCommand> {
        let policy = &self.exec.core.policy;
        let entry = resolve(policy.commands, command).map_err(|(fault, _)| fault)?;
        Ok(policy.users.check(self.exec.caller.user, entry, command).is_ok())
    }

    fn set_propagation(&mut self, propagation: Propagation) {
        self.exec.bench.scribe.left_out = !propagation;
    }

    fn log(&mut self, level: LogLevel, message: &[u8]) {
        let level = match level {
            LogLevel::Debug => log::Level::Trace,
            LogLevel::Verbose => log::Level::Debug,
            LogLevel::Notice => log::Level::Info,
            LogLevel::Warning => log::Level::Warn,
        };
        log::log!(level, "{}", String::from_utf8_lossy(message));
    }

    fn clock(&mut self) -> Duration {
        Duration::from_nanos(self.exec.core.shared.system.nanos())
    }

    fn tick(&mut self) -> Result<(), &'static str> {
        let core = &mut *self.exec.core;
        let millis = core.shared.system.nanos().saturating_sub(self.started) / 1_000_000;
        let Some(job) = &self.job else {
            let is_late = Duration::from_millis(millis) > MAX_LOAD_TIME;
            return if is_late { Err("FUNCTION LOAD timeout") } else { Ok(()) };
        };
        if self.busy.is_none() && (1..=millis).contains(&core.policy.settings.busy_reply_threshold)
        {
            self.busy = Some(core.shared.busy_scripts.add(job, self.started, self.has_written));
        }
        let Some(busy) = &self.busy else { return Ok(()) };
        // Only commands that need no shard are admitted now, so nothing else runs in here.
        self.exec.io.pump(core);
        if busy.is_killed() { Err(KILLED) } else { Ok(()) }
    }
}
