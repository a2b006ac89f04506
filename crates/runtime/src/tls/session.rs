//! One connection's TLS: records go in and plain text comes out, and the reverse.

use std::io::{self, BufRead, ErrorKind, IoSlice, Write};

use rustls::Connection;
use socket2::Socket;

use super::certificate::Certificate;

pub(crate) struct Session(Connection);

impl Session {
    /// The most plain text to seal at once. It bounds the ciphertext that a connection holds, and
    /// the time for which one connection has the thread.
    pub const SLICE: usize = 64 << 10;

    pub(super) fn new(started: Result<impl Into<Connection>, rustls::Error>) -> io::Result<Self> {
        let mut connection = started.map_err(io::Error::other)?.into();
        connection.set_buffer_limit(None);
        Ok(Self(connection))
    }

    pub fn is_handshaking(&self) -> bool {
        self.0.is_handshaking()
    }

    /// The common name in the peer's certificate, which the handshake has verified.
    pub fn peer_name(&self) -> Option<String> {
        Certificate::parse(self.0.peer_certificates()?.first()?).ok()?.common_name()
    }

    /// Takes bytes from the peer, and gives `deliver` the plain text of each record that they
    /// complete. Returns whether the peer has said that it will send no more.
    pub fn open(&mut self, mut bytes: &[u8], mut deliver: impl FnMut(&[u8])) -> io::Result<bool> {
        loop {
            if !bytes.is_empty() {
                self.0.read_tls(&mut bytes)?;
            }
            let state = self.0.process_new_packets();
            let mut reader = self.0.reader();
            while let Ok(plain @ [_, ..]) = reader.fill_buf() {
                let len = plain.len();
                deliver(plain);
                reader.consume(len);
            }
            let state = state.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            if state.peer_has_closed() || bytes.is_empty() {
                return Ok(state.peer_has_closed());
            }
        }
    }

    /// Encrypts the pieces, as one run of records, for [`Self::take_output`].
    pub fn seal(&mut self, pieces: &[IoSlice<'_>]) {
        // With no limit on the buffer, it takes everything.
        let _ = self.0.writer().write_vectored(pieces);
    }

    /// Tells the peer that the output ends here, or why it does, if the socket has room for that.
    pub fn say_goodbye(&mut self, socket: &Socket) {
        let mut records = Vec::new();
        self.0.send_close_notify();
        self.take_output(|bytes| records.extend_from_slice(bytes));
        let _ = socket.send_with_flags(&records, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL);
    }

    /// Gives `take` all that is to go to the peer.
    pub fn take_output(&mut self, take: impl FnMut(&[u8])) {
        let mut sink = Sink(take);
        while self.0.wants_write() && self.0.write_tls(&mut sink).is_ok() {}
    }
}

struct Sink<F>(F);

impl<F: FnMut(&[u8])> Write for Sink<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
