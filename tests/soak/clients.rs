//! The kinds of client in a spell. A reply that never comes fails the run.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use slotwise_testkit::generator::Templates;
use slotwise_testkit::{Client, Server, Value};

pub const ALL: [fn(&mut Visit); 10] = [
    every_command,
    every_command,
    cache,
    producer,
    worker,
    worker,
    churn,
    reader,
    operator,
    backup,
];

/// How long the keys that are meant to expire last.
pub const BRIEF_LIFE: Duration = Duration::from_millis(500);
const CACHE_KEYS: u32 = 1_000_000;
const QUEUES: u32 = 8;

pub struct Visit<'a> {
    primary: &'a Server,
    replica: &'a Server,
    rng: Rng,
    until: Instant,
}

impl<'a> Visit<'a> {
    pub fn new(primary: &'a Server, replica: &'a Server, seed: u64, until: Instant) -> Self {
        Self { primary, replica, rng: Rng::with_seed(seed), until }
    }

    /// Rests for up to so many milliseconds, and says whether the spell goes on.
    fn goes_on(&mut self, rest: u64) -> bool {
        let left = self.until.saturating_duration_since(Instant::now());
        thread::sleep(Duration::from_millis(self.rng.u64(..=rest)).min(left));
        Instant::now() < self.until
    }

    fn queue(&mut self) -> String {
        format!("soak:queue:{}", self.rng.u32(..QUEUES))
    }
}

/// Random commands of every family, with scripts and transactions.
fn every_command(visit: &mut Visit) {
    let (templates, mut client) = (Templates::all().unwrap(), visit.primary.client());
    let mut units = templates.generate(visit.rng.u64(..));
    while visit.goes_on(5) {
        for command in units.by_ref().take(50).flatten() {
            // These can have a group read more than was added, which no journal says, nor Redis's.
            if command.words.iter().any(|word| word.starts_with(b"ENTRIES")) {
                continue;
            }
            client.try_call(&command.words).unwrap_or_else(|error| panic!("{command}: {error}"));
        }
    }
}

/// Writes and reads far more than fits, in many sizes, with some keys that soon expire.
fn use_cache(client: &mut Client, rng: &mut Rng) {
    let replies = client.pipeline((0..100).map(|_| {
        let (key, len) = (rng.u32(..CACHE_KEYS), rng.usize(1..2000));
        match rng.u8(..10) {
            0 => format!("SET brief:{key} x PX {}", BRIEF_LIFE.as_millis()),
            1..6 => format!("SET cache:{key} {} EX 5000", "v".repeat(len)),
            _ => format!("GET cache:{key}"),
        }
    }));
    assert_eq!(replies.iter().find(|reply| matches!(reply, Value::Error(_))), None);
}

/// Brings the server to its memory limit, so that filling up is not taken for growth.
pub fn fill(primary: &Server) {
    let (mut client, mut rng) = (primary.client(), Rng::with_seed(u64::MAX));
    client.ok("SELECT 9");
    while client.info("evicted_keys").integer() == 0 {
        (0..10).for_each(|_| use_cache(&mut client, &mut rng));
    }
}

fn cache(visit: &mut Visit) {
    let mut client = visit.primary.client();
    client.ok("SELECT 9");
    while visit.goes_on(10) {
        use_cache(&mut client, &mut visit.rng);
    }
}

fn producer(visit: &mut Visit) {
    let mut client = visit.primary.client();
    let push =
        "\"redis.call('LPUSH', ARGV[1], ARGV[2]) return redis.call('LTRIM', ARGV[1], 0, 99)\"";
    while visit.goes_on(2) {
        client.ok(&format!("EVAL {push} 0 {} job", visit.queue()));
        client.call("PUBLISH soak:news hello");
    }
}

fn worker(visit: &mut Visit) {
    let mut client = visit.primary.client();
    while visit.goes_on(0) {
        let (from, to) = (visit.queue(), visit.queue());
        let reply = client.call(&match visit.rng.bool() {
            true => format!("BLMOVE {from} {to} RIGHT LEFT 0.02"),
            false => format!("BRPOP {from} {to} 0.02"),
        });
        assert!(!matches!(reply, Value::Error(_)), "{reply}");
    }
}

/// Clients that leave in the middle of something. Each `?` is a name that nobody has used, so that
/// whatever is kept under it adds up.
fn churn(visit: &mut Visit) {
    const LAST_WORDS: [&str; 10] = [
        "BLPOP soak:never ? 0\r\n",
        "WATCH soak:queue:0 ?\r\nMULTI\r\nINCR soak:never\r\n",
        "SUBSCRIBE soak:news ?\r\nPSUBSCRIBE __keyevent@* ?*\r\n",
        "HELLO 3 SETNAME ?\r\nCLIENT TRACKING ON\r\nLLEN soak:queue:2\r\nGET ?\r\n",
        "HELLO 3\r\nCLIENT TRACKING ON BCAST PREFIX soak: PREFIX ?\r\n",
        "*3\r\n$3\r\nSET\r\n$10\r\nsoak:never\r\n$100000\r\nhalf",
        "MONITOR\r\n",
        "XREAD BLOCK 0 STREAMS ? $\r\n",
        "EVAL \"return '?'\" 0\r\n",
        "WAIT 2 0\r\n",
    ];
    let mut lingering: Vec<Client> = Vec::new();
    while visit.goes_on(10) {
        let server = if visit.rng.u8(..4) == 0 { visit.replica } else { visit.primary };
        let mut client = server.client();
        let name = format!("new:{}", visit.rng.u64(..));
        client.write(LAST_WORDS[visit.rng.usize(..LAST_WORDS.len())].replace('?', &name));
        lingering.push(client);
        if lingering.len() > 8 {
            lingering.swap_remove(visit.rng.usize(..lingering.len()));
        }
    }
}

fn reader(visit: &mut Visit) {
    let mut client = visit.replica.client();
    client.ok("SELECT 9");
    while visit.goes_on(10) {
        client.pipeline((0..50).map(|_| format!("GET cache:{}", visit.rng.u32(..CACHE_KEYS))));
    }
}

fn operator(visit: &mut Visit) {
    const ORDERS: [&str; 5] = [
        "BGREWRITEAOF",
        "BGSAVE SCHEDULE",
        "CLIENT KILL TYPE replica",
        "INFO everything",
        "CLIENT LIST",
    ];
    let mut client = visit.primary.client();
    while visit.goes_on(8000) {
        client.call(ORDERS[visit.rng.usize(..ORDERS.len())]);
    }
}

/// Asks for a snapshot as a replica does, and leaves at any point of its sync.
fn backup(visit: &mut Visit) {
    while visit.goes_on(20_000) {
        let mut client = visit.primary.client();
        client.send("PSYNC ? -1");
        visit.goes_on(1000);
    }
}
