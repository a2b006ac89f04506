//! MONITOR, LATENCY, INFO, the log, and the process as a service.

mod crashes;
mod drills;
mod info;
mod latency;
mod logs;
mod monitor;
mod service;

use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use slotwise_testkit::{PATIENCE, Server, wait_until};

fn start_with_debug(flags: &[&str]) -> Server {
    crate::start(&[&["--enable-debug-command", "yes"], flags].concat())
}

/// The value of `name` in a line such as `keys=1,memory=2`.
#[track_caller]
fn figure(line: &str, name: &str) -> f64 {
    let found = line.split(',').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    found.and_then(|value| value.parse().ok()).unwrap_or_else(|| panic!("{line} has no {name}"))
}

#[track_caller]
fn wait_for_text(file: &Path, text: &str) {
    wait_until(text, || fs::read_to_string(file).is_ok_and(|all| all.contains(text)));
}

/// The next datagram that has `text` in it.
#[track_caller]
fn receive(socket: &UnixDatagram, text: &str) -> String {
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut buffer = vec![0; 64 << 10];
    loop {
        let len = socket.recv(&mut buffer).unwrap_or_else(|error| panic!("no {text}: {error}"));
        let message = String::from_utf8_lossy(&buffer[..len]);
        if message.contains(text) {
            return message.into_owned();
        }
    }
}
