//! The command line: `compare` runs suites on servers that it starts; `load` loads a running one.

mod chart;
mod client;
mod host;
mod load;
mod race;
mod report;
mod server;
mod suites;

use std::net::SocketAddr;
use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser, ValueEnum};

use crate::host::Placement;
use crate::load::Load;
use crate::report::rounded;
use crate::server::{Kind, Program};
use crate::suites::{Bench, Suite};

/// Measures slotwise beside Redis and Valkey.
#[derive(Parser)]
enum Cli {
    /// Start the servers, run suites on them, and print Markdown tables
    Compare(Compare),
    /// Send one kind of load to a server that is already running
    Load(PlainLoad),
}

#[derive(Args)]
struct Compare {
    /// The suites to run [default: all]
    suites: Vec<Suite>,
    /// Only rows whose names have all these words, such as "get 1-shard p16"; may be repeated
    #[arg(long, short, value_name = "WORDS")]
    rows: Vec<String>,
    /// The servers to measure
    #[arg(long, short, value_delimiter = ',', default_value = "slotwise,redis,valkey")]
    servers: Vec<Kind>,
    /// Milliseconds in a turn
    #[arg(long, default_value = "400")]
    turn_ms: NonZeroU32,
    /// Turns for each server in a row
    #[arg(long, default_value = "5")]
    turns: NonZeroU16,
    /// Shards, and CPUs shared with the load, in the rows that have several [default: every CPU]
    #[arg(long, value_parser = clap::value_parser!(u16).range(2..))]
    shards: Option<u16>,
    /// Servers listen on loopback, on the first free ports from this one up
    #[arg(long, default_value = "7160")]
    port: NonZeroU16,
    /// The slotwise binary
    #[arg(long, value_name = "PATH", default_value = "target/release/slotwise")]
    slotwise: PathBuf,
    /// The server that parses nothing, which shows what the sockets allow
    #[arg(long, value_name = "PATH", default_value = "target/release/examples/limit")]
    limit: PathBuf,
    /// Where the `strings` suite draws its chart
    #[arg(long, value_name = "PATH", default_value = "target/performance.svg")]
    chart: PathBuf,
    /// Another slotwise binary, for `--servers slotwise,baseline`
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
    /// The redis-server binary
    #[arg(long, value_name = "PATH", env = "REDIS_SERVER")]
    redis: Option<PathBuf>,
    /// The valkey-server binary
    #[arg(long, value_name = "PATH", env = "VALKEY_SERVER")]
    valkey: Option<PathBuf>,
}

impl Compare {
    fn program(&self, kind: Kind) -> Result<Program> {
        let path = match kind {
            Kind::Slotwise | Kind::Plain => Some(&self.slotwise),
            Kind::Limit => Some(&self.limit),
            Kind::Baseline => self.baseline.as_ref(),
            Kind::Redis | Kind::ThreadedRedis => self.redis.as_ref(),
            Kind::Valkey | Kind::ThreadedValkey => self.valkey.as_ref(),
        };
        let flag = kind.name().to_lowercase();
        let path = path.with_context(|| format!("give --{flag}, or leave it out of --servers"))?;
        let (path, first_port) = (std::path::absolute(path)?, self.port.get());
        Ok(Program { kind, path, first_port, flags: Vec::new() })
    }

    fn run(self) -> Result<()> {
        let programs = self.servers.iter().map(|&kind| self.program(kind));
        let bench = Bench {
            programs: programs.collect::<Result<_>>()?,
            limit: self.program(Kind::Limit)?,
            chart: self.chart,
            filters: self.rows,
            turn: Duration::from_millis(self.turn_ms.get().into()),
            turns: self.turns.get().into(),
            shards: self.shards.map_or(host::allowed_cpus()?.len().max(2), usize::from),
            matched_a_row: Rc::default(),
        };
        for program in &bench.programs {
            println!("- {}: {}", program.kind.name(), program.version()?);
        }
        let suites = if self.suites.is_empty() { Suite::value_variants() } else { &self.suites };
        suites.iter().try_for_each(|suite| suite.run(&bench))?;
        ensure!(bench.matched_a_row.get(), "no row's name has the words in --rows");
        Ok(())
    }
}

#[derive(Args)]
struct PlainLoad {
    /// The server, such as 127.0.0.1:6379
    address: SocketAddr,
    /// Commands separated by `;`. A run of `#` is a number of that many digits, a run of `=`
    /// repeats the last number, and `<N>` is a value of N bytes: 'SET key:######## <32>'
    template: String,
    /// Numbers are drawn uniformly below this
    #[arg(long, short, default_value = "2000000")]
    keys: NonZeroU32,
    /// Send each number once, in order, on one connection
    #[arg(long, conflicts_with_all = ["connections", "pipeline", "seconds", "operations", "rate"])]
    fill: bool,
    /// Connections that send
    #[arg(long, short, default_value = "50", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    connections: u16,
    /// Operations that a connection sends at a time
    #[arg(long, short, default_value = "16")]
    pipeline: NonZeroU16,
    /// How long to run
    #[arg(long, short, default_value = "5")]
    seconds: NonZeroU32,
    /// Run this many operations, rounded down to whole pipelines, however long they take
    #[arg(long, short = 'n', conflicts_with = "seconds")]
    operations: Option<NonZeroU64>,
    /// Send this many operations a second on a schedule, and time each from when it was due
    #[arg(long)]
    rate: Option<NonZeroU32>,
    /// Threads that share the connections
    #[arg(long, default_value = "1")]
    threads: NonZeroU16,
    /// Pin the load to this CPU, and poll there instead of sleeping
    #[arg(long, conflicts_with = "threads")]
    cpu: Option<usize>,
}

impl PlainLoad {
    fn run(self) -> Result<()> {
        let load = if self.fill {
            Load::fill(&self.template, 0..self.keys.get())?
        } else {
            Load {
                connections: self.connections.into(),
                pipeline: self.pipeline.get().into(),
                limit: self.operations.map(NonZeroU64::get),
                rate: self.rate.map(|rate| rate.get().into()),
                ..Load::uniform(&self.template, self.keys.get())?
            }
        };
        let placement = Placement {
            server_cpus: Vec::new(),
            load_cpus: self.cpu.map_or_else(host::allowed_cpus, |cpu| Ok(vec![cpu]))?,
            load_threads: self.threads.get().into(),
            load_spins: self.cpu.is_some(),
        };
        let seconds = load.limit.map_or(self.seconds.get().into(), |_| u64::MAX);
        let outcome = load.run(self.address, &placement, Duration::from_secs(seconds))?;
        println!(
            "{} operations, {} a second; p50 {} µs, p99 {} µs, worst {} µs; load {:.0}% busy",
            outcome.operations,
            rounded(outcome.per_second()),
            rounded(outcome.latency_micros(0.5)),
            rounded(outcome.latency_micros(0.99)),
            rounded(outcome.latency_micros(1.0)),
            outcome.busy_percent(),
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    host::raise_descriptor_limit()?;
    match cli {
        Cli::Compare(compare) => compare.run(),
        Cli::Load(load) => load.run(),
    }
}
