//! The client's side of blocking: its timeout, and the reply that ends its wait.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use slotwise_resp::Reply;
use slotwise_store::UnixMillis;

use super::Waiter;
use super::serve::{DEQUEUE, RETRY};
use crate::Core;
use crate::client::{ClientHandle, Connection, Ending};
use crate::message::Delivery;

pub(crate) struct Waiting {
    waiter: Arc<Waiter>,
    retry_at: UnixMillis,
}

impl Core {
    pub(crate) fn start_waiting(&mut self, waiter: Arc<Waiter>, retry_at: UnixMillis) {
        let connection = waiter.caller.client.connection;
        self[connection].waiting = Some(Box::new(Waiting { waiter, retry_at }));
        match self[connection].ending {
            Ending::Open => self.check_waiter(connection),
            // It left while its round was in flight.
            ending => self.end(connection, ending),
        }
    }

    /// The client's connection if it is waiting. If it is about to, `early` is kept until then.
    fn waiting_connection(&self, client: ClientHandle) -> Result<Connection, bool> {
        let connection = self.connection_of(client).ok_or(false)?;
        self[connection].waiting.as_ref().map(|_| connection).ok_or(self[connection].in_round)
    }

    pub(crate) fn retry_waiter(&mut self, waiter: Arc<Waiter>, at: UnixMillis) {
        match self.waiting_connection(waiter.caller.client) {
            Ok(connection) => {
                let waiting = self[connection].waiting.as_mut();
                if let Some(waiting) = waiting.filter(|now| Arc::ptr_eq(&now.waiter, &waiter)) {
                    waiting.retry_at = waiting.retry_at.min(at);
                    self.check_waiter(connection);
                }
            }
            Err(is_early) => self.early.extend(is_early.then_some(Delivery::Retry(waiter, at))),
        }
    }

    pub(crate) fn unblocked(&mut self, client: ClientHandle, reply: Reply) {
        match self.waiting_connection(client) {
            Ok(connection) => {
                // Whatever was served from a key was written in another client's round.
                if self[connection].waiting.as_ref().is_some_and(|it| !it.waiter.awaits_sync()) {
                    self.note_written(client);
                }
                self.finish_waiting(connection, &reply);
            }
            Err(is_early) => {
                self.early.extend(is_early.then_some(Delivery::Unblocked(client, reply)))
            }
        }
    }

    /// Times the client out or has its command tried again, if it is time, and sets its alarm.
    pub(crate) fn check_waiter(&mut self, connection: Connection) {
        let now = self.now;
        let Some(waiting) = &mut self[connection].waiting else { return };
        let waiter = waiting.waiter.clone();
        // The clock is read in whole milliseconds, and a timeout must never come early.
        let timeout = waiter.block.deadline.plus(1);
        let is_retry_due = waiting.retry_at <= now;
        if is_retry_due {
            waiting.retry_at = UnixMillis::NEVER;
        }
        let alarm = timeout.min(waiting.retry_at);
        if timeout <= now {
            self.stop_waiting(connection);
            return;
        }
        self.set_alarm(connection, alarm);
        for key in waiter.block.keys.all().iter().filter(|_| is_retry_due) {
            self.run_errand(&RETRY, waiter.caller, [key]);
        }
    }

    /// Ends the wait as a timeout does. Returns false if it is too late: a reply is on its way.
    pub(crate) fn stop_waiting(&mut self, connection: Connection) -> bool {
        let Some(waiting) = &self[connection].waiting else { return false };
        let waiter = waiting.waiter.clone();
        if !self.shared.blocked.settle(&waiter, || true) {
            return false;
        }
        let ticket = waiter.ticket.0.to_string();
        for key in waiter.block.keys.all().iter() {
            self.run_errand(&DEQUEUE, waiter.caller, [key, ticket.as_bytes()]);
        }
        let mut reply = Reply::new(waiter.caller.protocol);
        if self[connection].ending == Ending::Open {
            waiter.write_timeout(&mut reply);
        }
        self.finish_waiting(connection, &reply);
        true
    }

    fn finish_waiting(&mut self, connection: Connection, reply: &Reply) {
        if let Some(Waiting { waiter, .. }) = self[connection].waiting.as_deref()
            && !waiter.is_refused.load(Relaxed)
        {
            self.count_call(waiter.entry, waiter.argv.all(), waiter.caller.client.id, waiter.nanos);
        }
        if !std::mem::take(&mut self[connection].session.blocked_reply_muted) {
            self.output(connection).append(reply, reply.whole());
        }
        self.forget_waiter(connection);
    }

    pub(crate) fn forget_waiter(&mut self, connection: Connection) {
        if self[connection].waiting.take().is_some() {
            self.set_alarm(connection, UnixMillis::NEVER);
            self.move_on(connection);
        }
    }
}
