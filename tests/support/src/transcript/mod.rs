//! Transcripts: conversations with a server, kept as text. `docs/testing.md` gives the format.
//!
//! Replies are compared as they print, so nothing ever parses an expected reply.

mod file;
mod session;

use std::fmt::Write;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use self::file::{Line, Step};
use self::session::Session;
use crate::{Protocol, Result, SHARD_COUNTS, Server, words};

/// How many wrong replies of one replay are shown; later ones mostly follow from the first.
const MAX_MISMATCHES_SHOWN: usize = 5;

/// The flags of every server that a transcript is recorded from or replayed on.
pub const SERVER_FLAGS: [&str; 2] = ["--enable-debug-command", "local"];

pub struct Transcript {
    path: PathBuf,
    lines: Vec<Line>,
    protocols: Vec<Protocol>,
    is_handwritten: bool,
    checks_differences: bool,
}

impl Transcript {
    /// The transcript at `path`, or all those below it.
    pub fn load_all(path: &Path) -> Result<Vec<Self>> {
        let load = |path: PathBuf| Self::parse(&fs::read_to_string(&path)?, path);
        crate::text_files(path)?.into_iter().map(load).collect()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The protocols under which it holds.
    pub fn protocols(&self) -> &[Protocol] {
        &self.protocols
    }

    /// Whether its replies come from its author rather than from Redis.
    pub fn is_handwritten(&self) -> bool {
        self.is_handwritten
    }

    /// What it uses, by the names that `COMMAND LIST` would give: `get`, `client`, `client|id`.
    pub fn command_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        for step in self.steps() {
            let words = words::split(&step.command.to_lowercase()).unwrap_or_default();
            for length in 1..=words.len().min(2) {
                names.push(words[..length].join(&b'|').escape_ascii().to_string());
            }
        }
        names
    }

    /// Holds the conversation with an empty server, and fails if any reply is not the one written.
    pub fn replay(&self, address: SocketAddr, protocol: Protocol) -> Result<()> {
        let mut session = Session::new(address, protocol);
        let mut faults = Vec::new();
        for step in self.steps() {
            let (place, expected) = (self.locate(step, protocol), step.expected(protocol));
            match session.perform(step) {
                Ok(reply) if reply == expected || (step.differs && !self.checks_differences) => {}
                Ok(reply) => {
                    faults.push(contrast(&place, [("expected", expected), ("got", &reply)]))
                }
                Err(error) => {
                    faults.push(format!("{place}\n  {error}"));
                    break;
                }
            }
        }
        if faults.is_empty() {
            return Ok(());
        }
        if faults.len() > MAX_MISMATCHES_SHOWN {
            let hidden = faults.split_off(MAX_MISMATCHES_SHOWN).len();
            faults.push(format!("and {hidden} more in this file"));
        }
        Err(faults.join("\n").into())
    }

    /// Replays on a fresh slotwise for each shard count and protocol, up to the first that fails.
    pub fn replay_on(&self, program: &Path) -> Result<()> {
        for shards in SHARD_COUNTS {
            for &protocol in &self.protocols {
                let mut server =
                    Server::start(program, &[SERVER_FLAGS, ["--shards", shards]].concat())?;
                self.replay(server.address(), protocol).map_err(|error| {
                    let last_words = if server.is_running() { String::new() } else { server.log() };
                    format!("with --shards {shards}:\n{error}\n{last_words}")
                })?;
            }
        }
        Ok(())
    }

    /// The same conversation, with any reply accepted where slotwise differs from Redis on purpose.
    pub fn without_differences(mut self) -> Self {
        self.checks_differences = false;
        self
    }

    /// Takes the replies of an empty server as the expected ones. RESP2 is recorded first.
    pub fn record(&mut self, address: SocketAddr, protocol: Protocol) -> Result<()> {
        let mut session = Session::new(address, protocol);
        let mut perform = |step| {
            let reply = session.perform(step);
            reply.map_err(|error| format!("{}\n  {error}", self.locate(step, protocol)))
        };
        let mut replies = Vec::new();
        for step in self.steps() {
            replies.push(perform(step)?);
        }
        let is_first = protocol == self.protocols[0];
        let steps = self.lines.iter_mut().filter_map(|line| match line {
            Line::Step(step) => Some(step),
            Line::Text(_) => None,
        });
        for (step, reply) in steps.zip(&mut replies).filter(|(step, _)| !step.differs) {
            if is_first {
                step.reply = reply.clone();
            }
            step.resp3_reply = (*reply != step.reply).then(|| mem::take(reply));
        }
        Ok(())
    }

    pub fn save(&self) -> Result<()> {
        Ok(fs::write(&self.path, self.to_string())?)
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.lines.iter().filter_map(|line| match line {
            Line::Step(step) => Some(&**step),
            Line::Text(_) => None,
        })
    }

    fn locate(&self, step: &Step, protocol: Protocol) -> String {
        format!("{}:{} ({protocol:?}): {}", self.path.display(), step.line_number, step.source)
    }
}

/// Sets labelled replies under one heading, for a reader to compare.
pub(crate) fn contrast<const N: usize>(heading: &str, replies: [(&str, &str); N]) -> String {
    let mut text = heading.to_owned();
    for (label, reply) in replies {
        let reply = reply.replace('\n', &format!("\n{:12}", ""));
        write!(text, "\n  {label:<10}{reply}").expect("a String takes any text");
    }
    text
}
