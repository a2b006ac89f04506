//! Outgoing connections.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use futures_lite::AsyncWriteExt;
use glommio::net::TcpStream;
use slotwise_config::Settings;
use socket2::{Domain, Socket, Type};

use super::{Stream, within};
use crate::adopt;
use crate::tls::Context;

/// Each lookup of a name has a thread, which cannot be stopped when its caller gives up.
const MAX_LOOKUPS: usize = 32;

static LOOKUPS: AtomicUsize = AtomicUsize::new(0);

/// Connects to `host`, a name or an address, from `bind-source-addr`. `timeout` covers the lookup,
/// the connection and, with `tls`, the handshake. The future may be dropped at any point.
pub async fn dial(
    host: &str,
    port: u16,
    tls: bool,
    timeout: Duration,
    settings: &Settings,
) -> io::Result<Stream> {
    let connected = async {
        let addresses = resolve(host, port).await?;
        let sources = match &settings.bind_source_addr {
            Some(source) => Some(resolve(&String::from_utf8_lossy(source), 0).await?),
            None => None,
        };
        // One address that never answers must leave time for the others.
        let share = timeout / addresses.len().max(1) as u32;
        let mut failure = ErrorKind::AddrNotAvailable.into();
        for address in addresses {
            match within(share, connect(address, sources.as_deref())).await {
                Ok(tcp) => {
                    let session = tls.then(|| Context::current()?.call(host, address.ip()));
                    let stream = Stream::new(tcp, session.transpose()?, settings)?;
                    return stream.shake_hands().await.map(|()| stream);
                }
                Err(error) => failure = error,
            }
        }
        Err(failure)
    };
    within(timeout, connected).await
}

/// The addresses of a host, looked up away from the executor's thread.
async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(ip) = host.parse::<IpAddr>() {
        return Ok(vec![SocketAddr::new(ip, port)]);
    }
    let (lookup, host) = (Lookup::begin()?, host.to_owned());
    let (sender, answer) = flume::bounded(1);
    thread::Builder::new().name("lookup".into()).spawn(move || {
        let addresses = (host, port).to_socket_addrs().map(Iterator::collect);
        drop(lookup);
        let _ = sender.send(addresses);
    })?;
    answer.recv_async().await.map_err(io::Error::other)?
}

/// One of the [`MAX_LOOKUPS`].
struct Lookup;

impl Lookup {
    fn begin() -> io::Result<Self> {
        let (under_way, lookup) = (LOOKUPS.fetch_add(1, Relaxed), Self);
        (under_way < MAX_LOOKUPS)
            .then_some(lookup)
            .ok_or_else(|| io::Error::other("too many name lookups are under way"))
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        LOOKUPS.fetch_sub(1, Relaxed);
    }
}

async fn connect(address: SocketAddr, sources: Option<&[SocketAddr]>) -> io::Result<TcpStream> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    if let Some(sources) = sources {
        let source = sources.iter().find(|source| source.is_ipv4() == address.is_ipv4());
        let bound = source.ok_or(ErrorKind::AddrNotAvailable.into());
        bound.and_then(|source| socket.bind(&(*source).into())).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot use bind-source-addr: {error}"))
        })?;
    }
    match socket.connect(&address.into()) {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
        _ => {}
    }
    let mut tcp = adopt::stream(socket);
    // Linux holds up even an empty write until the connection is made, and fails it if it is not.
    tcp.write(&[]).await.map(|_| tcp)
}
