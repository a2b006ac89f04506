//! What it costs to be a user with rules, against the unrestricted default user.

use anyhow::Result;

use super::{Bench, GET_AND_SET, KEYS, strings};
use crate::host::Placement;
use crate::load::Load;
use crate::race::{self, Fixture};
use crate::server::Kind;

/// The load's keys match the last of its patterns.
const USER: &str = "--user app on >secret ~session:* %R~shared:* ~key:* +@read +@write -@dangerous";

pub fn run(bench: &Bench) -> Result<()> {
    let (bench, mut rows) = (&bench.against_itself(&[USER]), Vec::new());
    for placement in [Placement::apart()?, Placement::sharing(bench.shards)?] {
        let fixture = strings::fixture(&placement)?;
        for (command, template) in GET_AND_SET {
            let name = format!("{command} {} c50 p16", placement.label());
            rows.push(fixture.row(&name, Load::uniform(template, KEYS)?, 0.9));
        }
    }
    let start = |fixture: &Fixture| {
        let mut servers = fixture.start(bench)?;
        let restricted = servers.iter_mut().filter(|server| server.kind == Kind::Slotwise);
        restricted.for_each(|server| server.greeting = Some("AUTH app secret"));
        Ok(servers)
    };
    race::run_with(bench, "As a user with rules: operations a second", rows, start).map(drop)
}
