//! CONFIG GET and CONFIG SET.

use std::fmt;

use slotwise_resp::glob;

use crate::{Mutability, Notice, Setting, Settings};

/// Settings, with what to log about how they came to be.
#[derive(Clone, Debug, Default)]
pub struct Accepted {
    pub settings: Settings,
    pub notices: Vec<Notice>,
}

/// Why CONFIG SET changed nothing. It displays as Redis's error, less the leading `ERR`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SetError {
    /// A name with no value.
    Syntax,
    Unknown {
        name: String,
    },
    Failed {
        name: String,
        reason: String,
    },
}

impl fmt::Display for SetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax => f.write_str("syntax error"),
            Self::Unknown { name } => {
                write!(f, "Unknown option or number of arguments for CONFIG SET - '{name}'")
            }
            Self::Failed { name, reason } => {
                write!(f, "CONFIG SET failed (possibly related to argument '{name}') - {reason}")
            }
        }
    }
}

impl std::error::Error for SetError {}

impl Settings {
    /// CONFIG GET: the names and values that match any of the patterns. An alias counts as a name
    /// of its own, and a name without wildcards comes back in the letter case it was asked in.
    pub fn get<'a>(
        &self,
        patterns: impl IntoIterator<Item = &'a [u8]>,
    ) -> Vec<(&'a [u8], Vec<u8>)> {
        let mut unmatched: Vec<_> =
            Setting::all().flat_map(|row| row.names().map(move |n| (n.as_bytes(), row))).collect();
        let mut found = Vec::new();
        for pattern in patterns {
            let is_glob = has_wildcard(pattern);
            unmatched.retain(|&(name, row)| {
                let is_match = if is_glob {
                    glob::matches_ignoring_case(pattern, name)
                } else {
                    pattern.eq_ignore_ascii_case(name)
                };
                if is_match {
                    found.push((if is_glob { name } else { pattern }, row.text(self)));
                }
                !is_match
            });
        }
        found
    }

    /// CONFIG SET: these settings with every pair of name and value applied, or the first error.
    pub fn set<'a>(&self, args: impl IntoIterator<Item = &'a [u8]>) -> Result<Accepted, SetError> {
        self.set_for(false, args)
    }

    /// Like [`Self::set`], for a client that may be on loopback or a Unix socket.
    pub fn set_for<'a>(
        &self,
        is_local: bool,
        args: impl IntoIterator<Item = &'a [u8]>,
    ) -> Result<Accepted, SetError> {
        let args: Vec<_> = args.into_iter().collect();
        let (pairs, []) = args.as_chunks() else { return Err(SetError::Syntax) };

        // Redis reports a bad name anywhere before a bad value.
        let mut changes: Vec<(&[u8], &Setting, &[u8])> = Vec::new();
        for &[given, value] in pairs {
            let name = || String::from_utf8_lossy(given).into_owned();
            let row = Setting::find(given).ok_or_else(|| SetError::Unknown { name: name() })?;
            let reason = match row.mutability {
                Mutability::Fixed => "can't set immutable config",
                Mutability::Protected if !self.enable_protected_configs.allows(is_local) => {
                    "can't set protected config"
                }
                _ if changes.iter().any(|c| c.0.eq_ignore_ascii_case(given)) => {
                    "duplicate parameter"
                }
                Mutability::Live | Mutability::Protected => {
                    changes.push((given, row, value));
                    continue;
                }
            };
            return Err(SetError::Failed { name: name(), reason: reason.into() });
        }

        let (mut settings, mut notices) = (self.clone(), Vec::new());
        for (given, row, value) in changes {
            row.store(&mut settings, &[value])
                .and_then(|()| row.admit(&settings, &mut notices))
                .map_err(|reason| SetError::Failed {
                    name: String::from_utf8_lossy(given).to_lowercase(),
                    reason,
                })?;
        }
        Ok(Accepted { settings, notices })
    }
}

pub(crate) fn has_wildcard(pattern: &[u8]) -> bool {
    pattern.iter().any(|byte| b"*?[".contains(byte))
}
