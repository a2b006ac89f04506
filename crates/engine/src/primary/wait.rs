//! Acknowledgements, and the clients that wait for them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_commands::Block;
use slotwise_commands::prelude::*;
use slotwise_resp::parse_i64;
use slotwise_store::UnixMillis;

use super::replicas::{Phase, Replica};
use super::{Mode, State};
use crate::blocking::Waiter;
use crate::client::{Card, ClientHandle, ClientId};
use crate::exec::Exec;
use crate::registry::{Declaration, Handler, declare};
use crate::{Core, Shared};

const GETACK: &[u8] = b"*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n";

pub(super) const WAIT: Declaration = declare("wait", 3, Handler::Ordered(wait))
    .flags(BLOCKING)
    .group(Group::GENERIC)
    .categories(&[Category::CONNECTION])
    .tips(&["request_policy:all_shards", "response_policy:agg_min"])
    .docs("3.0.0", "numreplicas timeout", "Waits until so many replicas have the client's writes.");

/// The client's writes may be in this very round, so only the ordered stage can tell how many have.
fn wait(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if exec.core.policy.is_replica() {
        return Err(Error::new(
            "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 \
             if a replica is configured to be writable (which is not the default) writes to \
             replicas are just local and are not propagated.",
        ));
    }
    let (replicas, deadline) = (args.integer()?, parse_deadline(args, exec.bench.keys.now())?);
    if exec.can_block && (replicas > 0 || exec.core.shared.primary.mode() != Mode::Off) {
        return Err(Error::Blocked(Box::new(Block::until(deadline))));
    }
    reply.count(exec.replicas_with_writes(false));
    Ok(())
}

/// A timeout in milliseconds, of which 0 is none.
pub(crate) fn parse_deadline(args: &mut Args<'_>, now: UnixMillis) -> Result<UnixMillis> {
    let timeout = parse_i64(args.bytes()?);
    Block::deadline_in(
        timeout.ok_or(Error::new("ERR timeout is not an integer or out of range"))?,
        now,
    )
}

impl Exec<'_> {
    /// How many replicas have applied, or else `synced`, what the caller wrote in earlier rounds.
    pub fn replicas_with_writes(&self, synced: bool) -> usize {
        let card = self.core.shared.card(self.caller.client.id);
        let state = self.core.shared.primary.state.lock();
        count(&state.replicas, state.written_to(card.as_deref()), synced)
    }
}

impl Core {
    /// Notes that the history has a write of this client's, if that is one of this core.
    #[inline]
    pub(crate) fn note_written(&self, client: ClientHandle) {
        if client.core == self.id
            && let Some(connection) = self.connection_of(client)
        {
            self[connection]
                .card
                .standing
                .written_to
                .store(self.shared.primary.written_to.load(Relaxed), Relaxed);
        }
    }
}

fn count(replicas: &[Replica], offset: u64, synced: bool) -> usize {
    let reached = replicas.iter().map(|it| if synced { it.synced } else { it.applied });
    reached.filter(|reached| *reached >= Some(offset)).count()
}

impl State {
    fn written_to(&self, card: Option<&Card>) -> u64 {
        // The note may be of an earlier history, with higher offsets.
        card.map_or(0, |card| card.standing.written_to.load(Relaxed)).min(self.history.offset())
    }

    /// Takes on a waiter whose round has just been appended. `wrote` in that round, or only before.
    pub(crate) fn await_replicas(&mut self, shared: &Shared, waiter: Arc<Waiter>, wrote: bool) {
        let offset = if wrote {
            shared.primary.written_to.load(Relaxed)
        } else {
            self.written_to(waiter.card())
        };
        self.forget_gone(shared);
        waiter.acknowledged(shared, count(&self.replicas, offset, waiter.counts_syncs()));
        if waiter.is_settled() {
            return;
        }
        waiter.enlist(offset, &mut self.waiters);
        if self.asked_at < Some(offset) {
            self.ask_for_acknowledgements(shared);
        }
    }

    /// Unless that is the last thing in the stream already.
    pub(super) fn ask_for_acknowledgements(&mut self, shared: &Shared) {
        if !self.replicas.is_empty() && self.may_prompt(shared) && self.open_question().is_none() {
            self.asked_at = Some(self.history.offset());
            self.extend(shared, GETACK);
        }
    }

    /// If the stream ends in a request for acknowledgements, the offset with which that is answered.
    fn open_question(&self) -> Option<u64> {
        self.asked_at.filter(|asked_at| asked_at + GETACK.len() as u64 == self.history.offset())
    }

    /// Whether the replica has applied every write, and has been sent all else.
    pub(super) fn has_all(&self, replica: &Replica) -> bool {
        let end = self.history.offset();
        replica.given == Some(end) && replica.applied >= Some(self.open_question().unwrap_or(end))
    }

    pub(super) fn acknowledged(
        &mut self,
        shared: &Shared,
        id: ClientId,
        applied: u64,
        synced: Option<u64>,
    ) {
        let now = shared.system.now();
        // It cannot have what it was not sent.
        let Some(replica) = self.replica(id).filter(|replica| replica.given.is_some()) else {
            return;
        };
        replica.applied = replica.applied.max(Some(applied).min(replica.given));
        replica.synced = replica.synced.max(synced.min(replica.given));
        replica.heard_at = now;
        if matches!(replica.phase, Phase::Loading) {
            log::info!("The replica {replica} has loaded its snapshot");
            replica.phase = Phase::Online;
        }
        self.judge_health(shared);
        self.waiters.retain(|(offset, waiter)| {
            waiter.acknowledged(shared, count(&self.replicas, *offset, waiter.counts_syncs()));
            !waiter.is_settled()
        });
        if self.holds_writers {
            self.act_if_due(shared, now);
        }
    }
}
