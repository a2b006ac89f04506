//! `user` and `rename-command` lines. They are kept as words: only the engine knows the commands.

use std::collections::BTreeMap;

use crate::Settings;
use crate::syntax::{Parsed, WRONG_COUNT};

/// The rules of one user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UserLine {
    pub rules: Vec<Vec<u8>>,
    /// For CONFIG REWRITE: other words that give the same user, so that a line of them can stay.
    pub equivalent: Option<Vec<Vec<u8>>>,
    /// The file and line, for errors.
    pub place: String,
    /// Whether it stands in an included file, which CONFIG REWRITE leaves alone.
    pub is_included: bool,
    /// Whether some included file has a line for this user, this one or another.
    pub has_included: bool,
}

/// By the user's name.
pub type UserLines = BTreeMap<Vec<u8>, UserLine>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rename {
    pub from: Vec<u8>,
    /// Empty to take the command away.
    pub to: Vec<u8>,
    /// The file and line, for errors.
    pub place: String,
}

impl Settings {
    pub fn users(&self) -> &UserLines {
        &self.ledger.users
    }

    /// The same settings with other users, for [`Self::rewrite`] to write.
    pub fn with_users(&self, users: UserLines) -> Self {
        let mut settings = self.clone();
        settings.ledger.users = users;
        settings
    }

    /// In the order given, since one may free the name that the next takes.
    pub fn renames(&self) -> &[Rename] {
        &self.ledger.renames
    }

    /// Takes the place of an earlier line for the same user.
    pub(crate) fn add_user(
        &mut self,
        words: &[Vec<u8>],
        place: String,
        is_included: bool,
    ) -> Parsed<()> {
        let (name, rules) = words.split_first().ok_or(WRONG_COUNT)?;
        let line = self.ledger.users.entry(name.clone()).or_default();
        let has_included = line.has_included || is_included;
        *line =
            UserLine { rules: rules.to_vec(), equivalent: None, place, is_included, has_included };
        Ok(())
    }

    pub(crate) fn add_rename(&mut self, words: &[Vec<u8>], place: String) -> Parsed<()> {
        let [from, to] = words else { return Err(WRONG_COUNT.into()) };
        let (from, to) = (from.to_ascii_lowercase(), to.to_ascii_lowercase());
        self.ledger.renames.push(Rename { from, to, place });
        Ok(())
    }
}
