//! A connection that one task can read while another writes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_lite::{AsyncRead, AsyncWrite};
use glommio::net::TcpStream;
use slotwise_config::Settings;
use socket2::Socket;

use super::secure::Secure;
use crate::adopt;
use crate::listen::tune;
use crate::tls::{Greeted, Session};

/// At any time one task may be reading, and one writing.
pub struct Stream {
    tcp: Tcp,
    tls: Option<Box<Secure>>,
    peer: SocketAddr,
    local: SocketAddr,
}

/// The socket. It wakes one task that waits to read, and one that waits to write.
pub(super) struct Tcp(RefCell<TcpStream>);

impl Tcp {
    pub fn poll_read(&self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0.borrow_mut()).poll_read(cx, buffer)
    }

    /// Writes at least one byte.
    pub fn poll_write(&self, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        match Pin::new(&mut *self.0.borrow_mut()).poll_write(cx, bytes) {
            Poll::Ready(Ok(0)) => Poll::Ready(Err(ErrorKind::WriteZero.into())),
            outcome => outcome,
        }
    }

    pub fn with_socket<T>(&self, with: impl FnOnce(&Socket) -> T) -> T {
        adopt::with_socket(&self.0.borrow(), with)
    }
}

impl Stream {
    pub fn new(tcp: TcpStream, tls: Option<Session>, settings: &Settings) -> io::Result<Self> {
        adopt::with_socket(&tcp, |socket| tune(socket, settings))?;
        let (peer, local) = (tcp.peer_addr()?, tcp.local_addr()?);
        let tls = tls.map(|session| Box::new(Secure::new(session)));
        Ok(Self { tcp: Tcp(tcp.into()), tls, peer, local })
    }

    pub(super) async fn shake_hands(&self) -> io::Result<()> {
        let Some(tls) = &self.tls else { return Ok(()) };
        tls.shake_hands(&self.tcp).await
    }

    /// Finishes the handshake of a TLS stream, and gives it up to a core.
    pub async fn hand_over(self) -> io::Result<(Socket, Greeted)> {
        self.shake_hands().await?;
        let tls = self.tls.expect("only a TLS stream is handed over");
        Ok((self.tcp.with_socket(Socket::try_clone)?, tls.into_greeted()))
    }

    /// Waits for some bytes; none means that the peer has closed its side. Dropping the future
    /// loses nothing.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        // A peer that always has more must not keep the executor from its other tasks.
        glommio::yield_if_needed().await;
        match &self.tls {
            Some(tls) => tls.read(&self.tcp, buffer).await,
            None => poll_fn(|cx| self.tcp.poll_read(cx, buffer)).await,
        }
    }

    /// Returns once the kernel has all the bytes. If the future is dropped, some may have gone.
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let count = match &self.tls {
                Some(tls) => tls.write(&self.tcp, bytes).await?,
                None => poll_fn(|cx| self.tcp.poll_write(cx, bytes)).await?,
            };
            bytes = &bytes[count..];
            glommio::yield_if_needed().await;
        }
        Ok(())
    }

    /// Ends the connection: what was written still goes, a read that waits finds the end, and a
    /// write fails.
    pub fn shutdown(&self) {
        self.tls.as_ref().inspect(|tls| tls.say_goodbye(&self.tcp));
        let _ = self.tcp.with_socket(|socket| socket.shutdown(Shutdown::Both));
    }

    pub fn peer_addr(&self) -> SocketAddr {
        self.peer
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.local
    }

    pub fn descriptor(&self) -> RawFd {
        self.tcp.with_socket(Socket::as_raw_fd)
    }
}
