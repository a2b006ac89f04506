//! The end of the journal that its keeper has yet to take, and the replies that wait for it.
//!
//! No reply goes before the keeper has all that came before it, so nobody sees a write that a
//! crash would erase. Each client has one round in flight, which bounds the queue. While the
//! keeper is stalled, rounds go all the same, but the output of those who wrote is withheld.

use std::collections::VecDeque;
use std::sync::Arc;

use slotwise_store::ShardId;

use super::chapter::ForReplicas;
use super::{Chapter, Milestone, Passage, write_select};
use crate::Shared;
use crate::blocking::Waiter;
use crate::client::ClientHandle;
use crate::message::{Body, Delivery};

/// How many bytes and milestones the journal has had since the server started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

/// Messages, each with the core that it is for.
pub(crate) type Letters = Vec<(ShardId, Body)>;

/// A stretch of the journal, which ends between two units.
#[derive(Debug, Default)]
pub struct Extract {
    pub bytes: Vec<u8>,
    /// Each with its offset in `bytes`.
    pub milestones: Vec<(usize, Milestone)>,
    pub end: Position,
    /// Whether a client waits for all of it to be synced.
    pub wants_sync: bool,
}

impl Extract {
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.milestones.is_empty() && !self.wants_sync
    }
}

/// How far the keeper has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kept {
    /// Writes up to here may be acknowledged.
    pub safe: Position,
    /// Writes up to here would outlast a loss of power.
    pub synced: Position,
    /// Whether it can get no further for now.
    pub is_stalled: bool,
}

struct Held {
    end: Position,
    letters: Letters,
    writers: Vec<ClientHandle>,
}

#[derive(Default)]
pub(crate) struct Queue {
    untaken: Extract,
    db: Option<usize>,
    kept: Kept,
    held: VecDeque<Held>,
    /// Clients whose output waits until the journal is safe up to there.
    withheld: VecDeque<(Position, ClientHandle)>,
    /// Those that wait until it is synced up to there.
    waiters: VecDeque<(Position, Arc<Waiter>)>,
}

fn send_all(shared: &Shared, letters: Letters) {
    letters.into_iter().for_each(|(core, body)| shared.send(core, body));
}

impl Queue {
    /// Appends a round's chapter, and sends its letters when they may go.
    pub fn add(&mut self, shared: &Shared, chapter: Chapter, letters: Letters) {
        if !chapter.for_aof.is_empty() {
            self.append(shared, &chapter.for_aof);
        }
        let stream = &shared.primary.state;
        match &chapter.for_replicas {
            ForReplicas::Nothing => {}
            ForReplicas::AsForAof => stream.lock().record(shared, &chapter.for_aof),
            ForReplicas::Own(passage) => stream.lock().record(shared, passage),
            ForReplicas::Relayed(relay) => stream.lock().relay(shared, relay),
        }
        for waiter in chapter.waiters {
            let wrote = chapter.writers.contains(&waiter.caller.client);
            self.await_keepers(shared, waiter, wrote);
        }
        if self.held.is_empty() && self.untaken.end <= self.kept.safe {
            return send_all(shared, letters);
        }
        self.held.push_back(Held { end: self.untaken.end, letters, writers: chapter.writers });
        self.release(shared);
    }

    fn append(&mut self, shared: &Shared, passage: &Passage) {
        if self.untaken.is_empty() {
            shared.system.wake_keeper();
        }
        let Extract { bytes, milestones, end, .. } = &mut self.untaken;
        let before = bytes.len();
        if let Some(db) = passage.first_db.filter(|db| self.db != Some(*db)) {
            write_select(bytes, db);
        }
        milestones.extend(passage.milestones.iter().map(|(at, one)| (bytes.len() + at, *one)));
        bytes.extend_from_slice(&passage.bytes);
        end.0 += (bytes.len() - before + passage.milestones.len()) as u64;
        self.db = passage.last_db;
        if passage.milestones.iter().any(|(_, milestone)| *milestone == Milestone::Stop) {
            self.waiters.clear();
            // Some are synced already, and wait for replicas alone.
            let mut waiters: Vec<_> = shared.blocked.waiters.lock().values().cloned().collect();
            waiters.retain(|waiter| waiter.awaits_sync());
            waiters.iter().for_each(|waiter| waiter.aof_stopped(shared));
        }
    }

    /// Takes on a call of WAIT or WAITAOF, whose client `wrote` in this round or only before.
    #[cold]
    fn await_keepers(&mut self, shared: &Shared, waiter: Arc<Waiter>, wrote: bool) {
        let counts_aof = waiter.counts_syncs() && shared.settings().appendonly;
        if counts_aof && self.is_synced() {
            waiter.was_synced();
        }
        shared.primary.state.lock().await_replicas(shared, waiter.clone(), wrote);
        if counts_aof && !self.is_synced() && !waiter.is_settled() {
            waiter.enlist(self.untaken.end, &mut self.waiters);
            self.untaken.wants_sync = true;
            shared.system.wake_keeper();
        }
    }

    pub fn is_synced(&self) -> bool {
        self.untaken.end <= self.kept.synced
    }

    /// Where the journal ends, and how far it is synced.
    pub fn sync_state(&self) -> (Position, Position) {
        (self.untaken.end, self.kept.synced)
    }

    /// How many bytes the keeper has yet to take.
    pub fn untaken(&self) -> usize {
        self.untaken.bytes.len()
    }

    fn release(&mut self, shared: &Shared) {
        let Kept { safe, synced, is_stalled } = self.kept;
        while let Some((_, client)) = self.withheld.pop_front_if(|(end, _)| *end <= safe) {
            shared.deliver(Delivery::Withhold(client, false));
        }
        while let Some(held) = self.held.pop_front_if(|held| held.end <= safe || is_stalled) {
            for client in held.writers.into_iter().filter(|_| held.end > safe) {
                shared.deliver(Delivery::Withhold(client, true));
                self.withheld.push_back((held.end, client));
            }
            send_all(shared, held.letters);
        }
        while let Some((_, waiter)) = self.waiters.pop_front_if(|(end, _)| *end <= synced) {
            waiter.synced(shared);
        }
    }

    /// Whether no reply waits for the keeper.
    pub fn is_idle(&self) -> bool {
        self.held.is_empty() && self.withheld.is_empty()
    }
}

/// The keeper's side. It hears of news through [`crate::System::wake_keeper`].
impl Shared {
    /// Replaces `extract`, whose buffers are used again, with what the journal has gained.
    pub fn take_journal(&self, extract: &mut Extract) {
        extract.bytes.clear();
        extract.milestones.clear();
        extract.wants_sync = false;
        let untaken = &mut self.stage.lock().journal.untaken;
        extract.end = untaken.end;
        std::mem::swap(untaken, extract);
    }

    pub fn journal_kept(&self, kept: Kept) {
        let journal = &mut self.stage.lock().journal;
        journal.kept = kept;
        journal.release(self);
    }
}
