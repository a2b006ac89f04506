//! Turns clients' input into the tasks of a round.
//!
//! A client's commands in one round are its *run*. A reply that needs no shard goes straight to
//! the output while the run is empty, so it waits for no other client.

mod admit;
mod errand;
mod route;
mod unit;

use bytes::{Buf, BytesMut};
pub(crate) use errand::Errand;
pub(crate) use route::{Footprint, may_ready};
use slotwise_commands::{Error, Flags};
use slotwise_resp::{ArgRange, Limits, Reply};
pub(crate) use unit::Unit;

use crate::Core;
use crate::client::{Connection, Ending, Session};
use crate::exec::Local;
use crate::order::GateTurn;
use crate::pubsub::is_subscription;
use crate::registry::{Entry, Handler, LocalFn};
use crate::round::Round;

/// A round takes this many commands from one client, so that a flood starves nobody.
pub(crate) const MAX_RUN: usize = 512;
/// What the buffer for replies that need no shard keeps. A longer reply ends its run, so that the
/// limits on output are checked before the next.
const SCRATCH_BYTES: usize = 16 << 10;

/// What planning one request came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Planned {
    Done,
    /// The run ends with it.
    Last,
    /// It must wait, and is planned again later.
    NotYet,
}

/// Plans one client's run, or a run of errands.
pub(crate) struct Planner<'a> {
    pub core: &'a mut Core,
    pub round: &'a mut Round,
    pub connection: Connection,
    /// The `order` of the first task of the current command.
    pub unit: u32,
    /// Whether the current command gets no reply.
    pub muted: bool,
}

impl Core {
    /// Whether the client's next command can be planned now.
    #[inline]
    pub(crate) fn may_plan(&self, connection: Connection) -> bool {
        let client = &self[connection];
        (!client.in_round || self.rounds.is_taking_from(connection))
            && client.is_flowing()
            && client.ending < Ending::AfterOutput
            && self.is_planning()
    }

    /// A command at the gate waits for a busy script, so SCRIPT KILL must not wait for the gate.
    #[inline]
    pub(crate) fn is_planning(&self) -> bool {
        self.gate.is_open() || self.shared.is_busy()
    }

    #[inline]
    pub(crate) fn queue_if_plannable(&mut self, connection: Connection) {
        let client = &mut self[connection];
        if client.has_requests() && !client.plannable && !client.in_round && client.is_flowing() {
            client.plannable = true;
            self.plannable.push_back(connection);
        }
    }

    /// The client's round is over, or its wait: its next commands may be planned.
    #[inline]
    pub(crate) fn move_on(&mut self, connection: Connection) {
        if self[connection].waiting.is_none()
            && let Some(claim) = self[connection].claim.take()
        {
            self.shared.sequencer.lock().release(&claim);
        }
        self.leave_gate(connection);
        self.touch(connection);
        self.queue_if_plannable(connection);
    }

    /// Plans one run for each client that has input waiting.
    pub(crate) fn plan_backlogs(&mut self) {
        for _ in 0..if self.is_planning() { self.plannable.len() } else { 0 } {
            let Some(connection) = self.plannable.pop_front() else { break };
            self[connection].plannable = false;
            if self.may_plan(connection) {
                let mut backlog = std::mem::take(&mut self[connection].backlog);
                let mut input = &backlog[..];
                self.plan(connection, &mut input);
                backlog.advance(backlog.len() - input.len());
                let is_kept = !backlog.is_empty() && self[connection].ending < Ending::AfterOutput;
                self[connection].backlog = if is_kept { backlog } else { BytesMut::new() };
                self.touch(connection);
            }
            self.queue_if_plannable(connection);
        }
    }

    /// Plans the client's held request, then as much of `input` as one run takes.
    pub(crate) fn plan(&mut self, connection: Connection, input: &mut &[u8]) {
        self.plan_errands();
        let is_new_run = !self.rounds.is_taking_from(connection);
        if is_new_run && self[connection].in_round {
            return;
        }
        let mut round = self.rounds.take_open();
        if is_new_run {
            let holds_gate = self[connection].gate == GateTurn::Holding;
            round.begin_run(Some(connection), if holds_gate { 1 } else { MAX_RUN });
        }
        // A listener's replies take their place among its pushes.
        let session = &self[connection].session;
        round.may_push |= session.subscriptions.is_some() || session.tracking.is_some();
        let commands_before = self[connection].traffic.commands;
        let mut room = round.runs.last().map_or(0, |run| run.room);
        let mut planner =
            Planner { core: self, round: &mut round, connection, unit: 0, muted: false };
        while room > 0
            && let Some(request) = planner.next_request(input)
        {
            room -= 1;
            if !request.is_empty() && planner.plan_request(request) != Planned::Done {
                room = 0;
            }
        }
        round.runs.last_mut().into_iter().for_each(|run| run.room = room);
        let requests = self[connection].traffic.commands - commands_before;
        self.stats().core.requests.add(requests);
        self.stats().core.runs.add((requests > 0).into());
        self[connection].in_round = !round.run_is_empty();
        if round.run_is_empty() {
            self.report_order(connection, self.now);
        }
        self.rounds.put_open(round);
    }
}

impl Planner<'_> {
    #[inline]
    pub fn session(&mut self) -> &mut Session {
        &mut self.core[self.connection].session
    }

    #[inline]
    fn next_request(&mut self, input: &mut &[u8]) -> Option<ArgRange> {
        let settings = &self.core.policy.settings;
        let authenticated = !self.core[self.connection].session.needs_auth(&self.core.policy.users);
        let limits = Limits { max_bulk_len: settings.proto_max_bulk_len, authenticated };
        let (client, arguments) =
            (&mut self.core[self.connection], &mut self.round.batch.arguments);
        if client.ending >= Ending::AfterOutput {
            return None;
        }
        if let Some(held) = client.held.take() {
            return Some(arguments.extend(held.all()));
        }
        client.parser.parse(input, limits, arguments).unwrap_or_else(|error| {
            log::debug!("Closing client {}: {error}", self.core[self.connection].card.peer.address);
            self.muted = false;
            self.answer_error(Error::text(format_args!("ERR {error}")));
            self.round.end_unit();
            self.core.end(self.connection, Ending::AfterOutput);
            None
        })
    }

    #[inline]
    fn plan_request(&mut self, request: ArgRange) -> Planned {
        (self.unit, self.muted) = (self.round.tasks, self.session().is_muted());
        let planned = match self.admit(request.clone()) {
            admitted if self.core.shared.is_monitored() => {
                self.plan_monitored(admitted, request.clone())
            }
            Ok(entry) => self.plan_command(entry, request.clone()),
            Err(planned) => planned,
        };
        self.round.placement = None;
        let client = &mut self.core[self.connection];
        if planned == Planned::NotYet {
            client.held = Some(Box::new(self.round.batch.arguments.argv(request).into()));
        } else {
            client.traffic.commands += 1;
            client.session.command_done(client.last_command);
            self.round.end_unit();
        }
        planned
    }

    #[inline(always)]
    pub fn plan_command(&mut self, entry: &'static Entry, request: ArgRange) -> Planned {
        if let Some(planned) = self.plan_in_transaction(entry, request.clone()) {
            return planned;
        }
        match entry.handler {
            Some(Handler::Data(_) | Handler::Ordered(_)) => {
                let can_block = entry.flags.intersects(Flags::BLOCKING | Flags::MAY_WAIT);
                let caller = self.session().caller;
                self.route(entry, request, caller, can_block);
                if !can_block {
                    return Planned::Done;
                }
                // A wait on no key is taken on by the ordered stage.
                self.round.may_push |= entry.key_specs.is_empty();
                self.session().blocked_reply_muted = self.muted;
                Planned::Last
            }
            Some(Handler::Settled(_)) if !self.round.run_is_empty() => Planned::NotYet,
            Some(Handler::Local(_)) if self.is_slot_open() => {
                self.plan_in_open_slot(entry, request, false)
            }
            Some(Handler::Local(handler) | Handler::Settled(handler)) => {
                self.run_here(entry, handler, request)
            }
            Some(Handler::Alone(_)) => {
                let caller = self.session().caller;
                let footprint = self.footprint(entry, request.clone(), caller);
                self.plan_alone(entry, request, footprint, false)
            }
            Some(Handler::Exclusive(_)) | None => {
                self.plan_alone(entry, request, Footprint::all(self.core.shared.map), true)
            }
        }
    }

    /// Plans a command as all of its client's run, to be run on this core.
    pub fn plan_alone(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
        mut footprint: Footprint,
        needs_gate: bool,
    ) -> Planned {
        if !self.round.run_is_empty() {
            return Planned::NotYet;
        }
        if needs_gate && self.core[self.connection].gate != GateTurn::Holding {
            self.core.close_gate(self.connection);
            return Planned::NotYet;
        }
        if footprint.shards.is_empty() {
            footprint.shards.insert(self.core.id);
        }
        self.round.may_push = true;
        let caller = self.session().caller;
        self.add_loan(entry, request, caller, footprint, false);
        Planned::Last
    }

    fn run_here(&mut self, entry: &'static Entry, handler: LocalFn, request: ArgRange) -> Planned {
        let argv = self.round.batch.arguments.argv(request);
        let mut reply = std::mem::take(&mut self.core.scratch);
        let mut caller = self.core[self.connection].session.caller;
        reply.protocol = caller.protocol;
        let started = self.core.shared.system.nanos();
        let mut local = Local { core: self.core, caller: &mut caller, entry };
        local.run(handler, argv, &mut reply);
        let nanos = self.core.shared.system.nanos().saturating_sub(started);
        self.core.count_call(entry, argv, caller.client.id, nanos);
        self.session().caller = caller;
        // Its errands come first, so that its reply waits for them.
        self.add_errands();
        self.muted = self.session().is_muted() && !is_subscription(entry);
        self.answer(|output| output.append(&reply, reply.whole()));
        let planned = if reply.len() > SCRATCH_BYTES { Planned::Last } else { Planned::Done };
        reply.clear(SCRATCH_BYTES);
        self.core.scratch = reply;
        planned
    }

    /// Gives the current command a whole reply that is known already.
    #[inline]
    pub fn answer(&mut self, write: impl FnOnce(&mut Reply)) {
        match (self.muted, self.round.run_is_empty()) {
            (true, _) => {}
            (false, true) => write(self.core.output(self.connection)),
            (false, false) => self.round.add_answer(write),
        }
    }

    pub fn answer_error(&mut self, error: Error) {
        if let Error::Reply(message) = error {
            self.core.stats().count_error(&message);
            self.answer(|output| output.error(&message));
        }
    }
}
