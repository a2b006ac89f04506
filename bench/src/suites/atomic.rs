//! Scripts, transactions, many keys in one command, and fan-out to subscribers.

use anyhow::Result;

use super::{Bench, KEY, KEYS, strings};
use crate::host::Placement;
use crate::load::{Audience, Load};
use crate::race::{self, Fixture, Row, Step};

const USERS: u32 = 100_000;

/// A fixed-window limiter, which touches only its declared key.
const RATE_LIMIT: &str = "
    local count = redis.call('INCR', KEYS[1])
    if count == 1 then redis.call('EXPIRE', KEYS[1], ARGV[1]) end
    if count > tonumber(ARGV[2]) then return 0 end
    return 1";

/// Builds a key's name inside the script, as job queues do.
const ADD_JOB: &str = "
    local id = redis.call('INCR', KEYS[1])
    redis.call('HSET', ARGV[1] .. id % 100000, 'data', ARGV[2])
    return id";

pub fn run(bench: &Bench) -> Result<()> {
    let (apart, sharing) = (Placement::apart()?, Placement::sharing(bench.shards)?);
    let empty = Fixture::new(&apart, Vec::new());
    let multi = format!("MULTI; INCR {KEY}; EXPIRE {} 600; EXEC", KEY.replace('#', "="));
    let mget = format!("MGET{}", format!(" {KEY}").repeat(10));
    let message = format!("*3\r\n$7\r\nmessage\r\n$4\r\nnews\r\n$32\r\n{:32}\r\n", "");
    let audience = Audience { channel: "news", subscribers: 100, message_len: message.len() };
    let publish = Load { audience: Some(audience), ..Load::uniform("PUBLISH news <32>", 1)? };
    let undeclared = format!("EVALSHA undeclared {}", sharing.label());
    let rows = vec![
        script("EVALSHA rate limit", &apart, RATE_LIMIT, &format!("1 {KEY} 600 100"), 1.0)?,
        empty.row("MULTI INCR EXPIRE EXEC", Load::uniform(&multi, USERS)?, 1.0),
        empty.row("PUBLISH to 100", publish, 1.0),
        strings::fixture(&apart)?.row("MGET 10", Load::uniform(&mget, KEYS)?, 1.0),
        script(&undeclared, &sharing, ADD_JOB, "1 queue:id queue:job: <32>", 0.7)?,
    ];
    race::run(bench, "Atomic work: operations a second", rows).map(drop)
}

fn script(
    name: &str,
    on: &Placement,
    source: &'static str,
    args: &str,
    target: f64,
) -> Result<Row> {
    let fixture = Fixture::new(on, vec![Step::Call(vec!["SCRIPT", "LOAD", source])]);
    let template = format!("EVALSHA {} {args}", sha1_smol::Sha1::from(source).digest());
    Ok(fixture.row(name, Load::uniform(&template, USERS)?, target))
}
