//! One connection of a replica to its primary, from the greeting until it fails.
//!
//! Its owner gives it the bytes that arrive and the time, acts on the [`Event`]s that come of them,
//! and sends its output. How the input is split changes nothing but the size of the events.

mod fault;
mod greeting;
mod line;
mod payload;
mod retry;
mod stream;

pub use fault::Fault;
pub use greeting::Greeting;
use greeting::{Answer, Handshake};
use payload::Payload;
pub use retry::Retry;
use slotwise_resp::write_command;
use slotwise_store::UnixMillis;
use stream::Stream;
pub use stream::{Batch, Command};

use crate::{ReplicationId, StreamPoint};

/// How often the primary hears from a replica that has nothing else to say.
const BEAT_MILLIS: i64 = 1000;
/// A primary starts its stream on an acknowledgement, but overlooks one that comes before it has
/// noticed the end of its own snapshot. So during the first beat they come this often.
const EAGER_MILLIS: i64 = 50;

#[derive(Debug)]
pub enum Event {
    /// The stream goes on from the point that was offered, under this id from now on.
    Resumed(StreamPoint),
    /// A snapshot will follow, of the data at this offset of this history.
    FullSync(ReplicationId, u64),
    /// Its length, if that is known.
    SnapshotBegins(Option<u64>),
    SnapshotBytes(Vec<u8>),
    /// All of it has come. Call [`Link::loaded`] before giving more input.
    SnapshotEnds,
    Batch(Batch),
}

/// How far the replica has got, as offsets in the stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub applied: u64,
    /// What its AOF would keep through a loss of power, if it has one.
    pub synced: Option<u64>,
}

enum State {
    Greeting(Box<Handshake>),
    /// Each with the offset at which the stream will start.
    Receiving(Payload, u64),
    Loading(u64),
    Streaming(Box<Stream>),
}

pub struct Link {
    state: State,
    output: Vec<u8>,
    heard_at: UnixMillis,
    spoke_at: UnixMillis,
    eager_until: UnixMillis,
    /// What the primary was last told.
    acknowledged: Option<Progress>,
}

fn write_request(output: &mut Vec<u8>, words: &[impl AsRef<[u8]>]) {
    write_command(output, words.len(), words.iter().map(AsRef::as_ref));
}

impl Link {
    /// The connection has just been made.
    pub fn new(greeting: Greeting, now: UnixMillis) -> Self {
        let mut output = Vec::new();
        Self {
            state: State::Greeting(Box::new(Handshake::new(greeting, &mut output))),
            output,
            heard_at: now,
            spoke_at: now,
            eager_until: now,
            acknowledged: None,
        }
    }

    /// What is to be sent to the primary.
    pub fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }

    /// Takes input up to the next event. `None` means that all is taken, and more is needed.
    pub fn read(&mut self, input: &mut &[u8], now: UnixMillis) -> Result<Option<Event>, Fault> {
        if !input.is_empty() {
            self.heard_at = now;
        }
        match &mut self.state {
            State::Greeting(handshake) => match handshake.read(input, &mut self.output)? {
                None => Ok(None),
                Some(Answer::Continue(point)) => {
                    self.state = State::Streaming(Box::new(Stream::new(point.offset, point.db)));
                    Ok(Some(Event::Resumed(point)))
                }
                Some(Answer::FullSync(id, offset)) => {
                    self.state = State::Receiving(Payload::default(), offset);
                    Ok(Some(Event::FullSync(id, offset)))
                }
            },
            State::Receiving(payload, offset) => {
                let event = payload.read(input)?;
                if let Some(Event::SnapshotEnds) = event {
                    self.state = State::Loading(*offset);
                }
                Ok(event)
            }
            State::Loading(_) => Ok(None),
            State::Streaming(stream) => Ok(stream.read(input)?.map(Event::Batch)),
        }
    }

    /// The snapshot is the replica's data now. It says that the stream has `db` selected.
    pub fn loaded(&mut self, db: usize, now: UnixMillis) {
        if let State::Loading(offset) = self.state {
            self.state = State::Streaming(Box::new(Stream::new(offset, db)));
            (self.heard_at, self.eager_until) = (now, now.plus(BEAT_MILLIS));
        }
    }

    /// Adds what is due to the output. Call it several times a second.
    pub fn speak(&mut self, progress: Progress, now: UnixMillis) {
        let beat = if now < self.eager_until { EAGER_MILLIS } else { BEAT_MILLIS };
        // Also when the clock was set back.
        let is_beat = !(0..beat).contains(&now.since(self.spoke_at));
        match &self.state {
            State::Receiving(..) | State::Loading(_) if is_beat => self.output.push(b'\n'),
            State::Streaming(stream) if is_beat || self.has_news(stream, progress) => {
                self.acknowledge(progress);
            }
            _ => return,
        }
        self.spoke_at = now;
    }

    /// Whether the primary waits to hear that more has been applied.
    pub fn owes_acknowledgement(&self) -> bool {
        let State::Streaming(stream) = &self.state else { return false };
        self.acknowledged.is_none_or(|told| told.applied < stream.asked_at())
    }

    /// Whether a client of the primary may be waiting to hear of this.
    fn has_news(&self, stream: &Stream, progress: Progress) -> bool {
        let is_awaited = |told: u64, now: u64| told < stream.asked_at() && told < now;
        self.acknowledged.is_none_or(|told| {
            is_awaited(told.applied, progress.applied)
                || progress.synced.is_some_and(|now| is_awaited(told.synced.unwrap_or(0), now))
        })
    }

    fn acknowledge(&mut self, progress: Progress) {
        let mut words = vec!["REPLCONF".into(), "ACK".into(), progress.applied.to_string()];
        words.extend(progress.synced.into_iter().flat_map(|at| ["FACK".into(), at.to_string()]));
        write_request(&mut self.output, &words);
        self.acknowledged = Some(progress);
    }

    /// The owner has not been reading, so the primary's silence so far means nothing.
    pub fn excuse_silence(&mut self, now: UnixMillis) {
        self.heard_at = now;
    }

    /// Fails if nothing has come for longer than `repl-timeout`.
    pub fn check_silence(&self, timeout_seconds: u64, now: UnixMillis) -> Result<(), Fault> {
        let millis = now.since(self.heard_at).max(0) as u64;
        if millis > timeout_seconds * 1000 { Err(Fault::Silence(timeout_seconds)) } else { Ok(()) }
    }
}
