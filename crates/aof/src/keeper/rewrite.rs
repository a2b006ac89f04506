//! Rewriting: a snapshot becomes the new base, and the journal since its cut the only other file.
//!
//! At the cut, the old incremental file is synced and a new one is added to the manifest. So the
//! old base stays of use until the manifest is replaced again, and a failure loses nothing.

use std::io;

use slotwise_engine::BaseOrder;
use slotwise_store::UnixMillis;

use super::{Coverage, Disk, Keeper, Output};
use crate::{File, Kind, Manifest, describe, directory, manifest_name};

/// Rewrites that nobody asked for rest this long after a failure, and twice as long after each
/// further one, up to so many doublings.
const REST_MILLIS: i64 = 500;
const MAX_DOUBLINGS: u64 = 7;

#[derive(Default)]
pub(super) struct Rewrites {
    running: Option<Rewrite>,
    latest_number: u64,
    /// The files lack something, so it is tried until it succeeds.
    pub is_needed: bool,
    pub rested_at: UnixMillis,
}

struct Rewrite {
    number: u64,
    base: File,
    began: UnixMillis,
    is_cut: bool,
    /// Once the base is complete. That may be known before the journal shows the cut.
    base_size: Option<u64>,
}

/// Those of `files` that are not among `live`, marked as no longer needed.
fn history(files: &[File], live: &[File]) -> Vec<File> {
    let others = files.iter().filter(|file| !live.contains(file)).cloned();
    others.map(|file| File { kind: Kind::History, ..file }).collect()
}

impl<D: Disk> Keeper<D> {
    /// Returns when it must be called again.
    pub(super) fn tend_rewrite(&mut self, now: UnixMillis) -> UnixMillis {
        if let Some(outcome) = self.advance_rewrite().transpose() {
            let is_given_up =
                outcome.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::Interrupted);
            self.end_rewrite((!is_given_up).then_some(outcome), now);
        }
        if self.rewrites.running.is_some() {
            return UnixMillis::NEVER;
        }
        let is_asked = self.shared.change_aof_status(|status| status.is_rewrite_asked);
        let is_due = self.rewrites.is_needed || self.has_outgrown();
        if is_asked || (is_due && self.rewrites.rested_at <= now) {
            let Err(error) = self.begin_rewrite(now) else { return UnixMillis::NEVER };
            self.shared.change_aof_status(|status| status.is_rewrite_asked = false);
            self.end_rewrite(Some(Err(error)), now);
        }
        if is_due { self.rewrites.rested_at } else { UnixMillis::NEVER }
    }

    fn has_outgrown(&self) -> bool {
        let (size, percentage) = (self.size(), self.settings.auto_aof_rewrite_percentage);
        self.coverage == Coverage::All
            && percentage > 0
            && size > self.settings.auto_aof_rewrite_min_size
            && size.saturating_mul(100) / self.base_size.max(1) >= 100 + percentage
    }

    fn begin_rewrite(&mut self, now: UnixMillis) -> io::Result<()> {
        let stem = &self.settings.appendfilename;
        // The files of an earlier run stay as they are until the new ones are complete.
        if matches!(self.coverage, Coverage::Off | Coverage::NotYet) {
            self.directory = directory(&self.settings);
            self.disk.make_directory(&self.directory)?;
            let name = manifest_name(stem);
            let parsed = self
                .disk
                .read(&self.directory.join(&name))?
                .map(|text| Manifest::parse(&text))
                .transpose();
            let damaged = |error| io::Error::other(format!("{name} is damaged {error}"));
            self.manifest = parsed.map_err(damaged)?.unwrap_or_default();
        }
        let is_rdb = self.settings.aof_use_rdb_preamble;
        let base = self.manifest.next_base(stem, is_rdb);
        self.rewrites.latest_number += 1;
        let number = self.rewrites.latest_number;
        log::info!("Rewriting the AOF");
        self.shared
            .order_base(BaseOrder { number, path: self.directory.join(&base.name), is_rdb }, now);
        let rewrite = Rewrite { number, base, began: now, is_cut: false, base_size: None };
        self.rewrites.running = Some(rewrite);
        Ok(())
    }

    /// The journal has been written up to the cut of the rewrite with this number.
    pub(super) fn cut(&mut self, number: u64, now: UnixMillis) {
        if self.rewrites.running.as_ref().is_none_or(|rewrite| rewrite.number != number) {
            return;
        }
        self.sync_now();
        if self.has_unwritten() {
            self.lose(self.error().unwrap_or_default().into());
        }
        self.rewrites.running.iter_mut().for_each(|rewrite| rewrite.is_cut = true);
        if let Err(error) = self.next_incremental() {
            self.end_rewrite(Some(Err(error)), now);
        }
    }

    /// Goes on in a new file. It is listed now if the files before it hold everything.
    pub(super) fn next_incremental(&mut self) -> io::Result<()> {
        let listing = self.manifest.next_incremental(&self.settings.appendfilename);
        let file = self.disk.create(&self.directory.join(&listing.name))?;
        if self.coverage == Coverage::All {
            self.list([&self.manifest.files[..], std::slice::from_ref(&listing)].concat())?;
        }
        let old = self.output.replace(Output::new(listing, file, 0));
        self.closed_size += old.map_or(0, |output| output.len);
        Ok(())
    }

    /// Replaces the manifest.
    fn list(&mut self, files: Vec<File>) -> io::Result<()> {
        let (name, manifest) = (manifest_name(&self.settings.appendfilename), Manifest { files });
        self.disk.replace(&self.directory.join(name), manifest.to_string().as_bytes())?;
        self.manifest = manifest;
        Ok(())
    }

    /// Gives `Some` once the rewrite has succeeded.
    fn advance_rewrite(&mut self) -> io::Result<Option<()>> {
        let Some(rewrite) = &mut self.rewrites.running else { return Ok(None) };
        if let Some(outcome) = self.shared.take_base(rewrite.number) {
            rewrite.base_size = Some(outcome?);
        }
        let is_off = self.coverage == Coverage::Off;
        let Some(base_size) = rewrite.base_size.filter(|_| rewrite.is_cut || is_off) else {
            return Ok(None);
        };
        let mut files = vec![rewrite.base.clone()];
        if self.coverage != Coverage::All {
            self.sync_now();
        }
        match &self.output {
            Some(output) => files.push(output.listing.clone()),
            None if is_off => {}
            None => return Err(io::Error::other("the writes since it began were not kept")),
        }
        // Until the old files are gone they stay listed, so after a crash the next rewrite has them.
        let old = history(&self.manifest.files, &files);
        self.list([&files[..], &old].concat()).inspect_err(|_| {
            // The new manifest may be in place all the same, so its files stay, and keep their names.
            self.rewrites.running = None;
            self.manifest.files.extend(history(&files, &self.manifest.files));
        })?;
        old.iter().for_each(|file| self.remove(file));
        // If this fails, either manifest lists the right data.
        let _ = self.list(files);
        if !is_off {
            self.coverage = Coverage::All;
        }
        (self.closed_size, self.rewrites.is_needed) = (base_size, false);
        self.base_size = self.size();
        Ok(Some(()))
    }

    fn remove(&mut self, file: &File) {
        self.disk.remove(&self.directory.join(&file.name));
    }

    pub(super) fn give_up_rewrite(&mut self, now: UnixMillis) {
        if self.rewrites.running.is_some() {
            self.end_rewrite(None, now);
        }
    }

    /// With no `outcome`, it was given up.
    fn end_rewrite(&mut self, outcome: Option<io::Result<()>>, now: UnixMillis) {
        let rewrite = self.rewrites.running.take();
        match &outcome {
            Some(Ok(())) => log::info!("Rewrote the AOF: {} bytes", self.size()),
            Some(Err(error)) => log::warn!("The AOF rewrite failed: {}", describe(error)),
            None => log::info!("The AOF rewrite was given up"),
        }
        if !matches!(outcome, Some(Ok(()))) {
            self.shared.cancel_base();
            rewrite.iter().for_each(|rewrite| self.remove(&rewrite.base));
            if self.coverage != Coverage::All {
                self.collect_sync(true);
                let unlisted = self.output.take().filter(|_| rewrite.is_some());
                unlisted.inspect(|output| self.remove(&output.listing));
            }
        }
        let failures = self.shared.change_aof_status(|status| {
            status.rewrite_began = None;
            status.last_rewrite_millis = Some(rewrite.map_or(0, |it| now.since(it.began)));
            if let Some(outcome) = outcome {
                status.last_rewrite_failed = outcome.is_err();
                status.rewrite_failures = outcome.map_or(status.rewrite_failures + 1, |()| 0);
            }
            status.rewrite_failures
        });
        let rest = if failures == 0 { 0 } else { REST_MILLIS << failures.min(MAX_DOUBLINGS) };
        self.rewrites.rested_at = now.plus(rest);
    }
}
