//! Growth in resident memory for each key, member and connection, in a server started for the row.

use std::time::Duration;

use anyhow::{Context, Result};

use super::types::{HSET, LPUSH, SADD, ZADD};
use super::{Bench, KEY, MEMBERS, SET};
use crate::client::Client;
use crate::load::Load;
use crate::report::Target;
use crate::server::{Kind, Server};

const CONNECTIONS: usize = 10_000;
const LARGE_VALUE: usize = 128 << 10;
/// Long enough for a server to free what it was done with: Redis trims idle clients after 2 s.
const KEYS_SETTLE: Duration = Duration::from_millis(500);
const CONNECTIONS_SETTLE: Duration = Duration::from_secs(4);

struct Row {
    name: &'static str,
    write: String,
    /// Run for every item after the writes, so that no table is caught halfway through a resize.
    read: String,
    /// The figure is the mean over these numbers of items, since tables grow in steps.
    counts: &'static [u32],
    most_ratio: f64,
}

fn rows() -> [Row; 7] {
    let keys = |name, write, counts| Row {
        name,
        write,
        read: format!("TTL {KEY}"),
        counts,
        most_ratio: 0.9,
    };
    let members = |name, write: &str, read: &str| Row {
        name,
        write: write.to_owned(),
        read: read.to_owned(),
        counts: &[MEMBERS, MEMBERS * 3 / 2],
        most_ratio: 1.05,
    };
    [
        keys("string", SET.to_owned(), &[1_000_000, 1_500_000, 2_000_000]),
        keys("string with TTL", format!("{SET} EX 3600"), &[1_500_000]),
        keys("small hash", format!("HSET {KEY} name <12> email <20> visits 42"), &[1_000_000]),
        members("zset member", ZADD, "ZSCORE zset member:0########"),
        members("set member", SADD, "SISMEMBER set member:0########"),
        members("hash member", HSET, "HEXISTS hash field:00########"),
        members("list member", LPUSH, "LLEN list"),
    ]
}

pub fn run(bench: &Bench) -> Result<()> {
    let mut table = bench.table("Density: resident bytes each").ratio_columns();
    for row in rows().iter().filter(|row| bench.wants(row.name)) {
        let bytes = bench.each_fresh_server(&[], |server| bytes_per_item(server, row));
        let bytes = bytes.context(row.name)?;
        let verdict = Target::AtMost(row.most_ratio).ratio_cells(bytes.ratio(f64::min));
        table.row(row.name, bytes.cells().chain(verdict));
    }
    let large = "v".repeat(LARGE_VALUE);
    let maxclients = (CONNECTIONS + 100).to_string();
    for (name, command) in
        [("connection", &["PING"][..]), ("connection after 128KiB", &["SET", "large", &large])]
    {
        if bench.wants(name) {
            let flags = ["--maxclients", &maxclients];
            let bytes =
                bench.each_fresh_server(&flags, |server| bytes_per_connection(server, command));
            let bytes = bytes.context(name)?;
            let verdict = Target::Under(4096.0).verdict(bytes.of(Kind::Slotwise));
            table.row(name, bytes.cells().chain([String::new(), verdict]));
        }
    }
    Ok(())
}

pub fn bytes_per_string(server: &Server) -> Result<f64> {
    let [string, ..] = rows();
    bytes_per_item(server, &string)
}

fn bytes_per_item(server: &Server, row: &Row) -> Result<f64> {
    let empty = server.resident_bytes()?;
    let (mut written, mut sum) = (0, 0.0);
    for &count in row.counts {
        server.fill(&Load::fill(&row.write, written..count)?)?;
        server.fill(&Load::fill(&row.read, 0..count)?)?;
        written = count;
        std::thread::sleep(KEYS_SETTLE);
        sum += (server.resident_bytes()? - empty) / f64::from(count);
    }
    Ok(sum / row.counts.len() as f64)
}

fn bytes_per_connection(server: &Server, command: &[&str]) -> Result<f64> {
    let empty = server.resident_bytes()?;
    let connect = |_| {
        let mut client = server.client()?;
        client.call(command)?;
        Ok(client)
    };
    let clients = (0..CONNECTIONS).map(connect).collect::<Result<Vec<Client>>>()?;
    std::thread::sleep(CONNECTIONS_SETTLE);
    Ok((server.resident_bytes()? - empty) / clients.len() as f64)
}
