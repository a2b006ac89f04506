//! One thread of load: decides when each connection sends, and counts and times the replies.

use std::collections::VecDeque;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::framer::Framer;
use super::request::Batch;
use super::ring::Ring;
use super::tls::Tls;
use super::{Load, Numbers, Outcome, Stop};
use crate::client::SILENCE_LIMIT;
use crate::host::{self, Placement};

struct Connection {
    framer: Framer,
    awaited: usize,
    due: Instant,
}

pub fn run(
    load: &Load,
    mut stops: Vec<Stop>,
    place: &Placement,
    duration: Duration,
) -> Result<Outcome> {
    host::pin(&place.load_cpus)?;
    let mut ring = open(load, &stops)?;
    let mut rng = fastrand::Rng::new();
    for stop in &mut stops {
        if let Numbers::Cycling(numbers, next) = &mut stop.numbers {
            *next = rng.usize(..numbers.len());
        }
    }
    let mut outcome = Outcome::new();
    let depth = load.pipeline as u64;
    let interval = load.rate.map(|rate| Duration::from_secs_f64(depth as f64 / rate));
    let fan_out = load.audience.as_ref().map_or(0, |a| (a.subscribers * a.message_len) as u64);
    let mut delivered = 0;

    let (start, cpu_at_start) = (Instant::now(), host::thread_cpu_time()?);
    let (mut now, mut next_due, mut last_heard) = (start, start, start);
    let mut spun = Duration::ZERO;
    let connection = |_| Connection { framer: Framer::default(), awaited: 0, due: start };
    let mut connections: Vec<Connection> = (0..load.connections).map(connection).collect();
    let mut idle: VecDeque<usize> = (0..load.connections).collect();
    loop {
        let more =
            |sent: u64| now - start < duration && load.limit.is_none_or(|n| sent + depth <= n);
        let mut queued = 0;
        while more(outcome.operations)
            && next_due <= now
            && let Some(index) = idle.pop_front()
        {
            let connection = &mut connections[index];
            let stop = index % stops.len();
            ring.send(index, |batch| {
                batch.patch(&mut stops[stop].numbers, &mut rng);
                connection.awaited = batch.commands();
            });
            // On a schedule, time spent waiting for a free connection counts as latency.
            connection.due = if interval.is_some() { next_due } else { now };
            next_due += interval.unwrap_or_default();
            outcome.operations += depth;
            queued += 1;
        }
        let more = more(outcome.operations);
        if !more && idle.len() == connections.len() && delivered >= outcome.operations * fan_out {
            break;
        }

        let deadline = if more && !idle.is_empty() { next_due } else { last_heard + SILENCE_LIMIT };
        let events = if place.load_spins {
            spun += ring.spin(deadline);
            usize::from(queued == 0)
        } else {
            // Each send completes at once; the event worth waking for is the one after those.
            queued + 1
        };
        let patience =
            if place.load_spins { Duration::ZERO } else { deadline.saturating_duration_since(now) };
        ring.turn(events, patience, |index, bytes| {
            last_heard = Instant::now();
            let Some(connection) = connections.get_mut(index) else {
                delivered += bytes.len() as u64;
                return Ok(());
            };
            let replies = connection.framer.feed(bytes)?;
            connection.awaited =
                connection.awaited.checked_sub(replies).context("extra replies")?;
            if replies > 0 && connection.awaited == 0 {
                outcome.latency.record((last_heard - connection.due).as_nanos() as u64)?;
                idle.push_back(index);
            }
            Ok(())
        })?;
        now = Instant::now();
        ensure!(now - last_heard < SILENCE_LIMIT, "the server stopped answering");
    }
    outcome.elapsed = now - start;
    outcome.busy = (host::thread_cpu_time()? - cpu_at_start).saturating_sub(spun);
    Ok(outcome)
}

/// Connects the senders, then any subscribers. Each has been answered once before the clock starts.
fn open(load: &Load, stops: &[Stop]) -> Result<Ring> {
    let (mut sockets, mut sessions) = (Vec::new(), Vec::new());
    let mut connect = |address: SocketAddr, greeting: &str| -> Result<()> {
        let mut socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE_LIMIT))?;
        if let Some(authority) = &load.authority {
            let mut tls = Tls::new(authority, address.ip())?;
            greet(rustls::Stream::new(&mut tls.session, &mut socket), greeting)?;
            sessions.push(tls);
        } else {
            greet(&socket, greeting)?;
        }
        sockets.push(socket);
        Ok(())
    };
    for stop in stops.iter().cycle().take(load.connections) {
        connect(stop.address, load.greeting)?;
    }
    if let Some(audience) = &load.audience {
        for _ in 0..audience.subscribers {
            connect(stops[0].address, &format!("SUBSCRIBE {}", audience.channel))?;
        }
    }
    let batches = (0..load.connections).map(|_| Batch::new(&load.template, load.pipeline));
    Ring::new(sockets, sessions, batches.collect())
}

fn greet(mut socket: impl Read + Write, greeting: &str) -> Result<()> {
    socket.write_all(format!("{greeting}\r\n").as_bytes())?;
    let (mut framer, mut buffer) = (Framer::default(), [0; 128]);
    loop {
        let len = match socket.read(&mut buffer) {
            // A server that is stopped or continued sends this process a signal.
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => continue,
            outcome => outcome?,
        };
        ensure!(len > 0, "the server closed a connection");
        if framer.feed(&buffer[..len])? > 0 {
            return Ok(());
        }
    }
}
