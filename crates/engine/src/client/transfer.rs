//! Bytes to and from a connection, and the limits on both.

use slotwise_resp::Reply;

use super::{Client, ClientHandle, Connection, Ending};
use crate::{Core, Io};

/// A client with this much unsent output is still read, but its commands wait.
const MAX_UNSENT_TO_PLAN: usize = 1 << 20;
/// A client with this much input is not read for as long as its commands are getting through.
const MAX_BACKLOG_TO_READ: usize = 1 << 20;
const MAX_BUFFERED_BEFORE_AUTH: usize = 1 << 20;
/// An idle client holds no output buffer: each core keeps this many, of at most this size.
const SPARE_OUTPUTS: usize = 128;
const SPARE_OUTPUT_BYTES: usize = 128 << 10;

impl Client {
    /// Whether its next command could be planned, once its round is over.
    #[inline]
    pub(crate) fn is_flowing(&self) -> bool {
        !self.is_parked() && self.unsent() < MAX_UNSENT_TO_PLAN
    }
}

impl Core {
    /// Takes input. What can be is planned straight from `bytes`, and only the rest is kept.
    pub fn received(&mut self, connection: Connection, mut bytes: &[u8]) {
        self.stats().core.reads.add(1);
        self[connection].traffic.reads += 1;
        self.count_input(connection, bytes.len());
        self.touch(connection);
        if !self[connection].has_requests() && self.may_plan(connection) {
            self.plan(connection, &mut bytes);
        }
        if self[connection].ending >= Ending::AfterOutput {
            return;
        }
        self[connection].backlog.extend_from_slice(bytes);
        self.queue_if_plannable(connection);
        let (client, settings) = (&self[connection], &self.policy.settings);
        let limit = match client.session.needs_auth(&self.policy.users) {
            true => MAX_BUFFERED_BEFORE_AUTH + MAX_BACKLOG_TO_READ,
            false => settings.client_query_buffer_limit,
        };
        if client.buffered() > limit {
            log::warn!("Closing client {}: over its query buffer limit", client.card.peer.address);
            self.stats().core.query_limit_disconnections.add(1);
            self.end(connection, Ending::Now);
        }
    }

    #[inline]
    pub(super) fn count_input(&mut self, connection: Connection, bytes: usize) {
        self.stats().core.input_bytes.add(bytes as u64);
        self[connection].traffic.input_bytes += bytes as u64;
    }

    /// So many more bytes of the send in progress have gone.
    pub fn sent(&mut self, connection: Connection, bytes: usize) {
        self.stats().core.writes.add(1);
        self.stats().core.output_bytes.add(bytes as u64);
        let now = self.now;
        let client = &mut self[connection];
        client.traffic.output_bytes += bytes as u64;
        client.sending = client.sending.map(|left| left - bytes);
        client.last_active = now;
        self.queue_if_plannable(connection);
    }

    /// The send in progress is over, and its buffer can be used again.
    pub fn send_finished(&mut self, connection: Connection, mut buffer: Reply) {
        let client = &mut self[connection];
        (client.sending, client.share.shared_in_send) = (None, 0);
        let was_backed_up = client.over_soft_limit.is_some() || client.share.has_buffers();
        if was_backed_up || !client.output.is_empty() || client.ending != Ending::Open {
            self.touch(connection);
        }
        if self.spare_outputs.len() < SPARE_OUTPUTS {
            buffer.clear(SPARE_OUTPUT_BYTES);
            self.spare_outputs.push(buffer);
        }
    }

    /// Where to write what goes to the client. Only whole replies and pushes are written.
    #[inline]
    pub(crate) fn output(&mut self, connection: Connection) -> &mut Reply {
        self.touch(connection);
        if !self[connection].output.has_buffer()
            && let Some(spare) = self.spare_outputs.pop()
        {
            self[connection].output = spare;
        }
        let client = &mut self[connection];
        client.output.protocol = client.session.caller.protocol;
        &mut client.output
    }

    #[inline]
    pub(crate) fn touch(&mut self, connection: Connection) {
        if !std::mem::replace(&mut self[connection].touched, true) {
            self.touched.push(connection);
        }
    }

    /// Hands output to the runtime, closes what is done, and says which sockets to read.
    pub(crate) fn flush(&mut self, io: &mut dyn Io) {
        let mut touched = std::mem::take(&mut self.touched);
        for connection in touched.drain(..) {
            self.enforce_output_limit(connection);
            if self.close_if_done(connection, io) {
                continue;
            }
            let now = self.now;
            let client = &mut self[connection];
            client.touched = false;
            client.update_card(now);
            let may_send = client.ending != Ending::Now && client.withheld == 0;
            if client.sending.is_none() && !client.output.is_empty() && may_send {
                client.sending = Some(client.output.len());
                client.share.shared_in_send = client.output.shared_len();
                io.send(client.socket, std::mem::take(&mut client.output));
            }
            let reading = client.backlog.len() < MAX_BACKLOG_TO_READ || !client.is_flowing();
            if std::mem::replace(&mut client.reading, reading) != reading {
                io.set_reading(client.socket, reading);
            }
            self.count_client(connection);
        }
        touched.append(&mut self.touched);
        self.touched = touched;
    }

    pub(crate) fn withhold(&mut self, handle: ClientHandle, withheld: bool) {
        let Some(connection) = self.connection_of(handle) else { return };
        let count = &mut self[connection].withheld;
        *count = if withheld { *count + 1 } else { *count - 1 };
        self.touch(connection);
        self.queue_if_plannable(connection);
    }

    fn enforce_output_limit(&mut self, connection: Connection) {
        let (limits, now) = (self.policy.settings.client_output_buffer_limit, self.now);
        let client = &mut self[connection];
        let limit = if client.session.is_subscribed() { limits.pubsub } else { limits.normal };
        // A replica is given a stretch at a time, and its limit is on what it has yet to be given.
        let is_over = |limit: usize| {
            limit > 0 && client.unsent() >= limit && !client.card.standing.is_replica()
        };
        let (over_hard, over_soft) = (is_over(limit.hard), is_over(limit.soft));
        client.over_soft_limit = over_soft.then(|| client.over_soft_limit.unwrap_or(now));
        let seconds_over =
            client.over_soft_limit.map(|since| now.since(since).max(0) as u64 / 1000);
        if over_hard || seconds_over.is_some_and(|seconds| seconds > limit.soft_seconds) {
            let handle = client.card.handle;
            self.overflowed(handle);
        }
    }

    pub(crate) fn overflowed(&mut self, handle: ClientHandle) {
        if let Some(connection) = self.connection_of(handle)
            && self[connection].ending != Ending::Now
        {
            let address = &self[connection].card.peer.address;
            log::warn!("Closing client {address}: over its output buffer limit");
            self.stats().core.output_limit_disconnections.add(1);
            self.end(connection, Ending::Now);
        }
    }
}
