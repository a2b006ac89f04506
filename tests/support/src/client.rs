//! A blocking client. Pushes are frames like any other, read in the order of their arrival.
//!
//! The short methods panic on a broken connection, as a test wants; the `try_` ones return it.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{Shutdown, shutdown};

use crate::{PATIENCE, Result, Value, wait_until, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Resp2,
    Resp3,
}

impl Protocol {
    pub const BOTH: [Self; 2] = [Self::Resp2, Self::Resp3];
}

trait Socket: Read + Write + AsFd + Send {}
impl<T: Read + Write + AsFd + Send> Socket for T {}

pub struct Client {
    socket: BufReader<Box<dyn Socket>>,
}

/// A command as a client sends it.
pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut frame = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        frame.extend_from_slice(format!("${}\r\n", word.len()).as_bytes());
        frame.extend_from_slice(word);
        frame.extend_from_slice(b"\r\n");
    }
    frame
}

impl Client {
    pub fn connect(address: impl ToSocketAddrs) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        Self::over(socket)
    }

    pub fn connect_unix(path: &Path) -> io::Result<Self> {
        Self::over(UnixStream::connect(path)?)
    }

    pub fn connect_with(address: impl ToSocketAddrs, protocol: Protocol) -> Result<Self> {
        let mut client = Self::connect(address)?;
        if protocol == Protocol::Resp3 {
            client.require(&["HELLO", "3"])?;
        }
        Ok(client)
    }

    /// The server's end of a connection, for a test that plays a server.
    pub fn accepted(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        Self::over(socket)
    }

    pub fn over(socket: impl Read + Write + AsFd + Send + 'static) -> io::Result<Self> {
        let client = Self { socket: BufReader::new(Box::new(socket)) };
        client.set_patience(PATIENCE)?;
        Ok(client)
    }

    /// How long a read or a write may stall before it fails with `WouldBlock`.
    pub fn set_patience(&self, patience: Duration) -> io::Result<()> {
        set_socket_timeout(self, Timeout::Recv, Some(patience))?;
        Ok(set_socket_timeout(self, Timeout::Send, Some(patience))?)
    }

    pub fn try_write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(bytes)
    }

    /// The next frame, or `None` if the server has closed the connection.
    pub fn try_read(&mut self) -> io::Result<Option<Value>> {
        match Value::read(&mut self.socket) {
            Ok(value) => Ok(Some(value)),
            Err(error) => match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => Ok(None),
                ErrorKind::WouldBlock => Err(io::Error::new(error.kind(), "no reply came")),
                _ => Err(error),
            },
        }
    }

    /// The next frame, which must come.
    pub fn try_reply(&mut self) -> Result<Value> {
        Ok(self.try_read()?.ok_or("the server closed the connection")?)
    }

    pub fn try_call(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Value> {
        self.try_write(&encode(words))?;
        self.try_reply()
    }

    /// Like [`Self::try_call`], but an error reply is a failure too.
    pub fn require(&mut self, words: &[impl AsRef<[u8]>]) -> Result<Value> {
        match self.try_call(words)? {
            Value::Error(message) => {
                let words: Vec<_> = words.iter().map(|word| word.as_ref().to_vec()).collect();
                Err(format!("{}: {message}", words::join(&words)).into())
            }
            reply => Ok(reply),
        }
    }

    /// Reads past the newlines by which a primary or a replica shows that it is alive.
    #[track_caller]
    pub fn skip_blank_lines(&mut self) {
        while self.socket.fill_buf().expect("the peer speaks").first() == Some(&b'\n') {
            self.socket.consume(1);
        }
    }

    /// Sends raw bytes.
    #[track_caller]
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.try_write(bytes.as_ref()).expect("the server takes what is sent");
    }

    /// Closes the sending half of the connection.
    #[track_caller]
    pub fn finish_writing(&self) {
        shutdown(self, Shutdown::Write).expect("the connection is open");
    }

    /// Sends a command, written as for redis-cli, without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        self.write(encode_line(line));
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_reply().expect("the server replies")
    }

    /// Sends a command, written as for redis-cli, and returns the next frame.
    #[track_caller]
    pub fn call(&mut self, line: &str) -> Value {
        self.send(line);
        self.read()
    }

    /// Runs a command that must answer `OK`.
    #[track_caller]
    pub fn ok(&mut self, line: &str) {
        assert_eq!(self.call(line), Value::ok(), "the reply to {line}");
    }

    /// Sends all the commands in one write, then reads a reply for each.
    #[track_caller]
    pub fn pipeline(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<Value> {
        let frames: Vec<_> = lines.into_iter().map(|line| encode_line(line.as_ref())).collect();
        self.write(frames.concat());
        frames.iter().map(|_| self.read()).collect()
    }

    /// Reads until the server closes the connection, and returns the frames that came first.
    #[track_caller]
    pub fn read_to_close(&mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.try_read().expect("the server closes the connection")).collect()
    }

    /// One field of `INFO everything`.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> Value {
        let info = self.call("INFO everything");
        let found =
            info.text().lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Value::bulk(found.unwrap_or_else(|| panic!("INFO has no {field}")))
    }

    #[track_caller]
    pub fn wait_for_info(&mut self, field: &str, value: impl Display) {
        let value = value.to_string();
        wait_until(&format!("{field} is {value}"), || self.info(field).text() == value);
    }
}

impl AsFd for Client {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.get_ref().as_fd()
    }
}

/// Commands that are written as for redis-cli, as a client sends them.
#[track_caller]
pub fn encode_lines(lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<u8> {
    lines.into_iter().flat_map(|line| encode_line(line.as_ref())).collect()
}

#[track_caller]
fn encode_line(line: &str) -> Vec<u8> {
    encode(&words::split(line).expect("a well-formed command line"))
}
