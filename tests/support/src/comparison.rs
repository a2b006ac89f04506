//! Runs the same random commands on two servers, and cuts a disagreement down to a short recipe.
//!
//! Every run starts with FLUSHALL, so the servers must hold nothing of value.

use std::net::SocketAddr;

use crate::generator::{Command, Templates, Unit};
use crate::transcript::contrast;
use crate::{Client, Protocol, Result, Value, encode};

/// Commands go out in pipelines of this depth.
const PIPELINE_DEPTH: usize = 32;
/// Bounds the search for a shorter recipe.
const MAX_SHRINKING_RUNS: usize = 600;

pub struct Comparison {
    /// The server taken to be right.
    pub oracle: SocketAddr,
    pub subject: SocketAddr,
    pub protocol: Protocol,
}

struct Disagreement {
    unit: usize,
    command: Command,
    expected: Value,
    got: Value,
}

/// `length` random units, and then those that read back every key.
pub fn sequence(templates: &Templates, seed: u64, length: usize) -> Vec<Unit> {
    templates.generate(seed).take(length).chain(templates.inspections()).collect()
}

/// Gives a server the settings that the templates ask for.
pub fn configure(address: SocketAddr, templates: &Templates) -> Result<()> {
    let mut client = Client::connect(address)?;
    for (name, value) in templates.settings() {
        client.require(&["CONFIG", "SET", name, value])?;
    }
    Ok(())
}

impl Comparison {
    /// Fails with the fewest commands found that make the servers disagree.
    pub fn check(&self, mut units: Vec<Unit>) -> Result<()> {
        let Some(mut found) = self.first_disagreement(&units)? else { return Ok(()) };
        units.truncate(found.unit + 1);
        // Leave out ever smaller stretches, keeping each cut after which the servers still disagree.
        let (mut stretch, mut start) = (units.len().div_ceil(2), 0);
        for _ in 0..MAX_SHRINKING_RUNS {
            let last = units.len() - 1;
            if start >= last {
                if stretch == 1 || last == 0 {
                    break;
                }
                (stretch, start) = (stretch.div_ceil(2), 0);
            }
            let shorter = [&units[..start], &units[last.min(start + stretch)..]].concat();
            match self.first_disagreement(&shorter)? {
                Some(still) => (units, found) = (shorter[..=still.unit].to_vec(), still),
                None => start += stretch,
            }
        }
        let recipe: String =
            units.iter().flatten().map(|command| format!("> {command}\n")).collect();
        let heading =
            format!("{recipe}The replies to {} differ ({:?}):", found.command, self.protocol);
        let (expected, got) = (found.expected.to_string(), found.got.to_string());
        // The two kinds of nil print alike.
        let hint =
            if expected == got { "\n  (one has a RESP2 nil, the other a RESP3 null)" } else { "" };
        Err((contrast(&heading, [("expected", &expected), ("got", &got)]) + hint).into())
    }

    /// What is left of `units` once every unit on which the servers disagree is dropped.
    pub fn common_ground(&self, mut units: Vec<Unit>) -> Result<Vec<Unit>> {
        loop {
            let disagreements = self.disagreements(&units)?;
            if disagreements.is_empty() {
                return Ok(units);
            }
            let mut indexes = 0..;
            units.retain(|_| {
                let index = indexes.next();
                disagreements.iter().all(|disagreement| Some(disagreement.unit) != index)
            });
        }
    }

    fn first_disagreement(&self, units: &[Unit]) -> Result<Option<Disagreement>> {
        Ok(self.disagreements(units)?.into_iter().next())
    }

    fn disagreements(&self, units: &[Unit]) -> Result<Vec<Disagreement>> {
        let numbered = units.iter().enumerate();
        let (indexes, commands): (Vec<_>, Vec<_>) =
            numbered.flat_map(|(index, unit)| unit.iter().map(move |one| (index, one))).unzip();
        let expected = self.replies(self.oracle, &commands)?;
        let got = self.replies(self.subject, &commands)?;
        let rows = indexes.into_iter().zip(commands).zip(expected.into_iter().zip(got));
        let differing = rows.filter(|(_, (expected, got))| expected != got);
        let describe = |((unit, command), (expected, got)): ((_, &Command), _)| Disagreement {
            unit,
            command: command.clone(),
            expected,
            got,
        };
        Ok(differing.map(describe).collect())
    }

    fn replies(&self, address: SocketAddr, commands: &[&Command]) -> Result<Vec<Value>> {
        let mut client = Client::connect_with(address, self.protocol)?;
        client.require(&["FLUSHALL"])?;
        let mut replies = Vec::with_capacity(commands.len());
        for pipeline in commands.chunks(PIPELINE_DEPTH) {
            let frames: Vec<_> = pipeline.iter().map(|command| encode(&command.words)).collect();
            client.try_write(&frames.concat())?;
            for command in pipeline {
                let reply = client.try_reply().map_err(|error| {
                    let sent: String = pipeline.iter().map(|one| format!("\n> {one}")).collect();
                    format!("{address}: {error}, at {command} in this pipeline:{sent}")
                })?;
                replies.push(command.normalise(reply));
            }
        }
        Ok(replies)
    }
}
