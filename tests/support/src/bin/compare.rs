//! Compares two running servers on random commands.

use std::env;
use std::process::ExitCode;

use slotwise_testkit::comparison::{Comparison, configure, sequence};
use slotwise_testkit::generator::Templates;
use slotwise_testkit::{Protocol, Result};

const USAGE: &str = "\
usage: compare ORACLE SUBJECT SEEDS TEMPLATES...
  e.g. compare 127.0.0.1:7000 127.0.0.1:7001 0..20 tests/templates/string.txt
It ERASES THE DATA of both servers, and changes their settings.";

const UNITS_PER_SEED: usize = 1000;

fn main() -> ExitCode {
    slotwise_testkit::exit_code(run(&env::args().skip(1).collect::<Vec<_>>()))
}

fn run(arguments: &[String]) -> Result<()> {
    let [oracle, subject, seeds, files @ ..] = arguments else { return Err(USAGE.into()) };
    let (oracle, subject) = (oracle.parse()?, subject.parse()?);
    let (first, end) = seeds.split_once("..").ok_or(USAGE)?;
    let templates = Templates::load(files)?;
    configure(oracle, &templates)?;
    configure(subject, &templates)?;
    for seed in first.parse()?..end.parse()? {
        for protocol in Protocol::BOTH {
            let units = sequence(&templates, seed, UNITS_PER_SEED);
            let outcome = Comparison { oracle, subject, protocol }.check(units);
            outcome.map_err(|error| format!("seed {seed}:\n{error}"))?;
        }
    }
    println!("the servers agree on seeds {seeds}");
    Ok(())
}
