//! The text of a transcript. Printing what was parsed gives the same file, comments included.

use std::fmt;
use std::path::PathBuf;

use super::Transcript;
use crate::{Mask, Protocol, Result, words};

/// The line between a reply and its RESP3 form.
const RESP3_DIVIDER: &str = "(resp3)";

pub(super) enum Line {
    /// A comment, a directive or a blank line.
    Text(String),
    Step(Box<Step>),
}

#[derive(Default)]
pub(super) enum Action {
    /// Send the command and read one frame.
    #[default]
    Call,
    /// Send the command and read nothing.
    Send,
    /// Send the command and wait until the server shows the client as blocked.
    Block,
    /// Read one frame.
    Receive,
    /// Call again and again until the reply prints as this.
    Until(String),
    /// Follow the cursor to its end, and sort what it yields in groups of this size.
    Scan(usize),
}

#[derive(Default)]
pub(super) struct Step {
    pub line_number: usize,
    pub source: String,
    pub connection: String,
    pub action: Action,
    pub masks: Vec<Mask>,
    /// slotwise differs from Redis here on purpose, so recording leaves the reply alone.
    pub differs: bool,
    pub command: String,
    pub reply: String,
    pub resp3_reply: Option<String>,
}

impl Step {
    /// `None` if the line does not start with a prompt.
    fn parse(source: &str, line_number: usize) -> Result<Option<Self>> {
        let (prompt, rest) = source.split_once(' ').unwrap_or((source, ""));
        let is_name = |name: &&str| name.bytes().all(|byte| byte.is_ascii_lowercase());
        let Some(connection) = prompt.strip_suffix(['>', '<']).filter(is_name) else {
            return Ok(None);
        };
        let (markers, command) = words::take_markers(rest)?;
        let receives = prompt.ends_with('<');
        if words::split(command)?.is_empty() != receives {
            return Err("`>` takes a command, and `<` takes none".into());
        }
        let mut step = Self {
            line_number,
            source: source.into(),
            connection: connection.into(),
            action: if receives { Action::Receive } else { Action::Call },
            command: command.into(),
            ..Self::default()
        };
        for marker in markers {
            match (marker.split_once(' ').unwrap_or((marker, "")), receives) {
                (("differs", ""), _) => step.differs = true,
                (("send", ""), false) => step.action = Action::Send,
                (("blocks", ""), false) => step.action = Action::Block,
                (("until", reply), false) => step.action = Action::Until(reply.into()),
                (("scan", ""), false) => step.action = Action::Scan(1),
                (("scan", "2"), false) => step.action = Action::Scan(2),
                _ => step.masks.push(Mask::parse(marker)?),
            }
        }
        Ok(Some(step))
    }

    pub fn expected(&self, protocol: Protocol) -> &str {
        self.resp3_reply.as_ref().filter(|_| protocol == Protocol::Resp3).unwrap_or(&self.reply)
    }

    fn add_reply_line(&mut self, line: &str) {
        if line == RESP3_DIVIDER {
            self.resp3_reply = Some(String::new());
            return;
        }
        let reply = self.resp3_reply.as_mut().unwrap_or(&mut self.reply);
        if !reply.is_empty() {
            reply.push('\n');
        }
        reply.push_str(line);
    }
}

impl Transcript {
    pub(super) fn parse(text: &str, path: PathBuf) -> Result<Self> {
        let protocols = Protocol::BOTH.into();
        let mut transcript = Self {
            path,
            lines: Vec::new(),
            protocols,
            is_handwritten: false,
            checks_differences: true,
        };
        for (line, number) in text.lines().zip(1..) {
            let added = transcript.add_line(line.trim_end(), number);
            added.map_err(|error| format!("{}:{number}: {error}", transcript.path.display()))?;
        }
        Ok(transcript)
    }

    fn add_line(&mut self, line: &str, number: usize) -> Result<()> {
        match line {
            "@resp2" => self.protocols = vec![Protocol::Resp2],
            "@resp3" => self.protocols = vec![Protocol::Resp3],
            "@handwritten" => self.is_handwritten = true,
            _ if line.is_empty() || line.starts_with('#') => {}
            _ => {
                match (Step::parse(line, number)?, self.lines.last_mut()) {
                    (Some(step), _) => self.lines.push(Line::Step(Box::new(step))),
                    (None, Some(Line::Step(step))) => step.add_reply_line(line),
                    (None, _) => return Err("not a command, a reply or a directive".into()),
                }
                return Ok(());
            }
        }
        self.lines.push(Line::Text(line.into()));
        Ok(())
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        for line in &self.lines {
            match line {
                Line::Text(text) => writeln!(out, "{text}")?,
                Line::Step(step) => {
                    writeln!(out, "{}", step.source)?;
                    if !step.reply.is_empty() {
                        writeln!(out, "{}", step.reply)?;
                    }
                    if let Some(reply) = &step.resp3_reply {
                        writeln!(out, "{RESP3_DIVIDER}\n{reply}")?;
                    }
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_prints_as_it_was_read() {
        let text = "# why\n\nb> [blocks] BLPOP k 0\nb<\n1) \"k\"\n2) \"v\"\n(resp3)\n1> \"k\"\n";
        let transcript = Transcript::parse(text, "t".into()).unwrap();
        assert_eq!(transcript.to_string(), text);
        let last = transcript.steps().last().unwrap();
        assert_eq!(last.expected(Protocol::Resp2), "1) \"k\"\n2) \"v\"");
        assert_eq!(last.expected(Protocol::Resp3), "1> \"k\"");
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        let error = Transcript::parse("\n> [sorted] KEYS *", "t".into()).err().unwrap();
        assert_eq!(error.to_string(), "t:2: unknown marker [sorted]");
    }
}
