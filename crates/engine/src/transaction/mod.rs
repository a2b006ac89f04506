//! MULTI and EXEC.
//!
//! A block of commands that can run anywhere, with no watch, is planned as ordinary tasks of one
//! unit: the round's stamps make it atomic, with no loan. Any other block is one task, which
//! borrows all the shards that it needs.

mod watch;

use slotwise_commands::prelude::*;
use slotwise_resp::{ArgRange, Arguments};
use slotwise_store::Slot;
pub(crate) use watch::{WatchedKeys, Watches};

use crate::Core;
use crate::acl::Scene;
use crate::client::{Client, Connection};
use crate::exec::{Exec, Local};
use crate::plan::{Footprint, Planned, Planner};
use crate::registry::{Declaration, Entry, Handler, declare};
use crate::slots::Placement;

pub(crate) const FAMILY: Family<Handler> =
    Family { group: Group::TRANSACTIONS, commands: &[&[MULTI, EXEC, DISCARD], watch::COMMANDS] };

/// What the spare transaction's buffers keep.
const KEPT_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Transaction {
    arguments: Arguments,
    commands: Vec<(&'static Entry, ArgRange)>,
    /// A command was refused, so EXEC will be.
    is_doomed: bool,
}

impl Transaction {
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.arguments.size() + size_of_val(&self.commands[..])
    }

    pub fn push(&mut self, entry: &'static Entry, argv: Argv<'_>) {
        if !self.is_doomed {
            self.commands.push((entry, self.arguments.extend(argv)));
        }
    }

    pub fn doom(&mut self) {
        self.is_doomed = true;
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static Entry, Argv<'_>)> + Clone {
        self.commands.iter().map(|(entry, queued)| (*entry, self.arguments.argv(queued.clone())))
    }

    fn handlers(&self) -> impl Iterator<Item = Handler> {
        self.commands.iter().filter_map(|(entry, _)| entry.handler)
    }
}

pub(crate) fn is_exec(entry: &Entry) -> bool {
    entry.name == EXEC.name
}

impl Client {
    /// For a command that runs before its client plans another: whether EXEC runs it.
    pub(crate) fn is_running_exec(&self) -> bool {
        self.last_command.is_some_and(is_exec)
    }
}

/// Whether a command runs at once even in a transaction.
pub(crate) fn is_never_queued(entry: &Entry) -> bool {
    matches!(entry.name, "multi" | "exec" | "discard" | "watch" | "quit" | "reset")
}

impl Core {
    pub(crate) fn discard_transaction(&mut self, connection: Connection) {
        self.unwatch_all(connection);
        if let Some(transaction) = self[connection].session.transaction.take() {
            self.recycle(transaction);
        }
    }

    fn recycle(&mut self, mut transaction: Box<Transaction>) {
        transaction.arguments.clear(KEPT_BYTES);
        transaction.commands.clear();
        transaction.commands.shrink_to(KEPT_BYTES / size_of::<(&Entry, ArgRange)>());
        transaction.is_doomed = false;
        self.spare_transaction = Some(transaction);
    }
}

impl Planner<'_> {
    /// Queues a command or plans EXEC. Gives `None` for what is to be planned as usual.
    #[inline(always)]
    pub fn plan_in_transaction(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
    ) -> Option<Planned> {
        self.session().transaction.as_ref()?;
        self.queue_or_exec(entry, request)
    }

    fn queue_or_exec(&mut self, entry: &'static Entry, request: ArgRange) -> Option<Planned> {
        let transaction = self.core[self.connection].session.transaction.as_mut()?;
        if is_never_queued(entry) {
            return is_exec(entry).then(|| self.plan_exec(entry, request));
        }
        if self.round.placement.is_some_and(Placement::is_open) {
            return Some(self.plan_in_open_slot(entry, request, true));
        }
        transaction.push(entry, self.round.batch.arguments.argv(request));
        self.answer(|reply| reply.raw(b"+QUEUED\r\n"));
        Some(Planned::Done)
    }

    fn plan_exec(&mut self, entry: &'static Entry, request: ArgRange) -> Planned {
        let (users, session) = (&self.core.policy.users, &self.core[self.connection].session);
        // The rules may have changed since. A command that is refused now gets its error in `exec`.
        let user = session.caller.user;
        let is_allowed = users.is_unchecked(user)
            || (session.transaction.iter().flat_map(|transaction| transaction.iter()))
                .all(|(entry, argv)| users.check(user, entry, argv).is_ok());
        // Monitors see a block's commands as EXEC runs them.
        let is_monitored = self.core.shared.is_monitored();
        let (is_slot_open, session) = (self.is_slot_open(), self.session());
        let is_watching = !session.watched.is_empty();
        let plain = session.transaction.take_if(|transaction| {
            !is_watching
                && !is_slot_open
                && !is_monitored
                && is_allowed
                && !transaction.is_doomed
                && transaction.handlers().all(Handler::is_portable)
        });
        if let Some(transaction) = plain {
            let started = self.core.shared.system.nanos();
            self.plan_as_tasks(&transaction);
            self.core.recycle(transaction);
            let nanos = self.core.shared.system.nanos().saturating_sub(started);
            let client = self.session().caller.client.id;
            self.core.count_call(entry, self.round.batch.arguments.argv(request), client, nanos);
            return Planned::Done;
        }
        let (map, session) = (self.core.shared.map, &self.core[self.connection].session);
        let (mut footprint, mut needs_gate) = (Footprint::default(), false);
        session.watched.iter().for_each(|(_, key)| footprint.shards.insert(map.shard_of(key)));
        for transaction in session.transaction.iter() {
            for (entry, argv) in transaction.iter() {
                let written = &mut self.round.written;
                let needed = match entry.handler.is_some_and(Handler::is_portable) {
                    true => Footprint::of(entry, argv, self.core, |slot: Slot| written.push(slot)),
                    false => Footprint::all(map),
                };
                footprint.shards.add_all(needed.shards);
                needs_gate |= matches!(entry.handler, Some(Handler::Exclusive(_)));
            }
        }
        self.plan_alone(entry, request, footprint, needs_gate)
    }

    fn plan_as_tasks(&mut self, transaction: &Transaction) {
        if !self.muted {
            self.round.add_answer(|reply| reply.array(transaction.len()));
        }
        let caller = self.session().caller;
        for (entry, argv) in transaction.iter() {
            let request = self.round.batch.arguments.extend(argv);
            self.route(entry, request, caller, false);
        }
    }

    /// Ends the transaction, since EXEC itself was refused with `error`.
    pub fn refuse_exec(&mut self, error: Error) {
        let Error::Reply(reason) = error else { return };
        let reason = reason.strip_prefix(b"ERR ").unwrap_or(&reason);
        self.answer_error(Error::concat(&[
            b"EXECABORT Transaction discarded because of: ",
            reason,
        ]));
        self.core.discard_transaction(self.connection);
        self.add_errands();
    }
}

impl Exec<'_> {
    /// Drops the caller's transaction and watches, whose shards are held, instead of an EXEC.
    pub fn abandon_transaction(&mut self) {
        self.end_watches();
        self.session().unit_done(None);
        if let Some(transaction) = self.session().transaction.take() {
            self.core.recycle(transaction);
        }
    }
}

const MULTI: Declaration = declare("multi", 1, Handler::Local(multi))
    .flags(NOSCRIPT | LOADING | STALE | FAST | ALLOW_BUSY)
    .docs("1.2.0", "", "Starts queueing commands, for EXEC to run as one.");

fn multi(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if local.session().transaction.is_some() {
        return Err(Error::new("ERR MULTI calls can not be nested"));
    }
    local.session().transaction = Some(local.core.spare_transaction.take().unwrap_or_default());
    reply.ok();
    Ok(())
}

const DISCARD: Declaration = declare("discard", 1, Handler::Local(discard))
    .flags(NOSCRIPT | LOADING | STALE | FAST | ALLOW_BUSY)
    .docs("2.0.0", "", "Drops the queued commands and all watches.");

fn discard(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if local.session().transaction.is_none() {
        return Err(Error::new("ERR DISCARD without MULTI"));
    }
    local.core.discard_transaction(local.connection());
    reply.ok();
    Ok(())
}

const EXEC: Declaration = declare("exec", 1, Handler::Alone(exec))
    .flags(NOSCRIPT | LOADING | STALE | SKIP_SLOWLOG)
    .docs("1.2.0", "", "Runs the queued commands as one, unless a watched key has changed.");

fn exec(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let transaction =
        exec.session().transaction.take().ok_or(Error::new("ERR EXEC without MULTI"))?;
    let is_tripped = exec.end_watches();
    let mut outcome = Ok(());
    if transaction.is_doomed {
        outcome = Err(Error::new("EXECABORT Transaction discarded because of previous errors."));
    } else if is_tripped {
        reply.null_array();
    } else {
        reply.array(transaction.len());
        for (entry, argv) in transaction.iter() {
            if exec.is_allowed(entry, argv, Scene::Exec, reply) {
                exec.call(entry, argv, reply);
            }
            exec.session().caller = exec.caller;
        }
    }
    exec.session().unit_done(None);
    exec.core.recycle(transaction);
    outcome
}
