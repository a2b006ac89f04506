//! Which commands a selector allows: the rules as given, and a table that is worked out from them.

use slotwise_commands::{Category, Flags};
use slotwise_resp::Argv;

use super::absent;
use super::rule::{self, Applied, Fault};
use crate::registry::{Entry, REGISTRY};

#[derive(Clone, Debug)]
pub(super) struct CommandRules {
    /// Whether they start from `+@all` rather than `-@all`.
    starts_from_all: bool,
    /// In lower case and with their signs, less those that a later one made void.
    rules: Vec<Vec<u8>>,
    /// By [`Entry::index`].
    allowed: Box<[bool]>,
    /// Commands that are allowed with one first argument.
    first_arguments: Vec<(&'static Entry, Box<[u8]>)>,
}

/// The category of this name, in any case.
pub(super) fn category(name: &[u8]) -> Option<Category> {
    Category::from_name(&str::from_utf8(name).ok()?.to_ascii_uppercase())
}

impl CommandRules {
    pub fn all_if(allows: bool) -> Self {
        let allowed = vec![allows; REGISTRY.len].into();
        Self { starts_from_all: allows, rules: Vec::new(), allowed, first_arguments: Vec::new() }
    }

    pub fn are_all(&self) -> bool {
        self.starts_from_all && !self.allowed.contains(&false)
    }

    #[inline]
    pub fn admit(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        let has_first_argument = |(command, first): &(&Entry, Box<[u8]>)| {
            command.index == entry.index
                && argv.get(1).is_some_and(|it| it.eq_ignore_ascii_case(first))
        };
        entry.index.is_some_and(|index| self.allowed[index])
            || entry.flags.contains(Flags::NO_AUTH)
            || self.first_arguments.iter().any(has_first_argument)
    }

    /// Applies `+name` or `-name`, where the name is of a command, a subcommand or an `@category`.
    pub fn apply(&mut self, allows: bool, name: &[u8]) -> Applied {
        let name = name.to_ascii_lowercase();
        match (name.strip_prefix(b"@"), REGISTRY.find_full_name(&name)) {
            (Some(b"all"), _) => {
                *self = Self::all_if(allows);
                return Ok(());
            }
            (Some(name), _) if absent::is_category(name) => {}
            (Some(name), _) => {
                let category = category(name).ok_or(Fault::UnknownName)?;
                (REGISTRY.with_subcommands())
                    .filter(|entry| entry.acl_categories().contains(category))
                    .for_each(|entry| self.set(entry, allows));
            }
            (None, Some(entry)) => self.set(entry, allows),
            (None, None) if absent::is_command(&name) => {}
            (None, None) if allows => self.allow_first_argument(&name)?,
            (None, None) => return Err(Fault::UnknownName),
        }
        // A rule for a command makes those for its subcommands and first arguments void too.
        let is_void = |old: &[u8]| matches!(old.strip_prefix(&*name), Some([] | [b'|', ..]));
        self.rules.retain(|old| !is_void(&old[1..]));
        rule::push(&mut self.rules, [if allows { b"+" } else { b"-" }, &name[..]].concat())
    }

    fn set(&mut self, entry: &Entry, allows: bool) {
        let indices = entry.with_subcommands().filter_map(|it| it.index);
        indices.for_each(|index| self.allowed[index] = allows);
        self.first_arguments.retain(|(command, _)| command.index != entry.index);
    }

    fn allow_first_argument(&mut self, name: &[u8]) -> Applied {
        let bar = name.iter().rposition(|byte| *byte == b'|').ok_or(Fault::UnknownName)?;
        let entry = REGISTRY.find_full_name(&name[..bar]).ok_or(Fault::UnknownName)?;
        let first = &name[bar + 1..];
        if entry.words > 1 {
            return Err(Fault::FirstArgumentOfSubcommand);
        }
        if first.is_empty() {
            return Err(Fault::Syntax);
        }
        // In Redis, DEBUG is a plain command, whose first argument may be any word.
        if !entry.subcommands.is_empty() && !entry.flags.contains(Flags::PROTECTED) {
            return Err(Fault::UnknownName);
        }
        if !rule::is_one_word(first) {
            return Err(Fault::Syntax);
        }
        self.first_arguments
            .retain(|(command, old)| (command.index, &**old) != (entry.index, first));
        rule::push(&mut self.first_arguments, (entry, first.into()))
    }

    pub fn describe(&self) -> Vec<Vec<u8>> {
        let start = if self.starts_from_all { b"+@all" } else { b"-@all" };
        std::iter::once(start.to_vec()).chain(self.rules.iter().cloned()).collect()
    }
}
