//! Cuts a snapshot for the replicas that wait for one.
//!
//! It goes to them as it is made, between two marks. If one of them must know its length first, or
//! the settings say so, it goes to a file of its own, which is then read back.

use std::io;
use std::sync::Arc;
use std::task::Poll;

use slotwise_rdb::Version;
use slotwise_store::UnixMillis;

use super::handshake::Contents;
use super::history::random_id;
use super::replicas::{Phase, Replica};
use super::transfer::{Chunks, Transfer};
use super::{Mode, State, Wishes, millis};
use crate::Shared;
use crate::exec::Exec;
use crate::snapshot::{Format, RdbOptions};

impl State {
    fn waiting(&self) -> impl Iterator<Item = (&Replica, UnixMillis)> {
        self.replicas.iter().filter_map(|replica| match replica.phase {
            Phase::Waiting(since) => Some((replica, since)),
            _ => None,
        })
    }

    /// A snapshot that needs no file cannot be joined later, so it waits a while for more replicas.
    pub(super) fn is_sync_due(&self, shared: &Shared, now: UnixMillis) -> bool {
        let (settings, Some((_, since))) = (&self.settings, self.waiting().next()) else {
            return false;
        };
        let is_marked = |(replica, _): (&Replica, _)| replica.wishes.takes_marks;
        let may_wait = settings.repl_diskless_sync
            && self.waiting().all(is_marked)
            && now.since(since) < millis(settings.repl_diskless_sync_delay)
            && !(1..=self.waiting().count()).contains(&settings.repl_diskless_sync_max_replicas);
        !may_wait && !shared.is_snapshotting() && !shared.is_loading()
    }
}

impl Exec<'_> {
    /// Serves the replica that has waited longest, and all who can read what it can. The command
    /// holds the gate.
    pub(super) fn start_full_sync(&mut self) {
        let shared = self.core.shared.clone();
        if !self.settle_journal() {
            return;
        }
        let needed = self.rdb_version();
        let kind = |wishes: &Wishes| -> (Contents, Version) {
            (wishes.contents, needed.fitted_to(wishes.reader))
        };
        let mut state = shared.primary.state.lock();
        let is_due = state.is_sync_due(&shared, shared.system.now());
        let first = state.waiting().next().filter(|_| is_due);
        let Some((contents, version)) = first.map(|(replica, _)| kind(&replica.wishes)) else {
            return;
        };
        let State { replicas, history, settings, .. } = &mut *state;
        let mut group: Vec<_> = replicas.iter_mut().collect();
        group.retain(|it| {
            matches!(it.phase, Phase::Waiting(_)) && kind(&it.wishes) == (contents, version)
        });
        let all = |wish: fn(&Wishes) -> bool| group.iter().all(|replica| wish(&replica.wishes));
        let is_marked =
            all(|it| it.takes_marks) && (settings.repl_diskless_sync || contents != Contents::All);
        let format = self.rdb_format(RdbOptions {
            point: history.point(),
            version: Some(version),
            omits_functions: contents == Contents::Nothing,
            omits_compression: all(|it| it.wants_no_compression),
            omits_checksum: all(|it| it.wants_no_checksum),
            ..RdbOptions::default()
        });
        if shared.primary.mode() == Mode::Recording {
            history.db = None;
        }
        let (transfer, id, offset) =
            (Transfer::new(&shared, is_marked), history.id(), history.offset());
        for replica in group {
            let way = if is_marked { "as it is made" } else { "by way of a file" };
            log::info!("Sending the replica {replica} a snapshot of offset {offset}, {way}");
            if !replica.wishes.is_old {
                replica.outbox.extend(format!("+FULLRESYNC {id} {offset}\r\n").bytes());
            }
            replica.given = (!replica.wishes.is_snapshot_only).then_some(offset);
            replica.phase = Phase::Receiving(transfer.join(replica.card.handle.id));
            replica.heard_at = shared.system.now();
            replica.wake(&shared);
        }
        drop(state);
        match contents {
            Contents::All if is_marked => {
                open_marked(&transfer, self.stream_snapshot(&transfer, format))
            }
            Contents::All => self.file_snapshot(&transfer, format),
            Contents::Functions | Contents::Nothing => open_marked(&transfer, without_keys(format)),
        }
    }

    fn stream_snapshot(&mut self, transfer: &Transfer, format: Box<dyn Format>) -> Chunks {
        let mut snapshot = self.start_snapshot(format, |_, _| {}).expect("no other is running");
        transfer.spool.get_or_init(|| snapshot.spool()).spare_writers();
        Box::new(move |context| snapshot.poll_next(context))
    }

    fn file_snapshot(&mut self, transfer: &Arc<Transfer>, format: Box<dyn Format>) {
        let (system, settings) =
            (self.core.shared.system.clone(), self.core.policy.settings.clone());
        let name = format!("{}{}.rdb", crate::TEMPORARY_PREFIX, system.identity().run_id);
        let path = settings.dir.join(name);
        let (file, waiting) = (path.clone(), Arc::downgrade(transfer));
        let on_end = move |shared: &Shared, outcome: io::Result<u64>| {
            // Whatever the outcome, this removes the file.
            let chunks = shared.system.read_back(&file);
            let Some(transfer) = waiting.upgrade() else { return };
            match outcome.and_then(|size| Ok((size, chunks?))) {
                Ok((size, chunks)) => {
                    transfer.open(format!("${size}\r\n").into(), chunks, Vec::new())
                }
                Err(error) => transfer.fail(&error),
            }
        };
        let snapshot = self.start_snapshot(format, on_end).expect("no other is running");
        transfer.spool.get_or_init(|| snapshot.spool()).spare_writers();
        system.write_snapshot(snapshot, path, &settings);
    }
}

fn open_marked(transfer: &Transfer, chunks: Chunks) {
    let mark = random_id();
    transfer.open(format!("$EOF:{mark}\r\n").into(), chunks, mark.as_bytes().into());
}

fn without_keys(mut format: Box<dyn Format>) -> Chunks {
    let mut bytes = format.head();
    format.passed(&bytes);
    bytes.extend(format.tail());
    let mut bytes = Some(bytes);
    Box::new(move |_| Poll::Ready(Ok(bytes.take())))
}
