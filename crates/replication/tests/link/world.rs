//! A replica and a primary, and a connection between them that may break at any byte.

use fastrand::Rng;
use slotwise_replication::StreamPoint;
use slotwise_replication::link::{Batch, Event, Fault, Greeting, Link, Progress};
use slotwise_store::UnixMillis;

use crate::primary::{Primary, Write, decode};

pub struct World {
    pub rng: Rng,
    pub primary: Primary,
    pub now: UnixMillis,
    /// The replica's data, and what that stands for.
    pub data: Vec<Write>,
    pub point: Option<StreamPoint>,
}

pub struct Connection {
    pub link: Link,
    /// What the primary has sent and the replica has yet to get.
    pub wire: Vec<u8>,
    /// How much of the stream has gone into that.
    sent: Option<usize>,
    /// The point of the snapshot that is coming, and its bytes so far.
    coming: Option<(StreamPoint, Vec<u8>)>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let (rng, primary) = (Rng::with_seed(seed), Primary::new(!seed));
        Self { rng, primary, now: UnixMillis(1_000_000), data: Vec::new(), point: None }
    }

    pub fn connect(&mut self) -> Connection {
        let (user, password) = (Some(b"user".into()), Some(b"secret".into()));
        let greeting = Greeting { user, password, offer: self.point, ..Greeting::default() };
        Connection {
            link: Link::new(greeting, self.now),
            wire: Vec::new(),
            sent: None,
            coming: None,
        }
    }

    /// Lets the replica speak, and the primary answer and send its stream.
    pub fn exchange(&mut self, connection: &mut Connection) {
        let applied = self.point.map_or(0, |point| point.offset);
        connection.link.speak(Progress { applied, synced: None }, self.now);
        for request in decode(&connection.link.take_output()) {
            let start = self.primary.answer(&request, &mut connection.wire);
            connection.sent = connection.sent.or(start);
        }
        if let Some(sent) = &mut connection.sent {
            let start = std::mem::replace(sent, self.primary.stream.len());
            connection.wire.extend(&self.primary.stream[start..]);
        }
    }

    /// Gives the replica up to `len` bytes. Returns how many there were.
    pub fn deliver(&mut self, connection: &mut Connection, len: usize) -> Result<usize, Fault> {
        let bytes: Vec<u8> = connection.wire.drain(..len.min(connection.wire.len())).collect();
        let mut input = &bytes[..];
        while let Some(event) = connection.link.read(&mut input, self.now)? {
            self.act(connection, event);
        }
        assert!(input.is_empty(), "the link left input without an event");
        Ok(bytes.len())
    }

    fn act(&mut self, connection: &mut Connection, event: Event) {
        match event {
            Event::Resumed(point) => self.point = Some(point),
            Event::FullSync(id, offset) => {
                connection.coming = Some((StreamPoint { id, offset, db: 0 }, Vec::new()));
            }
            Event::SnapshotBegins(_) => assert_eq!(connection.coming.as_ref().unwrap().1, b""),
            Event::SnapshotBytes(bytes) => connection.coming.as_mut().unwrap().1.extend(bytes),
            Event::SnapshotEnds => {
                let (point, bytes) = connection.coming.take().unwrap();
                let cut = self.primary.boundary_at(point.offset as usize);
                assert!(bytes == self.primary.snapshot(cut), "a snapshot changed on its way");
                self.data = self.primary.writes[..cut.writes].to_vec();
                self.point = Some(StreamPoint { db: cut.db, ..point });
                connection.link.loaded(cut.db, self.now);
            }
            Event::Batch(batch) => self.apply(batch),
        }
    }

    /// After any batch, the replica is where the primary once was.
    fn apply(&mut self, batch: Batch) {
        let point = self.point.as_mut().expect("a stream follows a sync");
        let (start, end) = (point.offset as usize, self.primary.boundary_at(batch.end as usize));
        assert!(batch.bytes == self.primary.stream[start..end.offset], "other bytes are relayed");
        let known = self.data.len();
        for command in &batch.commands {
            let starts_unit = self.primary.boundaries.iter().any(|it| it.writes == self.data.len());
            assert_eq!(command.is_joined, !starts_unit);
            let words = batch.arguments.argv(command.request.clone()).iter();
            self.data.push((command.db, words.map(<[u8]>::to_vec).collect()));
        }
        assert!(self.data[known..] == self.primary.writes[known..end.writes], "the data differs");
        assert_eq!(batch.db, end.db);
        (point.offset, point.db) = (batch.end, batch.db);
    }

    /// Delivers until all is said or `budget` bytes have gone. Returns whether all was said.
    pub fn run(&mut self, connection: &mut Connection, mut budget: usize) -> bool {
        loop {
            self.exchange(connection);
            if connection.wire.is_empty() || budget == 0 {
                return connection.wire.is_empty();
            }
            budget -= self.deliver(connection, budget).unwrap();
        }
    }

    #[track_caller]
    pub fn assert_in_step(&self) {
        assert!(self.data == self.primary.writes, "the data differs");
        let point = self.point.unwrap();
        assert_eq!((point.id, point.offset), (self.primary.id, self.primary.stream.len() as u64));
    }
}
