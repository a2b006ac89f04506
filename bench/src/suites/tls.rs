//! GET and SET over TLS 1.3, with the same certificate and cipher on every server.

use std::path::Path;

use anyhow::Result;
use slotwise_testkit::Port;
use slotwise_testkit::certificates::Certificates;

use super::{Bench, GET, KEYS, SET, strings};
use crate::host::Placement;
use crate::load::{Load, Numbers, Stop};
use crate::race::{self, Fixture, Row};
use crate::report::Target;

pub fn run(bench: &Bench) -> Result<()> {
    let (files, placement) = (Certificates::usual(), Placement::apart()?);
    let (fixture, mut rows) = (strings::fixture(&placement)?, Vec::new());
    for (command, template, target) in
        [("GET", GET, Target::AtLeast(1.2)), ("SET", SET, Target::None)]
    {
        let authority = Some(Path::new(&files.path("ca.crt")).into());
        let load = Load { authority, ..Load::uniform(template, KEYS)? };
        let name = format!("{command} TLS {} c50 p16", placement.label());
        rows.push(Row { target, ..fixture.row(&name, load, 0.0) });
    }
    let start = |fixture: &Fixture| {
        let mut servers = fixture.start(bench)?;
        for server in &mut servers {
            let (port, flags) = (Port::reserve()?, files.flags("server"));
            let number = port.address().port().to_string();
            let mut command = vec!["CONFIG", "SET", "tls-auth-clients", "no", "tls-port", &number];
            command.extend(flags.iter().map(|word| word.trim_start_matches("--")));
            server.client()?.call(&command)?;
            server.stops =
                vec![Stop { address: port.address(), numbers: Numbers::Uniform(0..KEYS) }];
        }
        Ok(servers)
    };
    race::run_with(bench, "Over TLS: operations a second", rows, start).map(drop)
}
