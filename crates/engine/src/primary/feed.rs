//! A core gives each of its replicas the next stretch, once its socket has taken the last.

use std::sync::Arc;
use std::task::Poll;

use slotwise_resp::Reply;
use slotwise_store::UnixMillis;

use super::State;
use super::replicas::Phase;
use super::transfer::Transfer;
use crate::client::{ClientHandle, ClientId, Connection, Ending};
use crate::{Core, Shared};

/// About how much of the stream one send carries.
const SEND_BYTES: usize = 512 << 10;

/// One core's part in serving replicas.
pub(crate) struct Feeds {
    replicas: Vec<ClientHandle>,
    /// When the watch is due. Only the first core keeps it.
    pub due: UnixMillis,
}

impl Default for Feeds {
    fn default() -> Self {
        Self { replicas: Vec::new(), due: UnixMillis::NEVER }
    }
}

impl Feeds {
    pub(super) fn add(&mut self, replica: ClientHandle) {
        self.replicas.push(replica);
    }
}

impl Core {
    #[inline]
    pub(crate) fn serve_replicas(&mut self) {
        if self.feeds.due <= self.now {
            self.feeds.due = self.shared.primary.state.lock().watch(&self.shared);
        }
        if !self.feeds.replicas.is_empty() {
            let mut replicas = std::mem::take(&mut self.feeds.replicas);
            replicas.retain(|handle| self.feed(*handle));
            self.feeds.replicas = replicas;
        }
    }

    /// Returns whether the client is still a replica.
    fn feed(&mut self, handle: ClientHandle) -> bool {
        let Some(connection) = self.connection_of(handle) else { return false };
        let client = &self[connection];
        // Replies, which RESET would bring back, have no place among the stream's commands.
        let stays = client.ending == Ending::Open
            && client.session.replies_off
            && self.fill(connection, handle.id);
        if !stays {
            self.end(connection, Ending::Now);
            self.shared.primary.state.lock().forget_gone(&self.shared);
        }
        stays
    }

    fn fill(&mut self, connection: Connection, id: ClientId) -> bool {
        let (is_ready, bytes_heard) =
            (self[connection].unsent() == 0, self[connection].traffic.input_bytes);
        if is_ready && !self[connection].output.has_buffer() {
            self[connection].output = self.spare_outputs.pop().unwrap_or_default();
        }
        let mut out = std::mem::take(&mut self[connection].output);
        let stays = self.shared.fill(id, bytes_heard, is_ready.then_some(&mut out), self.now);
        if is_ready && !out.is_empty() {
            self.stats().core.replication_output_bytes.add(out.len() as u64);
            self.touch(connection);
        }
        self[connection].output = out;
        stays
    }
}

impl Shared {
    /// Writes what the replica is due, if there is room for it. Returns whether it is to stay.
    fn fill(
        &self,
        id: ClientId,
        bytes_heard: u64,
        out: Option<&mut Reply>,
        now: UnixMillis,
    ) -> bool {
        let mut state = self.primary.state.lock();
        let Some(replica) = state.replica(id) else { return false };
        if std::mem::replace(&mut replica.bytes_heard, bytes_heard) != bytes_heard {
            replica.heard_at = now;
        }
        let Some(out) = out else { return true };
        out.raw(&std::mem::take(&mut replica.outbox));
        if let Phase::Receiving(place) = &replica.phase {
            let transfer = place.transfer.clone();
            (replica.heard_at, replica.is_hungry) = (now, true);
            // Making a chunk takes too long for the ordered stage to wait.
            drop(state);
            let outcome = fill_from(&transfer, id, out);
            state = self.primary.state.lock();
            match outcome {
                Poll::Pending => {
                    state.replica(id).into_iter().for_each(|it| it.is_hungry = out.is_empty())
                }
                Poll::Ready(is_whole) => {
                    if !is_whole || !state.snapshot_sent(self, id, &transfer) {
                        return false;
                    }
                }
            }
        }
        state.fill_from_stream(self, id, out);
        true
    }
}

/// Writes a chunk if there is one. Once all have been sent, says whether the snapshot was whole.
fn fill_from(transfer: &Arc<Transfer>, id: ClientId, out: &mut Reply) -> Poll<bool> {
    while out.is_empty() {
        match std::task::ready!(transfer.poll_next(id)) {
            Ok(Some(chunk)) => out.raw_blob(&chunk),
            end => return Poll::Ready(end.is_ok()),
        }
    }
    Poll::Pending
}

impl State {
    /// Returns whether the replica wants the stream too.
    fn snapshot_sent(&mut self, shared: &Shared, id: ClientId, transfer: &Transfer) -> bool {
        let Some(replica) = self.replica(id) else { return false };
        log::info!("The replica {replica} has been sent its snapshot");
        let waits = transfer.is_marked && replica.applied.is_none();
        replica.phase = if waits { Phase::Loading } else { Phase::Online };
        let stays = !replica.wishes.is_snapshot_only;
        self.judge_health(shared);
        stays
    }

    fn fill_from_stream(&mut self, shared: &Shared, id: ClientId, out: &mut Reply) {
        let replica = self.replicas.iter_mut().find(|replica| replica.card.handle.id == id);
        let Some(replica) = replica.filter(|replica| matches!(replica.phase, Phase::Online)) else {
            return;
        };
        let (Some(given), Some(backlog)) = (&mut replica.given, self.history.backlog()) else {
            return;
        };
        let len = backlog.read(*given, SEND_BYTES, out);
        *given += len as u64;
        // A send that ends wakes the core by itself.
        replica.is_hungry = out.is_empty();
        if len > 0 {
            self.trim(shared);
        }
    }
}
