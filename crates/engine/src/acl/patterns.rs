//! The patterns that say which keys, or which channels, a selector reaches.

use slotwise_commands::KeyFlags;
use slotwise_resp::glob;

use super::rule::{self, Applied, Fault};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Rights {
    read: bool,
    write: bool,
}

impl Rights {
    pub const READ: Self = Self { read: true, write: false };
    pub const BOTH: Self = Self { read: true, write: true };

    /// What a command needs for a key. One that only looks at its size or type needs neither, so
    /// any matching pattern will do.
    pub fn needed_for(flags: KeyFlags) -> Self {
        let write = flags.intersects(KeyFlags::UPDATE | KeyFlags::INSERT | KeyFlags::DELETE);
        Self { read: flags.contains(KeyFlags::ACCESS), write }
    }

    /// Reads the letters between `%` and `~`.
    pub fn parse(letters: &[u8]) -> Result<Self, Fault> {
        match &*letters.to_ascii_uppercase() {
            b"R" => Ok(Self::READ),
            b"W" => Ok(Self { read: false, write: true }),
            b"RW" | b"WR" => Ok(Self::BOTH),
            _ => Err(Fault::Syntax),
        }
    }

    /// What stands before a key pattern with these rights.
    pub fn sigil(self) -> &'static str {
        match (self.read, self.write) {
            (true, false) => "%R~",
            (false, true) => "%W~",
            _ => "~",
        }
    }

    #[inline]
    fn cover(self, needed: Self) -> bool {
        self.read >= needed.read && self.write >= needed.write
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern {
    text: Box<[u8]>,
    rights: Rights,
    /// How many of its first bytes stand for themselves.
    literal: usize,
}

impl Pattern {
    /// Most patterns are a prefix and a star, and most others fail on their prefix.
    #[inline]
    fn matches(&self, name: &[u8]) -> bool {
        // As in Redis, a star does not match the empty name.
        if name.is_empty() {
            return self.text.is_empty();
        }
        let (prefix, rest) = self.text.split_at(self.literal);
        name.len() >= prefix.len()
            && prefix.iter().zip(name).all(|(expected, byte)| expected == byte)
            && (rest == b"*" || glob::matches(&self.text, name))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Patterns {
    /// `allkeys` or `allchannels`. The list is empty then.
    pub is_all: bool,
    list: Vec<Pattern>,
}

impl Patterns {
    pub fn all_if(is_all: bool) -> Self {
        Self { is_all, list: Vec::new() }
    }

    pub fn add(&mut self, text: &[u8], rights: Rights) -> Applied {
        if !rule::is_one_word(text) {
            return Err(Fault::Syntax);
        }
        if let Some(Pattern { rights: had, .. }) = self.list.iter_mut().find(|it| *it.text == *text)
        {
            *had = Rights { read: had.read || rights.read, write: had.write || rights.write };
            return Ok(());
        }
        let literal = text.iter().take_while(|&&byte| !glob::is_special(byte)).count();
        rule::push(&mut self.list, Pattern { text: text.into(), rights, literal })
    }

    /// Whether one pattern both matches `name` and gives all that is `needed`.
    #[inline]
    pub fn admit(&self, name: &[u8], needed: Rights) -> bool {
        self.is_all || self.list.iter().any(|it| it.rights.cover(needed) && it.matches(name))
    }

    /// Whether they admit all that `pattern` matches, judging by its text alone.
    pub fn include(&self, pattern: &[u8], needed: Rights) -> bool {
        self.is_all || self.list.iter().any(|it| it.rights.cover(needed) && *it.text == *pattern)
    }

    /// As rules, each starting with the `sigil` of its rights.
    pub fn describe(&self, sigil: fn(Rights) -> &'static str) -> Vec<Vec<u8>> {
        let all = self.is_all.then_some((Rights::BOTH, &b"*"[..]));
        let patterns = all.into_iter().chain(self.list.iter().map(|it| (it.rights, &*it.text)));
        patterns.map(|(rights, text)| [sigil(rights).as_bytes(), text].concat()).collect()
    }
}
