//! One connection to the primary: carries bytes between its socket and its [`Link`], and has the
//! engine act on the link's events.

use std::convert::Infallible;
use std::io;
use std::ops::Range;
use std::time::Duration;

use futures_lite::future::or;
use slotwise_engine::{LinkState, Peer, Upstream};
use slotwise_replication::link::{Event, Fault, Link};

use super::Failure;
use crate::wire::{Stream, dial, within};

/// About so many bytes of the stream make a round.
const READ_BYTES: usize = 64 << 10;
/// How soon it notices CLIENT KILL, a sync of the AOF, or a timeout.
const TICK: Duration = Duration::from_millis(50);

pub(super) struct Connection<'a> {
    pub upstream: &'a Upstream,
    pub link: Link,
    socket: Stream,
    buffer: Vec<u8>,
    /// The part of `buffer` that the link has yet to take.
    unread: Range<usize>,
}

fn timeout(upstream: &Upstream) -> Duration {
    Duration::from_secs(upstream.settings().repl_timeout)
}

impl<'a> Connection<'a> {
    pub async fn open(upstream: &'a Upstream, may_resume: bool) -> Result<Self, Failure> {
        upstream.set_state(LinkState::Connecting);
        let (settings, timeout) = (upstream.settings(), timeout(upstream));
        let socket =
            dial(&upstream.host, upstream.port, settings.tls_replication, timeout, &settings);
        let socket = socket.await.map_err(|error| format!("cannot connect: {error}"))?;
        upstream.set_state(LinkState::Handshake);
        let mut greeting = upstream.greeting().await;
        greeting.offer.take_if(|_| !may_resume);
        let link = Link::new(greeting, upstream.now());
        Ok(Self { upstream, link, socket, buffer: vec![0; READ_BYTES], unread: 0..0 })
    }

    pub async fn run(mut self) -> Failure {
        let Err(failure) = self.follow().await;
        failure
    }

    async fn follow(&mut self) -> Result<Infallible, Failure> {
        let answer = self.next_event().await;
        let fault = answer.as_ref().err().and_then(|failure| failure.downcast_ref());
        if answer.is_ok() || matches!(fault, Some(Fault::Refused("PSYNC", _))) {
            self.upstream.answered(answer.is_ok()).await;
        }
        let point = match answer? {
            Event::Resumed(point) => {
                log::info!("The primary's stream resumes at offset {}", point.offset);
                self.upstream.resume(point.id).await;
                point
            }
            Event::FullSync(id, offset) => self.full_sync(id, offset).await?,
            _ => unreachable!("a link starts with the answer to PSYNC"),
        };
        self.upstream.came_up(self.peer(), point);
        loop {
            let Event::Batch(batch) = self.next_event().await? else {
                unreachable!("a stream has only batches")
            };
            self.upstream.apply(batch);
        }
    }

    fn peer(&self) -> Peer {
        Peer {
            address: self.socket.peer_addr().to_string(),
            local_address: self.socket.local_addr().to_string(),
            descriptor: self.socket.descriptor(),
            ..Peer::default()
        }
    }

    /// Keeps the link going until it has an event.
    pub async fn next_event(&mut self) -> Result<Event, Failure> {
        loop {
            let mut input = &self.buffer[self.unread.clone()];
            let event = self.link.read(&mut input, self.upstream.now())?;
            self.unread.start = self.unread.end - input.len();
            match event {
                Some(event) => return Ok(event),
                None => self.wait().await?,
            }
        }
    }

    /// Sends what is due. Returns the offset that has been applied.
    pub async fn speak(&mut self) -> Result<u64, Failure> {
        let progress = self.upstream.progress();
        self.link.speak(progress, self.upstream.now());
        let output = self.link.take_output();
        if !output.is_empty() {
            within(timeout(self.upstream), self.socket.write_all(&output)).await?;
        }
        Ok(progress.applied)
    }

    /// Waits for input if there is room for it, for the cores to get further, or for a tick.
    async fn wait(&mut self) -> Result<(), Failure> {
        let (upstream, applied) = (self.upstream, self.speak().await?);
        if upstream.is_killed() {
            return Err("CLIENT KILL has closed it".into());
        }
        let has_room = upstream.has_room();
        let (is_awaited, read) = (self.link.owes_acknowledgement(), async {
            if !has_room {
                upstream.room().await;
            }
            self.socket.read(&mut self.buffer).await.map(Some)
        });
        let other = async {
            let tick = glommio::timer::sleep(TICK);
            if is_awaited {
                or(tick, upstream.applied_more(applied)).await
            } else {
                tick.await
            }
            io::Result::Ok(None)
        };
        match or(read, other).await? {
            Some(0) => return Err("the primary has closed the connection".into()),
            Some(len) => {
                upstream.heard(len);
                self.unread = 0..len;
            }
            None if !has_room => self.link.excuse_silence(upstream.now()),
            None => self.link.check_silence(timeout(upstream).as_secs(), upstream.now())?,
        }
        Ok(())
    }
}
