//! The log, in Redis's format: `pid:M 26 Dec 2026 04:05:28.874 * text`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{self, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use log::{Level, LevelFilter, Log, Metadata, Record};
use slotwise_config::{LogLevel, Settings};

use crate::StartError;
use crate::service::syslog::Syslog;

/// Its letter follows the process id: `M` for a primary, and `S` for a replica.
static IS_REPLICA: AtomicBool = AtomicBool::new(false);
/// Whether the log goes anywhere but to standard output.
static IS_KEPT: AtomicBool = AtomicBool::new(false);

struct Logger {
    /// Opened for each line, so that the file can be rotated. `None` is standard output.
    file: Option<PathBuf>,
    syslog: Option<Syslog>,
}

impl Logger {
    fn write(&self, line: &str) -> io::Result<()> {
        match &self.file {
            Some(file) => {
                File::options().create(true).append(true).open(file)?.write_all(line.as_bytes())
            }
            None => io::stdout().write_all(line.as_bytes()),
        }
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("slotwise")
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let mark = match record.level() {
            Level::Error | Level::Warn => '#',
            Level::Info => '*',
            Level::Debug => '-',
            Level::Trace => '.',
        };
        let (now, mut text) = (jiff::Zoned::now(), String::new());
        // Users' text must not start a line of its own, or steer a terminal.
        for character in record.args().to_string().chars() {
            match character.is_control() {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        let role = if IS_REPLICA.load(Relaxed) { 'S' } else { 'M' };
        let time = now.strftime("%d %b %Y %H:%M:%S%.3f");
        // There is nowhere to report that the log cannot be written.
        let _ = self.write(&format!("{}:{role} {time} {mark} {text}\n", std::process::id()));
        self.syslog.iter().for_each(|syslog| syslog.send(record.level(), &now, &text));
    }

    fn flush(&self) {}
}

pub(crate) fn start(settings: &Settings) -> Result<(), StartError> {
    let syslog = settings.syslog_enabled.then(|| Syslog::new(settings)).transpose();
    let syslog = syslog.map_err(|error| format!("cannot make a socket for syslog: {error}"))?;
    let file = settings.logfile.as_deref().map(path::absolute).transpose();
    let logger = file
        .map(|file| Logger { file, syslog })
        .and_then(|logger| logger.write("").map(|()| logger));
    let logger =
        logger.map_err(|error| format!("cannot open the log file: {error}; check `logfile`"))?;
    IS_KEPT.store(logger.file.is_some() || logger.syslog.is_some(), Relaxed);
    adopt(settings);
    log::set_boxed_logger(Box::new(logger)).map_err(|error| error.to_string())
}

/// Logs why the server cannot run, unless that would only repeat standard error on a terminal.
pub(crate) fn note_failure(error: &StartError) {
    if IS_KEPT.load(Relaxed) {
        log::error!("Stopping: {error}");
    }
}

pub(crate) fn adopt(settings: &Settings) {
    IS_REPLICA.store(settings.replicaof.is_some(), Relaxed);
    log::set_max_level(match settings.loglevel {
        LogLevel::Debug => LevelFilter::Trace,
        LogLevel::Verbose => LevelFilter::Debug,
        LogLevel::Notice => LevelFilter::Info,
        LogLevel::Warning => LevelFilter::Warn,
        LogLevel::Nothing => LevelFilter::Off,
    });
}
