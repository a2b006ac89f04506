//! A connection that one task can read while another writes.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsRawFd, RawFd};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use futures_lite::{AsyncRead, AsyncWrite};
use glommio::net::TcpStream;
use slotwise_config::Settings;
use socket2::Socket;

use super::secure::Secure;
use crate::adopt;
use crate::listen::tune;
use crate::tls::{Greeted, Session};

/// Clones are the same connection, which closes with the last of them. At any time one task may be
/// reading, and one writing.
#[derive(Clone)]
pub struct Stream(Rc<Ends>);

struct Ends {
    tcp: Tcp,
    tls: Option<Secure>,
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
    pub(crate) fn new(
        tcp: TcpStream,
        tls: Option<Session>,
        settings: &Settings,
    ) -> io::Result<Self> {
        adopt::with_socket(&tcp, |socket| tune(socket, settings))?;
        let (peer, local) = (tcp.peer_addr()?, tcp.local_addr()?);
        Ok(Self(Rc::new(Ends { tcp: Tcp(tcp.into()), tls: tls.map(Secure::new), peer, local })))
    }

    pub(super) async fn shake_hands(&self) -> io::Result<()> {
        let Some(tls) = &self.0.tls else { return Ok(()) };
        tls.shake_hands(&self.0.tcp).await
    }

    /// Finishes the handshake of a TLS stream that has no clones, and gives it up to a core.
    pub(crate) async fn hand_over(self) -> io::Result<(Socket, Greeted)> {
        self.shake_hands().await?;
        let Some(Ends { tcp, tls: Some(tls), .. }) = Rc::into_inner(self.0) else {
            unreachable!("only a TLS stream with one owner is handed over");
        };
        Ok((tcp.with_socket(Socket::try_clone)?, tls.into_greeted()))
    }

    /// Waits for some bytes; none means that the peer has closed its side. Dropping the future
    /// loses nothing.
    pub async fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        // A peer that always has more must not keep the executor from its other tasks.
        glommio::yield_if_needed().await;
        match &self.0.tls {
            Some(tls) => tls.read(&self.0.tcp, buffer).await,
            None => poll_fn(|cx| self.0.tcp.poll_read(cx, buffer)).await,
        }
    }

    /// Returns once the kernel has all the bytes. If the future is dropped, some may have gone.
    pub async fn write_all(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let count = match &self.0.tls {
                Some(tls) => tls.write(&self.0.tcp, bytes).await?,
                None => poll_fn(|cx| self.0.tcp.poll_write(cx, bytes)).await?,
            };
            bytes = &bytes[count..];
            glommio::yield_if_needed().await;
        }
        Ok(())
    }

    /// Ends the connection: what was written still goes, a read that waits finds the end, and a
    /// write fails.
    pub fn shutdown(&self) {
        self.0.tls.as_ref().inspect(|tls| tls.say_goodbye(&self.0.tcp));
        let _ = self.0.tcp.with_socket(|socket| socket.shutdown(Shutdown::Both));
    }

    pub fn peer_addr(&self) -> SocketAddr {
        self.0.peer
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.0.local
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.tcp.with_socket(Socket::as_raw_fd)
    }
}
