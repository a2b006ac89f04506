//! The shard's side of blocking: the queue on each key, and serving it.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashSet;
use slotwise_commands::Block;
use slotwise_commands::prelude::*;
use slotwise_resp::{Arguments, parse_i64};
use slotwise_store::{Item, UnixMillis};

use super::{Ticket, Waiter};
use crate::acl::Scene;
use crate::client::ClientId;
use crate::exec::{Exec, Workbench};
use crate::key_table::KeyTable;
use crate::message::Delivery;
use crate::registry::{Entry, Handler, declare};
use crate::restrictions::HOLD_MILLIS;
use crate::slots::is_migrate;

#[derive(Default)]
pub(crate) struct Queue {
    waiters: BTreeMap<Ticket, Arc<Waiter>>,
    /// How many of them also want to know when the key is gone.
    waking_on_removal: usize,
    /// Whether the key is in the workbench's list of ready keys.
    is_ready: bool,
}

impl Queue {
    pub fn wakes_on_removal(&self) -> bool {
        self.waking_on_removal > 0
    }
}

pub(crate) type Waiters = KeyTable<Queue>;

const ONE_KEY: &[KeySpec] = &[KeySpec::at(1, RO)];

/// `key ticket`: takes a settled waiter off a key.
pub(super) static DEQUEUE: Entry =
    Entry::errand(declare("dequeue", 3, Handler::Ordered(dequeue)).keys(ONE_KEY));

fn dequeue(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (key, ticket) = (args.key()?, parse_i64(args.bytes()?).unwrap_or(0));
    exec.bench.dequeue(exec.caller.db, key, Ticket(ticket as u64));
    Ok(())
}

/// `key`: has the key's waiters try again. As a write, it borrows the shards that they claim.
pub(super) static RETRY: Entry =
    Entry::errand(declare("retry", 2, Handler::Ordered(retry)).flags(WRITE).keys(ONE_KEY));

fn retry(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.bench.mark_ready(exec.caller.db, args.key()?);
    Ok(())
}

impl Workbench {
    pub fn mark_ready(&mut self, db: usize, key: &[u8]) {
        if let Some(queue) = self.observers_of(key).waiters.get_mut(db, key)
            && !std::mem::replace(&mut queue.is_ready, true)
        {
            self.ready.push_back((db, key.into()));
        }
    }

    /// Marks every awaited key in these databases, the longest awaited first.
    pub fn mark_all_ready(&mut self, in_db: impl Fn(usize) -> bool) {
        let queues = self.observers.iter().flat_map(|shard| shard.waiters.iter());
        let mut keys: Vec<_> = (queues.filter(|(db, ..)| in_db(*db)))
            .map(|(db, key, queue)| (queue.waiters.keys().next().copied(), db, key.to_vec()))
            .collect();
        keys.sort();
        keys.iter().for_each(|(_, db, key)| self.mark_ready(*db, key));
    }

    fn dequeue(&mut self, db: usize, key: &[u8], ticket: Ticket) {
        let waiters = &mut self.observers_of(key).waiters;
        let Some(queue) = waiters.get_mut(db, key) else { return };
        let removed = queue.waiters.remove(&ticket);
        queue.waking_on_removal -=
            usize::from(removed.is_some_and(|one| one.block.wakes_on_removal));
        if queue.waiters.is_empty() {
            waiters.remove(db, key);
        }
    }

    /// The first waiter on the key after `ticket` to which the key is now of interest.
    fn next_waiter(&mut self, db: usize, key: &[u8], ticket: Ticket) -> Option<Arc<Waiter>> {
        let type_name = self.keys.in_db(db, |keys| keys.peek(key).map(Item::type_name));
        let queue = self.observers_of(key).waiters.get_mut(db, key)?;
        if type_name.is_none() && queue.waking_on_removal == 0 {
            return None;
        }
        let mut later =
            queue.waiters.range((Excluded(ticket), Unbounded)).map(|(_, waiter)| waiter);
        later
            .find(|one| one.block.wakes_on_removal || type_name == Some(one.block.type_name))
            .cloned()
    }
}

impl Exec<'_> {
    /// Makes the caller wait. Its command has taken `nanos` so far.
    pub fn block(&mut self, entry: &'static Entry, argv: Argv<'_>, mut block: Block, nanos: u64) {
        let argv = match block.retry_with.take() {
            None => argv.into(),
            Some(rest) => {
                let mut request = Arguments::from(argv.slice(0..entry.words));
                request.extend(rest.all());
                request
            }
        };
        let (caller, blocked) = (self.caller, &self.core.shared.blocked);
        let ticket = blocked.next_ticket();
        let (settled, keepers, is_refused) = Default::default();
        let card = self.core.shared.card(caller.client.id);
        let waiter = Arc::new(Waiter {
            ticket,
            caller,
            card,
            entry,
            argv,
            nanos,
            is_refused,
            block,
            settled,
            keepers,
        });
        if waiter.awaits_sync() {
            self.bench.scribe.records.waiters.push(waiter.clone());
        }
        blocked.waiters.lock().insert(caller.client.id, waiter.clone());
        for key in waiter.block.keys.all().iter() {
            let queue = self.bench.observe(key).waiters.get_or_default(caller.db, key);
            if queue.waiters.insert(ticket, waiter.clone()).is_none() {
                queue.waking_on_removal += usize::from(waiter.block.wakes_on_removal);
            }
        }
        let retry_at = waiter.block.retry_at;
        self.deliver(Delivery::Blocked(waiter, retry_at));
    }

    /// Serves the waiters of ready keys, and of the keys that serving them readies in turn.
    #[cold]
    pub fn serve_waiters(&mut self) {
        // A try looks at all of a waiter's keys, so another is in vain until someone is served.
        let mut tried = HashSet::new();
        while let Some((db, key)) = self.bench.ready.pop_front() {
            self.serve_key(db, &key, &mut tried);
        }
    }

    fn serve_key(&mut self, db: usize, key: &[u8], tried: &mut HashSet<Ticket>) {
        if let Some(queue) = self.bench.observers_of(key).waiters.get_mut(db, key) {
            queue.is_ready = false;
        }
        let (caller, mut ticket) = (self.caller, Ticket::default());
        while let Some(waiter) = self.bench.next_waiter(db, key, ticket) {
            ticket = waiter.ticket;
            let has_other_keys = waiter.block.keys.len() > 1;
            if has_other_keys && tried.contains(&ticket) {
                continue;
            }
            if self.serve(waiter) {
                *tried = HashSet::new();
            } else if has_other_keys {
                tried.insert(ticket);
            }
        }
        self.act_for(caller, &mut Reply::default());
    }

    /// Runs the waiter's command again. Returns whether that ended its wait.
    fn serve(&mut self, waiter: Arc<Waiter>) -> bool {
        if waiter.is_abandoned() {
            return false;
        }
        let (argv, mut is_in_reach) = (waiter.argv.all(), true);
        waiter
            .entry
            .find_keys(argv, |index, _| is_in_reach &= self.bench.keys.reaches(argv.at(index)));
        if !is_in_reach {
            // The key went away by expiry, which borrows nothing for waiters.
            self.deliver(Delivery::Retry(waiter, UnixMillis(0)));
            return false;
        }
        if self.core.would_disturb_migration(waiter.entry, argv) {
            let soon = self.bench.keys.now().plus(HOLD_MILLIS);
            self.deliver(Delivery::Retry(waiter, soon));
            return false;
        }
        let (shared, mut reply, mut again) = (self.core.shared.clone(), Reply::default(), None);
        self.act_for(waiter.caller, &mut reply);
        let earlier = self.deliveries.len();
        let served = shared.blocked.settle(&waiter, || {
            if self.is_allowed(waiter.entry, argv, Scene::TopLevel, &mut reply) {
                again = self.run(waiter.entry, argv, &mut reply, true);
            } else {
                waiter.is_refused.store(true, Relaxed);
            }
            again.is_none()
        });
        if served {
            self.release(&waiter, reply);
            // A reply comes before the pushes that its command causes.
            self.deliveries[earlier..].rotate_right(1);
        } else if let Some(block) = again.filter(|block| block.retry_at != UnixMillis::NEVER) {
            self.deliver(Delivery::Retry(waiter, block.retry_at));
        }
        served
    }

    /// Ends a client's wait with `error`, or else as a timeout does. All shards are held. A command
    /// that waits for work of its own cannot be broken off.
    pub fn unblock(&mut self, client: ClientId, error: Option<&str>) -> bool {
        let waiter = self.core.shared.blocked.waiters.lock().get(&client).cloned();
        let Some(waiter) = waiter.filter(|waiter| !is_migrate(waiter.entry)) else { return false };
        self.end_wait(client, |reply| match error {
            Some(error) => Err(Error::text(error)),
            None => {
                waiter.write_timeout(reply);
                Ok(())
            }
        })
    }

    /// Ends a client's wait with what `answer` writes, or its error. The shards of its keys are held.
    pub fn end_wait(
        &mut self,
        client: ClientId,
        answer: impl FnOnce(&mut Reply) -> Result<()>,
    ) -> bool {
        let blocked = &self.core.shared.blocked;
        let waiter = blocked.waiters.lock().get(&client).cloned();
        let Some(waiter) = waiter.filter(|waiter| blocked.settle(waiter, || true)) else {
            return false;
        };
        let mut reply = Reply::new(waiter.caller.protocol);
        if let Err(Error::Reply(message)) = answer(&mut reply) {
            self.core.stats().count_failure(waiter.entry, &message);
            reply.error(message);
        }
        self.release(&waiter, reply);
        true
    }

    fn release(&mut self, waiter: &Waiter, reply: Reply) {
        for key in waiter.block.keys.all().iter() {
            self.bench.dequeue(waiter.caller.db, key, waiter.ticket);
        }
        self.deliver(Delivery::Unblocked(waiter.caller.client, reply));
    }
}
