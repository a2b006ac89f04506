//! What the journal gets in place of a command that would not do the same if it ran again.
//!
//! A command that changed something is journaled as it was given, unless its handler spells out
//! other commands here. It must, if what it did depends on the clock, on chance, on waiting or on
//! the form of a value. Commands that every Redis knows are preferred.

use slotwise_resp::{Arguments, Argv};
use slotwise_store::{Expiry, KeyMut};

/// Buffer space that is kept between commands.
const KEPT_BYTES: usize = 16 << 10;

/// With no journal, nothing is noted.
#[derive(Default)]
pub struct Rewrite {
    pub is_wanted: bool,
    words: Arguments,
    /// Where in `words` each command starts, and its database if that is not the caller's.
    starts: Vec<(usize, Option<usize>)>,
}

impl Rewrite {
    /// Starts another command. It is dropped if the handler changes nothing.
    #[inline]
    pub fn command(&mut self, name: &str) -> &mut Self {
        if self.is_wanted {
            self.starts.push((self.words.len(), None));
        }
        self.arg(name)
    }

    /// Puts the current command in another database.
    pub fn in_db(&mut self, db: usize) {
        self.starts.last_mut().into_iter().for_each(|start| start.1 = Some(db));
    }

    #[inline]
    pub fn arg(&mut self, word: impl AsRef<[u8]>) -> &mut Self {
        self.args([word])
    }

    #[inline]
    pub fn args(&mut self, words: impl IntoIterator<Item: AsRef<[u8]>>) -> &mut Self {
        if self.is_wanted {
            words.into_iter().for_each(|word| self.words.push(word.as_ref()));
        }
        self
    }

    #[inline]
    pub fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        if self.is_wanted {
            self.words.push(itoa::Buffer::new().format(number).as_bytes());
        }
        self
    }

    /// The option with which SET and its kin do what `expiry` says.
    #[inline]
    pub(crate) fn expiry(&mut self, expiry: Expiry) -> &mut Self {
        match expiry {
            Expiry::Never => self,
            Expiry::Keep => self.arg("KEEPTTL"),
            Expiry::At(deadline) => self.arg("PXAT").number(deadline.0),
        }
    }

    /// Stores the string that `key` holds now, or deletes the key if it is gone.
    #[inline]
    pub(crate) fn as_set(&mut self, key: &KeyMut, expiry: Expiry) {
        if self.is_wanted {
            match key.string() {
                Ok(Some(string)) => {
                    self.command("SET").arg(key.name()).arg(string.bytes()).expiry(expiry)
                }
                Ok(None) | Err(_) => self.command("DEL").arg(key.name()),
            };
        }
    }

    /// Gives `key` the deadline that it has now, or deletes it if it is gone.
    #[inline]
    pub(crate) fn as_deadline(&mut self, key: &KeyMut) {
        if self.is_wanted {
            match key.deadline() {
                Some(deadline) => self.command("PEXPIREAT").arg(key.name()).number(deadline.0),
                None if key.exists() => self.command("PERSIST").arg(key.name()),
                None => self.command("DEL").arg(key.name()),
            };
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub fn commands(&self) -> impl Iterator<Item = (Option<usize>, Argv<'_>)> {
        let ends = self.starts.iter().map(|start| start.0).skip(1).chain([self.words.len()]);
        self.starts.iter().zip(ends).map(|(&(start, db), end)| (db, self.words.argv(start..end)))
    }

    pub fn clear(&mut self) {
        self.words.clear(KEPT_BYTES);
        self.starts.clear();
        self.starts.shrink_to(KEPT_BYTES / size_of::<(usize, Option<usize>)>());
    }
}
