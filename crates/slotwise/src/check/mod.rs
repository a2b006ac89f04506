//! `--check-data`: reads saved data as a server with these settings would, serves none of it, and
//! writes no file.
//!
//! Unlike a server it goes on after a fault wherever it can, so that one run shows them all.

mod journal;
mod libraries;
mod report;
mod snapshot;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::SystemTime;

use libraries::Libraries;
use report::Report;
use slotwise_config::Settings;
use slotwise_store::{Keyspace, Shard, SlotMap, UnixMillis};

struct Check {
    settings: Arc<Settings>,
    keys: Keyspace,
    /// Whether commands follow that need the keys. If not, each is counted and dropped.
    keeps_keys: bool,
    libraries: Libraries,
    report: Report,
}

/// `path` is an RDB file, or an AOF: its directory, its manifest, or its only file.
pub fn run(path: &Path, settings: Settings) -> Result<ExitCode, String> {
    let outcome = thread::scope(|scope| {
        // Lua needs more stack than the main thread is sure to have.
        let builder = thread::Builder::new().stack_size(slotwise_script::STACK_SIZE);
        builder.spawn_scoped(scope, || check(path, settings))?.join().expect("a panic aborts")
    });
    let report = outcome.map_err(|error| format!("{}: {error}", path.display()))?;
    write!(io::stdout(), "{report}").map_err(|error| error.to_string())?;
    Ok(if report.faults.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check(path: &Path, settings: Settings) -> io::Result<Report> {
    let mut check = Check::new(Arc::new(settings));
    let is_manifest = path.extension().is_some_and(|extension| extension == "manifest");
    if path.is_dir() || is_manifest {
        check.directory(path)?;
    } else if !check.lone_snapshot(path)? {
        check = Check::new(check.settings);
        check.journal(path, true)?;
    }
    for db in 0..check.keys.dbs_in_use() {
        check.keys.select(db);
        check.keys.iter().for_each(|item| check.report.count(db, item));
    }
    check.report.libraries = check.libraries.count();
    Ok(check.report)
}

/// Whether a file starts as an RDB.
fn starts_with_snapshot(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(slotwise_rdb::write::HEADER_LEN as u64).read_to_end(&mut start)?;
    Ok(slotwise_aof::is_snapshot(path, &start))
}

impl Check {
    fn new(settings: Arc<Settings>) -> Self {
        let map = SlotMap::new(1);
        let mut keys = Keyspace::new(map, settings.clone());
        map.shards().for_each(|id| keys.attach(Box::new(Shard::new(id))));
        let mut report = Report::default();
        let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        report.now = UnixMillis(elapsed.as_millis() as i64);
        keys.set_now(report.now);
        keys.set_replaying(true);
        Self { libraries: Libraries::new(&settings), settings, keys, keeps_keys: true, report }
    }

    /// Checks a file in little memory. Returns false if it turns out to hold commands.
    fn lone_snapshot(&mut self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        let is_named_so = path.extension().is_some_and(|extension| extension == "rdb");
        if !is_named_so && !starts_with_snapshot(path)? {
            return Ok(false);
        }
        self.keeps_keys = false;
        let name = path.display().to_string();
        let Some(end) = self.snapshot(&name, &file)? else { return Ok(true) };
        let extra = file.metadata()?.len().saturating_sub(end);
        if is_named_so && extra > 0 {
            self.notice(&name, format_args!("{extra} bytes after its end would be ignored"));
        }
        Ok(is_named_so || extra == 0)
    }

    fn notice(&mut self, file: &str, notice: impl Display) {
        self.report.notices.add(format_args!("{file}: {notice}"));
    }

    fn fault(&mut self, file: &str, fault: impl Display) {
        self.report.faults.add(format_args!("{file}: {fault}"));
    }
}
