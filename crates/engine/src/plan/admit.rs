//! Decides, once and before it is stamped, whether a request may run. The checks are in Redis's
//! order, so that a request with several faults gets the same error.

use slotwise_commands::{Error, Flags, Result};
use slotwise_resp::ArgRange;
use slotwise_store::UnixMillis;

use super::{Planned, Planner};
use crate::Core;
use crate::acl::Scene;
use crate::client::{Connection, Ending};
use crate::order::GateTurn;
use crate::pubsub::is_subscription;
use crate::registry::Entry;
use crate::transaction::is_exec;

impl Planner<'_> {
    /// The command to plan, or else what has become of the request.
    #[inline]
    pub(super) fn admit(
        &mut self,
        request: ArgRange,
    ) -> std::result::Result<&'static Entry, Planned> {
        let argv = self.round.batch.arguments.argv(request.clone());
        let commands = self.core.policy.commands;
        let client = &mut self.core[self.connection];
        let found = commands.resolve_after(client.last_command, argv);
        client.last_command = found.as_ref().ok().copied();
        let entry = match found {
            Ok(entry) => entry,
            Err(_) if is_http(argv.at(0)) => return Err(self.drop_http_request()),
            Err(error) => return Err(self.refuse(None, error)),
        };
        if let Err(error) = self.check(entry, request.clone()) {
            return Err(self.refuse(Some(entry), error));
        }
        if !self.core.gate.is_open() && !self.passes_closed_gate(entry) {
            return Err(Planned::NotYet);
        }
        if self.core.policy.view.is_some() {
            self.place(entry, request.clone())?;
        } else if self.core[self.connection].session.caller.is_on_core_port {
            self.place_on_core(entry, request.clone())?;
        }
        if self.core.shared.restrictions.any()
            && (!self
                .passes_restrictions(entry, request.clone())
                .map_err(|error| self.refuse(Some(entry), error))?
                || self.waits_for_migration(entry, request.clone()))
        {
            return Err(Planned::NotYet);
        }
        if self.core.policy.writes_paused_until > self.core.now
            && self.pause(entry, request.clone())
        {
            return Err(Planned::NotYet);
        }
        self.check_memory(entry, request).map_or(Ok(entry), Err)
    }

    #[inline]
    fn check(&mut self, entry: &Entry, request: ArgRange) -> Result<()> {
        let session = &self.core[self.connection].session;
        if !entry.accepts(request.len()) {
            return Err(Error::arity(entry.name));
        }
        if entry.flags.contains(Flags::PROTECTED) {
            self.check_debug_access()?;
        }
        if session.needs_auth(&self.core.policy.users) && !entry.flags.contains(Flags::NO_AUTH) {
            return Err(Error::new("NOAUTH Authentication required."));
        }
        if session.transaction.is_some() && entry.flags.contains(Flags::NO_MULTI) {
            return Err(Error::new("ERR Command not allowed inside a transaction"));
        }
        let is_confined = session.is_confined();
        if !self.core.policy.users.is_unchecked(session.caller.user) {
            self.check_rights(entry, request)?;
        }
        if is_confined
            && !is_subscription(entry)
            && !matches!(entry.name, "ping" | "quit" | "reset")
        {
            return Err(Error::text(format_args!(
                "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / \
                 RESET are allowed in this context",
                entry.name
            )));
        }
        if self.core.shared.is_busy() && !entry.flags.contains(Flags::ALLOW_BUSY) {
            return Err(self.core.shared.busy_scripts.error());
        }
        Ok(())
    }

    #[inline(never)]
    fn check_rights(&mut self, entry: &Entry, request: ArgRange) -> Result<()> {
        let session = &self.core[self.connection].session;
        let scene = if session.transaction.is_some() { Scene::Queueing } else { Scene::TopLevel };
        let (caller, argv) = (session.caller, self.round.batch.arguments.argv(request));
        self.core.authorize(&caller, entry, argv, scene)
    }

    #[cold]
    fn check_debug_access(&self) -> Result<()> {
        let is_local = self.core[self.connection].card.peer.is_local;
        self.core.policy.settings.enable_debug_command.allows(is_local).then_some(()).ok_or(Error::new(
            "ERR DEBUG command not allowed. If the enable-debug-command option is set to \"local\", \
             you can run it from a local connection, otherwise you need to set this option in the \
             configuration file, and then restart the server.",
        ))
    }

    /// A core plans behind a closed gate for a busy script's sake, and that may end in mid-run.
    #[cold]
    fn passes_closed_gate(&self, entry: &Entry) -> bool {
        self.core[self.connection].gate == GateTurn::Holding
            || entry.flags.contains(Flags::ALLOW_BUSY)
    }

    #[cold]
    pub fn refuse(&mut self, entry: Option<&Entry>, error: Error) -> Planned {
        if let Some(counters) = entry.and_then(|entry| self.core.stats().of(entry)) {
            counters.rejected.add(1);
        }
        if entry.is_some_and(is_exec) {
            self.refuse_exec(error);
        } else {
            self.session().transaction.iter_mut().for_each(|transaction| transaction.doom());
            self.answer_error(error);
        }
        Planned::Done
    }

    /// A web page can make a browser send a request here, whose body would be read as commands.
    #[cold]
    fn drop_http_request(&mut self) -> Planned {
        let address = &self.core[self.connection].card.peer.address;
        log::warn!("Closing client {address}: it sent HTTP, perhaps from a hostile web page");
        self.core.end(self.connection, Ending::Now);
        Planned::Last
    }

    /// Parks the client, if CLIENT PAUSE holds this command back.
    #[cold]
    fn pause(&mut self, entry: &Entry, request: ArgRange) -> bool {
        let writes = self.unit_of(entry, request).any(|entry, argv| {
            entry.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
                && !self.core.scripts.declares_no_writes(entry, argv)
        });
        let until = match writes {
            true => self.core.policy.writes_paused_until,
            false => self.core.policy.all_paused_until,
        };
        // A replica's acknowledgements are what a pause is often for.
        let waits = until > self.core.now && !self.core[self.connection].card.standing.is_replica();
        if waits {
            self.pause_until(until);
        }
        waits
    }

    /// Parks the client. Its command is judged again at `until`.
    pub fn pause_until(&mut self, until: UnixMillis) {
        self.core[self.connection].paused = true;
        self.core.set_alarm(self.connection, until);
    }
}

fn is_http(name: &[u8]) -> bool {
    name.eq_ignore_ascii_case(b"post") || name.eq_ignore_ascii_case(b"host:")
}

impl Core {
    pub(crate) fn resume_if_paused(&mut self, connection: Connection) {
        if std::mem::take(&mut self[connection].paused) {
            self.set_alarm(connection, UnixMillis::NEVER);
            self.queue_if_plannable(connection);
        }
    }

    /// The policy is about to change, so each command that CLIENT PAUSE holds is judged again.
    /// Whatever else parks a client does so for a moment at a time.
    pub(crate) fn recheck_paused_clients(&mut self) {
        if self.policy.writes_paused_until <= self.now {
            return;
        }
        let alarms: Vec<_> = self.alarms.iter().copied().collect();
        alarms.into_iter().for_each(|(_, connection)| self.resume_if_paused(connection));
    }
}
