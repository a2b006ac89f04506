//! SET with the append-only file on.

use anyhow::Result;

use super::{Bench, KEYS, SET, strings};
use crate::host::Placement;
use crate::load::Load;
use crate::race::{self, Fixture};

/// No rewrite starts, since one would run on into the turn of the next server.
const fn flags(policy: &'static str) -> [&'static str; 6] {
    ["--appendonly", "yes", "--appendfsync", policy, "--auto-aof-rewrite-percentage", "0"]
}

/// Each with the least ratio that is wanted.
const POLICIES: [(&[&str; 6], f64); 2] = [(&flags("everysec"), 1.3), (&flags("always"), 1.0)];

pub fn run(bench: &Bench) -> Result<()> {
    let (placement, mut rows) = (Placement::sharing(bench.shards)?, Vec::new());
    for (flags, target) in POLICIES {
        let fixture = Fixture { flags, ..strings::fixture(&placement)? };
        let load = Load::uniform(SET, KEYS)?;
        rows.push(fixture.row(&format!("SET {} c50 p16", flags[3]), load, target));
    }
    race::run(bench, "With the AOF: operations a second", rows).map(drop)
}
