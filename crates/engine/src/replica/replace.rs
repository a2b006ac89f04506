//! Replaces the data with a primary's snapshot.
//!
//! From the moment the old data goes until the new is whole, clients get LOADING, nothing is saved,
//! and the AOF's files stay as they were. A load that breaks off leaves no data and no history. The
//! files then keep the last whole data set, until a full sync succeeds or the server is promoted.

use slotwise_replication::StreamPoint;

use super::Upstream;
use crate::exec::Exec;
use crate::journal::Milestone;
use crate::{Loader, Shared, Source};

impl Upstream {
    /// Drops the data, and gives the loader for a snapshot of about `len` bytes.
    pub async fn begin_replacing(&self, len: u64) -> Loader {
        self.ask(move |exec| exec.begin_replacing(len)).await;
        Loader::new(self.shared.clone(), Source::Primary)
    }

    /// The loader has stored all of the data at `point`.
    pub async fn finish_replacing(&self, point: StreamPoint) {
        self.ask(move |exec| exec.end_replacing(Some(point))).await;
    }

    /// Drops what has been loaded so far, if a load is under way. It works in any generation.
    pub async fn abandon_replacing(&self) {
        if self.shared.is_replacing_data() {
            self.shared.ask(|exec| exec.end_replacing(None)).await;
        }
    }
}

impl Shared {
    pub(crate) fn is_replacing_data(&self) -> bool {
        self.following.state.lock().is_replacing
    }

    /// Whether the data is less than a whole set, so that the files are better left as they are.
    pub(crate) fn lacks_data(&self) -> bool {
        self.is_loading() || self.following.state.lock().is_emptied
    }
}

impl Exec<'_> {
    fn begin_replacing(&mut self, len: u64) {
        let shared = self.core.shared.clone();
        shared.following.state.lock().is_replacing = true;
        shared.begin_loading(len);
        shared.forget_history();
        shared.abandon_snapshot();
        *shared.following.own_deadlines.lock() = Default::default();
        if self.core.policy.settings.appendonly {
            self.journal_milestone(Milestone::Stop);
        }
        self.empty_for_loading(self.core.policy.settings.replica_lazy_flush);
    }

    fn end_replacing(&mut self, point: Option<StreamPoint>) {
        let shared = self.core.shared.clone();
        let mut state = shared.following.state.lock();
        if !std::mem::take(&mut state.is_replacing) {
            return;
        }
        (state.failures.since_full_sync, state.failures.latest) = (0, None);
        state.is_emptied = point.is_none();
        drop(state);
        match point {
            Some(point) => shared.adopt_history(point),
            None => {
                log::warn!("Dropping the part of the primary's snapshot that was loaded");
                shared.loading.discard_parcels();
                self.empty_for_loading(true);
            }
        }
        self.dbs_replaced(|_| true);
        if point.is_some() {
            self.restart_aof();
        }
        shared.saving.post_changes(self.core.id, self.bench.keys.changes.count);
        shared.end_loading();
        // The snapshot file holds none of it, so save points count it.
        self.bench.keys.changes.count +=
            point.map_or(0, |_| shared.loading.progress.lock().keys_loaded.max(1));
    }

    /// A promotion makes whatever the server has the data set, even if a load has left nothing.
    pub(super) fn own_data(&mut self) {
        if std::mem::take(&mut self.core.shared.following.state.lock().is_emptied) {
            self.restart_aof();
            self.core.shared.stir();
        }
    }

    fn restart_aof(&mut self) {
        if self.core.policy.settings.appendonly {
            self.journal_milestone(Milestone::Start);
        }
    }
}
