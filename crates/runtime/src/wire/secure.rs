//! TLS over a [`Stream`](super::Stream).
//!
//! The handshake both reads and writes, so it is one task's at a time. After it the reader never
//! writes, nor the writer reads. No future holds any bytes, so each may be dropped at any point.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::task::{Poll, ready};

use bytes::{Buf, BytesMut};
use glommio::sync::Semaphore;

use super::stream::Tcp;
use crate::tls::{Greeted, Session};

const READ_LEN: usize = 32 << 10;

pub(super) struct Secure {
    session: RefCell<Session>,
    /// Plain text that is not read yet: at most what one read of the socket completes.
    input: RefCell<BytesMut>,
    has_ended: Cell<bool>,
    /// Records that the kernel does not have yet: at most one slice.
    unsent: RefCell<BytesMut>,
    is_established: Cell<bool>,
    handshake_turn: Semaphore,
}

impl Secure {
    pub fn new(session: Session) -> Self {
        let (input, has_ended, unsent, is_established) = Default::default();
        let (session, handshake_turn) = (session.into(), Semaphore::new(1));
        Self { session, input, has_ended, unsent, is_established, handshake_turn }
    }

    pub fn into_greeted(self) -> Greeted {
        Greeted { session: self.session.into_inner(), input: self.input.into_inner() }
    }

    pub async fn shake_hands(&self, tcp: &Tcp) -> io::Result<()> {
        if self.is_established.get() {
            return Ok(());
        }
        let _turn = self.handshake_turn.acquire_permit(1).await?;
        while !self.is_established.get() {
            self.flush(tcp).await?;
            let is_handshaking = self.session.borrow().is_handshaking();
            match (is_handshaking, self.has_ended.get()) {
                (false, _) => self.is_established.set(true),
                (true, true) => {
                    let reason = "the peer left during the TLS handshake";
                    return Err(io::Error::new(ErrorKind::UnexpectedEof, reason));
                }
                (true, false) => self.receive(tcp).await?,
            }
        }
        Ok(())
    }

    pub async fn read(&self, tcp: &Tcp, buffer: &mut [u8]) -> io::Result<usize> {
        self.shake_hands(tcp).await?;
        while self.input.borrow().is_empty() && !self.has_ended.get() {
            self.receive(tcp).await?;
        }
        let mut input = self.input.borrow_mut();
        let count = input.len().min(buffer.len());
        input.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }

    /// Sends the first of `bytes`, and returns how many.
    pub async fn write(&self, tcp: &Tcp, bytes: &[u8]) -> io::Result<usize> {
        self.shake_hands(tcp).await?;
        self.flush(tcp).await?;
        let slice = &bytes[..bytes.len().min(Session::SLICE)];
        self.session.borrow_mut().seal(&[IoSlice::new(slice)]);
        self.flush(tcp).await.map(|()| slice.len())
    }

    pub fn say_goodbye(&self, tcp: &Tcp) {
        // It cannot go into the middle of a record.
        if self.unsent.borrow().is_empty() {
            tcp.with_socket(|socket| self.session.borrow_mut().say_goodbye(socket));
        }
    }

    async fn receive(&self, tcp: &Tcp) -> io::Result<()> {
        glommio::yield_if_needed().await;
        let outcome = poll_fn(|cx| {
            let mut records = [0; READ_LEN];
            let count = ready!(tcp.poll_read(cx, &mut records))?;
            let keep = |plain: &[u8]| self.input.borrow_mut().extend_from_slice(plain);
            let has_closed = self.session.borrow_mut().open(&records[..count], keep)?;
            self.has_ended.set(has_closed || count == 0);
            Poll::Ready(Ok(()))
        });
        outcome.await.inspect_err(|_| self.say_goodbye(tcp))
    }

    async fn flush(&self, tcp: &Tcp) -> io::Result<()> {
        let flushed = poll_fn(|cx| {
            let mut unsent = self.unsent.borrow_mut();
            self.session.borrow_mut().take_output(|records| unsent.extend_from_slice(records));
            while !unsent.is_empty() {
                let count = ready!(tcp.poll_write(cx, &unsent))?;
                unsent.advance(count);
            }
            Poll::Ready(Ok(()))
        });
        flushed.await
    }
}
