//! Runs this program again under callgrind, and reads the profile.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::run::{Counts, Run};

/// The engine's functions that hold the sequencer's mutex, and the ordered stage's.
const SEQUENCER: &str = "::sequence";
const STAGE: &str = "Stage::submit";

/// What happened for each command.
pub struct Profile {
    pub counts: Counts,
    pub instructions: f64,
    pub sequencer: Calls,
    pub stage: Calls,
}

#[derive(Debug, Default, PartialEq)]
pub struct Calls {
    pub count: f64,
    /// With those of the functions that it calls.
    pub instructions: f64,
}

impl Calls {
    /// The instructions of one, if there are any.
    pub fn each(&self) -> Option<f64> {
        (self.count > 0.0).then(|| self.instructions / self.count)
    }
}

impl Profile {
    /// Profiles the [`Run`] that has these arguments, and leaves callgrind's file at `path`.
    pub fn of(arguments: &[impl AsRef<OsStr>], path: &Path) -> Result<Self> {
        ensure!(cfg!(target_arch = "x86_64"), "instructions are counted on x86-64 only");
        let words = || [OsStr::new("run")].into_iter().chain(arguments.iter().map(AsRef::as_ref));
        let commands = Run::try_parse_from(words())?.commands() as f64;
        let run = Command::new("valgrind")
            .args(["-q", "--tool=callgrind", "--instr-atstart=no", "--collect-atstart=no"])
            .args(["--compress-strings=no", "--compress-pos=no"])
            .arg(format!("--callgrind-out-file={}", path.display()))
            .arg(std::env::current_exe()?)
            .args(words())
            .stderr(Stdio::inherit())
            .output()
            .context("cannot start valgrind")?;
        ensure!(run.status.success(), "the run under callgrind failed");
        let (output, text) = (String::from_utf8(run.stdout)?, std::fs::read_to_string(path)?);
        let counts = Counts {
            messages: field(&output, "messages ")?,
            wake_ups: field(&output, "wake-ups ")?,
            nanos: field(&output, "virtual-nanos ")?,
        };
        Ok(Self {
            counts,
            instructions: field(&text, "totals: ")? / commands,
            sequencer: calls(&text, SEQUENCER, commands)?,
            stage: calls(&text, STAGE, commands)?,
        })
    }
}

/// The number after `start`, on the first line that starts so.
fn field(text: &str, start: &str) -> Result<f64> {
    let number = text.lines().find_map(|line| line.strip_prefix(start)?.split(' ').next());
    Ok(number.with_context(|| format!("no line starts with {start}"))?.parse()?)
}

/// Each place that calls a function has three lines: its name, the calls, and their cost.
fn calls(profile: &str, name: &str, commands: f64) -> Result<Calls> {
    let (lines, mut calls) = (Vec::from_iter(profile.lines()), Calls::default());
    for place in lines.windows(3) {
        // Callgrind marks with `'2` a call made while another is under way, as on another core.
        let callee = place[0].strip_prefix("cfn=").and_then(|callee| callee.split('\'').next());
        if callee.is_some_and(|callee| callee.ends_with(name)) {
            calls.count += field(place[1], "calls=")? / commands;
            let cost = place[2].split(' ').nth(1).map_or(Ok(0.0), str::parse)?;
            calls.instructions += cost / commands;
        }
    }
    Ok(calls)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_summed_over_their_places() {
        let profile = "fn=a\ncfn=x::f\ncalls=3 0\n0 60\ncfn=x::fg\ncalls=9 0\n0 9\n\
            fn=x::f\n0 50\nfn=b\ncfn=x::f'2\ncalls=1 0\n0 20\n";
        assert_eq!(calls(profile, "::f", 2.0).unwrap(), Calls { count: 2.0, instructions: 40.0 });
    }
}
