//! A model of a primary. Its data is the list of the writes that it has run.

use fastrand::Rng;
use slotwise_replication::ReplicationId;
use slotwise_resp::{Arguments, BLOB_MIN_LEN, Limits, Parser};

/// A database and a command.
pub type Write = (usize, Vec<Vec<u8>>);

pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut frame = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        frame.extend([format!("${}\r\n", word.len()).as_bytes(), word, b"\r\n"].concat());
    }
    frame
}

/// The requests that a replica has sent, without its blank lines.
pub fn decode(mut bytes: &[u8]) -> Vec<Vec<String>> {
    let (mut parser, mut arguments) = (Parser::default(), Arguments::default());
    let limits = Limits { max_bulk_len: usize::MAX, authenticated: true };
    let mut requests = Vec::new();
    while let Some(request) = parser.parse(&mut bytes, limits, &mut arguments).unwrap() {
        let words = arguments.argv(request).iter();
        requests.push(words.map(|word| String::from_utf8_lossy(word).into()).collect());
    }
    requests.retain(|words: &Vec<String>| !words.is_empty());
    requests
}

/// The end of a unit in the stream.
#[derive(Clone, Copy, Default)]
pub struct Boundary {
    pub offset: usize,
    pub writes: usize,
    pub db: usize,
    pub asks: bool,
}

pub struct Primary {
    rng: Rng,
    pub id: ReplicationId,
    former_ids: Vec<ReplicationId>,
    pub stream: Vec<u8>,
    pub writes: Vec<Write>,
    pub boundaries: Vec<Boundary>,
    /// Where its backlog starts.
    pub kept_from: usize,
    pub has_long_values: bool,
    pub full_syncs: usize,
    pub acknowledged: usize,
}

fn new_id(rng: &mut Rng) -> ReplicationId {
    ReplicationId::of_entropy(std::array::from_fn(|_| rng.u8(..)))
}

impl Primary {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            id: new_id(&mut rng),
            rng,
            former_ids: Vec::new(),
            stream: Vec::new(),
            writes: Vec::new(),
            boundaries: vec![Boundary::default()],
            kept_from: 0,
            has_long_values: false,
            full_syncs: 0,
            acknowledged: 0,
        }
    }

    /// Goes on under another id, as a promoted replica does.
    pub fn rename(&mut self) {
        self.former_ids.push(std::mem::replace(&mut self.id, new_id(&mut self.rng)));
    }

    pub fn boundary_at(&self, offset: usize) -> Boundary {
        let found = self.boundaries.iter().find(|boundary| boundary.offset == offset);
        *found.unwrap_or_else(|| panic!("the offset {offset} is inside a unit"))
    }

    pub fn add_unit(&mut self) {
        let (mut db, mut asks) = (self.boundaries.last().unwrap().db, false);
        match self.rng.usize(..10) {
            0 => self.stream.extend(encode(&["ping"])),
            1 => {
                self.stream.extend(encode(&["REPLCONF", "GETACK", "*"]));
                asks = true;
            }
            2..5 => {
                self.stream.extend(encode(&["MULTI"]));
                for _ in 0..self.rng.usize(..4) {
                    if self.rng.bool() {
                        db = self.select();
                    }
                    self.write(db);
                }
                self.stream.extend(encode(&["exec"]));
            }
            5 => db = self.select(),
            _ => self.write(db),
        }
        let (offset, writes) = (self.stream.len(), self.writes.len());
        self.boundaries.push(Boundary { offset, writes, db, asks });
    }

    fn select(&mut self) -> usize {
        let db = self.rng.usize(..16);
        self.stream.extend(encode(&["SELECT", &db.to_string()]));
        db
    }

    fn write(&mut self, db: usize) {
        let is_long = self.has_long_values && self.rng.usize(..50) == 0;
        let len = if is_long { BLOB_MIN_LEN } else { self.rng.usize(..12) };
        let value = (0..len).map(|_| self.rng.choice(*b"*$\r\n1x").unwrap()).collect();
        let words = vec![b"SET".into(), self.writes.len().to_string().into(), value];
        self.stream.extend(encode(&words));
        self.writes.push((db, words));
    }

    /// Stands for an RDB of the data at a boundary.
    pub fn snapshot(&self, at: Boundary) -> Vec<u8> {
        let writes = self.writes[..at.writes].iter();
        writes.flat_map(|(db, words)| [vec![*db as u8], encode(words)].concat()).collect()
    }

    /// Answers a request. After PSYNC it gives the offset from which the stream follows.
    pub fn answer(&mut self, request: &[String], wire: &mut Vec<u8>) -> Option<usize> {
        match request.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["PING"] => wire.extend(b"-NOAUTH Authentication required.\r\n"),
            ["AUTH", "user", "secret"] => wire.extend(b"+OK\r\n"),
            ["REPLCONF", "version", _] => wire.extend(b"-ERR Unrecognized REPLCONF option\r\n"),
            ["REPLCONF", "ACK", offset] => {
                self.acknowledged = self.boundary_at(offset.parse().unwrap()).offset;
            }
            ["REPLCONF", ..] => wire.extend(b"+OK\r\n"),
            ["PSYNC", id, next] => return Some(self.psync(id, next.parse().unwrap(), wire)),
            _ => panic!("the replica sent {request:?}"),
        }
        None
    }

    fn psync(&mut self, id: &str, next: i64, wire: &mut Vec<u8>) -> usize {
        let id = ReplicationId::parse(id.as_bytes());
        let is_known = id.is_some_and(|id| id == self.id || self.former_ids.contains(&id));
        if is_known && next > self.kept_from as i64 {
            wire.extend(format!("+CONTINUE {}\r\n", self.id).bytes());
            return self.boundary_at(next as usize - 1).offset;
        }
        self.full_syncs += 1;
        let cut = *self.boundaries.last().unwrap();
        let (snapshot, waiting) = (self.snapshot(cut), "\n".repeat(self.rng.usize(..3)));
        wire.extend(
            format!("{waiting}+FULLRESYNC {} {}\r\n{waiting}", self.id, cut.offset).bytes(),
        );
        let mark = new_id(&mut self.rng).to_string();
        let (head, tail) = match self.rng.bool() {
            true => (format!("$EOF:{mark}\r\n"), mark),
            false => (format!("${}\r\n", snapshot.len()), String::new()),
        };
        wire.extend([head.as_bytes(), &snapshot, tail.as_bytes()].concat());
        cut.offset
    }
}
