//! What the engine shows of itself, so that the simulator can check it.

use slotwise_store::UnixMillis;

use crate::order::Lane;
use crate::{Connection, Core};

impl Core {
    /// Says that all the client's commands that are planned have their place in the order.
    #[inline]
    pub(crate) fn report_order(&self, connection: Connection, now: UnixMillis) {
        let client = &self[connection];
        self.shared.system.ordered(client.socket, client.traffic.commands, now);
    }

    /// Ends the client's wait as its timeout would, so that a replay can choose the moment.
    pub fn time_out(&mut self, connection: Connection) {
        self.stop_waiting(connection);
    }

    /// Names what is stuck or leaked, given that all clients have left and no core has work.
    pub fn leftovers(&self) -> Vec<&'static str> {
        let shared = &self.shared;
        let stamp = shared.sequencer.upcoming(self.id);
        let number = shared.sequencer.lock().upcoming_number();
        let is_journal_idle = shared.stage.lock().journal.is_idle();
        let shard_has = |fault: &dyn Fn(&Lane) -> bool| {
            shared.docks[self.id.index()].inspect(fault).unwrap_or(false)
        };
        let findings = [
            ("clients", !self.clients.is_empty() || !shared.clients.lock().cards.is_empty()),
            ("alarms", !self.alarms.is_empty()),
            ("early deliveries", !self.early.is_empty()),
            ("errands", !self.errands.is_empty()),
            ("rounds", !self.rounds.are_over() || self.rounds.upkeep_in_flight),
            ("jobs", shared.docks[self.id.index()].has_jobs()),
            ("a hold on the gate", !self.gate.is_open() || !shared.gate_queue.lock().is_empty()),
            ("claims", shared.sequencer.has_claims()),
            ("numbered rounds", shared.stage.lock().awaited() != number),
            ("replies that wait for the journal", !is_journal_idle),
            ("blocked clients", !shared.blocked.waiters.lock().is_empty()),
            ("subscribers", shared.audience.read().has_subscribers()),
            ("busy scripts", shared.is_busy()),
            ("a loan", shared.docks[self.id.index()].inspect(|_| ()).is_none()),
            ("miscounted sizes", shard_has(&|lane| !lane.shard.has_true_sizes())),
            ("stamps", shard_has(&|lane| lane.stamp != stamp)),
            ("watches", shard_has(&|lane| !lane.observers.watches.is_empty())),
            ("waiters", shard_has(&|lane| !lane.observers.waiters.is_empty())),
            (
                "miscounted memory",
                shard_has(&|lane| lane.shard.used_bytes() != lane.shard.recount()),
            ),
        ];
        findings.into_iter().filter_map(|(name, is_found)| is_found.then_some(name)).collect()
    }
}
