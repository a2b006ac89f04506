//! The load generator: runs a [`Load`] against one server and says what it achieved.
//!
//! A connection has one batch in flight, and every batch that is sent is awaited and counted.

mod framer;
mod request;
mod ring;
mod tls;
mod worker;

use std::net::SocketAddr;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;

pub use request::{Numbers, Template};

use crate::host::Placement;

#[derive(Clone, Debug, PartialEq)]
pub struct Load {
    pub template: Template,
    pub numbers: Numbers,
    pub connections: usize,
    /// Operations in a batch.
    pub pipeline: usize,
    /// Stop after this many operations, even if there is time left.
    pub limit: Option<u64>,
    /// Operations a second, sent on schedule (open loop). Without it, a connection sends again as
    /// soon as it is answered.
    pub rate: Option<f64>,
    pub audience: Option<Audience>,
    /// What each connection sends first, untimed.
    pub greeting: &'static str,
    /// With this, it speaks TLS to servers whose certificates the one in this file has signed.
    pub authority: Option<Arc<Path>>,
}

/// Where some of a load's connections go, and the numbers that they use.
#[derive(Clone)]
pub struct Stop {
    pub address: SocketAddr,
    pub numbers: Numbers,
}

/// Subscribers, each of which must receive one message for every operation.
#[derive(Clone, Debug, PartialEq)]
pub struct Audience {
    pub channel: &'static str,
    pub subscribers: usize,
    /// The length of one message on the wire.
    pub message_len: usize,
}

impl Load {
    /// The usual load, 50 connections at pipeline 16, with numbers drawn uniformly below `bound`.
    pub fn uniform(template: &str, bound: u32) -> Result<Self> {
        Ok(Self {
            template: Template::parse(template)?,
            numbers: Numbers::Uniform(0..bound),
            connections: 50,
            pipeline: 16,
            limit: None,
            rate: None,
            audience: None,
            greeting: "PING",
            authority: None,
        })
    }

    /// Exactly one operation for each of `numbers`, in order.
    pub fn fill(template: &str, numbers: Range<u32>) -> Result<Self> {
        const DEEPEST: usize = 250;
        let divides = |depth: &usize| numbers.len().is_multiple_of(*depth);
        Ok(Self {
            numbers: Numbers::CountingFrom(numbers.start),
            connections: 1,
            pipeline: (2..=DEEPEST).rev().find(divides).unwrap_or(1),
            limit: Some(numbers.len() as u64),
            ..Self::uniform(template, numbers.end)?
        })
    }

    /// Runs until `duration` has passed or the limit is reached, then awaits what is in flight.
    pub fn run(
        &self,
        address: SocketAddr,
        placement: &Placement,
        duration: Duration,
    ) -> Result<Outcome> {
        self.run_at(&[Stop { address, numbers: self.numbers.clone() }], placement, duration)
    }

    /// Like [`Self::run`], with the connections dealt out among `stops`.
    pub fn run_at(
        &self,
        stops: &[Stop],
        placement: &Placement,
        duration: Duration,
    ) -> Result<Outcome> {
        // Subscribers must know how much was published, so they share one thread with publishers.
        let threads = if self.audience.is_some() { 1 } else { placement.load_threads };
        let threads = threads.min(self.connections);
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads)
                .map(|index| {
                    let share = Self {
                        connections: (self.connections + index) / threads,
                        limit: self.limit.map(|limit| (limit + index as u64) / threads as u64),
                        rate: self.rate.map(|rate| rate / threads as f64),
                        ..self.clone()
                    };
                    let mut stops = stops.to_vec();
                    let first = index * self.connections / threads % stops.len();
                    stops.rotate_left(first);
                    scope.spawn(move || worker::run(&share, stops, placement, duration))
                })
                .collect();
            let mut total = Outcome::new();
            for worker in workers {
                total.merge(&worker.join().expect("a load thread panicked")?)?;
            }
            Ok(total)
        })
    }
}

pub struct Outcome {
    pub operations: u64,
    elapsed: Duration,
    /// CPU time that the busiest load thread spent working, as opposed to waiting.
    busy: Duration,
    /// Nanoseconds from when a batch was due until its last reply.
    latency: Histogram<u64>,
}

impl Outcome {
    fn new() -> Self {
        let latency = Histogram::new_with_max(u64::MAX, 2).expect("valid histogram bounds");
        Self { operations: 0, elapsed: Duration::ZERO, busy: Duration::ZERO, latency }
    }

    pub fn per_second(&self) -> f64 {
        self.operations as f64 / self.elapsed.as_secs_f64()
    }

    pub fn latency_micros(&self, quantile: f64) -> f64 {
        self.latency.value_at_quantile(quantile) as f64 / 1e3
    }

    /// Near 100, the load and not the server may be what limits the rate.
    pub fn busy_percent(&self) -> f64 {
        100.0 * self.busy.div_duration_f64(self.elapsed)
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.operations += other.operations;
        self.elapsed = self.elapsed.max(other.elapsed);
        self.busy = self.busy.max(other.busy);
        Ok(self.latency.add(&other.latency)?)
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;
    use crate::host;

    /// Runs `load` on a server that gives `reply` to each `GET k…`. Also returns the keys it saw.
    fn run(load: &Load, reply: &'static str) -> (Result<Outcome>, Vec<String>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = std::thread::spawn(move || {
            let (socket, _) = listener.accept().unwrap();
            let mut keys = Vec::new();
            for line in BufReader::new(&socket).lines().map_while(Result::ok) {
                if line == "PING" {
                    (&socket).write_all(b"+PONG\r\n").unwrap();
                } else if line.starts_with('k') && (&socket).write_all(reply.as_bytes()).is_ok() {
                    keys.push(line);
                }
            }
            keys
        });
        let load_cpus = host::allowed_cpus().unwrap();
        let placement =
            Placement { server_cpus: Vec::new(), load_cpus, load_threads: 1, load_spins: false };
        (load.run(address, &placement, Duration::MAX), server.join().unwrap())
    }

    #[test]
    fn a_fill_sends_each_number_once() {
        let (outcome, keys) = run(&Load::fill("GET k####", 7..607).unwrap(), "$1\r\nx\r\n");
        assert_eq!(outcome.unwrap().operations, 600);
        assert_eq!(keys, (7..607).map(|n| format!("k{n:04}")).collect::<Vec<_>>());
    }

    #[test]
    fn an_error_reply_fails_the_run() {
        let (outcome, _) = run(&Load::fill("GET k#", 0..4).unwrap(), "-ERR no\r\n");
        assert_eq!(outcome.err().unwrap().to_string(), "the server replied -ERR no");
    }
}
