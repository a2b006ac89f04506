//! WATCH. A watch lies on its key's shard, where changes trip it; EXEC borrows that shard to look.

use std::collections::BTreeSet;

use slotwise_commands::prelude::*;

use slotwise_store::ShardId;

use crate::Core;
use crate::client::{Caller, ClientId, Connection};
use crate::exec::{Exec, Local, Workbench};
use crate::key_table::KeyTable;
use crate::registry::{Declaration, Entry, Handler, declare};

pub(super) const COMMANDS: &[Declaration] = &[WATCH, UNWATCH];

/// The databases and keys that a client watches.
pub(crate) type WatchedKeys = BTreeSet<(usize, Box<[u8]>)>;

/// The watches on a key that are still intact. To trip them is to drop them.
#[derive(Default)]
struct Intact {
    clients: BTreeSet<ClientId>,
    /// Whether the key exists, which cannot change without tripping them.
    key_exists: bool,
}

#[derive(Default)]
pub(crate) struct Watches(KeyTable<Intact>);

impl Watches {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn trip(&mut self, db: usize, key: &[u8]) {
        if !self.is_empty() {
            self.0.remove(db, key);
        }
    }

    /// Takes a watch away, and returns whether it was intact.
    fn end(&mut self, db: usize, key: &[u8], client: ClientId) -> bool {
        let Some(intact) = self.0.get_mut(db, key) else { return false };
        let was_intact = intact.clients.remove(&client);
        if intact.clients.is_empty() {
            self.0.remove(db, key);
        }
        was_intact
    }
}

impl Workbench {
    /// After a flush or a swap, trips the watches on keys that existed before or exist now.
    pub fn trip_watches_in(&mut self, in_db: impl Fn(usize) -> bool, only: Option<ShardId>) {
        let only = only.and_then(|shard| self.keys.position_of(shard));
        let shards = self.observers.iter_mut().enumerate();
        for (_, shard) in shards.filter(|(position, _)| only.is_none_or(|only| only == *position)) {
            let Watches(table) = &mut shard.watches;
            let mut exists = |db, key| self.keys.in_db(db, |keys| keys.peek(key).is_some());
            let tripped: Vec<_> = (table.iter())
                .filter(|&(db, key, intact)| in_db(db) && (intact.key_exists || exists(db, key)))
                .map(|(db, key, _)| (db, key.to_vec()))
                .collect();
            for (db, key) in tripped {
                table.remove(db, &key);
            }
        }
    }
}

impl Exec<'_> {
    /// Takes away the caller's watches, whose shards are held. Returns whether any was tripped.
    pub(super) fn end_watches(&mut self) -> bool {
        let mut is_tripped = false;
        for (db, key) in std::mem::take(&mut self.session().watched) {
            // A key that has expired unnoticed trips its watches now.
            self.bench.keys.in_db(db, |keys| keys.contains(&key));
            self.observe_changes();
            is_tripped |=
                !self.bench.observers_of(&key).watches.end(db, &key, self.caller.client.id);
        }
        is_tripped
    }
}

impl Core {
    pub(crate) fn unwatch_all(&mut self, connection: Connection) {
        let session = &mut self[connection].session;
        let (caller, watched) = (session.caller, std::mem::take(&mut session.watched));
        for (db, key) in watched {
            self.run_errand(&END_WATCH, Caller { db, ..caller }, [&*key]);
        }
    }
}

const ONE_KEY: &[KeySpec] = &[KeySpec::at(1, RO)];

static START_WATCH: Entry =
    Entry::errand(declare("start-watch", 2, Handler::Ordered(start_watch)).keys(ONE_KEY));

fn start_watch(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let key = args.key()?;
    // If the key has expired already, its removal must not trip the new watch.
    let key_exists = exec.bench.keys.contains(key);
    exec.observe_changes();
    let intact = exec.bench.observe(key).watches.0.get_or_default(exec.caller.db, key);
    intact.key_exists = key_exists;
    intact.clients.insert(exec.caller.client.id);
    Ok(())
}

static END_WATCH: Entry =
    Entry::errand(declare("end-watch", 2, Handler::Ordered(end_watch)).keys(ONE_KEY));

fn end_watch(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let key = args.key()?;
    exec.bench.observers_of(key).watches.end(exec.caller.db, key, exec.caller.client.id);
    Ok(())
}

const WATCH: Declaration = declare("watch", -2, Handler::Local(watch))
    .flags(NOSCRIPT | LOADING | STALE | FAST | ALLOW_BUSY)
    .keys(&[KeySpec::range(1, -1, 1, RO)])
    .docs("2.2.0", "key [key ...]", "Makes the next EXEC fail if any of the keys changes first.");

fn watch(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    if local.session().transaction.is_some() {
        return Err(Error::new("ERR WATCH inside MULTI is not allowed"));
    }
    let caller = *local.caller;
    for key in args {
        if local.session().watched.insert((caller.db, key.into())) {
            local.core.run_errand(&START_WATCH, caller, [key]);
        }
    }
    reply.ok();
    Ok(())
}

const UNWATCH: Declaration = declare("unwatch", 1, Handler::Local(unwatch))
    .flags(NOSCRIPT | LOADING | STALE | FAST | ALLOW_BUSY)
    .docs("2.2.0", "", "Drops all watches.");

fn unwatch(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.core.unwatch_all(local.connection());
    reply.ok();
    Ok(())
}
