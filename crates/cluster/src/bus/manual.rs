//! CLUSTER FAILOVER. The primary stops taking writes and says where its stream ends. The replica
//! stands for election once it has got there, so no write is lost.

use slotwise_store::UnixMillis;

use super::{Bus, Refusal};
use crate::packet::{Body, Header, Marks};
use crate::{NodeFlags, NodeId};

/// How long the replica tries.
const PATIENCE_MILLIS: i64 = 5000;
/// How much longer the primary waits, to hear of a win at the last moment.
const GRACE_MILLIS: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    Orderly,
    /// Without the primary's help.
    Force,
    /// Without an election either.
    Takeover,
}

pub(super) struct Manual {
    deadline: UnixMillis,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    AwaitingPause,
    CatchingUpTo(u64),
    Standing,
    /// On the primary: the replica has yet to hear of the pause.
    PausingFor(NodeId),
    Paused,
}

impl Bus {
    pub fn fail_over(&mut self, how: Failover) -> Result<(), Refusal> {
        let myself = self.topology.myself();
        if !myself.is(NodeFlags::REPLICA) {
            return Err("You should send CLUSTER FAILOVER to a replica".into());
        }
        let primary = self.topology.primary_of(myself);
        let primary = primary.ok_or("I'm a replica but my master is unknown to me")?;
        let deadline = self.now.plus(PATIENCE_MILLIS);
        match how {
            Failover::Orderly => {
                let is_there = primary.is_connected && !primary.is(NodeFlags::FAILED);
                let link = primary.contact.outbound.filter(|_| is_there);
                let link =
                    link.ok_or("Master is down or failed, please use CLUSTER FAILOVER FORCE")?;
                self.manual = Some(Manual { deadline, stage: Stage::AwaitingPause });
                self.send(link, Body::HandOver);
            }
            Failover::Force => self.manual = Some(Manual { deadline, stage: Stage::Standing }),
            Failover::Takeover => self.take_over(self.topology.next_epoch()),
        }
        log::info!("Failing over on request ({how:?})");
        self.election = None;
        self.advance_election();
        self.settle();
        Ok(())
    }

    fn stage(&self) -> Option<Stage> {
        self.manual.as_ref().map(|manual| manual.stage)
    }

    fn enter(&mut self, stage: Stage) {
        self.manual.iter_mut().for_each(|manual| manual.stage = stage);
    }

    /// Whether the host is to hold writes back.
    pub fn pauses_writes(&self) -> bool {
        matches!(self.stage(), Some(Stage::PausingFor(_) | Stage::Paused))
    }

    pub(super) fn may_force_election(&self) -> bool {
        self.stage() == Some(Stage::Standing)
    }

    pub(super) fn begin_handover(&mut self, replica: NodeId) {
        let myself = self.topology.myself();
        if myself.is(NodeFlags::PRIMARY) && self.topology[replica].primary == Some(myself.id) {
            log::info!("Pausing writes, to hand over to {}", self.topology[replica]);
            let deadline = self.now.plus(PATIENCE_MILLIS + GRACE_MILLIS);
            self.manual = Some(Manual { deadline, stage: Stage::PausingFor(replica) });
        }
    }

    pub(super) fn note_pause(&mut self, header: &Header) {
        if header.marks.contains(Marks::PAUSED)
            && self.stage() == Some(Stage::AwaitingPause)
            && self.topology.myself().primary == Some(header.sender)
        {
            self.enter(Stage::CatchingUpTo(header.offset));
        }
    }

    pub(super) fn advance_manual_failover(&mut self) {
        if self.manual.take_if(|manual| manual.deadline < self.now).is_some() {
            log::warn!("The manual failover has timed out");
            self.election = None;
        }
        match self.stage() {
            Some(Stage::CatchingUpTo(end))
                if self.replication.offset >= end && self.replication.data_age.is_some() =>
            {
                self.enter(Stage::Standing);
            }
            Some(Stage::PausingFor(replica))
                if self.replication.is_paused
                    && self.topology.get(replica).is_some_and(|node| node.is_connected) =>
            {
                self.enter(Stage::Paused);
                self.ping(replica);
            }
            _ => {}
        }
    }
}
