//! Starts a server on loopback, pinned, in a directory of its own. It never outlives this process.

use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::client::{Client, SILENCE_LIMIT};
use crate::host::{self, Placement};
use crate::load::{Load, Outcome, Stop};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Kind {
    Slotwise,
    /// Another build of slotwise.
    Baseline,
    Redis,
    Valkey,
    /// With a thread for I/O on each CPU.
    #[value(skip)]
    ThreadedRedis,
    #[value(skip)]
    ThreadedValkey,
    /// slotwise without the feature whose cost is measured.
    #[value(skip)]
    Plain,
    /// slotwise's sockets alone.
    #[value(skip)]
    Limit,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slotwise => "slotwise",
            Self::Baseline => "baseline",
            Self::Redis => "Redis",
            Self::Valkey => "Valkey",
            Self::ThreadedRedis => "Redis, threads",
            Self::ThreadedValkey => "Valkey, threads",
            Self::Plain => "without",
            Self::Limit => "limit",
        }
    }

    /// Whether ratios are taken to it.
    pub fn is_peer(self) -> bool {
        !matches!(self, Self::Slotwise | Self::Baseline)
    }

    pub fn is_slotwise(self) -> bool {
        matches!(self, Self::Slotwise | Self::Baseline | Self::Plain)
    }

    pub fn threaded(self) -> Option<Self> {
        match self {
            Self::Redis => Some(Self::ThreadedRedis),
            Self::Valkey => Some(Self::ThreadedValkey),
            _ => None,
        }
    }
}

/// A server that can be started.
#[derive(Clone)]
pub struct Program {
    pub kind: Kind,
    pub path: PathBuf,
    /// It listens on the first free port from this one up.
    pub first_port: u16,
    pub flags: Vec<String>,
}

impl Program {
    /// The same binary under another name, with more flags.
    pub fn variant(&self, kind: Kind, flags: &[&str]) -> Self {
        let flags = self.flags.iter().cloned().chain(flags.iter().map(|&flag| flag.into()));
        Self { kind, flags: flags.collect(), ..self.clone() }
    }

    pub fn version(&self) -> Result<String> {
        let output = Command::new(&self.path).arg("--version").output();
        let output = output.with_context(|| format!("running {}", self.path.display()))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn start(&self, placement: &Placement, flags: &[&str]) -> Result<Server> {
        let address = (self.first_port..=u16::MAX)
            .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
            .find(|address| TcpListener::bind(address).is_ok())
            .context("no free port")?;
        let log = NamedTempFile::new()?;
        let mut command = Command::new(&self.path);
        command.args(["--bind", "127.0.0.1", "--port", &address.port().to_string(), "--save", ""]);
        if self.kind.is_slotwise() {
            command.args(["--shards", &placement.server_cpus.len().to_string()]);
        }
        // Redis loads any dump.rdb that it finds, even with saving off.
        let directory = tempfile::tempdir()?;
        command.current_dir(&directory).args(&self.flags).args(flags).stdin(Stdio::null());
        command.stdout(File::try_clone(log.as_file())?).stderr(File::try_clone(log.as_file())?);
        #[allow(unsafe_code)]
        // SAFETY: the hook makes one system call, and neither allocates nor takes a lock.
        unsafe {
            command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?));
        }
        let child = host::pinned(&placement.server_cpus, || Ok(command.spawn()?))?;
        let (placement, others, stops) = (placement.clone(), Vec::new(), Vec::new());
        let mut server = Server {
            kind: self.kind,
            address,
            placement,
            child,
            log,
            directory,
            others,
            stops,
            greeting: None,
        };
        server.await_start().with_context(|| server.blame())?;
        Ok(server)
    }
}

pub struct Server {
    pub kind: Kind,
    address: SocketAddr,
    placement: Placement,
    child: Child,
    log: NamedTempFile,
    directory: tempfile::TempDir,
    /// Other processes that count as a part of it.
    pub others: Vec<Server>,
    /// If there are any, loads go there instead, with those numbers.
    pub stops: Vec<Stop>,
    /// In the place of the load's own, such as AUTH.
    pub greeting: Option<&'static str>,
}

impl Server {
    fn await_start(&mut self) -> Result<()> {
        let start = Instant::now();
        while TcpStream::connect(self.address).is_err() {
            if let Some(status) = self.child.try_wait()? {
                bail!("it stopped with {status}");
            }
            ensure!(start.elapsed() < SILENCE_LIMIT, "it did not start to listen");
            std::thread::sleep(Duration::from_millis(5));
        }
        let mut client = self.client()?;
        while client.call(&["INFO", "persistence"])?.contains("\nloading:1") {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    /// Context for an error: which server it was, and the end of its log.
    pub fn blame(&self) -> String {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        let end = lines[lines.len().saturating_sub(4)..].join("\n    ");
        format!("{}, whose log ends:\n    {end}", self.kind.name())
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn client(&self) -> Result<Client> {
        Client::connect(self.address)
    }

    pub fn run(&self, load: &Load, duration: Duration) -> Result<Outcome> {
        let load = Load {
            greeting: self.greeting.unwrap_or(load.greeting),
            connections: self.placement.connections(load.connections),
            ..load.clone()
        };
        match self.stops.is_empty() {
            true => load.run(self.address, &self.placement, duration),
            false => load.run_at(&self.stops, &self.placement, duration),
        }
    }

    /// Runs a load that has a limit to its end.
    pub fn fill(&self, load: &Load) -> Result<()> {
        self.run(load, Duration::MAX).map(drop)
    }

    /// Threads for I/O go on spinning after a load, on CPUs that the next server needs. So a server
    /// that has them is stopped between its turns.
    pub fn set_resting(&self, is_resting: bool) -> Result<()> {
        if matches!(self.kind, Kind::ThreadedRedis | Kind::ThreadedValkey) {
            let signal = if is_resting { Signal::SIGSTOP } else { Signal::SIGCONT };
            kill(Pid::from_raw(self.child.id().try_into()?), signal)?;
        }
        Ok(())
    }

    pub fn cpu_time(&self) -> Result<Duration> {
        let others = self.others.iter().map(Self::cpu_time);
        others.chain([host::process_cpu_time(self.child.id())]).sum()
    }

    pub fn sleeps(&self) -> Result<f64> {
        host::sleeps(self.child.id())
    }

    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn proportional_bytes(&self) -> Result<f64> {
        host::proportional_bytes(self.child.id())
    }

    pub fn peak_bytes(&self) -> Result<f64> {
        host::peak_bytes(self.child.id())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        host::resident_bytes(self.child.id())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // These fail only if it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
