//! A shutdown that waits for the replicas to catch up, while writers wait for it.

use slotwise_store::UnixMillis;

use super::replicas::Replica;
use super::{Mode, State, millis};
use crate::client::ClientHandle;
use crate::exec::Exec;
use crate::message::Delivery;
use crate::saving::StopOptions;
use crate::{Core, Shared};

pub(super) struct Stop {
    options: StopOptions,
    deadline: UnixMillis,
    /// The offset at its start. A replica cannot hold up its primary's writes, and waits for these.
    offset: u64,
    /// Those who asked for it. Their output is withheld, and says that it has failed.
    clients: Vec<ClientHandle>,
}

impl Shared {
    /// Begins the wait, or joins it. Returns `false` if there is nobody to wait for.
    pub(crate) fn stop_after_replicas(&self, options: StopOptions) -> bool {
        let mut state = self.primary.state.lock();
        let (timeout, offset) = (millis(state.settings.shutdown_timeout), state.history.offset());
        if state.stop.is_none() {
            if timeout == 0 || !state.replicas.iter().any(Replica::acknowledges) {
                return false;
            }
            log::info!("Waiting for the replicas before shutting down");
        }
        let deadline = self.system.now().plus(timeout);
        state.stop.get_or_insert(Stop { options, deadline, offset, clients: Vec::new() });
        state.hold_or_release_writers(self);
        // With the gate, the writes that were under way are in the history.
        if !std::mem::replace(&mut state.is_acting, true) {
            self.decree(super::watch::act);
        }
        true
    }

    /// How long the wait may still take, if there is one.
    pub(crate) fn stops_within(&self) -> Option<i64> {
        let deadline = self.primary.state.lock().stop.as_ref()?.deadline;
        Some(deadline.since(self.system.now()).max(0))
    }

    /// Ends the wait, and lets the server go on. Returns whether there was one.
    pub(crate) fn cancel_stop(&self) -> bool {
        let mut state = self.primary.state.lock();
        let Some(Stop { clients, .. }) = state.stop.take() else { return false };
        state.hold_or_release_writers(self);
        for client in clients {
            self.deliver(Delivery::Withhold(client, false));
        }
        true
    }
}

impl Core {
    /// Keeps the client's output back for as long as the wait lasts.
    pub(crate) fn withhold_until_stop(&mut self, client: ClientHandle) {
        let shared = self.shared.clone();
        let stop = &mut shared.primary.state.lock().stop;
        if let Some(stop) = stop.as_mut().filter(|stop| !stop.clients.contains(&client)) {
            stop.clients.retain(|other| shared.card(other.id).is_some());
            stop.clients.push(client);
            self.withhold(client, true);
        }
    }
}

impl State {
    fn laggards(&self, shared: &Shared, stop: &Stop) -> impl Iterator<Item = &Replica> {
        let goal = (shared.primary.mode() == Mode::Relaying).then_some(stop.offset);
        self.replicas.iter().filter(|replica| replica.acknowledges()).filter(move |replica| {
            goal.map_or_else(|| !self.has_all(replica), |goal| replica.applied < Some(goal))
        })
    }

    pub(super) fn is_stop_due(&self, shared: &Shared, now: UnixMillis) -> bool {
        let is_due =
            |stop: &Stop| stop.deadline <= now || self.laggards(shared, stop).next().is_none();
        self.stop.as_ref().is_some_and(is_due)
    }
}

impl Exec<'_> {
    /// The command holds the gate.
    pub(super) fn stop_if_due(&mut self) {
        let shared = self.core.shared.clone();
        let mut state = shared.primary.state.lock();
        let Some(stop) = &state.stop else { return };
        if !state.is_stop_due(&shared, shared.system.now()) {
            return state.ask_for_acknowledgements(&shared);
        }
        for replica in state.laggards(&shared, stop) {
            let bytes = state.history.offset() - replica.applied.unwrap_or(0);
            log::warn!("Shutting down though the replica {replica} is {bytes} bytes behind");
        }
        let options = stop.options;
        drop(state);
        self.stop_now(options);
        shared.cancel_stop();
    }
}
