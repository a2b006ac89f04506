//! `set-proc-title`: what `ps` shows in the place of the command line, which may hold a password.
//!
//! The kernel reads that from the memory in which the arguments arrived, and goes on into the
//! environment's, which follows it, if the arguments' last byte is not zero.

#![expect(unsafe_code, reason = "changing the environment is unsafe")]

use std::env;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

use slotwise_config::{ClusterMode, Settings};

/// The kernel shows no more than a page.
const MAX_TITLE_BYTES: usize = 4095;
/// Where `arg_start`, `arg_end`, `env_start` and `env_end` begin among the fields of
/// `/proc/self/stat` that follow the program's name.
const FIRST_ADDRESS_FIELD: usize = 45;

pub(super) struct Title {
    program: String,
    settings_file: String,
    arguments: Range<u64>,
    /// How many bytes may be written, from the start of the arguments on.
    room: usize,
}

impl Title {
    /// The process must have one thread. Gives `None` where there is no `/proc`.
    pub fn new(settings_file: Option<&Path>) -> Option<Self> {
        let stat = fs::read("/proc/self/stat").ok()?;
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut addresses = fields.split_whitespace().skip(FIRST_ADDRESS_FIELD).map(str::parse);
        let mut next = || addresses.next()?.ok();
        let (arguments, environment): (Range<u64>, Range<u64>) =
            (next()?..next()?, next()?..next()?);
        // Setting a variable copies it, which frees its first place.
        for (name, value) in env::vars_os().filter(|(name, _)| !name.as_bytes().contains(&b'=')) {
            // SAFETY: no other thread can be reading the environment.
            unsafe { env::set_var(name, value) };
        }
        let end = if environment.start == arguments.end { environment.end } else { arguments.end };
        Some(Self {
            program: env::args_os().next()?.to_string_lossy().into_owned(),
            settings_file: settings_file.map_or("-".into(), |file| file.display().to_string()),
            room: usize::try_from(end.checked_sub(arguments.start)?)
                .ok()
                .filter(|room| *room > 0)?,
            arguments,
        })
    }

    /// The template, with its variables filled in. Other words in braces stay as they are.
    fn text(&self, settings: &Settings) -> String {
        let socket = settings.unixsocket.clone().unwrap_or_default().display().to_string();
        let host = settings.bind.first().map_or("*", |address| &address.host);
        let address = match (settings.port, settings.tls_port) {
            (0, 0) => format!("unixsocket:{socket}"),
            (0, port) | (port, _) => format!("{host}:{port}"),
        };
        let mode = if settings.cluster_enabled == ClusterMode::No { "" } else { "[cluster]" };
        let variables = [
            ("title}", self.program.clone()),
            ("listen-addr}", address),
            ("server-mode}", mode.into()),
            ("port}", settings.port.to_string()),
            ("tls-port}", settings.tls_port.to_string()),
            ("unixsocket}", socket),
            ("config-file}", self.settings_file.clone()),
        ];
        let template = settings.proc_title_template.as_deref().unwrap_or(b"{title}");
        let template = String::from_utf8_lossy(&template[..template.len().min(MAX_TITLE_BYTES)]);
        let mut pieces = template.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let filled =
                |(name, value): &(&str, String)| Some(value.clone() + piece.strip_prefix(name)?);
            text += &variables.iter().find_map(filled).unwrap_or_else(|| format!("{{{piece}"));
        }
        text.trim().to_owned()
    }

    pub fn show(&self, settings: &Settings) {
        let mut bytes = self.text(settings).into_bytes();
        bytes.truncate(MAX_TITLE_BYTES.min(self.room - 1));
        bytes.push(0);
        let arguments_len = (self.arguments.end - self.arguments.start) as usize;
        bytes.resize(bytes.len().max(arguments_len), b' ');
        let memory = File::options().write(true).open("/proc/self/mem");
        if let Err(error) =
            memory.and_then(|memory| memory.write_all_at(&bytes, self.arguments.start))
        {
            log::debug!("Cannot set the process's title: {error}");
        }
    }
}
