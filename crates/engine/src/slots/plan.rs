//! Planning's side: a request gets its placement, or is turned away.

use slotwise_commands::{Error, Scope};
use slotwise_resp::ArgRange;

use super::Placement;
use crate::client::Caller;
use crate::plan::{Footprint, Planned, Planner, may_ready};
use crate::registry::Entry;
use crate::round::Source;
use crate::transaction::is_exec;

impl Planner<'_> {
    /// Sets the round's placement for a request, or refuses the request.
    #[inline]
    pub fn place(&mut self, entry: &'static Entry, request: ArgRange) -> Result<(), Planned> {
        let core = &*self.core;
        let Some(view) = &core.policy.view else { return Ok(()) };
        match core.locate(view, self.unit_of(entry, request), &core[self.connection].session.caller)
        {
            Ok(placement) => {
                self.round.placement = placement;
                Ok(())
            }
            Err(refusal) => {
                let is_tls = core[self.connection].card.peer.is_tls;
                Err(self.redirect(entry, refusal.error(view, is_tls)))
            }
        }
    }

    /// Like any refusal, but EXEC gives the error as it is, for its client to follow.
    #[cold]
    pub fn redirect(&mut self, entry: &Entry, error: Error) -> Planned {
        if !is_exec(entry) {
            return self.refuse(Some(entry), error);
        }
        self.core.stats().of(entry).inspect(|counters| counters.rejected.add(1));
        self.answer_error(error);
        self.core.discard_transaction(self.connection);
        self.add_errands();
        Planned::Done
    }

    /// Adds the task for a command whose keys, if any, are all in the slot of `placement`.
    #[inline]
    pub fn route_in_slot(
        &mut self,
        placement: Placement,
        entry: &'static Entry,
        request: ArgRange,
        caller: Caller,
        can_block: bool,
    ) {
        let (core, argv) = (&*self.core, self.round.batch.arguments.argv(request.clone()));
        let map = core.shared.map;
        if may_ready(entry) {
            self.round.written.push(placement.slot);
        }
        let is_wide = entry.only_key.is_none()
            && (entry.scope(argv) != Scope::Keys
                || core.scripts.is_wide(entry, argv, &core.policy.settings));
        match is_wide {
            true => self.add_loan(entry, request, caller, Footprint::all(map), can_block),
            false => {
                let source = Source::Shard(map.owner(placement.slot));
                self.add_whole(source, entry, request, caller, can_block);
            }
        }
    }

    /// Whether the request's slot is on the move, so that its shard has the last word.
    #[inline]
    pub fn is_slot_open(&self) -> bool {
        self.round.placement.is_some_and(Placement::is_open)
    }

    /// Plans a command that would need no shard, or would only be queued, in an open slot.
    #[cold]
    pub fn plan_in_open_slot(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
        is_queued: bool,
    ) -> Planned {
        let caller = self.session().caller;
        let footprint = self.footprint(entry, request.clone(), caller);
        self.plan_alone(
            if is_queued { &super::open::QUEUE } else { entry },
            request,
            footprint,
            false,
        )
    }
}
