//! A selector: commands, keys and channels that may be used together.

use slotwise_commands::{Flags, KeyFlags};
use slotwise_config::Settings;
use slotwise_resp::Argv;

use super::command_rules::CommandRules;
use super::patterns::{Patterns, Rights};
use super::rule::{Applied, Fault};
use crate::registry::Entry;

/// Why a request is refused, with the index of the argument at fault. The greater of two is from
/// the selector that came nearer to allowing it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Denial {
    Command,
    Key(usize),
    Channel(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Selector {
    pub commands: CommandRules,
    pub keys: Patterns,
    pub channels: Patterns,
}

impl Selector {
    /// One that allows no command and no key.
    pub fn new(settings: &Settings) -> Self {
        let channels = Patterns::all_if(settings.acl_pubsub_default == "allchannels");
        Self { commands: CommandRules::all_if(false), keys: Patterns::default(), channels }
    }

    pub fn is_unrestricted(&self) -> bool {
        self.keys.is_all && self.channels.is_all && self.commands.are_all()
    }

    pub fn apply(&mut self, rule: &[u8]) -> Applied {
        match &*rule.to_ascii_lowercase() {
            b"allkeys" | b"~*" => self.keys = Patterns::all_if(true),
            b"resetkeys" => self.keys = Patterns::all_if(false),
            b"allchannels" | b"&*" => self.channels = Patterns::all_if(true),
            b"resetchannels" => self.channels = Patterns::all_if(false),
            b"allcommands" => self.commands = CommandRules::all_if(true),
            b"nocommands" => self.commands = CommandRules::all_if(false),
            [b'~' | b'%', ..] if self.keys.is_all => return Err(Fault::AfterAllKeys),
            [b'~', ..] => self.keys.add(&rule[1..], Rights::BOTH)?,
            [b'%', ..] => {
                let mut parts = rule[1..].splitn(2, |byte| *byte == b'~');
                let rights = Rights::parse(parts.next().unwrap_or_default())?;
                self.keys.add(parts.next().unwrap_or_default(), rights)?;
            }
            [b'&', ..] if self.channels.is_all => return Err(Fault::AfterAllChannels),
            [b'&', ..] => self.channels.add(&rule[1..], Rights::BOTH)?,
            [sign @ (b'+' | b'-'), name @ ..] => self.commands.apply(*sign == b'+', name)?,
            _ => return Err(Fault::Syntax),
        }
        Ok(())
    }

    /// Judges a request whose arity is right.
    #[inline]
    pub fn check(&self, entry: &Entry, argv: Argv<'_>) -> Result<(), Denial> {
        if !self.commands.admit(entry, argv) {
            return Err(Denial::Command);
        }
        if entry.flags.contains(Flags::PUBSUB) {
            return self.check_channels(entry, argv);
        }
        // With both rights to the only key, it does not matter which of them the options call for.
        let is_plain =
            entry.only_key.is_some_and(|key| self.keys.admit(argv.at(key), Rights::BOTH));
        if is_plain || self.keys.is_all { Ok(()) } else { self.check_keys(entry, argv) }
    }

    fn check_keys(&self, entry: &Entry, argv: Argv<'_>) -> Result<(), Denial> {
        let mut verdict = Ok(());
        // Where the keys can't all be found the request is malformed, and its handler refuses it.
        entry.find_keys(argv, |index, flags| {
            if verdict.is_ok()
                && !flags.contains(KeyFlags::NOT_KEY)
                && !self.keys.admit(argv.at(index), Rights::needed_for(flags))
            {
                verdict = Err(Denial::Key(index));
            }
        });
        verdict
    }

    fn check_channels(&self, entry: &Entry, argv: Argv<'_>) -> Result<(), Denial> {
        let (mut indices, are_patterns) = match entry.name {
            "publish" | "spublish" => (1..2, false),
            "subscribe" | "ssubscribe" => (1..argv.len(), false),
            "psubscribe" => (1..argv.len(), true),
            _ => return Ok(()),
        };
        let refused = indices.find(|index| !self.has_channel(argv.at(*index), are_patterns));
        refused.map_or(Ok(()), |index| Err(Denial::Channel(index)))
    }

    pub fn has_channel(&self, name: &[u8], is_pattern: bool) -> bool {
        match is_pattern {
            true => self.channels.include(name, Rights::BOTH),
            false => self.channels.admit(name, Rights::BOTH),
        }
    }

    pub fn describe_keys(&self) -> Vec<Vec<u8>> {
        self.keys.describe(Rights::sigil)
    }

    pub fn describe_channels(&self) -> Vec<Vec<u8>> {
        self.channels.describe(|_| "&")
    }

    /// The rules that make it, whatever `acl-pubsub-default` is.
    pub fn describe(&self) -> Vec<Vec<u8>> {
        let mut rules = self.describe_keys();
        // `%RW~*` beside other patterns is shown as `~*`, after which no pattern would be read.
        if let Some(star) = rules.iter().position(|rule| rule == b"~*") {
            rules.truncate(star + 1);
        }
        rules.extend((!self.channels.is_all).then(|| b"resetchannels".to_vec()));
        [rules, self.describe_channels(), self.commands.describe()].concat()
    }
}
