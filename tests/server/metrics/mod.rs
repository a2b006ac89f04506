//! The metrics port. The real Prometheus and exporter are in `tests/clients`.

mod health;
mod page;
mod requests;

use std::io::{Read, Write};
use std::net::TcpStream;

use slotwise_testkit::{PATIENCE, Port, Server, wait_until};

/// A server and its metrics port.
struct Watched {
    server: Server,
    port: Port,
}

impl Watched {
    #[track_caller]
    fn start(flags: &[&str]) -> Self {
        let port = Port::reserve().unwrap();
        let number = port.address().port().to_string();
        Self { server: crate::start(&[flags, &["--metrics-port", &number]].concat()), port }
    }

    fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(self.port.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    fn exchange(&self, request: &[u8]) -> (u16, String) {
        let mut stream = self.connect();
        stream.write_all(request).unwrap();
        response(stream)
    }

    fn get(&self, path: &str) -> (u16, String) {
        self.exchange(format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").as_bytes())
    }

    /// Waits until the page at `path` has this status, and contains `text`.
    #[track_caller]
    fn expect(&self, path: &str, status: u16, text: &str) -> String {
        let mut last = (0, String::new());
        wait_until(&format!("{path} is {status}, with {text:?}"), || {
            last = self.get(path);
            last.0 == status && last.1.contains(text)
        });
        last.1
    }

    #[track_caller]
    fn scrape(&self) -> String {
        self.expect("/metrics", 200, "\nredis_up 1\n")
    }
}

/// The status and the body.
fn response(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").expect("a whole head");
    assert!(body.is_empty() || head.contains(&format!("Content-Length: {}\r\n", body.len())));
    (head["HTTP/1.1 ".len()..][..3].parse().unwrap(), body.into())
}
