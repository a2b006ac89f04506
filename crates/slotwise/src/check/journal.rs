//! Checks an AOF by replaying it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use slotwise_aof::{Commands, Manifest, is_snapshot, read_commands};
use slotwise_engine::Failure;
use slotwise_rdb::Quoted;

use super::Check;

/// `path` itself, or the one manifest in that directory.
fn find_manifest(path: &Path) -> io::Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let mut found =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    found.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".manifest") && !name.starts_with("temp-")
    });
    let count = found.len();
    found.pop().filter(|_| count == 1).ok_or_else(|| {
        io::Error::other(format!("it has {count} AOF manifests; name a manifest or an RDB file"))
    })
}

impl Check {
    pub(super) fn directory(&mut self, path: &Path) -> io::Result<()> {
        let path = find_manifest(path)?;
        match Manifest::parse(&fs::read(&path)?) {
            Err(error) => self.report.fault(&path.display().to_string(), error),
            Ok(manifest) => {
                let paths: Vec<_> =
                    manifest.live_files().map(|file| path.with_file_name(&file.name)).collect();
                let lengths = paths.iter().map(|path| path.metadata().map_or(0, |it| it.len()));
                let last = manifest.open_end(lengths);
                for (at, path) in paths.iter().enumerate() {
                    if let Err(error) = self.journal(path, at == last) {
                        self.report.fault(&path.display().to_string(), error);
                    }
                }
                self.unlisted(&std::path::absolute(&path)?, &manifest)?;
            }
        }
        Ok(())
    }

    /// Names the incremental files with data that lie beside the manifest at `path`, and not in it.
    fn unlisted(&mut self, path: &Path, manifest: &Manifest) -> io::Result<()> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        for entry in fs::read_dir(path.parent().unwrap_or(path))? {
            let entry = entry?;
            if manifest.omits(&stem, &entry.file_name().to_string_lossy())
                && let len @ 1.. = entry.metadata()?.len()
            {
                let notice =
                    format_args!("it is not in the manifest; {len} bytes would not be loaded");
                self.report.notice(&entry.path().display().to_string(), notice);
            }
        }
        Ok(())
    }

    /// One file of an AOF. Only the last that has any bytes may be cut.
    pub(super) fn journal(&mut self, path: &Path, is_last: bool) -> io::Result<()> {
        let (name, file) = (&path.display().to_string(), File::open(path)?);
        let start = if is_snapshot(path, &file)? { self.snapshot(name, &file)? } else { Some(0) };
        let Some(start) = start else { return Ok(()) };
        let mut count = 0;
        let damage = read_commands(&file, start, |commands, _| {
            count += commands.offsets.len();
            self.replay(name, commands);
            Ok(())
        })?;
        if start == 0 || count > 0 {
            self.report.files.push(format!("{name}: {count} commands"));
        }
        if let Some(damage) = damage {
            let lost = file.metadata()?.len() - damage.sound_len;
            if is_last && damage.may_be_cut(lost, &self.engine.shared.settings()) {
                self.report
                    .notice(name, format_args!("{damage}; a server would cut off {lost} bytes"));
            } else {
                self.report.fault(name, format_args!("{damage}; nothing after that was checked"));
            }
        }
        Ok(())
    }

    fn replay(&mut self, file: &str, Commands { replay, offsets }: Commands) {
        if offsets.is_empty() {
            return;
        }
        for Failure { command, name, message } in self.engine.replay(replay) {
            let (offset, name) = (offsets[command], Quoted(name.as_bytes()));
            self.report.fault(file, format_args!("at offset {offset}: {name} fails: {message}"));
        }
    }
}
