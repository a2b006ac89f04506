//! `supervised`: tells systemd or Upstart how the server is doing.

use std::ffi::OsString;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;
use std::{env, io};

use rustix::process::{Signal, getpid, kill_process};

/// How long a service manager may keep the server waiting.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(PartialEq, Eq)]
pub(super) enum Supervisor {
    None,
    /// With the address of its socket: a path, or `@` and an abstract name.
    Systemd(OsString),
    Upstart,
}

impl Supervisor {
    /// The one that `supervised` names, if the environment shows that it is there.
    pub fn find(setting: &str) -> Self {
        let variable = |name, kind| {
            let value = env::var_os(name).filter(|value| !value.is_empty());
            if value.is_none() && setting == kind {
                log::warn!("`supervised {kind}` is ignored, since {name} is not set");
            }
            value.filter(|_| setting == kind || setting == "auto")
        };
        let upstart = variable("UPSTART_JOB", "upstart").map(|_| Self::Upstart);
        upstart.or(variable("NOTIFY_SOCKET", "systemd").map(Self::Systemd)).unwrap_or(Self::None)
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "no",
            Self::Systemd(_) => "systemd",
            Self::Upstart => "upstart",
        }
    }

    pub fn ready(&self) {
        self.tell("STATUS=Ready to accept connections\nREADY=1\n");
        // That is the sign for which Upstart's `expect stop` waits.
        if *self == Self::Upstart
            && let Err(error) = kill_process(getpid(), Signal::STOP)
        {
            log::warn!("Cannot tell Upstart: {error}");
        }
    }

    /// Sends lines of systemd's notification protocol, if that is the supervisor.
    pub fn tell(&self, state: &str) {
        let Self::Systemd(address) = self else { return };
        let send = || -> io::Result<usize> {
            let address = match address.as_bytes() {
                [b'@', name @ ..] => SocketAddr::from_abstract_name(name)?,
                _ => SocketAddr::from_pathname(address)?,
            };
            let socket = UnixDatagram::unbound()?;
            socket.set_write_timeout(Some(PATIENCE))?;
            socket.send_to_addr(state.as_bytes(), &address)
        };
        if let Err(error) = send() {
            log::warn!("Cannot tell systemd at {}: {error}", address.display());
        }
    }
}
