//! Chores: the errands of persistence and of the metrics port, which other threads or the clock ask for.
//!
//! Whoever gives a core something to do *stirs* it. The core then looks for its next chore, and
//! has one in flight at a time, so clients' rounds get their turns in between.

use slotwise_store::UnixMillis;

use crate::client::Caller;
use crate::message::Body;
use crate::{Core, Shared};

#[derive(Default)]
pub(crate) struct Chores {
    /// When to look for one.
    due: UnixMillis,
    in_flight: bool,
}

impl Shared {
    /// Has every core look for chores.
    pub(crate) fn stir(&self) {
        self.map.shards().for_each(|core| self.send(core, Body::Stir));
    }
}

impl Core {
    pub(crate) fn stirred(&mut self) {
        self.chores.due = UnixMillis(0);
    }

    #[inline]
    pub(crate) fn chores_due(&self) -> UnixMillis {
        let is_free = !self.chores.in_flight && self.gate.is_open();
        if is_free { self.chores.due } else { UnixMillis::NEVER }
    }

    #[inline]
    pub(crate) fn plan_chores(&mut self) {
        if self.chores_due() <= self.now {
            self.plan_next_chore();
        }
    }

    #[cold]
    fn plan_next_chore(&mut self) {
        let following_due = self.plan_following();
        let chore = self
            .stop_chore()
            .or_else(|| self.reading_chore())
            .or_else(|| self.load_chore())
            .or_else(|| self.walk_chore());
        let chore = chore.or_else(|| self.base_chore());
        let chore = chore.or_else(|| self.bus_chore());
        match chore.map_or_else(|| self.save_chore(), Ok) {
            Ok(entry) => {
                self.chores.in_flight = true;
                self.run_errand(entry, Caller::default(), []);
            }
            Err(later) => self.chores.due = later.min(following_due).min(self.resume_migrations()),
        }
    }

    /// Each chore's handler ends with this. It runs on the core that planned it, as an errand for
    /// the core's own shard or for all shards does.
    pub(crate) fn chore_done(&mut self) {
        self.chores = Chores::default();
    }
}
