//! A simulated client, its socket, and the record of what it sent and heard.

use std::collections::VecDeque;
use std::io::ErrorKind;

use fastrand::Rng;
use slotwise_engine::Connection;
use slotwise_resp::Reply;
use slotwise_testkit::generator::Command;
use slotwise_testkit::{Value, encode};

use crate::host::Moment;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// It stays until the end of the run.
    #[default]
    Stay,
    /// At any byte, it closes its side and goes on reading.
    HangUp,
    /// At any byte, its connection fails.
    Reset,
}

/// What a client is going to do.
#[derive(Clone, Default)]
pub struct Script {
    pub commands: Vec<Command>,
    pub exit: Exit,
}

impl<T: AsRef<str>> FromIterator<T> for Script {
    fn from_iter<I: IntoIterator<Item = T>>(lines: I) -> Self {
        Self { commands: lines.into_iter().map(crate::command).collect(), exit: Exit::Stay }
    }
}

/// What a socket has for its core.
pub enum Event {
    Input(Vec<u8>),
    InputEnded,
    Broken,
    /// With the buffer, if that was the last of it.
    Sent(usize, Option<Reply>),
}

/// What a client has heard.
#[derive(Clone, Default)]
pub struct Heard {
    /// Not yet a whole frame.
    partial: Vec<u8>,
    pub replies: Vec<(Moment, Value)>,
    /// Messages and invalidations, each with the number of replies that came before it.
    pub pushes: Vec<(usize, Value)>,
}

impl Heard {
    pub fn take(&mut self, bytes: &[u8], moment: Moment) {
        self.partial.extend_from_slice(bytes);
        let mut rest = &self.partial[..];
        while !rest.is_empty() {
            let mut after = rest;
            match Value::read(&mut after) {
                Ok(frame) if is_push(&frame) => self.pushes.push((self.replies.len(), frame)),
                Ok(frame) => self.replies.push((moment, frame)),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(error) => panic!("the server's output is {error}"),
            }
            rest = after;
        }
        self.partial = rest.to_vec();
    }
}

/// The confirmation of a change of subscription counts as a reply.
fn is_push(frame: &Value) -> bool {
    let kind = frame.as_items().and_then(<[_]>::first).and_then(Value::as_text);
    matches!(kind, Some("message" | "pmessage" | "smessage" | "invalidate"))
}

#[derive(Clone, Default)]
pub struct Record {
    pub script: Script,
    /// When the last byte of each command was written.
    pub sent: Vec<Moment>,
    pub heard: Heard,
    pub left: Option<Moment>,
    /// Whether the server closed the connection before the client left.
    pub was_cut_off: bool,
}

impl Record {
    /// The command whose reply it still expects.
    pub fn waiting_at(&self) -> Option<&Command> {
        let is_there = self.left.is_none() && !self.was_cut_off;
        self.script.commands.get(self.heard.replies.len()).filter(|_| is_there)
    }

    /// The commands that were answered, each with when it was sent, when answered, and how.
    pub fn exchanges(&self) -> impl Iterator<Item = (&Command, Moment, Moment, &Value)> {
        let requests = self.script.commands.iter().zip(&self.sent);
        (requests.zip(&self.heard.replies))
            .map(|((command, sent), (answered, reply))| (command, *sent, *answered, reply))
    }
}

#[derive(Default)]
pub struct Client {
    pub record: Record,
    pub core: usize,
    /// Absent before it connects, and once the server has closed it.
    pub connection: Option<Connection>,
    /// How many commands it sends ahead of their replies.
    pub depth: usize,
    pub leaves_at: Option<Moment>,
    /// How much of its next command is written.
    written: usize,

    pub is_read: bool,
    pub input: VecDeque<(Moment, Event)>,
    pub completions: VecDeque<Event>,
    /// The send in progress, and how much of it has arrived.
    pub sending: Option<(Reply, usize)>,
}

impl Client {
    pub fn new(script: Script, core: usize, depth: usize) -> Self {
        let record = Record { script, ..Record::default() };
        Self { record, core, depth, is_read: true, ..Self::default() }
    }

    pub fn has_events(&self) -> bool {
        self.connection.is_some()
            && (!self.completions.is_empty() || self.is_read && !self.input.is_empty())
    }

    pub fn can_write(&self) -> bool {
        let Record { script, sent, heard, left, .. } = &self.record;
        let window = script.commands.len().min(heard.replies.len() + self.depth);
        self.connection.is_some() && left.is_none() && sent.len() < window
    }

    /// Writes some commands, and may stop at any byte.
    pub fn write(&mut self, rng: &mut Rng, moment: Moment) {
        let mut bytes = Vec::new();
        while self.can_write() {
            let frame = encode(&self.record.script.commands[self.record.sent.len()].words);
            let end = if rng.u8(..6) == 0 {
                rng.usize(self.written..frame.len()) + 1
            } else {
                frame.len()
            };
            bytes.extend_from_slice(&frame[self.written..end]);
            self.written = end % frame.len();
            if self.written > 0 {
                break;
            }
            self.record.sent.push(moment);
        }
        self.input.push_back((moment, Event::Input(bytes)));
    }

    pub fn can_read(&self) -> bool {
        let has_failed = self.record.left.is_some() && self.record.script.exit == Exit::Reset;
        self.sending.is_some() && !has_failed
    }

    /// Reads all or half of what is being sent.
    pub fn read(&mut self, rng: &mut Rng, moment: Moment) {
        let Some((mut output, start)) = self.sending.take() else { return };
        let end = if rng.u8(..5) == 0 { start.midpoint(output.len()) + 1 } else { output.len() };
        self.record.heard.take(&output.flatten()[start..end], moment);
        if end == output.len() {
            self.completions.push_back(Event::Sent(end - start, Some(output)));
        } else {
            self.completions.push_back(Event::Sent(end - start, None));
            self.sending = Some((output, end));
        }
    }

    pub fn leave(&mut self, moment: Moment) {
        self.leaves_at = None;
        if self.connection.is_some() && self.record.left.is_none() {
            self.record.left = Some(moment);
            let is_reset = self.record.script.exit == Exit::Reset;
            self.input
                .push_back((moment, if is_reset { Event::Broken } else { Event::InputEnded }));
        }
    }

    /// The server has closed the socket, which fails the send in progress.
    pub fn closed(&mut self) {
        assert!(self.connection.take().is_some(), "a socket was closed twice");
        self.record.was_cut_off = self.record.left.is_none();
        self.sending = None;
    }
}
