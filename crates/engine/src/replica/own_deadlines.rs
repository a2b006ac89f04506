//! The keys to which a writable replica's own clients gave a deadline. The primary does not know
//! of them, so the replica reclaims them itself.

use std::collections::BTreeSet;
use std::sync::Arc;

use hashbrown::HashMap;
use slotwise_commands::prelude::*;
use slotwise_store::{Item, ShardId, UnixMillis};

use crate::client::Caller;
use crate::exec::Exec;
use crate::message::Body;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

/// So many are reclaimed in a millisecond at most.
const KEYS_PER_TURN: usize = 1000;

/// A database and a name.
type Key = (usize, Arc<[u8]>);

#[derive(Default)]
pub(super) struct OwnDeadlines {
    by_key: HashMap<Key, UnixMillis>,
    by_time: BTreeSet<(UnixMillis, Key)>,
}

impl OwnDeadlines {
    /// When the first key will have expired.
    fn due(&self) -> UnixMillis {
        self.by_time.first().map_or(UnixMillis::NEVER, |(deadline, _)| deadline.plus(1))
    }

    fn set(&mut self, key: Key, deadline: Option<UnixMillis>) {
        if let Some(old) = self.by_key.remove(&key) {
            self.by_time.remove(&(old, key.clone()));
        }
        if let Some(deadline) = deadline {
            self.by_key.insert(key.clone(), deadline);
            self.by_time.insert((deadline, key));
        }
    }

    fn take_due(&mut self, now: UnixMillis) -> Option<Key> {
        let (_, key) = (self.due() <= now).then(|| self.by_time.pop_first())??;
        self.by_key.remove(&key);
        Some(key)
    }
}

impl Shared {
    pub(crate) fn count_own_deadlines(&self) -> usize {
        self.following.own_deadlines.lock().by_key.len()
    }
}

impl Exec<'_> {
    /// A key of a writable replica has changed.
    #[cold]
    pub fn note_own_deadline(&mut self, db: usize, key: &[u8]) {
        let keys = &mut self.bench.keys;
        let mut deadlines = self.core.shared.following.own_deadlines.lock();
        if keys.is_replaying() && deadlines.by_key.is_empty() {
            return;
        }
        // What the primary has written is the primary's to reclaim.
        let deadline = keys.in_db(db, |keys| keys.peek(key).and_then(Item::deadline));
        let due = deadlines.due();
        deadlines.set((db, key.into()), deadline.filter(|_| !keys.is_replaying()));
        if deadlines.due() < due {
            self.core.shared.send(ShardId::FIRST, Body::Stir);
        }
    }
}

/// `key`: to open a key is to reclaim it, if it has expired.
static RECLAIM: Entry = Entry::errand(
    declare("reclaim", 2, Handler::Ordered(reclaim)).keys(&[KeySpec::at(1, RW | DELETE)]),
);

fn reclaim(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.bench.keys.open(args.key()?);
    Ok(())
}

impl Core {
    /// Returns when more will be due.
    pub(super) fn plan_own_deadlines(&mut self) -> UnixMillis {
        let (shared, now) = (self.shared.clone(), self.now);
        let mut deadlines = shared.following.own_deadlines.lock();
        for (db, key) in std::iter::from_fn(|| deadlines.take_due(now)).take(KEYS_PER_TURN) {
            self.run_errand(&RECLAIM, Caller { db, ..Caller::default() }, [&key[..]]);
        }
        deadlines.due().max(now.plus(1))
    }
}
