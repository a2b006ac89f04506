//! A user: whether and how it logs in, and its selectors.

use std::sync::Arc;

use sha2::{Digest, Sha256};
use slotwise_config::Settings;
use slotwise_resp::Argv;
use subtle::{Choice, ConstantTimeEq};

use super::patterns::Rights;
use super::rule::{self, Applied, BadRule, Fault};
use super::selector::{Denial, Selector};
use crate::registry::Entry;

/// A password's SHA-256, in lower-case hexadecimal.
type Hash = [u8; 64];

fn hash(password: &[u8]) -> Hash {
    parse_hash(format!("{:x}", Sha256::digest(password)).as_bytes()).expect("it is 32 bytes")
}

fn parse_hash(text: &[u8]) -> Result<Hash, Fault> {
    let is_hex = |hash: &Hash| hash.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    text.try_into().ok().filter(is_hex).ok_or(Fault::BadHash)
}

#[derive(Clone, Debug)]
pub(crate) struct User {
    pub name: Arc<[u8]>,
    pub(super) is_on: bool,
    /// Any password will do.
    pub(super) nopass: bool,
    /// It is only reported back, since every RESTORE is checked in full.
    skips_sanitizing: bool,
    pub(super) passwords: Vec<Hash>,
    /// What the rules outside parentheses allow.
    pub(super) root: Selector,
    pub(super) selectors: Vec<Selector>,
}

impl User {
    /// One that is off, and may do nothing.
    pub(super) fn new(name: &[u8], settings: &Settings) -> Self {
        Self {
            name: name.into(),
            is_on: false,
            nopass: false,
            skips_sanitizing: false,
            passwords: Vec::new(),
            root: Selector::new(settings),
            selectors: Vec::new(),
        }
    }

    /// One that may do anything, with `requirepass` as its password.
    pub(super) fn unrestricted(name: &[u8], settings: &Settings) -> Self {
        let rules = ["on", "~*", "&*", "+@all"].map(str::as_bytes);
        let user = Self::new(name, settings).with_rules(rules, settings);
        user.expect("the rules are valid").with_password(settings.requirepass.as_deref())
    }

    /// With this password alone, or else with `nopass`.
    pub(super) fn with_password(self, password: Option<&[u8]>) -> Self {
        Self { nopass: password.is_none(), passwords: Vec::from_iter(password.map(hash)), ..self }
    }

    pub(super) fn with_rules<'a>(
        mut self,
        words: impl IntoIterator<Item = &'a [u8]>,
        settings: &Settings,
    ) -> Result<Self, BadRule> {
        for (rule, number) in rule::group(words)?.into_iter().zip(1..) {
            self.apply(&rule, settings).map_err(|fault| BadRule {
                rule: rule.into(),
                number,
                fault,
            })?;
        }
        Ok(self)
    }

    fn apply(&mut self, rule: &[u8], settings: &Settings) -> Applied {
        match &*rule.to_ascii_lowercase() {
            b"" => {}
            b"on" => self.is_on = true,
            b"off" => self.is_on = false,
            b"sanitize-payload" => self.skips_sanitizing = false,
            b"skip-sanitize-payload" => self.skips_sanitizing = true,
            b"nopass" => (self.nopass, self.passwords) = (true, Vec::new()),
            b"resetpass" => (self.nopass, self.passwords) = (false, Vec::new()),
            b"clearselectors" => self.selectors.clear(),
            b"reset" => *self = Self::new(&self.name, settings),
            [b'>', ..] => self.add_password(hash(&rule[1..]))?,
            [b'#', ..] => self.add_password(parse_hash(&rule[1..])?)?,
            [b'<', ..] => self.remove_password(hash(&rule[1..]))?,
            [b'!', ..] => self.remove_password(parse_hash(&rule[1..])?)?,
            [b'(', .., b')'] => self.add_selector(&rule[1..rule.len() - 1], settings)?,
            _ => self.root.apply(rule)?,
        }
        Ok(())
    }

    fn add_password(&mut self, hash: Hash) -> Applied {
        self.nopass = false;
        if self.passwords.contains(&hash) { Ok(()) } else { rule::push(&mut self.passwords, hash) }
    }

    fn remove_password(&mut self, hash: Hash) -> Applied {
        let index = self.passwords.iter().position(|known| *known == hash);
        self.passwords.remove(index.ok_or(Fault::NoSuchPassword)?);
        Ok(())
    }

    fn add_selector(&mut self, rules: &[u8], settings: &Settings) -> Applied {
        let mut selector = Selector::new(settings);
        for rule in rule::words(rules) {
            // Once saved, it would close the selector early.
            if rule.ends_with(b")") {
                return Err(Fault::Syntax);
            }
            selector.apply(rule)?;
        }
        rule::push(&mut self.selectors, selector)
    }

    /// Whether `user`, if there is one, may log in with this password. The time taken tells nothing
    /// of how near the password came, nor of which one matched.
    pub(super) fn accepts(user: Option<&Self>, password: &[u8]) -> bool {
        let given = hash(password);
        let known = user.iter().flat_map(|user| &user.passwords);
        let matches = known.fold(Choice::from(0), |any, known| any | known.ct_eq(&given));
        user.is_some_and(|user| user.is_on && (user.nopass || matches.into()))
    }

    pub(super) fn all_selectors(&self) -> impl Iterator<Item = &Selector> {
        std::iter::once(&self.root).chain(&self.selectors)
    }

    /// Judges a request whose arity is right. One selector must allow all of it.
    #[inline]
    pub(super) fn check(&self, entry: &Entry, argv: Argv<'_>) -> Result<(), Denial> {
        let Err(mut nearest) = self.root.check(entry, argv) else { return Ok(()) };
        for selector in &self.selectors {
            let Err(denial) = selector.check(entry, argv) else { return Ok(()) };
            nearest = nearest.max(denial);
        }
        Err(nearest)
    }

    /// Whether a selector that allows this request may also read every key.
    pub(super) fn reads_any_key(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        self.all_selectors()
            .any(|it| it.keys.include(b"*", Rights::READ) && it.check(entry, argv).is_ok())
    }

    pub(super) fn flags(&self) -> Vec<&'static str> {
        let state = if self.is_on { "on" } else { "off" };
        let payloads =
            if self.skips_sanitizing { "skip-sanitize-payload" } else { "sanitize-payload" };
        [state].into_iter().chain(self.nopass.then_some("nopass")).chain([payloads]).collect()
    }

    /// The words that make it from a new user.
    pub(super) fn describe(&self) -> Vec<Vec<u8>> {
        let mut words: Vec<Vec<u8>> = self.flags().into_iter().map(Vec::from).collect();
        words.extend(self.passwords.iter().map(|hash| [b"#", &hash[..]].concat()));
        words.extend(self.root.describe());
        for selector in &self.selectors {
            let text = [b"(", &selector.describe().join(&b' ')[..], b")"].concat();
            words.extend(rule::words(&text).map(Vec::from));
        }
        words
    }

    /// As ACL LIST and an ACL file give it.
    pub(super) fn line(&self) -> Vec<u8> {
        [b"user ", &*self.name, b" ", &self.describe().join(&b' ')].concat()
    }
}
