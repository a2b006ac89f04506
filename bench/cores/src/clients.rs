//! The clients. Each sends a pipeline, waits for all its replies, and sends the next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fastrand::Rng;
use slotwise_engine::SocketId;
use slotwise_resp::{Reply, parse_i64};
use slotwise_store::SlotMap;

use crate::costs;
use crate::cpus::{self, Nanos};

const VALUE: [u8; 32] = [b'v'; 32];

/// So many commands, all of one form.
#[derive(Default)]
pub struct Load {
    /// With the placeholders that [`crate::run::Run`] lists.
    pub words: Vec<String>,
    pub pipeline: u64,
    pub count: u64,
}

pub struct Arrival {
    pub socket: SocketId,
    pub commands: u64,
    pub bytes: Vec<u8>,
}

pub struct Clients {
    pub each_core: usize,
    keys: u64,
    /// By core: the keys of its shard.
    own_keys: Vec<Vec<u64>>,
    next_key: u64,
    rng: Rng,
    /// Its count is of the commands not yet sent.
    load: Load,
    pub unanswered: u64,
    /// By core: when a pipeline arrives, on which socket, and how long it is.
    on_the_way: Vec<BinaryHeap<Reverse<(Nanos, usize, u64)>>>,
    /// By core and socket: how many replies it waits for.
    awaited: Vec<u64>,
    /// When the latest reply came. CPUs run ahead of one another, so no one clock tells that.
    pub answered_at: Nanos,
    /// The first that the server replied.
    pub error: Option<String>,
}

impl Clients {
    pub fn new(cores: usize, each_core: usize, keys: u64) -> Self {
        let (map, mut own_keys) = (SlotMap::new(cores), vec![Vec::new(); cores]);
        (0..keys).for_each(|number| own_keys[map.shard_of(&key(number)).index()].push(number));
        Self {
            each_core,
            keys,
            own_keys,
            next_key: 0,
            rng: Rng::with_seed(0),
            load: Load::default(),
            unanswered: 0,
            on_the_way: vec![BinaryHeap::new(); cores],
            awaited: vec![0; cores * each_core],
            answered_at: 0,
            error: None,
        }
    }

    pub fn begin(&mut self, load: Load) {
        (self.unanswered, self.load) = (load.count, load);
        for socket in 0..self.each_core {
            (0..self.on_the_way.len()).for_each(|core| self.send(core, socket, self.answered_at));
        }
        for core in 0..self.on_the_way.len() {
            cpus::wake(core, self.next_arrival(core));
        }
    }

    fn send(&mut self, core: usize, socket: usize, after: Nanos) {
        let commands = self.load.pipeline.min(self.load.count);
        if commands > 0 {
            self.load.count -= commands;
            self.awaited[core * self.each_core + socket] = commands;
            let at = after + costs::ROUND_TRIP + self.rng.u64(..costs::ROUND_TRIP);
            self.on_the_way[core].push(Reverse((at, socket, commands)));
        }
    }

    pub fn next_arrival(&self, core: usize) -> Nanos {
        self.on_the_way[core].peek().map_or(Nanos::MAX, |Reverse((at, ..))| *at)
    }

    /// All that has reached the core by now.
    pub fn arrivals(&mut self, core: usize) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        while self.next_arrival(core) <= cpus::now()
            && let Some(Reverse((_, socket, commands))) = self.on_the_way[core].pop()
        {
            let mut requests = Reply::default();
            (0..commands).for_each(|_| self.write_request(core, &mut requests));
            let bytes = requests.into_bytes();
            arrivals.push(Arrival { socket: SocketId(socket), commands, bytes });
        }
        arrivals
    }

    fn write_request(&mut self, core: usize, request: &mut Reply) {
        request.array(self.load.words.len());
        for word in &self.load.words {
            match word.as_str() {
                "{key}" => request.bulk(key(self.rng.u64(..self.keys))),
                "{own}" => {
                    request.bulk(key(*self.rng.choice(&self.own_keys[core]).unwrap_or(&0)));
                }
                "{next}" => {
                    request.bulk(key(self.next_key));
                    self.next_key += 1;
                }
                "{value}" => request.bulk(VALUE),
                _ => request.bulk(word),
            }
        }
    }

    /// Takes a core's output, which is whole replies.
    pub fn hear(&mut self, core: usize, socket: SocketId, mut output: &[u8]) {
        let awaited = &mut self.awaited[core * self.each_core + socket.0];
        while !output.is_empty() {
            if let Err(error) = skip_reply(&mut output) {
                self.error.get_or_insert(error);
                return;
            }
            *awaited -= 1;
            self.unanswered -= 1;
        }
        self.answered_at = self.answered_at.max(cpus::now());
        if *awaited == 0 {
            self.send(core, socket.0, cpus::now());
        }
    }
}

/// `key:` and twelve digits.
fn key(mut number: u64) -> [u8; 16] {
    let mut key = *b"key:000000000000";
    for digit in key[4..].iter_mut().rev() {
        *digit += (number % 10) as u8;
        number /= 10;
    }
    key
}

/// Passes over one RESP2 reply.
fn skip_reply(output: &mut &[u8]) -> Result<(), String> {
    let end = output.iter().position(|byte| *byte == b'\r').expect("replies are whole");
    let (kind, line) = (output[0], &output[1..end]);
    *output = &output[end + 2..];
    match (kind, parse_i64(line)) {
        (b'-', _) => return Err(String::from_utf8_lossy(line).into()),
        (b'$', Some(len @ 0..)) => *output = &output[len as usize + 2..],
        (b'*', Some(len)) => (0..len).try_for_each(|_| skip_reply(output))?,
        _ => {}
    }
    Ok(())
}
