//! A round: the commands that a core took from its clients in one go.
//!
//! Its tasks are split into a part for each shard, and a loan for those that need several shards
//! at once. The loan also runs the parts of the shards that it borrows, so every shard sees its
//! tasks in program order. The steps say how the parts' replies fit back together.

mod assemble;
mod jobs;
mod launch;
mod stamp;
mod trays;

use std::collections::VecDeque;
use std::sync::Arc;

use slab::Slab;
use slotwise_commands::Merge;
use slotwise_resp::{ArgRange, Arguments, Mark, Reply};
use slotwise_script::Propagation;
use slotwise_store::{ShardId, Slot, SlotMap, UnixMillis};
pub(crate) use trays::Origin;
use trays::Trays;

use crate::client::{Caller, Connection};
use crate::diagnosis::Sightings;
use crate::journal::{Records, Replaying};
use crate::message::Delivery;
use crate::order::{Lane, RoundNumber, ShardSet, Stamp};
use crate::primary::Relay;
use crate::registry::Entry;
use crate::slots::Placement;

/// A round with this many tasks takes no further client, so that its data stays in the cache.
const FULL_ROUND: u32 = 1024;
const SPARE_ROUNDS: usize = 16;
/// What each of a spare round's buffers keeps.
const KEPT_BYTES: usize = 256 << 10;
/// More parts than this keep no more between them, or memory would grow with the cores squared.
const FULLY_KEPT_PARTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RoundId(usize);

/// What all parts of a round read.
#[derive(Default)]
pub(crate) struct Batch {
    pub arguments: Arguments,
    pub callers: Vec<Caller>,
    pub now: UnixMillis,
    /// Its place in the ordered stage, if it passes that.
    pub number: Option<RoundNumber>,
    /// Those for whom its changes are journaled.
    pub readers: Propagation,
    /// Whether its commands come from a journal.
    pub is_replay: bool,
    pub may_evict: bool,
}

/// One call of a handler.
pub(crate) struct Task {
    pub entry: &'static Entry,
    pub argv: ArgRange,
    /// The request to count and log for it; empty for all but the first piece of a command.
    pub request: ArgRange,
    /// An index into the batch's callers.
    pub caller: u32,
    /// Its place in the round's program order.
    pub order: u32,
    /// The `order` of the first task of its command or transaction.
    pub unit: u32,
    pub can_block: bool,
    /// In cluster mode, the slot of its keys.
    pub placement: Option<Placement>,
}

impl Task {
    /// Whether it is less than a whole request.
    #[inline]
    pub fn is_piece(&self) -> bool {
        self.request != self.argv
    }
}

#[derive(Default)]
pub(crate) struct Part {
    pub tasks: Vec<Task>,
    pub reply: Reply,
    /// Where the reply of each task ends.
    pub ends: Vec<Mark>,
    /// Each with the `order` of the task that caused it.
    pub deliveries: Vec<(u32, Delivery)>,
    pub records: Records,
    /// How long each of the tasks that are pieces took.
    pub piece_nanos: Vec<u64>,
    pub sightings: Sightings,
    /// How many of its tasks are not errands.
    commands: u64,
    /// How many of `ends` have been assembled.
    assembled: usize,
}

fn recycle<T>(list: &mut Vec<T>, kept_bytes: usize) {
    list.clear();
    list.shrink_to(kept_bytes / size_of::<T>());
}

impl Part {
    fn clear(&mut self, kept_bytes: usize) {
        recycle(&mut self.tasks, kept_bytes);
        recycle(&mut self.ends, kept_bytes);
        recycle(&mut self.piece_nanos, kept_bytes);
        recycle(&mut self.deliveries, kept_bytes);
        self.reply.clear(kept_bytes);
        self.records.clear(kept_bytes);
        self.sightings = Sightings::default();
        (self.commands, self.assembled) = (0, 0);
    }
}

/// Where a task runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// It was answered while it was planned.
    Planner,
    Loan,
    Shard(ShardId),
}

/// What becomes of a task's reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Whole,
    Muted,
    Piece(Merge),
    LastPiece(Merge),
}

/// Consecutive tasks of one client that have the same source and role.
struct Step {
    source: Source,
    role: Role,
    tasks: u32,
    /// Whether a push may follow, since no reply is left half written.
    ends_unit: bool,
}

/// One client's steps in a round, or those of errands.
pub(crate) struct Run {
    pub client: Option<Connection>,
    first_step: usize,
    /// How many more commands it may take.
    pub room: usize,
}

#[derive(Default)]
pub(crate) struct Round {
    pub batch: Batch,
    /// Where the batch is while the round is in flight.
    shared_batch: Arc<Batch>,
    /// By shard; absent while it waits or runs.
    parts: Vec<Option<Box<Part>>>,
    #[expect(clippy::vec_box, reason = "parts move by pointer")]
    spare_parts: Vec<Box<Part>>,
    loan: Part,
    answers: Part,
    steps: Vec<Step>,
    pub runs: Vec<Run>,
    /// How many tasks it has, which is the `order` of the next.
    pub tasks: u32,

    touched: ShardSet,
    pub borrowed: ShardSet,
    /// That of the request that is being planned.
    pub placement: Option<Placement>,
    /// The slots in which a command may ready a key for a blocked client.
    pub written: Vec<Slot>,
    /// Whether one of its clients has a claim to make.
    pub has_claims: bool,
    /// Whether it must pass the ordered stage.
    pub may_push: bool,
    /// The lines for monitors that planning gave.
    pub sightings: Sightings,
    pub is_upkeep: bool,
    pub replaying: Option<Box<Replaying>>,
    /// For commands from a primary: what the history gains by them.
    pub relay: Option<Relay>,

    stamps: Vec<(ShardId, Stamp)>,
    /// Whether its loan runs only once all earlier rounds are in the journal.
    awaits_stage: bool,
    lanes: Vec<Lane>,
    trays: Arc<Trays>,
    /// How many it still waits for, of its launch, its loan, and the parts that it left in docks.
    outstanding: usize,
    /// Deliveries to this core's own clients, the last first.
    deliveries: Vec<(u32, Delivery)>,
}

impl Round {
    pub fn begin_run(&mut self, client: Option<Connection>, room: usize) {
        self.runs.push(Run { client, first_step: self.steps.len(), room });
    }

    /// Whether the latest run has no steps.
    #[inline]
    pub fn run_is_empty(&self) -> bool {
        self.runs.last().is_none_or(|run| run.first_step == self.steps.len())
    }

    #[inline(always)]
    pub fn add_task(&mut self, source: Source, role: Role, task: Task) {
        let part = match source {
            Source::Shard(shard) => self.parts[shard.index()].get_or_insert_with(|| {
                self.touched.insert(shard);
                self.spare_parts.pop().unwrap_or_default()
            }),
            Source::Loan | Source::Planner => &mut self.loan,
        };
        part.commands += u64::from(task.entry.index.is_some());
        part.tasks.push(task);
        self.add_step(source, role);
    }

    /// Adds a reply that is known already.
    pub fn add_answer(&mut self, write: impl FnOnce(&mut Reply)) {
        write(&mut self.answers.reply);
        self.answers.ends.push(self.answers.reply.mark());
        self.add_step(Source::Planner, Role::Whole);
    }

    #[inline]
    fn add_step(&mut self, source: Source, role: Role) {
        self.tasks += 1;
        // With pushes about, each must land right after the reply of the command that caused it.
        let may_join = role == Role::Whole && !self.may_push && !self.run_is_empty();
        match self.steps.last_mut() {
            Some(step) if may_join && (step.source, step.role) == (source, role) => {
                step.tasks += 1;
                step.ends_unit = false;
            }
            _ => self.steps.push(Step { source, role, tasks: 1, ends_unit: false }),
        }
    }

    /// Keeps its commands out of the counts of calls, and out of the slow log.
    pub fn leave_uncounted(&mut self) {
        let parts = self.parts.iter_mut().flatten().map(|part| &mut **part).chain([&mut self.loan]);
        parts.flat_map(|part| &mut part.tasks).for_each(|task| task.request = 0..0);
    }

    /// Marks the end of a command or transaction.
    #[inline]
    pub fn end_unit(&mut self) {
        if let Some(step) = self.steps.last_mut() {
            step.ends_unit = true;
        }
    }

    fn clear(&mut self) {
        self.batch.arguments.clear(KEPT_BYTES);
        recycle(&mut self.batch.callers, KEPT_BYTES);
        self.batch.is_replay = false;
        let kept_bytes = KEPT_BYTES * FULLY_KEPT_PARTS / self.touched.len().max(FULLY_KEPT_PARTS);
        for shard in self.touched.iter() {
            if let Some(mut part) = self.parts[shard.index()].take() {
                part.clear(kept_bytes);
                self.spare_parts.push(part);
            }
        }
        self.loan.clear(KEPT_BYTES);
        self.answers.clear(KEPT_BYTES);
        recycle(&mut self.steps, KEPT_BYTES);
        recycle(&mut self.runs, KEPT_BYTES);
        recycle(&mut self.written, KEPT_BYTES);
        self.stamps.clear();
        (self.tasks, self.touched, self.borrowed) = Default::default();
        (self.has_claims, self.may_push, self.is_upkeep, self.relay) = Default::default();
    }
}

/// One core's rounds.
pub(crate) struct Rounds {
    map: SlotMap,
    /// The round that takes commands now; absent while it is being planned.
    open: Option<Box<Round>>,
    /// Rounds that are full, and not yet stamped.
    sealed: VecDeque<Box<Round>>,
    in_flight: Slab<Box<Round>>,
    /// Rounds that have all the shards of their loan.
    runnable: VecDeque<RoundId>,
    #[expect(clippy::vec_box, reason = "rounds move between the lists by pointer")]
    spare: Vec<Box<Round>>,
    pub upkeep_in_flight: bool,
}

impl Rounds {
    pub fn new(map: SlotMap) -> Self {
        Self {
            map,
            open: None,
            sealed: VecDeque::new(),
            in_flight: Slab::new(),
            runnable: VecDeque::new(),
            spare: Vec::new(),
            upkeep_in_flight: false,
        }
    }

    /// The round to plan into. It is given back with [`Self::put_open`].
    #[inline]
    pub fn take_open(&mut self) -> Box<Round> {
        self.open.take().unwrap_or_else(|| self.take_spare())
    }

    /// An empty round.
    pub fn take_spare(&mut self) -> Box<Round> {
        self.spare.pop().unwrap_or_else(|| {
            let parts = self.map.shards().map(|_| None).collect();
            Box::new(Round { parts, ..Round::default() })
        })
    }

    pub fn drop_spares(&mut self) {
        self.spare.clear();
    }

    #[inline]
    pub fn put_open(&mut self, mut round: Box<Round>) {
        if round.run_is_empty() {
            round.runs.pop();
        }
        match round.tasks {
            0 if round.sightings.is_empty() => self.retire(round),
            0..FULL_ROUND => self.open = Some(round),
            FULL_ROUND.. => self.sealed.push_back(round),
        }
    }

    pub fn let_run(&mut self, id: RoundId) {
        self.runnable.push_back(id);
    }

    /// Has a round launched as it is.
    pub fn seal(&mut self, round: Box<Round>) {
        self.sealed.push_back(round);
    }

    /// Whether the latest run of the open round is this client's, and has room.
    #[inline]
    pub fn is_taking_from(&self, connection: Connection) -> bool {
        let run = self.open.as_ref().and_then(|round| round.runs.last());
        run.is_some_and(|run| run.client == Some(connection) && run.room > 0)
    }

    pub fn have_work(&self) -> bool {
        self.open.is_some() || !self.sealed.is_empty() || !self.runnable.is_empty()
    }

    /// Whether no round is planned or in flight.
    pub fn are_over(&self) -> bool {
        !self.have_work() && self.in_flight.is_empty()
    }

    fn get(&mut self, id: RoundId) -> &mut Round {
        &mut self.in_flight[id.0]
    }

    fn retire(&mut self, mut round: Box<Round>) {
        if self.spare.len() < SPARE_ROUNDS {
            round.clear();
            self.spare.push(round);
        }
    }
}
