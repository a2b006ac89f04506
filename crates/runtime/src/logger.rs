//! The log, in Redis's format: `pid:M 26 Dec 2026 04:05:28.874 * text`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{self, PathBuf};

use log::{Level, LevelFilter, Log, Metadata, Record};
use slotwise_config::{LogLevel, Settings};

use crate::StartError;

struct Logger {
    /// Opened for each line, so that the file can be rotated. `None` is standard output.
    file: Option<PathBuf>,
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
        let time = jiff::Zoned::now().strftime("%d %b %Y %H:%M:%S%.3f");
        let mut line = format!("{}:M {time} {mark} ", std::process::id());
        // Users' text must not start a line of its own, or steer a terminal.
        for character in record.args().to_string().chars() {
            match character.is_control() {
                true => line.extend(character.escape_default()),
                false => line.push(character),
            }
        }
        // There is nowhere to report that the log cannot be written.
        let _ = self.write(&(line + "\n"));
    }

    fn flush(&self) {}
}

pub(crate) fn start(settings: &Settings) -> Result<(), StartError> {
    let file = settings.logfile.as_deref().map(path::absolute).transpose();
    let logger =
        file.map(|file| Logger { file }).and_then(|logger| logger.write("").map(|()| logger));
    let logger =
        logger.map_err(|error| format!("cannot open the log file: {error}; check `logfile`"))?;
    set_level(settings.loglevel);
    log::set_boxed_logger(Box::new(logger)).map_err(|error| error.to_string())
}

pub(crate) fn set_level(level: LogLevel) {
    log::set_max_level(match level {
        LogLevel::Debug => LevelFilter::Trace,
        LogLevel::Verbose => LevelFilter::Debug,
        LogLevel::Notice => LevelFilter::Info,
        LogLevel::Warning => LevelFilter::Warn,
        LogLevel::Nothing => LevelFilter::Off,
    });
}
