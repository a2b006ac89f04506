//! A connection that one task can read while another writes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::rc::Rc;

use futures_lite::{AsyncRead, AsyncWrite};
use glommio::net::TcpStream;
use slotwise_config::Settings;

use super::adopt;
use crate::listen::tune;

/// Clones are the same connection, which closes with the last of them. At any time one task may be
/// reading, and one writing.
#[derive(Clone)]
pub struct Stream(Rc<Ends>);

struct Ends {
    tcp: RefCell<TcpStream>,
    peer: SocketAddr,
    local: SocketAddr,
}

impl Stream {
    fn new(tcp: TcpStream, tls: bool, settings: &Settings) -> io::Result<Self> {
        if tls {
            return Err(io::Error::other("TLS is not configured"));
        }
        adopt::with_socket(&tcp, |socket| tune(socket, settings))?;
        let (peer, local) = (tcp.peer_addr()?, tcp.local_addr()?);
        Ok(Self(Rc::new(Ends { tcp: tcp.into(), peer, local })))
    }

    pub(super) fn accepted(tcp: TcpStream, tls: bool, settings: &Settings) -> io::Result<Self> {
        Self::new(tcp, tls, settings)
    }

    pub(super) async fn dialled(
        tcp: TcpStream,
        _host: &str,
        tls: bool,
        settings: &Settings,
    ) -> io::Result<Self> {
        Self::new(tcp, tls, settings)
    }

    /// Waits for some bytes; none means that the peer has closed its side. Dropping the future
    /// loses nothing.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        // A peer that always has more must not keep the executor from its other tasks.
        glommio::yield_if_needed().await;
        poll_fn(|cx| Pin::new(&mut *self.0.tcp.borrow_mut()).poll_read(cx, buffer)).await
    }

    /// Returns once the kernel has all the bytes. If the future is dropped, some may have gone.
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let write = poll_fn(|cx| Pin::new(&mut *self.0.tcp.borrow_mut()).poll_write(cx, bytes));
            match write.await? {
                0 => return Err(ErrorKind::WriteZero.into()),
                count => bytes = &bytes[count..],
            }
            glommio::yield_if_needed().await;
        }
        Ok(())
    }

    /// Ends the connection: what was written still goes, a read that waits finds the end, and a
    /// write fails.
    pub fn shutdown(&self) {
        let _ = adopt::with_socket(&self.0.tcp.borrow(), |socket| socket.shutdown(Shutdown::Both));
    }

    pub fn peer_addr(&self) -> SocketAddr {
        self.0.peer
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.0.local
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.tcp.borrow().as_raw_fd()
    }
}
