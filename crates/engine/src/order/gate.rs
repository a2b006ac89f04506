//! The gate, for commands that change what planning reads.
//!
//! Such a command asks every core to stop planning and finish its rounds, runs, and then lets them
//! go on. So no round is planned under one policy and run under another. That holds for these
//! commands too, as they take turns.

use std::collections::VecDeque;

use slotwise_store::ShardId;

use crate::client::Connection;
use crate::message::Body;
use crate::{Core, Shared};

/// Who wants the gate: a client, or with no connection, the decrees.
#[derive(Clone, Copy)]
pub(crate) struct Holder {
    pub core: ShardId,
    pub connection: Option<Connection>,
}

/// Those who want the gate, in turn. The first is closing or holding it.
pub(crate) type GateQueue = VecDeque<Holder>;

/// One core's side of the gate.
#[derive(Default)]
pub(crate) struct Gate {
    holds: usize,
    /// The holders who have yet to hear that this core has no round in flight.
    unanswered: Vec<Holder>,
    pub(super) answers_for_decrees: usize,
}

impl Gate {
    #[inline]
    pub fn is_open(&self) -> bool {
        self.holds == 0
    }
}

/// How far a client has got with closing the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GateTurn {
    Absent,
    /// So many cores have yet to answer.
    Waiting(usize),
    Holding,
}

impl Shared {
    pub(super) fn queue_at_gate(&self, holder: Holder) {
        let mut queue = self.gate_queue.lock();
        queue.push_back(holder);
        if queue.len() == 1 {
            self.ask_to_hold(holder);
        }
    }

    fn ask_to_hold(&self, holder: Holder) {
        self.map.shards().for_each(|core| self.send(core, Body::Hold(holder)));
    }

    /// Ends the turn of the gate's holder.
    pub(crate) fn open_gate(&self) {
        self.map.shards().for_each(|core| self.send(core, Body::Unhold));
        let mut queue = self.gate_queue.lock();
        queue.pop_front();
        queue.front().inspect(|next| self.ask_to_hold(**next));
    }
}

impl Core {
    pub(crate) fn close_gate(&mut self, connection: Connection) {
        self[connection].gate = GateTurn::Waiting(self.shared.map.shard_count());
        self.shared.queue_at_gate(Holder { core: self.id, connection: Some(connection) });
    }

    pub(crate) fn hold(&mut self, holder: Holder) {
        self.gate.holds += 1;
        self.gate.unanswered.push(holder);
    }

    #[inline]
    pub(crate) fn answer_holds(&mut self) {
        if !self.gate.unanswered.is_empty() && self.rounds.are_over() {
            for holder in self.gate.unanswered.drain(..) {
                self.shared.send(holder.core, Body::Holding(holder.connection));
            }
        }
    }

    /// A core has answered. After the last, the client's command is planned.
    pub(crate) fn holding(&mut self, connection: Option<Connection>) {
        let Some(connection) = connection else { return self.holding_for_decrees() };
        if let GateTurn::Waiting(missing @ 2..) = self[connection].gate {
            self[connection].gate = GateTurn::Waiting(missing - 1);
            return;
        }
        self[connection].gate = GateTurn::Holding;
        self.refresh_policy();
        self.plan(connection, &mut &[][..]);
        if !self[connection].in_round {
            self.move_on(connection);
        }
    }

    /// Opens the gate again, if this client holds it.
    #[inline]
    pub(crate) fn leave_gate(&mut self, connection: Connection) {
        if self[connection].gate == GateTurn::Holding {
            self[connection].gate = GateTurn::Absent;
            self.shared.open_gate();
        }
    }

    pub(crate) fn unhold(&mut self) {
        self.gate.holds -= 1;
        self.refresh_policy();
    }
}
