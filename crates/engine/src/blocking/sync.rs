//! The wait of WAITAOF, which is on no key. The journal's queue ends it.

use std::sync::atomic::Ordering::Relaxed;

use slotwise_resp::Reply;

use super::Waiter;
use crate::Shared;
use crate::journal::{AOF_IS_OFF, write_acknowledgements};
use crate::message::{Body, Delivery};

impl Waiter {
    pub fn awaits_sync(&self) -> bool {
        self.block.keys.is_empty()
    }

    pub fn is_settled(&self) -> bool {
        *self.settled.lock()
    }

    pub(super) fn write_timeout(&self, reply: &mut Reply) {
        match self.awaits_sync() {
            true => write_acknowledgements(reply, self.is_synced.load(Relaxed)),
            false => reply.null_array(),
        }
    }

    /// Its writes are synced. If it wants replicas too, it goes on waiting.
    pub fn synced(&self, shared: &Shared) {
        self.is_synced.store(true, Relaxed);
        if self.argv.all().at(2) == b"0" {
            self.end(shared, |reply| self.write_timeout(reply));
        }
    }

    /// The AOF was switched off, which fails it if it wants a sync.
    pub fn aof_stopped(&self, shared: &Shared) {
        if self.argv.all().at(1) != b"0" {
            self.end(shared, |reply| reply.error(AOF_IS_OFF));
        }
    }

    fn end(&self, shared: &Shared, write: impl FnOnce(&mut Reply)) {
        if shared.blocked.settle(self, || true) {
            let (client, mut reply) = (self.caller.client, Reply::new(self.caller.protocol));
            write(&mut reply);
            shared.send(client.core, Body::Deliver(vec![Delivery::Unblocked(client, reply)]));
        }
    }
}
