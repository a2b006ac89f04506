//! A replica that the test plays by hand.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use slotwise_testkit::{Client, PATIENCE, Server, Value, wait_until};

use crate::home::Home;

pub const PORT: u16 = 1;

pub struct Follower {
    socket: BufReader<TcpStream>,
    pub id: String,
    pub offset: usize,
}

impl Follower {
    /// Connects, and gives these options to REPLCONF.
    pub fn connect(server: &Server, options: &str) -> Self {
        let socket = TcpStream::connect(server.address()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut follower = Self { socket: BufReader::new(socket), id: String::new(), offset: 0 };
        follower.send(&format!("REPLCONF listening-port {PORT} capa psync2 {options}"));
        assert_eq!(follower.line(), "+OK");
        follower
    }

    /// One that has had its snapshot, and counts as online.
    pub fn synced(server: &Server) -> Self {
        let (mut follower, mut client) = (Self::connect(server, "capa eof"), server.client());
        let others = client.call("WAIT 0 0").integer();
        follower.begin_full_sync();
        follower.snapshot();
        follower.acknowledge();
        wait_until("it is online", || client.call("WAIT 0 0").integer() > others);
        follower
    }

    pub fn send(&mut self, line: &str) {
        self.socket.get_mut().write_all(format!("{line}\r\n").as_bytes()).unwrap();
    }

    /// The next line, even an empty one.
    pub fn any_line(&mut self) -> String {
        let mut line = String::new();
        assert_ne!(self.socket.read_line(&mut line).unwrap(), 0, "the primary has closed the link");
        line.trim_end().into()
    }

    pub fn line(&mut self) -> String {
        std::iter::repeat_with(|| self.any_line()).find(|line| !line.is_empty()).unwrap()
    }

    pub fn begin_full_sync(&mut self) {
        self.send("PSYNC ? -1");
        self.read_full_sync_header();
    }

    pub fn read_full_sync_header(&mut self) {
        let line = self.line();
        let ["+FULLRESYNC", id, offset] = line.split(' ').collect::<Vec<_>>()[..] else {
            panic!("the answer to PSYNC is {line}");
        };
        (self.id, self.offset) = (id.into(), offset.parse().unwrap());
    }

    /// Connects anew, and gives the answer to a request for the rest.
    pub fn resume(&mut self, server: &Server) -> String {
        self.socket = Self::connect(server, "capa eof").socket;
        self.send(&format!("PSYNC {} {}", self.id, self.offset + 1));
        self.line()
    }

    /// The RDB, and whether it came between marks.
    pub fn snapshot(&mut self) -> (Vec<u8>, bool) {
        let (header, mut bytes) = (self.line(), Vec::new());
        let Some(mark) = header.strip_prefix("$EOF:") else {
            bytes.resize(header[1..].parse().unwrap(), 0);
            self.socket.read_exact(&mut bytes).unwrap();
            return (bytes, false);
        };
        while !bytes.ends_with(mark.as_bytes()) {
            let more = self.socket.fill_buf().unwrap();
            let len = more.len();
            assert_ne!(len, 0, "the snapshot was cut short");
            bytes.extend_from_slice(more);
            self.socket.consume(len);
        }
        bytes.truncate(bytes.len() - mark.len());
        (bytes, true)
    }

    /// The next commands of the stream, each with its words joined.
    pub fn commands(&mut self, count: usize) -> Vec<String> {
        let next = |_| {
            let command = Value::read(&mut self.socket).unwrap();
            let words: Vec<_> = command.items().iter().map(Value::text).collect();
            self.offset += slotwise_testkit::encode(&words).len();
            words.join(" ")
        };
        (0..count).map(next).collect()
    }

    pub fn acknowledge(&mut self) {
        self.send(&format!("REPLCONF ACK {}", self.offset));
    }

    /// Reads up to a request for an acknowledgement, and answers it.
    pub fn answer_next_request(&mut self) {
        let mut before = self.offset;
        while self.commands(1) != ["REPLCONF GETACK *"] {
            before = self.offset;
        }
        self.send(&format!("REPLCONF ACK {before}"));
    }

    #[track_caller]
    pub fn read_to_close(&mut self) {
        if let Err(error) = io::copy(&mut self.socket, &mut io::sink()) {
            assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
        }
    }
}

/// A server that has loaded this RDB.
pub fn load(rdb: &[u8]) -> (Home, Server, Client) {
    let home = Home::new();
    fs::write(home.path().join("dump.rdb"), rdb).unwrap();
    let (server, client) = home.start(&["--shards", "2"]);
    (home, server, client)
}
