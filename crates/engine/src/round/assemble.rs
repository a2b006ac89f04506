//! Finishes a round: sends its deliveries, and puts each client's replies together in order.

use std::ops::Range;

use slotwise_commands::Merge;
use slotwise_resp::{Mark, Reply, parse_i64};
use slotwise_script::Propagation;
use slotwise_store::ShardId;

use super::{Part, Role, Round, RoundId, Source, Step};
use crate::Core;
use crate::diagnosis::Sightings;
use crate::journal::Chapter;
use crate::message::{Body, Delivery};

/// The header of a piece's array of one.
const PIECE_HEADER: &[u8] = b"*1\r\n";

impl Core {
    /// Notes that one of the round's parts, or its loan, has run.
    pub(super) fn one_done(&mut self, id: RoundId) {
        let (own_core, round) = (self.id, self.rounds.get(id));
        round.outstanding -= 1;
        if round.outstanding > 0 {
            return;
        }
        let round = &self.rounds.in_flight[id.0];
        self.time_pieces(&round.shared_batch, round.parts_run());
        let round = &mut self.rounds.in_flight[id.0];
        let mut messages = round.sort_deliveries(own_core);
        if let Some(number) = round.shared_batch.number {
            messages.push((own_core, Body::Released(id)));
            if !round.sightings.is_empty() {
                messages.extend(round.take_sightings().into_messages(&self.shared));
            }
            let relay = round.relay.take();
            let chapter = Chapter::of(round.parts_run().map(|part| &part.records), relay);
            self.shared.stage.lock().submit(&self.shared, number, (chapter, messages));
        } else {
            messages.into_iter().for_each(|(core, body)| self.shared.send(core, body));
            self.assemble(id);
        }
    }

    pub(crate) fn assemble(&mut self, id: RoundId) {
        let mut round = self.rounds.in_flight.remove(id.0);
        if let Some(replaying) = round.replaying.take() {
            replaying.finish(round.parts_run());
        }
        if round.shared_batch.readers.contains(Propagation::REPLICAS) {
            let writers = round.parts_run().flat_map(|part| &part.records.writers);
            writers.for_each(|writer| self.note_written(*writer));
        }
        let (steps, runs) = (std::mem::take(&mut round.steps), std::mem::take(&mut round.runs));
        let (mut order, mut sum) = (0, 0);
        for (index, run) in runs.iter().enumerate() {
            let end = runs.get(index + 1).map_or(steps.len(), |next| next.first_step);
            for step in &steps[run.first_step..end] {
                let part = round.part_for(step.source);
                let range = part.next_replies(step.tasks as usize);
                if let Some(connection) = run.client {
                    step.write(&part.reply, range, &mut sum, self.output(connection));
                }
                order += step.tasks;
                while step.ends_unit
                    && let Some((_, due)) = round.deliveries.pop_if(|(cause, _)| *cause < order)
                {
                    self.deliver(due);
                }
            }
            if let Some(connection) = run.client {
                self[connection].in_round = false;
                self.move_on(connection);
            }
        }
        debug_assert!(round.deliveries.is_empty());
        self.rounds.upkeep_in_flight &= !round.is_upkeep;
        (round.steps, round.runs) = (steps, runs);
        round.swap_batch();
        self.rounds.retire(round);
        for delivery in std::mem::take(&mut self.early) {
            self.deliver(delivery);
        }
    }
}

impl Round {
    /// Its loan and its parts, which are all back.
    fn parts_run(&self) -> impl Iterator<Item = &Part> + Clone {
        let parts = self.touched.iter().filter_map(|shard| self.parts[shard.index()].as_deref());
        parts.chain([&self.loan])
    }

    /// Its lines for monitors, those from planning first.
    #[cold]
    fn take_sightings(&mut self) -> Sightings {
        let mut sightings = std::mem::take(&mut self.sightings);
        let parts = self.parts.iter_mut().flatten().map(|part| &mut **part).chain([&mut self.loan]);
        parts.for_each(|part| sightings.take_from(&mut part.sightings));
        sightings
    }

    /// Puts the deliveries of all parts in program order. Those for `own_core` are kept; the
    /// others are returned, as one message for each core.
    fn sort_deliveries(&mut self, own_core: ShardId) -> Vec<(ShardId, Body)> {
        self.deliveries.append(&mut self.loan.deliveries);
        for shard in self.touched.iter() {
            if let Some(part) = &mut self.parts[shard.index()] {
                self.deliveries.append(&mut part.deliveries);
            }
        }
        if self.deliveries.is_empty() {
            return Vec::new();
        }
        self.deliveries.sort_by_key(|(cause, _)| *cause);
        let mut by_core: Vec<Vec<Delivery>> = self.parts.iter().map(|_| Vec::new()).collect();
        for (_, delivery) in self.deliveries.extract_if(.., |(_, one)| one.core() != own_core) {
            by_core[delivery.core().index()].push(delivery);
        }
        self.deliveries.reverse();
        let lists = by_core.into_iter().enumerate().filter(|(_, list)| !list.is_empty());
        lists.map(|(core, list)| (ShardId::new(core), Body::Deliver(list))).collect()
    }

    #[inline]
    fn part_for(&mut self, source: Source) -> &mut Part {
        match source {
            Source::Planner => &mut self.answers,
            Source::Shard(shard) if !self.borrowed.contains(shard) => {
                self.parts[shard.index()].as_mut().expect("all parts are back")
            }
            Source::Shard(_) | Source::Loan => &mut self.loan,
        }
    }
}

impl Part {
    #[inline]
    fn next_replies(&mut self, count: usize) -> Range<Mark> {
        let start = self.assembled.checked_sub(1).map_or(Mark::default(), |last| self.ends[last]);
        self.assembled += count;
        start..self.ends[self.assembled - 1]
    }
}

impl Step {
    /// Writes the step's replies. `sum` carries a count from one piece to the next.
    #[inline]
    fn write(&self, replies: &Reply, range: Range<Mark>, sum: &mut i64, output: &mut Reply) {
        match self.role {
            Role::Whole | Role::LastPiece(Merge::Ok) => output.append(replies, range),
            Role::Muted | Role::Piece(Merge::Ok) => {}
            // The reply was dropped for its size, and the client is about to be closed.
            _ if range.start == range.end => *sum = 0,
            Role::Piece(Merge::Array) | Role::LastPiece(Merge::Array) => {
                output.append(replies, range.start.plus(PIECE_HEADER.len())..range.end);
            }
            Role::Piece(Merge::Sum) | Role::LastPiece(Merge::Sum) => {
                *sum += parse_i64(replies.bytes(range)[1..].trim_ascii_end()).unwrap_or(0);
                if self.role == Role::LastPiece(Merge::Sum) {
                    output.integer(std::mem::take(sum));
                }
            }
        }
    }
}
