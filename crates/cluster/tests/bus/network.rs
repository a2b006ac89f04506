//! What lies between the simulated nodes: connections that delay, lose and break.

use std::collections::BTreeMap;

use bytes::Bytes;
use slotwise_cluster::{Action, LinkId, Revision};

const NEVER: i64 = i64::MAX;

/// One run of a host's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub host: usize,
    pub run: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct End {
    pub process: Process,
    pub link: LinkId,
}

pub enum Event {
    Tick,
    /// The disk has this text, so the actions that waited for it may go.
    Synced(Revision, String, Vec<Action>),
    Dialled(End),
    Connected(LinkId, End),
    Data(LinkId, Bytes),
    Closed(LinkId),
}

#[derive(Clone, Copy)]
pub struct Weather {
    pub max_delay: i64,
    /// The chance that a packet is lost, and that it breaks its connection.
    pub loss: f64,
    pub breakage: f64,
}

impl Weather {
    pub const FAIR: Self = Self { max_delay: 3, loss: 0.0, breakage: 0.0 };
}

pub struct Network {
    pub now: i64,
    pub rng: fastrand::Rng,
    pub weather: Weather,
    /// Hosts reach each other only within one side.
    pub sides: Vec<u8>,
    events: BTreeMap<(i64, u64), (Process, Event)>,
    count: u64,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        Self {
            now: 1_700_000_000_000,
            rng: fastrand::Rng::with_seed(seed),
            weather: Weather::FAIR,
            sides: Vec::new(),
            events: BTreeMap::new(),
            count: 0,
        }
    }

    pub fn schedule(&mut self, at: i64, process: Process, event: Event) {
        self.count += 1;
        self.events.insert((at, self.count), (process, event));
    }

    /// Carries an event to another host, no sooner than `after`, and gives when it arrives. As on
    /// TCP, what is lost is sent again late, and nothing passes what a partition has swallowed.
    pub fn carry(&mut self, from: usize, to: Process, after: i64, event: Event) -> i64 {
        if self.sides[from] != self.sides[to.host] || after == NEVER {
            return NEVER;
        }
        let resend = if self.rng.f64() < self.weather.loss { 200 << self.rng.u8(..5) } else { 0 };
        let at = after.max(self.now + resend + self.rng.i64(0..=self.weather.max_delay));
        self.schedule(at, to, event);
        at
    }

    pub fn next_before(&mut self, end: i64) -> Option<(Process, Event)> {
        let next = self.events.first_entry().filter(|entry| entry.key().0 <= end);
        self.now = next.as_ref().map_or(end, |entry| entry.key().0);
        next.map(|entry| entry.remove())
    }
}
