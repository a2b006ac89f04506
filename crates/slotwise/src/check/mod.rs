//! `--check-data`: reads saved data as a server with these settings would, serves none of it, and
//! writes no file.
//!
//! Unlike a server it goes on after a fault wherever it can, so that one run shows them all.

mod engine;
mod journal;
mod report;
mod snapshot;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::thread;

use engine::Engine;
use report::Report;
use slotwise_config::Settings;

struct Check {
    engine: Engine,
    /// Whether commands follow that need the keys. If not, each is counted and dropped.
    keeps_keys: bool,
    report: Report,
}

/// `path` is an RDB file, or an AOF: its directory, its manifest, or its only file.
pub fn run(path: &Path, settings: Settings) -> Result<ExitCode, String> {
    let outcome = thread::scope(|scope| {
        // Lua needs more stack than the main thread is sure to have.
        let builder = thread::Builder::new().stack_size(slotwise_engine::STACK_SIZE);
        builder.spawn_scoped(scope, || check(path, settings))?.join().expect("a panic aborts")
    });
    let report = outcome.map_err(|error| format!("{}: {error}", path.display()))?;
    write!(io::stdout(), "{report}").map_err(|error| error.to_string())?;
    Ok(if report.is_loadable() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check(path: &Path, settings: Settings) -> io::Result<Report> {
    let mut check = Check::new(settings.clone())?;
    let is_manifest = path.extension().is_some_and(|extension| extension == "manifest");
    if path.is_dir() || is_manifest {
        check.directory(path)?;
    } else if !check.lone_snapshot(path)? {
        check = Check::new(settings)?;
        check.journal(path, true)?;
    }
    let Check { engine, mut report, .. } = check;
    engine.shared.with_keys(|keys| {
        for db in 0..keys.dbs_in_use() {
            keys.select(db);
            // Unlike `iter`, this finds the expired keys too.
            let items = keys.names(db).filter_map(|name| keys.peek(name));
            items.for_each(|item| report.count(db, item));
        }
    });
    report.libraries = engine.shared.library_count();
    Ok(report)
}

impl Check {
    fn new(settings: Settings) -> io::Result<Self> {
        let (engine, mut report) = (Engine::new(settings)?, Report::default());
        report.now = engine.started_at;
        Ok(Self { engine, keeps_keys: true, report })
    }

    /// Checks a file in little memory. Returns false if it turns out to hold commands.
    fn lone_snapshot(&mut self, path: &Path) -> io::Result<bool> {
        let file = File::open(path)?;
        let is_named_so = path.extension().is_some_and(|extension| extension == "rdb");
        if !is_named_so && !slotwise_aof::is_snapshot(path, &file)? {
            return Ok(false);
        }
        self.keeps_keys = false;
        let name = path.display().to_string();
        let Some(end) = self.snapshot(&name, &file)? else { return Ok(true) };
        let extra = file.metadata()?.len().saturating_sub(end);
        if is_named_so && extra > 0 {
            self.report.notice(&name, format_args!("{extra} bytes after its end would be ignored"));
        }
        Ok(is_named_so || extra == 0)
    }
}
