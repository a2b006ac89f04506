//! A server process (slotwise, Redis or Valkey) on a loopback port and in a directory of its own,
//! for as long as its guard lives.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{io, thread};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
pub use rustix::process::Signal;
use rustix::process::{Pid, Resource, Rlimit, kill_process, prlimit};
use tempfile::TempDir;

use crate::{Client, PATIENCE, Result, poll, wait_until};

const LOG_FILE: &str = "output.log";

/// A loopback port kept free for a server.
///
/// The socket is bound with `SO_REUSEADDR` and never listens. So the kernel gives the port to
/// nobody else, while a server that sets the same option can still bind it: there is no moment at
/// which another test could take it.
pub struct Port {
    address: SocketAddr,
    reservation: OwnedFd,
}

impl Port {
    pub fn reserve() -> io::Result<Self> {
        Self::take(0)
    }

    /// The option is set only after binding, so that a port which is reserved already is refused.
    fn take(number: u16) -> io::Result<Self> {
        let socket =
            net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, number)))?;
        net::sockopt::set_socket_reuseaddr(&socket, true)?;
        Ok(Self { address: net::getsockname(&socket)?.try_into()?, reservation: socket })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Consecutive ports, kept free in the same way.
pub struct PortRow(Vec<Port>);

impl PortRow {
    pub fn reserve(count: usize) -> io::Result<Self> {
        loop {
            let first = Port::reserve()?;
            let numbers = (first.address.port()..=u16::MAX).skip(1).take(count - 1);
            let rest = numbers.map_while(|number| Port::take(number).ok());
            let ports: Vec<Port> = [first].into_iter().chain(rest).collect();
            if ports.len() == count {
                return Ok(Self(ports));
            }
        }
    }

    pub fn address(&self, index: usize) -> SocketAddr {
        self.0[index].address
    }

    pub fn first(&self) -> Port {
        let reservation = self.0[0].reservation.try_clone().expect("a descriptor is free");
        Port { address: self.0[0].address, reservation }
    }
}

pub struct Server {
    child: Child,
    port: Port,
    dir: TempDir,
}

impl Server {
    /// Starts `program` with `flags`, and waits until it answers.
    pub fn start(program: impl AsRef<OsStr>, flags: &[&str]) -> Result<Self> {
        Self::spawn(Command::new(program).args(flags))?.ready()
    }

    /// Starts `command` without waiting for it. A port, a loopback address and "no snapshots" are
    /// added to its arguments, each unless it is there already.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_at(command, Port::reserve()?)
    }

    pub fn spawn_at(command: &mut Command, port: Port) -> Result<Self> {
        let dir = TempDir::new()?;
        let number = port.address.port().to_string();
        for (flag, value) in [("--port", &*number), ("--bind", "127.0.0.1"), ("--save", "")] {
            if command.get_args().all(|argument| argument != flag) {
                command.args([flag, value]);
            }
        }
        let log = File::create(dir.path().join(LOG_FILE))?;
        command.current_dir(&dir).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command
            .spawn()
            .map_err(|error| format!("cannot run {}: {error}", command.get_program().display()))?;
        Ok(Self { child, port, dir })
    }

    /// Waits until the server answers on its port.
    pub fn ready(mut self) -> Result<Self> {
        let outcome = poll(PATIENCE, || {
            if !self.is_running() {
                return Some(Err("exited"));
            }
            let mut probe = Client::connect(self.address()).ok()?;
            probe.try_call(&["PING"]).ok()?;
            // Tests count connections and their memory, so the server must be rid of this one.
            _ = net::shutdown(&probe, net::Shutdown::Write);
            _ = probe.try_read();
            Some(Ok(()))
        });
        match outcome.unwrap_or(Err("never answered")) {
            Ok(()) => Ok(self),
            Err(what) => Err(format!("the server {what}; its output:\n{}", self.log()).into()),
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The server's working directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.address()).expect("the server accepts a connection")
    }

    /// A client, once the server has loaded its data.
    #[track_caller]
    pub fn loaded_client(&self) -> Client {
        let mut client = self.client();
        client.wait_for_info("loading", 0);
        client
    }

    /// All that the server has written to standard output and standard error.
    pub fn log(&self) -> String {
        fs::read_to_string(self.dir().join(LOG_FILE)).unwrap_or_else(|error| error.to_string())
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log has {text:?}"), || self.log().contains(text));
    }

    #[track_caller]
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the server is there");
    }

    /// A size in bytes from the process's status page, such as `VmRSS` or its peak, `VmHWM`.
    #[track_caller]
    pub fn memory(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap_or_default();
        let line = status.lines().find(|line| line.starts_with(field));
        let kibibytes = line.and_then(|line| line.split_whitespace().nth(1)?.parse::<usize>().ok());
        kibibytes.expect("the server is there") * 1024
    }

    /// Lets the process open only `count` more descriptors than it has now.
    #[track_caller]
    pub fn leave_descriptors(&self, count: usize) {
        let open = fs::read_dir(format!("/proc/{}/fd", self.pid())).expect("the server is there");
        let limit = Some((open.count() + count) as u64);
        let limits = Rlimit { current: limit, maximum: limit };
        let pid = Some(Pid::from_child(&self.child));
        prlimit(pid, Resource::Nofile, limits).expect("a limit can be lowered");
    }

    /// Makes the process's writes fail past so many bytes of a file, as on a full disk, or no longer.
    #[track_caller]
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        let (pid, limits) =
            (Pid::from_child(&self.child), Rlimit { current: bytes, maximum: None });
        prlimit(Some(pid), Resource::Fsize, limits).expect("a soft limit can be changed");
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        poll(PATIENCE, || self.child.try_wait().ok()?).expect("the server exits")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if the process has been reaped already.
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            eprintln!("the output of the server at {}:\n{}", self.address(), self.log());
        }
    }
}
