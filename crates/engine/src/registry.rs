//! Every command, by name.

use std::ops::Deref;
use std::sync::LazyLock;

use hashbrown::HashMap;
use slotwise_commands::{
    Args, Category, Command, Error, Family, FindKeys, Flags, FromArg, Group, KeySpec, Result,
    Route, Scope,
};
use slotwise_resp::{Argv, Reply};

use crate::commands;
use crate::exec::{Exec, Local};

pub(crate) type LocalFn = fn(&mut Local<'_>, &mut Args<'_>, &mut Reply) -> Result<()>;
pub(crate) type ExecFn = fn(&mut Exec<'_>, &mut Args<'_>, &mut Reply) -> Result<()>;

/// A command's function, and when and where it runs.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Handler {
    /// In stamp order, on any core, with the shards of its scope.
    Data(slotwise_commands::Handler),
    /// Like `Data`, but it reaches the engine too. It has no session.
    Ordered(ExecFn),
    /// While it is planned, with no shard. Its client's earlier commands may not have run yet.
    Local(LocalFn),
    /// Like `Local`, but after its client's earlier commands.
    Settled(LocalFn),
    /// On its client's core, with the shards of its scope and its session, after its client's
    /// earlier commands and before the later ones are planned.
    Alone(ExecFn),
    /// Like `Alone`, with all shards, while no core plans: it may change the policy.
    Exclusive(ExecFn),
}

impl Handler {
    /// Whether it can run on any core, and leaves the session alone.
    pub(crate) fn is_portable(self) -> bool {
        matches!(self, Self::Data(_) | Self::Ordered(_))
    }
}

pub(crate) type Declaration = Command<Handler>;

pub(crate) const fn declare(name: &'static str, arity: i32, handler: Handler) -> Declaration {
    Command::declare(name, arity, Some(handler))
}

/// A declared command, with what dispatch wants to know quickly.
#[derive(Debug)]
pub(crate) struct Entry {
    declaration: Declaration,
    pub group: Group,
    /// Its place in the statistics. Errands have none.
    pub index: Option<usize>,
    /// How many arguments its name takes: two for a subcommand.
    pub words: usize,
    /// Where its key is, if it has exactly one and is routed by it.
    pub only_key: Option<usize>,
    pub subcommands: Vec<Entry>,
}

impl Deref for Entry {
    type Target = Declaration;

    #[inline]
    fn deref(&self) -> &Declaration {
        &self.declaration
    }
}

impl Entry {
    /// Whether this one word names it, in any letter case. Its own name is in lower case.
    #[inline(always)]
    fn is_called(&self, word: &[u8]) -> bool {
        self.words == 1
            && self.subcommands.is_empty()
            && self.name.len() == word.len()
            && self.name.bytes().zip(word).all(|(own, given)| own == given.to_ascii_lowercase())
    }

    /// A command that only the engine itself issues. It has no reply.
    pub(crate) const fn errand(declaration: Declaration) -> Self {
        let group = Group::SERVER;
        Self { declaration, group, index: None, words: 1, only_key: None, subcommands: Vec::new() }
    }

    /// An errand that stands in for a client's request, and is given all of its words.
    pub(crate) const fn nameless(declaration: Declaration) -> Self {
        let mut entry = Self::errand(declaration);
        entry.words = 0;
        entry
    }

    fn new(declaration: Declaration, family: Group, index: usize) -> Self {
        let only_key = match (declaration.key_specs, declaration.route) {
            (
                [
                    KeySpec {
                        from: FromArg::Index(key),
                        find: FindKeys::Range { last: 0, .. },
                        ..
                    },
                ],
                Route::Fixed(Scope::Keys),
            ) if *key < declaration.arity.unsigned_abs() as usize => Some(*key),
            _ => None,
        };
        Self {
            group: declaration.group.unwrap_or(family),
            index: Some(index),
            words: declaration.name.split('|').count(),
            only_key,
            ..Self::errand(declaration)
        }
    }

    /// Its own ACL categories, and those that its flags imply.
    pub(crate) fn acl_categories(&self) -> Category {
        let mut categories = self.categories.unwrap_or(self.group.category);
        let has = |flag| self.flags.contains(flag);
        let implied = [
            (has(Flags::WRITE), Category::WRITE),
            (has(Flags::READONLY) && !categories.contains(Category::SCRIPTING), Category::READ),
            (has(Flags::ADMIN), Category::ADMIN | Category::DANGEROUS),
            (has(Flags::PUBSUB), Category::PUBSUB),
            (has(Flags::BLOCKING), Category::BLOCKING),
            (true, if has(Flags::FAST) { Category::FAST } else { Category::SLOW }),
        ];
        categories.extend(implied.into_iter().filter(|(holds, _)| *holds).map(|(_, more)| more));
        categories
    }

    /// The first word of its name.
    pub(crate) fn container(&self) -> &'static str {
        self.name.split('|').next().unwrap_or(self.name)
    }

    /// Its name without that of its container.
    pub(crate) fn own_name(&self) -> &'static str {
        self.name.rsplit('|').next().unwrap_or(self.name)
    }

    pub(crate) fn with_subcommands(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.subcommands)
    }

    pub(crate) fn subcommand(&self, name: &[u8]) -> Option<&Self> {
        self.subcommands.iter().find(|sub| sub.own_name().as_bytes().eq_ignore_ascii_case(name))
    }
}

/// Only a renamed command has a longer name.
const MAX_NAME_LEN: usize = 32;
/// How much of a request is quoted in the error for an unknown command.
const MAX_QUOTED_LEN: usize = 128;

#[derive(Clone)]
pub(crate) struct Registry {
    by_name: HashMap<&'static [u8], &'static Entry>,
    /// The commands that are not subcommands, by name.
    pub commands: &'static [Entry],
    /// How many commands and subcommands there are.
    pub len: usize,
    /// Whether `rename-command` has changed or removed a name.
    pub is_renamed: bool,
}

pub(crate) static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::new);

fn declarations<H: Copy>(
    families: &[Family<H>],
    wrap: fn(H) -> Handler,
) -> impl Iterator<Item = (Declaration, Group)> {
    families.iter().flat_map(move |family| {
        let commands = family.commands.iter().copied().flatten();
        commands.map(move |command| (command.map_handler(wrap), family.group))
    })
}

impl Registry {
    fn new() -> Self {
        let mut all: Vec<_> = declarations(slotwise_commands::FAMILIES, Handler::Data)
            .chain(declarations(commands::FAMILIES, |handler| handler))
            .collect();
        all.sort_by_key(|(command, _)| (command.name.contains('|'), command.name));
        let (mut commands, mut indices) = (Vec::<Entry>::new(), 0..);
        let mut entry = |command, group| Entry::new(command, group, indices.next().unwrap_or(0));
        for (command, group) in all {
            match command.name.split_once('|') {
                None => commands.push(entry(command, group)),
                Some((container, _)) => {
                    let container = commands.iter_mut().find(|found| found.name == container);
                    container.expect("it is declared").subcommands.push(entry(command, group));
                }
            }
        }
        for container in commands.iter_mut().filter(|command| !command.subcommands.is_empty()) {
            container.subcommands.push(entry(commands::help_for(container), container.group));
        }
        let commands = &*commands.leak();
        let by_name = commands.iter().map(|entry| (entry.name.as_bytes(), entry)).collect();
        Self { by_name, commands, len: indices.start, is_renamed: false }
    }

    /// Has a command answer to another name, or if that is empty, to none. Both are in lower case.
    pub(crate) fn rename(&mut self, from: &[u8], to: &[u8]) {
        if let Some(entry) = self.by_name.remove(from).filter(|_| !to.is_empty()) {
            self.by_name.insert(to.to_vec().leak(), entry);
        }
        self.is_renamed = true;
    }

    /// The commands that answer to some name, in the order of their own names.
    pub(crate) fn offered(&self) -> Vec<&'static Entry> {
        let mut offered: Vec<_> = self.by_name.values().copied().collect();
        offered.sort_unstable_by_key(|entry| entry.name);
        offered
    }

    #[cold]
    fn find_long(&self, name: &[u8]) -> Option<&'static Entry> {
        self.by_name.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|it| *it.1)
    }

    /// The command or container of this name, in any case.
    pub(crate) fn find(&self, name: &[u8]) -> Option<&'static Entry> {
        let mut buffer = [0; MAX_NAME_LEN];
        let Some(lower) = buffer.get_mut(..name.len()) else { return self.find_long(name) };
        lower.iter_mut().zip(name).for_each(|(to, from)| *to = from.to_ascii_lowercase());
        self.by_name.get(&*lower).copied()
    }

    /// The command or subcommand of this name, such as `get` or `config|get`.
    pub(crate) fn find_full_name(&self, name: &[u8]) -> Option<&'static Entry> {
        let mut words = name.splitn(2, |byte| *byte == b'|');
        let entry = self.find(words.next()?)?;
        words.next().map_or(Some(entry), |name| entry.subcommand(name))
    }

    /// Every command, each followed by its subcommands.
    pub(crate) fn with_subcommands(&self) -> impl Iterator<Item = &'static Entry> {
        self.commands.iter().flat_map(Entry::with_subcommands)
    }

    /// The command or subcommand that a request names. Its arity is not checked.
    pub(crate) fn resolve(&self, argv: Argv<'_>) -> Result<&'static Entry> {
        let entry = self.find(argv.at(0)).ok_or_else(|| unknown_command(argv))?;
        match argv.get(1).filter(|_| !entry.subcommands.is_empty()) {
            None => Ok(entry),
            Some(name) => entry.subcommand(name).ok_or_else(|| entry.subcommand_error("", name)),
        }
    }

    /// Like [`Self::resolve`], and quicker if the request names `last` again, as most do.
    #[inline(always)]
    pub(crate) fn resolve_after(
        &self,
        last: Option<&'static Entry>,
        argv: Argv<'_>,
    ) -> Result<&'static Entry> {
        match last {
            Some(last) if !self.is_renamed && last.is_called(argv.at(0)) => Ok(last),
            _ => self.resolve(argv),
        }
    }
}

impl Entry {
    /// Redis's `unknown subcommand` error, for a container or for one of its subcommands.
    pub(crate) fn subcommand_error(&self, detail: &str, given: &[u8]) -> Error {
        let container = self.container().to_uppercase();
        Error::concat(&[
            format!("ERR unknown subcommand {detail}'").as_bytes(),
            quoted(given, MAX_QUOTED_LEN),
            format!("'. Try {container} HELP.").as_bytes(),
        ])
    }
}

/// At most `limit` bytes of an argument, and none from a NUL on, as Redis quotes it.
fn quoted(argument: &[u8], limit: usize) -> &[u8] {
    &argument[..argument.iter().take(limit).take_while(|byte| **byte != 0).count()]
}

fn unknown_command(argv: Argv<'_>) -> Error {
    let mut shown = Vec::new();
    for argument in argv.skip(1).iter() {
        let room @ 1.. = MAX_QUOTED_LEN.saturating_sub(shown.len()) else { break };
        shown.extend([b"'", quoted(argument, room), b"' "].concat());
    }
    let lead: &[u8] = if shown.is_empty() { b"'" } else { b"', with args beginning with: " };
    Error::concat(&[b"ERR unknown command '", quoted(argv.at(0), MAX_QUOTED_LEN), lead, &shown])
}
