//! What all kinds of rule share: how words group into rules, and the ways in which one is wrong.

use std::borrow::Cow;
use std::fmt;

/// A user has at most this many passwords and selectors, and a selector this many key patterns,
/// channel patterns and command rules.
pub(super) const MAX_ITEMS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Syntax,
    UnknownName,
    AfterAllKeys,
    AfterAllChannels,
    NoSuchPassword,
    BadHash,
    FirstArgumentOfSubcommand,
    TooMany,
    /// A selector is opened and never closed.
    Unmatched,
}

pub(super) type Applied = Result<(), Fault>;

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let after_all = |what: &str, items: &str| {
            format!(
                "Adding a pattern after the * pattern (or the 'all{what}' flag) is not valid and \
                 does not have any effect. Try 'reset{what}' to start with an empty list of {items}"
            )
        };
        match self {
            Self::Syntax => f.write_str("Syntax error"),
            Self::UnknownName => f.write_str("Unknown command or category name in ACL"),
            Self::AfterAllKeys => f.write_str(&after_all("keys", "patterns")),
            Self::AfterAllChannels => f.write_str(&after_all("channels", "channels")),
            Self::NoSuchPassword => {
                f.write_str("The password you are trying to remove from the user does not exist")
            }
            Self::BadHash => f.write_str(
                "The password hash must be exactly 64 characters and contain only lowercase \
                 hexadecimal characters",
            ),
            Self::FirstArgumentOfSubcommand => {
                f.write_str("Allowing first-arg of a subcommand is not supported")
            }
            Self::TooMany => write!(f, "At most {MAX_ITEMS} rules of one kind are allowed"),
            Self::Unmatched => f.write_str("Unmatched parenthesis in selector definition"),
        }
    }
}

#[derive(Debug)]
pub(super) struct BadRule {
    /// It may hold a password, so only the client that sent it may see it.
    pub rule: Vec<u8>,
    /// Its place among the rules, counting from 1.
    pub number: usize,
    pub fault: Fault,
}

/// Makes one rule of the words from one that opens a parenthesis to one that closes it.
pub(super) fn group<'a>(
    words: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<Cow<'a, [u8]>>, BadRule> {
    let (mut words, mut rules) = (words.into_iter(), Vec::new());
    while let Some(first) = words.next() {
        let mut rule = Cow::Borrowed(first);
        while first.starts_with(b"(") && !rule.ends_with(b")") {
            let unmatched =
                || BadRule { rule: first.into(), number: rules.len() + 1, fault: Fault::Unmatched };
            rule.to_mut().extend(b" ".iter().chain(words.next().ok_or_else(unmatched)?));
        }
        rules.push(rule);
    }
    Ok(rules)
}

/// C's `isspace`.
fn is_space(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == 0x0B
}

pub(super) fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// Whether the text would be read back from an ACL file as one word.
pub(super) fn is_one_word(text: &[u8]) -> bool {
    !text.iter().any(|byte| is_space(byte) || *byte == 0)
}

pub(super) fn push<T>(list: &mut Vec<T>, item: T) -> Applied {
    (list.len() < MAX_ITEMS).then(|| list.push(item)).ok_or(Fault::TooMany)
}
