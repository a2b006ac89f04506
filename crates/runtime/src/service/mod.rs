//! The process as its operator and its service manager see it.

pub(crate) mod cpu_time;
pub(crate) mod crash;
mod daemon;
mod freeze;
mod oom_score;
mod supervisor;
pub(crate) mod syslog;
mod title;

use std::path::{Path, PathBuf};
use std::{fs, io};

use daemon::Daemon;
pub(crate) use freeze::Freeze;
use oom_score::OomScore;
use slotwise_config::Settings;
use supervisor::Supervisor;
use title::Title;

use crate::{StartError, logger};

/// Where a daemon writes its id if `pidfile` is empty, as Redis does.
const DAEMON_PIDFILE: &str = "/var/run/redis.pid";

pub(crate) struct Service {
    supervisor: Supervisor,
    daemon: Option<Daemon>,
    pidfile: Option<PathBuf>,
    oom_score: OomScore,
    title: Option<Title>,
}

impl Service {
    /// Starts the log, and forks if it is to detach. The process must have no second thread yet.
    pub fn begin(settings: &Settings, settings_file: Option<&Path>) -> Result<Self, StartError> {
        logger::start(settings)?;
        let supervisor = Supervisor::find(settings.supervised);
        let daemon = (settings.daemonize && supervisor == Supervisor::None).then(Daemon::fork);
        let daemon = daemon.transpose().map_err(|error| {
            format!("cannot detach: {error}; check the process's limits, or `daemonize`")
        })?;
        crash::install();
        let pidfile =
            settings.pidfile.as_deref().or(daemon.as_ref().map(|_| DAEMON_PIDFILE.as_ref()));
        let service = Self {
            pidfile: pidfile.map(|file| settings.dir.join(file)),
            supervisor,
            daemon,
            oom_score: OomScore::new(),
            title: settings.set_proc_title.then(|| Title::new(settings_file)).flatten(),
        };
        service.adopt(settings);
        Ok(service)
    }

    /// The word for INFO's `process_supervised`.
    pub fn supervisor(&self) -> &'static str {
        self.supervisor.name()
    }

    /// Refuses a CONFIG SET that the kernel would not carry out.
    pub fn check(&self, old: &Settings, new: &Settings) -> Result<(), (&'static str, String)> {
        self.oom_score.try_out(new).map_err(|error| {
            log::warn!("Cannot set the OOM score: {error}");
            let is_mode = new.oom_score_adj != old.oom_score_adj;
            let name = if is_mode { "oom-score-adj" } else { "oom-score-adj-values" };
            (name, "Failed to set current oom_score_adj. Check server logs.".into())
        })
    }

    /// Acts on new settings, among which is the server's role.
    pub fn adopt(&self, settings: &Settings) {
        logger::adopt(settings);
        crash::adopt(settings);
        self.title.iter().for_each(|title| title.show(settings));
        if let Err(error) = self.oom_score.adopt(settings) {
            log::warn!("Cannot set the OOM score: {error}; lowering it takes CAP_SYS_RESOURCE");
        }
    }

    /// The server listens, though it may still have its data to load.
    pub fn started(&self) {
        let write = |file| fs::write(file, format!("{}\n", std::process::id()));
        if let Some(Err(error)) = self.pidfile.as_ref().map(write) {
            log::warn!("Cannot write the pid file: {error}");
        }
        self.supervisor.tell("STATUS=Loading the data\n");
        if let Some(Err(error)) = self.daemon.as_ref().map(Daemon::detach) {
            log::warn!("Cannot let go of the terminal: {error}");
        }
    }

    /// The data is loaded.
    pub fn ready(&self) {
        self.supervisor.ready();
    }

    /// Nothing can keep it running now.
    pub fn stopping(&self) {
        self.supervisor.tell("STOPPING=1\n");
    }

    pub fn stopped(&self) {
        let _: Option<io::Result<()>> = self.pidfile.as_ref().map(fs::remove_file);
    }
}
