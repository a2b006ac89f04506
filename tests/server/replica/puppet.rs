//! A primary whose every byte the test chooses.

use std::fs;
use std::net::TcpListener;

use slotwise_testkit::{Client, PATIENCE, Server, encode_lines, poll, wait_until};

use crate::start;

pub const ID: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";
pub const END_MARK: &str = "0123456789012345678901234567890123456789";
pub const EMPTY_SNAPSHOT: &[u8] = b"REDIS0010\xff\0\0\0\0\0\0\0\0";
/// Where its history is at a full sync.
const FIRST_OFFSET: usize = 1000;

/// An RDB of what these commands make.
pub fn snapshot_of(lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<u8> {
    let server = start(&["--shards", "1"]);
    server.client().pipeline(lines);
    server.client().ok("SAVE");
    fs::read(server.dir().join("dump.rdb")).unwrap()
}

pub struct Puppet {
    listener: TcpListener,
    link: Option<Client>,
    pub offset: usize,
}

impl Puppet {
    /// Makes `replica` its replica.
    pub fn of(replica: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        replica.client().ok(&format!("REPLICAOF 127.0.0.1 {port}"));
        Self { listener, link: None, offset: FIRST_OFFSET }
    }

    /// Starts a replica with these flags, and syncs it with no data.
    pub fn with_replica(flags: &[&str]) -> (Self, Server, Client) {
        let replica = start(flags);
        let (mut puppet, mut client) = (Self::of(&replica), replica.client());
        puppet.sync(EMPTY_SNAPSHOT);
        client.wait_for_link("up");
        (puppet, replica, client)
    }

    pub fn link(&mut self) -> &mut Client {
        self.link.as_mut().expect("the replica is connected")
    }

    /// The replica's next request.
    pub fn hear(&mut self) -> String {
        let link = self.link();
        link.skip_blank_lines();
        link.read().texts().join(" ")
    }

    /// Takes the replica's next connection as far as its PSYNC, and gives that.
    pub fn greet(&mut self) -> String {
        self.link = None;
        let (socket, _) = poll(PATIENCE, || self.listener.accept().ok()).expect("it connects");
        self.link = Some(Client::accepted(socket).unwrap());
        loop {
            match self.hear() {
                request if request.starts_with("PSYNC") => return request,
                _ => self.link().write("+OK\r\n"),
            }
        }
    }

    /// Sends all that comes before the bytes of a snapshot. With no `len`, [`END_MARK`] ends it.
    pub fn begin_sync(&mut self, len: Option<usize>) {
        let size = len.map_or(format!("EOF:{END_MARK}"), |len| len.to_string());
        self.offset = FIRST_OFFSET;
        self.link().write(format!("\n+FULLRESYNC {ID} {FIRST_OFFSET}\r\n\n${size}\r\n"));
    }

    /// Greets the replica and gives it this snapshot.
    pub fn sync(&mut self, snapshot: &[u8]) {
        self.greet();
        self.begin_sync(Some(snapshot.len()));
        self.link().write(snapshot);
    }

    /// Sends commands, written as for redis-cli.
    pub fn stream(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) {
        let bytes = encode_lines(lines);
        self.offset += bytes.len();
        self.link().write(bytes);
    }

    /// Likewise, and waits until the replica says that it has applied them.
    pub fn apply(&mut self, lines: impl IntoIterator<Item: AsRef<str>>) {
        self.stream(lines);
        self.stream(["REPLCONF GETACK *"]);
        let offset = self.offset.to_string();
        wait_until("it is acknowledged", || self.hear().split(' ').nth(2) == Some(&offset));
    }
}
