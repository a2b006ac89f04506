//! Listening sockets, and the set-up of accepted ones.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{self, Path};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use slotwise_config::{BindAddress, Settings};
use slotwise_engine::{CorePorts, Peer};
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use crate::StartError;
use crate::tls::Greeted;

/// The kernel frees the port of a killed server only once it has torn down that server's rings.
const BIND_PATIENCE: Duration = Duration::from_millis(500);
const BIND_RETRY: Duration = Duration::from_millis(20);
/// Output that cannot leave yet is better kept here: a copy of megabytes in the kernel has left the
/// CPU's cache by the time that it is sent.
const MAX_UNSENT_IN_KERNEL: u32 = 128 << 10;
const KEEPALIVE_PROBES: u32 = 3;
/// The kernel's limit on keepalive times, in seconds.
const MAX_KEEPALIVE: u64 = 32767;
const NOTHING_TO_LISTEN_ON: &str =
    "there is nothing to listen on; give a --port and --bind, or a --unixsocket";

pub(crate) struct Listener {
    pub socket: Socket,
    address: SockAddr,
}

impl fmt::Display for Listener {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.address.as_pathname() {
            Some(path) => path.display().fmt(out),
            None => out.write_str(&describe(&self.address)),
        }
    }
}

impl Listener {
    /// Stops listening at once, though a ring still refers to the socket.
    pub fn close(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
        self.address.as_pathname().map(fs::remove_file);
    }
}

pub(crate) fn check(settings: &Settings) -> Result<(), StartError> {
    let has_port = (settings.port != 0 || settings.tls_port != 0) && !settings.bind.is_empty();
    (has_port || settings.unixsocket.is_some()).then_some(()).ok_or(NOTHING_TO_LISTEN_ON.into())
}

pub(crate) fn listen(settings: &Settings, cores: CorePorts) -> Result<Vec<Listener>, StartError> {
    check(settings)?;
    let mut listeners = listen_on(settings, settings.port, "port")?;
    for port in cores.all(false) {
        listeners.extend(listen_on(settings, port, "cluster-core-port-base")?);
    }
    if let Some(path) = &settings.unixsocket {
        listeners.push(listen_unix(path, settings).map_err(|error| {
            format!(
                "cannot listen on {}: {error}; choose another path with --unixsocket",
                path.display()
            )
        })?);
    }
    // Every address may have been optional.
    if listeners.is_empty() && settings.tls_port == 0 {
        return Err(NOTHING_TO_LISTEN_ON.into());
    }
    Ok(listeners)
}

/// Listens on each `bind` address at `port`, the value of `setting`, unless that is 0.
pub(crate) fn listen_on(
    settings: &Settings,
    port: u16,
    setting: &str,
) -> Result<Vec<Listener>, StartError> {
    let mut listeners = Vec::new();
    for bind in settings.bind.iter().filter(|_| port != 0) {
        match listen_tcp(bind, port, settings) {
            Ok(listener) => listeners.push(listener),
            Err(error) if bind.optional && error.kind() != ErrorKind::AddrInUse => {
                log::debug!("Not listening on the optional address {}: {error}", bind.host);
            }
            Err(error) => {
                let cure = match error.kind() {
                    ErrorKind::AddrInUse => {
                        format!("stop what is using the port, or choose another with --{setting}")
                    }
                    ErrorKind::PermissionDenied => {
                        format!("choose a port above 1023 with --{setting}")
                    }
                    _ => "give an address of this host with --bind".into(),
                };
                return Err(format!("cannot listen on {}:{port}: {error}; {cure}", bind.host));
            }
        }
    }
    Ok(listeners)
}

fn listen_tcp(bind: &BindAddress, port: u16, settings: &Settings) -> io::Result<Listener> {
    let address = match bind.ip() {
        Some(ip) => Some(SocketAddr::new(ip, port)),
        None => (&*bind.host, port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6),
    };
    let address = address.ok_or(ErrorKind::AddrNotAvailable)?;
    let started = Instant::now();
    loop {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        if address.is_ipv6() {
            socket.set_only_v6(true)?;
        }
        match socket.bind(&address.into()).and_then(|()| socket.listen(settings.tcp_backlog)) {
            Err(error)
                if error.kind() == ErrorKind::AddrInUse && started.elapsed() < BIND_PATIENCE =>
            {
                thread::sleep(BIND_RETRY);
            }
            outcome => return outcome.map(|()| Listener { socket, address: address.into() }),
        }
    }
}

fn listen_unix(path: &Path, settings: &Settings) -> io::Result<Listener> {
    let is_socket = fs::metadata(path).is_ok_and(|file| file.file_type().is_socket());
    if is_socket && UnixStream::connect(path).is_err() {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    if settings.unixsocketperm != 0 {
        fs::set_permissions(path, Permissions::from_mode(settings.unixsocketperm))?;
    }
    socket.listen(settings.tcp_backlog)?;
    // `dir` may change before the file is removed.
    let address = SockAddr::unix(path::absolute(path)?).or_else(|_| SockAddr::unix(path))?;
    Ok(Listener { socket, address })
}

fn describe(address: &SockAddr) -> String {
    match address.as_socket() {
        Some(address) => address.to_string(),
        None => format!("{}:0", address.as_pathname().unwrap_or(Path::new("")).display()),
    }
}

/// Sets the options of a TCP connection.
pub(crate) fn tune(socket: &Socket, settings: &Settings) -> io::Result<()> {
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_notsent_lowat(MAX_UNSENT_IN_KERNEL)?;
    if let seconds @ 1.. = settings.tcp_keepalive.min(MAX_KEEPALIVE) {
        let keepalive = TcpKeepalive::new()
            .with_time(Duration::from_secs(seconds))
            .with_interval(Duration::from_secs(seconds.div_ceil(KEEPALIVE_PROBES.into())))
            .with_retries(KEEPALIVE_PROBES);
        socket.set_tcp_keepalive(&keepalive)?;
    }
    Ok(())
}

/// Sets up an accepted socket, and says who is at its ends.
pub(crate) fn prepare(
    socket: &Socket,
    tls: Option<&Greeted>,
    cores: CorePorts,
    settings: &Settings,
) -> io::Result<Peer> {
    let local = socket.local_addr()?;
    let is_unix = local.is_unix();
    let remote = if is_unix { local.clone() } else { socket.peer_addr()? };
    if !is_unix {
        tune(socket, settings)?;
    }
    Ok(Peer {
        address: describe(&remote),
        local_address: describe(&local),
        descriptor: socket.as_raw_fd(),
        is_unix,
        core: local.as_socket().and_then(|address| cores.core_at(address.port())),
        is_local: remote
            .as_socket()
            .is_none_or(|address| address.ip().to_canonical().is_loopback()),
        is_tls: tls.is_some(),
        certificate_user: (tls.filter(|_| settings.tls_auth_clients_user == "CN"))
            .and_then(|tls| tls.session.peer_name()),
    })
}
