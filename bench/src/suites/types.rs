//! The other data types, each in a collection of a million, and large strings.

use anyhow::Result;

use super::{Bench, GET, KEY, MEMBERS};
use crate::host::Placement;
use crate::load::{Load, Numbers};
use crate::race::{self, Fixture, Row, Step};
use crate::report::Target;

/// Commands that add one member of 16 bytes to a large collection.
pub const HSET: &str = "HSET hash field:00######## <16>";
pub const LPUSH: &str = "LPUSH list member:0########";
pub const SADD: &str = "SADD set member:0########";
pub const ZADD: &str = "ZADD zset ###### member:0========";

/// RPOP's turn ends early if it takes this many elements, which is all that there are.
const POPS: u32 = 4_000_000;

pub fn run(bench: &Bench) -> Result<()> {
    let apart = Placement::apart()?;
    let filled = |template: &str, count| -> Result<Fixture> {
        Ok(Fixture::new(&apart, vec![Step::Fill(Load::fill(template, 0..count)?)]))
    };
    let row = |name: &str, fixture: &Fixture, template: &str| -> Result<Row> {
        Ok(fixture.row(name, Load::uniform(template, MEMBERS)?, 1.0))
    };
    let (empty, flush) = (Fixture::new(&apart, Vec::new()), Step::Call(vec!["FLUSHALL", "SYNC"]));
    let from_empty = |name, template| -> Result<Row> {
        Ok(Row { before_turn: vec![flush.clone()], ..row(name, &empty, template)? })
    };
    let (hash, zset) = (filled(HSET, MEMBERS)?, filled(ZADD, MEMBERS)?);

    let mut rpop = from_empty("RPOP", "RPOP list")?;
    let push_100 = format!("LPUSH list{}", " <16>".repeat(100));
    rpop.before_turn.push(Step::Fill(Load::fill(&push_100, 0..POPS / 100)?));
    rpop.load.limit = Some(POPS.into());
    let mut zrange = row("ZRANGE 100", &zset, "ZRANGE zset ####00 ====99")?;
    // An index may not start with a zero.
    zrange.load.numbers = Numbers::Uniform(1000..MEMBERS / 100);

    let mut rows = vec![
        row("HSET", &hash, HSET)?,
        row("HGET", &hash, "HGET hash field:00########")?,
        from_empty("LPUSH", LPUSH)?,
        rpop,
        row("LRANGE 100", &filled(LPUSH, MEMBERS)?, "LRANGE list 0 99")?,
        row("SADD", &filled(SADD, MEMBERS)?, SADD)?,
        row("ZRANK", &zset, "ZRANK zset member:0########")?,
        zrange,
        row("ZADD", &zset, "ZADD zset ###### member:0########")?,
        from_empty("XADD", "XADD stream * sensor ######## reading <16>")?,
        from_empty("PFADD", "PFADD visitors member:0########")?,
    ];
    for (size, bytes, keys) in [("4KiB", 4 << 10, 50_000), ("1MiB", 1 << 20, 200)] {
        let set = format!("SET {KEY} <{bytes}>");
        let fixture = filled(&set, keys)?;
        for (command, template) in [("SET", &*set), ("GET", GET)] {
            let load = Load::uniform(template, keys)?;
            rows.push(fixture.row(&format!("{command} {size}"), load, 1.0));
        }
    }
    race::run(bench, "Data types: operations a second", rows)?
        .print_geometric_mean(Target::AtLeast(1.4));
    Ok(())
}
