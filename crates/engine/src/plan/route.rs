//! Chooses where a command runs: on one shard, in pieces on several, or in the round's loan.

use slotwise_commands::{FindKeys, Flags, Merge, Route, Scope};
use slotwise_resp::{ArgRange, Argv};
use slotwise_store::{ShardId, Slot, SlotMap};

use super::Planner;
use crate::Core;
use crate::client::Caller;
use crate::order::{Claim, ShardSet};
use crate::registry::Entry;
use crate::round::{Role, Source, Task};

/// The shards that a command needs. None means that any will do.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Footprint {
    pub shards: ShardSet,
}

impl Footprint {
    pub fn all(map: SlotMap) -> Self {
        Self { shards: map.shards().collect() }
    }

    /// Finds the command's shards, and reports the slot of each of its keys.
    pub fn of(entry: &Entry, argv: Argv<'_>, core: &Core, mut key_slot: impl FnMut(Slot)) -> Self {
        let (map, is_wide) =
            (core.shared.map, core.scripts.is_wide(entry, argv, &core.policy.settings));
        let scope = if is_wide { Scope::All } else { entry.scope(argv) };
        let mut shards = ShardSet::default();
        let is_complete = match scope {
            Scope::All => false,
            Scope::Shard(shard) => {
                shards = map.shards().filter(|other| *other == shard).collect();
                true
            }
            Scope::Slot(slot) => {
                shards.insert(map.owner(slot));
                true
            }
            Scope::Keys => entry.find_keys(argv, |index, _| {
                let slot = Slot::of(argv.at(index));
                shards.insert(map.owner(slot));
                key_slot(slot);
            }),
        };
        if is_complete { Self { shards } } else { Self::all(map) }
    }
}

/// Whether the command can end a blocked client's wait. Any write can: a group's reader also
/// wakes when its stream is removed or overwritten.
#[inline]
pub(crate) fn may_ready(entry: &Entry) -> bool {
    entry.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
}

impl Planner<'_> {
    /// Adds the tasks for a command that may run on any core.
    #[inline]
    pub fn route(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
        caller: Caller,
        can_block: bool,
    ) {
        let map = self.core.shared.map;
        self.round.may_push |= entry.flags.contains(Flags::MAY_REPLICATE);
        if let Some(placement) = self.round.placement {
            return self.route_in_slot(placement, entry, request, caller, can_block);
        }
        let shard = match entry.only_key {
            _ if map.shard_count() == 1 => self.core.id,
            Some(index) => {
                let slot = Slot::of(self.round.batch.arguments.argv(request.clone()).at(index));
                if may_ready(entry) {
                    self.round.written.push(slot);
                }
                map.owner(slot)
            }
            None => return self.route_by_keys(entry, request, caller, can_block),
        };
        self.add_whole(Source::Shard(shard), entry, request, caller, can_block);
    }

    fn route_by_keys(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
        caller: Caller,
        can_block: bool,
    ) {
        if let Route::Split(merge) = entry.route
            && self.split(entry, merge, request.clone(), caller)
        {
            return;
        }
        let footprint = self.footprint(entry, request.clone(), caller);
        if can_block {
            self.claim_keys(entry, request.clone());
        }
        if footprint.shards.len() > 1 {
            return self.add_loan(entry, request, caller, footprint, can_block);
        }
        let shard = footprint.shards.iter().next().unwrap_or(self.core.id);
        self.add_whole(Source::Shard(shard), entry, request, caller, can_block);
    }

    /// Finds a command's shards, and notes where it may ready a key.
    pub fn footprint(&mut self, entry: &Entry, request: ArgRange, caller: Caller) -> Footprint {
        if entry.flags.contains(Flags::PER_NODE)
            && let Some(node) = caller.node()
        {
            return Footprint { shards: [node].into_iter().collect() };
        }
        let (argv, written) = (self.round.batch.arguments.argv(request), &mut self.round.written);
        let may_ready = may_ready(entry);
        Footprint::of(entry, argv, self.core, |slot| written.extend(may_ready.then_some(slot)))
    }

    fn claim_keys(&mut self, entry: &Entry, request: ArgRange) {
        let (argv, mut slots) = (self.round.batch.arguments.argv(request), Vec::new());
        entry.find_keys(argv, |index, _| slots.push(Slot::of(argv.at(index))));
        self.round.has_claims |= slots.len() > 1;
        self.core[self.connection].claim = (slots.len() > 1).then_some(Claim(slots));
    }

    /// Adds a task for each key, unless there is only one or the arguments are uneven.
    fn split(
        &mut self,
        entry: &'static Entry,
        merge: Merge,
        request: ArgRange,
        caller: Caller,
    ) -> bool {
        let Some(FindKeys::Range { step, .. }) = entry.key_specs.first().map(|spec| spec.find)
        else {
            return false;
        };
        let keys = (request.len() - 1) / step;
        if keys < 2 || keys * step != request.len() - 1 {
            return false;
        }
        if merge == Merge::Array && !self.muted {
            self.round.add_answer(|reply| reply.array(keys));
        }
        for (index, key) in (request.start + 1..request.end).step_by(step).enumerate() {
            let arguments = &mut self.round.batch.arguments;
            let first = arguments.len();
            arguments.repeat(request.start);
            (key..key + step).for_each(|index| arguments.repeat(index));
            let argv = first..arguments.len();
            let slot = Slot::of(arguments.all().at(key));
            self.round.written.extend(may_ready(entry).then_some(slot));
            let shard: ShardId = self.core.shared.map.owner(slot);
            let role = match index + 1 == keys {
                _ if self.muted => Role::Muted,
                true => Role::LastPiece(merge),
                false => Role::Piece(merge),
            };
            let request = if index == 0 { request.clone() } else { 0..0 };
            let task = Task { request, ..self.task(entry, argv, caller, false) };
            self.round.add_task(Source::Shard(shard), role, task);
        }
        true
    }

    pub fn add_loan(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
        caller: Caller,
        footprint: Footprint,
        can_block: bool,
    ) {
        self.round.borrowed.add_all(footprint.shards);
        self.add_whole(Source::Loan, entry, request, caller, can_block);
    }

    #[inline(always)]
    pub fn add_whole(
        &mut self,
        source: Source,
        entry: &'static Entry,
        request: ArgRange,
        caller: Caller,
        can_block: bool,
    ) {
        let task = self.task(entry, request, caller, can_block);
        self.round.add_task(source, if self.muted { Role::Muted } else { Role::Whole }, task);
    }

    #[inline(always)]
    fn task(
        &mut self,
        entry: &'static Entry,
        argv: ArgRange,
        caller: Caller,
        can_block: bool,
    ) -> Task {
        let callers = &mut self.round.batch.callers;
        if callers.last() != Some(&caller) {
            callers.push(caller);
        }
        let (caller, order) = (callers.len() as u32 - 1, self.round.tasks);
        let (unit, placement) = (self.unit, self.round.placement);
        Task { entry, request: argv.clone(), argv, caller, order, unit, can_block, placement }
    }
}
