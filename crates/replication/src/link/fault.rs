//! Why a link fails.

use std::fmt;

/// How much of what the primary sent is shown.
const MAX_QUOTED_LEN: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The primary has answered this command with this error.
    Refused(&'static str, String),
    /// What came is not what the protocol allows there.
    Garbage(String),
    /// Nothing came for so many seconds.
    Silence(u64),
}

/// Bytes from outside, fit for one line of a log.
pub(super) fn quote(bytes: &[u8]) -> String {
    bytes[..bytes.len().min(MAX_QUOTED_LEN)].escape_ascii().to_string().replace("\\'", "'")
}

impl Fault {
    pub(super) fn unexpected(found: &[u8], wanted: &str) -> Self {
        Self::Garbage(format!("\"{}\" in place of {wanted}", quote(found)))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(command, error) => {
                let is_login =
                    ["NOAUTH", "WRONGPASS", "NOPERM"].iter().any(|it| error.starts_with(it));
                let is_login = is_login || *command == "AUTH";
                let cure = if is_login { "; check masterauth and masteruser" } else { "" };
                // Redis's words, which operators' alerts look for.
                let lead = if *command == "AUTH" { "Unable to AUTH to MASTER: " } else { "" };
                write!(out, "{lead}the primary refused {command}: {error}{cure}")
            }
            Self::Garbage(what) => write!(out, "the primary broke the protocol: {what}"),
            Self::Silence(seconds) => write!(out, "nothing came for {seconds} s (repl-timeout)"),
        }
    }
}

impl std::error::Error for Fault {}
