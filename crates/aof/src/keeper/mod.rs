//! The keeper: takes the engine's journal, writes and syncs it, and tells the engine how far
//! replies may go. It also renews the base, in `rewrite`.
//!
//! At every moment the manifest on disk lists files that hold all that was acknowledged since the
//! first base was complete, and only the last of them can have a torn end.

mod output;
mod rewrite;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use output::Output;
use rewrite::Rewrites;
use slotwise_config::{Fsync, Settings};
use slotwise_engine::{Extract, Kept, Milestone, Position, Shared};
use slotwise_store::UnixMillis;

use crate::{Kind, Manifest, describe, directory};

/// How soon a write that failed is tried again.
const RETRY_MILLIS: i64 = 100;
const EVERYSEC_MILLIS: i64 = 1000;
/// How soon it looks again at a sync that it does not wait for.
const SYNC_POLL_MILLIS: i64 = 2;
/// What the buffers that it trades with the engine keep.
const KEPT_BYTES: usize = 1 << 20;

/// The file system.
pub trait Disk {
    type File;

    /// Gives `None` if there is no such file.
    fn read(&mut self, path: &Path) -> io::Result<Option<Vec<u8>>>;

    /// Makes a directory that lasts, unless it is there.
    fn make_directory(&mut self, path: &Path) -> io::Result<()>;

    /// Makes an empty file. Its name lasts once [`Self::replace`] has been called beside it.
    /// Any data that had this name is kept under another.
    fn create(&mut self, path: &Path) -> io::Result<Self::File>;

    /// Returns how much was written, which is not nothing.
    fn append(&mut self, file: &mut Self::File, bytes: &[u8]) -> io::Result<usize>;

    /// Fails if there is no room to append so much more.
    fn reserve(&mut self, file: &mut Self::File, bytes: usize) -> io::Result<()>;

    /// Starts to sync what has been appended. One sync runs at a time.
    fn start_sync(&mut self, file: &mut Self::File);

    /// The outcome of that sync. It may be `None` only if `wait` is not set.
    fn finish_sync(&mut self, file: &mut Self::File, wait: bool) -> Option<io::Result<()>>;

    /// Replaces a small file in one step that lasts.
    fn replace(&mut self, path: &Path, contents: &[u8]) -> io::Result<()>;

    fn remove(&mut self, path: &Path);
}

/// An AOF that has just been loaded, and is to be continued.
pub struct Loaded<F> {
    pub manifest: Manifest,
    /// The last incremental file, open for appending, and its length.
    pub last: Option<(F, u64)>,
    /// Of all live files.
    pub size: u64,
}

/// What the files that the manifest lists hold.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Coverage {
    Off,
    /// Nothing of use, until the first rewrite is over. Writes are acknowledged all the same.
    NotYet,
    All,
    /// All but some writes, for this reason. Only a rewrite mends that.
    Holed(String),
}

pub struct Keeper<D: Disk> {
    shared: Arc<Shared>,
    settings: Arc<Settings>,
    disk: D,
    /// It stays for as long as the AOF is on, even if `dir` changes.
    directory: PathBuf,
    manifest: Manifest,
    coverage: Coverage,
    /// Absent while the journal is of no use, as no base goes with it.
    output: Option<Output<D::File>>,
    /// The size of the live files other than `output`, and that of all after the last rewrite.
    closed_size: u64,
    base_size: u64,
    extract: Extract,
    kept: Kept,
    /// How far the running sync goes, and when the latest began.
    syncing: Option<Position>,
    sync_began: UnixMillis,
    is_sync_wanted: bool,
    rewrites: Rewrites,
    stepped_at: UnixMillis,
}

impl<D: Disk> Keeper<D> {
    /// A keeper for a server whose AOF is off.
    pub fn new(shared: Arc<Shared>, disk: D) -> Self {
        Self {
            directory: directory(&shared.settings()),
            settings: shared.settings(),
            shared,
            disk,
            manifest: Manifest::default(),
            coverage: Coverage::Off,
            output: None,
            closed_size: 0,
            base_size: 0,
            extract: Extract::default(),
            kept: Kept::default(),
            syncing: None,
            sync_began: UnixMillis(0),
            is_sync_wanted: false,
            rewrites: Rewrites::default(),
            stepped_at: UnixMillis(0),
        }
    }

    /// Continues an AOF, before any write is journaled.
    pub fn resume(&mut self, Loaded { manifest, last, size }: Loaded<D::File>) -> io::Result<()> {
        (self.manifest, self.coverage, self.base_size) = (manifest, Coverage::All, size);
        self.closed_size = size - last.as_ref().map_or(0, |(_, len)| *len);
        match last.zip(self.manifest.last(Kind::Incremental)) {
            Some(((file, len), listed)) => {
                self.output = Some(Output::new(listed.clone(), file, len))
            }
            None => self.next_incremental()?,
        }
        self.report();
        Ok(())
    }

    /// Begins an AOF for a server that has no data.
    pub fn begin_empty(&mut self) -> io::Result<()> {
        let (is_rdb, mut bytes) = (self.settings.aof_use_rdb_preamble, Vec::new());
        if is_rdb {
            slotwise_rdb::write::header(&mut bytes, Default::default());
            slotwise_rdb::write::end(&mut bytes, None);
        }
        let base = self.manifest.next_base(&self.settings.appendfilename, is_rdb);
        self.disk.make_directory(&self.directory)?;
        self.disk.replace(&self.directory.join(&base.name), &bytes)?;
        let (manifest, size) = (Manifest { files: vec![base] }, bytes.len() as u64);
        self.resume(Loaded { manifest, last: None, size })
    }

    /// Begins an AOF with a rewrite, as when it is switched on.
    pub fn begin(&mut self, now: UnixMillis) {
        self.switch(Coverage::NotYet, now);
        self.report();
    }

    /// Does all that is due. Returns when it must be called again, unless the engine wakes it.
    pub fn step(&mut self, now: UnixMillis) -> UnixMillis {
        // A clock that is set back must put off no sync and no rewrite.
        let leap = now.since(std::mem::replace(&mut self.stepped_at, now)).min(0);
        self.sync_began = self.sync_began.plus(leap);
        self.rewrites.rested_at = self.rewrites.rested_at.plus(leap);
        self.write_journal(now);
        let rewrite_due = self.tend_rewrite(now);
        let sync_due = self.tend_sync(now);
        self.report();
        let retry_due = self.error().map_or(UnixMillis::NEVER, |_| now.plus(RETRY_MILLIS));
        rewrite_due.min(sync_due).min(retry_due)
    }

    fn write_journal(&mut self, now: UnixMillis) {
        let mut extract = std::mem::take(&mut self.extract);
        self.shared.take_journal(&mut extract);
        self.settings = self.shared.settings();
        self.is_sync_wanted |= extract.wants_sync;
        let mut start = 0;
        for &(end, milestone) in &extract.milestones {
            self.write(&extract.bytes[start..end], now);
            match milestone {
                Milestone::Start => self.switch(Coverage::NotYet, now),
                Milestone::Stop => self.switch(Coverage::Off, now),
                Milestone::Cut(number) => self.cut(number, now),
            }
            start = end;
        }
        self.write(&extract.bytes[start..], now);
        extract.bytes.clear();
        extract.bytes.shrink_to(KEPT_BYTES);
        self.extract = extract;
    }

    /// Syncs all that was written, as the process is about to end.
    pub fn close(&mut self, now: UnixMillis) {
        self.write_journal(now);
        self.sync_now();
    }

    fn write(&mut self, bytes: &[u8], now: UnixMillis) {
        if let Some(output) = &mut self.output {
            let time = self.settings.aof_timestamp_enabled.then_some(now);
            output.write(&mut self.disk, bytes, time);
        }
    }

    fn switch(&mut self, coverage: Coverage, now: UnixMillis) {
        self.give_up_rewrite(now);
        self.sync_now();
        self.rewrites.is_needed = coverage == Coverage::NotYet;
        self.rewrites.rested_at = now;
        (self.output, self.coverage) = (None, coverage);
    }

    /// Why writes are refused, if they are.
    fn error(&self) -> Option<&str> {
        match &self.coverage {
            Coverage::Holed(cause) => Some(cause),
            _ => self.output.as_ref()?.error.as_deref(),
        }
    }

    fn has_unwritten(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.unwritten() > 0)
    }

    /// Notes that the files lack some writes, and will for good.
    fn lose(&mut self, cause: String) {
        log::warn!("The AOF lacks some writes, so it is rewritten: {cause}");
        self.coverage = Coverage::Holed(cause);
        self.closed_size += self.output.take().map_or(0, |output| output.len);
        self.rewrites.is_needed = true;
    }

    /// After a failed sync the kernel may drop the pages, and let the next sync succeed.
    fn collect_sync(&mut self, wait: bool) {
        let Some((output, end)) = self.output.as_mut().zip(self.syncing) else { return };
        let Some(outcome) = self.disk.finish_sync(&mut output.file, wait) else { return };
        self.syncing = None;
        match outcome {
            Ok(()) if self.coverage == Coverage::All => {
                self.kept.synced = self.kept.synced.max(end)
            }
            Ok(()) => {}
            Err(error) => self.lose(describe(&error)),
        }
    }

    /// `end` is how far the journal has been written.
    fn start_sync(&mut self, end: Position) {
        if let Some(output) = self.output.as_mut().filter(|output| output.is_dirty) {
            self.disk.start_sync(&mut output.file);
            (output.is_dirty, self.syncing) = (false, Some(end));
        }
    }

    /// Leaves the file synced, or lost, and no sync running.
    fn sync_now(&mut self) {
        self.collect_sync(true);
        self.start_sync(self.kept.synced);
        self.collect_sync(true);
    }

    /// Syncs as `appendfsync` says, and works out how far the journal is kept.
    fn tend_sync(&mut self, now: UnixMillis) -> UnixMillis {
        let is_excused = self.settings.no_appendfsync_on_rewrite && self.shared.is_snapshotting();
        let policy = if is_excused { Fsync::No } else { self.settings.appendfsync };
        let must_wait = policy == Fsync::Always && self.coverage == Coverage::All;
        let written = if self.has_unwritten() { self.kept.safe } else { self.extract.end };
        let mut due = match policy {
            _ if self.is_sync_wanted => now,
            Fsync::Always => now,
            Fsync::EverySecond => self.sync_began.plus(EVERYSEC_MILLIS),
            // The end of a snapshot does not wake it.
            Fsync::No if is_excused => now.plus(RETRY_MILLIS),
            Fsync::No => UnixMillis::NEVER,
        };
        self.collect_sync(must_wait);
        if due <= now && self.syncing.is_none() && self.is_dirty() {
            self.start_sync(written);
            (self.sync_began, self.is_sync_wanted) =
                (now, self.is_sync_wanted && self.has_unwritten());
            self.collect_sync(must_wait);
        }
        if self.syncing.is_some() {
            due = now.plus(SYNC_POLL_MILLIS);
        } else if !self.is_dirty() {
            due = UnixMillis::NEVER;
            if self.coverage == Coverage::All && !self.has_unwritten() {
                (self.kept.synced, self.is_sync_wanted) = (written, false);
            }
        }
        let is_holed = matches!(self.coverage, Coverage::Holed(_));
        self.kept.is_stalled = is_holed || self.has_unwritten();
        if !is_holed {
            self.kept.safe = written;
        }
        due
    }

    fn is_dirty(&self) -> bool {
        self.output.as_ref().is_some_and(|output| output.is_dirty)
    }

    fn size(&self) -> u64 {
        self.closed_size + self.output.as_ref().map_or(0, |output| output.len)
    }

    /// Writes are refused before any reply goes that the failure held back.
    fn report(&self) {
        self.shared.change_aof_status(|status| {
            if status.write_error.as_deref() != self.error() {
                match self.error() {
                    Some(cause) => log::warn!("Refusing writes, as the AOF has failed: {cause}"),
                    None => log::warn!("The AOF has recovered, and writes are accepted again"),
                }
                status.write_error = self.error().map(String::from);
            }
            (status.size, status.base_size) = (self.size(), self.base_size);
            status.unwritten = self.output.as_ref().map_or(0, Output::unwritten);
            status.is_syncing = self.syncing.is_some();
            status.lacks_base = self.coverage == Coverage::NotYet;
        });
        self.shared.journal_kept(self.kept);
    }
}
