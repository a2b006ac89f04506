//! The log's copy for syslog, in the form that the C library sends.

use std::io;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Zoned;
use log::Level;
use slotwise_config::Settings;

/// What syslog daemons take by default.
const MAX_MESSAGE_BYTES: usize = 8 << 10;
/// How long a line waits for a daemon that is behind. After that none waits, until one gets through.
const PATIENCE: Duration = Duration::from_millis(50);

pub(crate) struct Syslog {
    /// It is not connected, so the daemon may start later, or start again.
    socket: UnixDatagram,
    path: PathBuf,
    facility: u8,
    ident: String,
}

impl Syslog {
    pub fn new(settings: &Settings) -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let local = settings.syslog_facility.strip_prefix("local");
        let ident =
            String::from_utf8_lossy(settings.syslog_ident.as_deref().unwrap_or(b"slotwise"));
        Ok(Self {
            socket,
            path: settings.dir.join(&settings.syslog_socket),
            facility: local
                .and_then(|digit| digit.parse::<u8>().ok())
                .map_or(1, |digit| 16 + digit),
            ident: ident.replace(char::is_control, " "),
        })
    }

    pub fn send(&self, level: Level, time: &Zoned, text: &str) {
        let severity = match level {
            Level::Error | Level::Warn => 4,
            Level::Info => 5,
            Level::Debug => 6,
            Level::Trace => 7,
        };
        let (priority, time) = (self.facility * 8 + severity, time.strftime("%b %e %H:%M:%S"));
        let message = format!("<{priority}>{time} {}[{}]: {text}", self.ident, std::process::id());
        let message = &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)];
        let is_lost = self.socket.send_to(message.as_bytes(), &self.path).is_err();
        // There is nowhere to report that the log cannot be written.
        let _ = self.socket.set_nonblocking(is_lost);
    }
}
