//! How a command is declared.

mod flags;
mod growth;
mod keys;

pub use flags::{Category, Flags, Group, KeyFlags, shorthand};
pub use growth::Growth;
pub use keys::{FindKeys, FromArg, KeyFinder, KeySpec};
use slotwise_resp::Argv;
use slotwise_store::{ShardId, Slot};

use crate::{Args, Context, Result};

pub type Handler = fn(&mut Context<'_>, &mut Args<'_>) -> Result<()>;

/// The commands of one group, as a list for each file that declares some.
pub struct Family<H: 'static = Handler> {
    pub group: Group,
    pub commands: &'static [&'static [Command<H>]],
}

/// Which shards a command needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those of its keys.
    Keys,
    Shard(ShardId),
    Slot(Slot),
    All,
}

/// How the replies of a command's pieces become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Merge {
    /// Each is an array of one element.
    Array,
    /// Each is an integer.
    Sum,
    /// Each is OK.
    Ok,
}

#[derive(Clone, Copy, Debug)]
pub enum Route {
    Fixed(Scope),
    /// The scope depends on the arguments, which include the command's name.
    By(fn(Argv<'_>) -> Scope),
    /// The handler may be run once for each key, on that key's shard, with that key's arguments
    /// alone. Such a piece cannot fail.
    Split(Merge),
}

/// Everything about a command. `H` is the type of its handler.
#[derive(Clone, Copy, Debug)]
pub struct Command<H = Handler> {
    /// In lower case; `container|name` for a subcommand.
    pub name: &'static str,
    /// How many arguments it takes, counting its name; at least so many if negative.
    pub arity: i32,
    /// `None` for a container that needs a subcommand.
    pub handler: Option<H>,
    pub flags: Flags,
    pub key_specs: &'static [KeySpec],
    pub key_finder: Option<KeyFinder>,
    pub route: Route,
    pub growth: Growth,
    pub tips: &'static [&'static str],
    /// The ACL categories that its flags do not imply, if not just that of its group.
    pub categories: Option<Category>,
    /// Its group, if not that of its family.
    pub group: Option<Group>,
    /// The version of Redis that introduced it.
    pub since: &'static str,
    /// Its arguments, as in `key [NX | XX] [EX seconds] field value [field value ...]`.
    pub syntax: &'static str,
    pub summary: &'static str,
}

impl Command {
    pub const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        Self::declare(name, arity, Some(handler))
    }
}

impl<H: Copy> Command<H> {
    pub const fn declare(name: &'static str, arity: i32, handler: Option<H>) -> Self {
        Self {
            name,
            arity,
            handler,
            flags: Flags::empty(),
            key_specs: &[],
            key_finder: None,
            route: Route::Fixed(Scope::Keys),
            growth: Growth::Plain,
            tips: &[],
            categories: None,
            group: None,
            since: "",
            syntax: "",
            summary: "",
        }
    }

    /// A command that only has subcommands. HELP is made for it from their declarations.
    pub const fn container(name: &'static str) -> Self {
        Self::declare(name, -2, None).categories(&[])
    }

    pub const fn flags(mut self, flags: u32) -> Self {
        self.flags = self.flags.union(Flags::from_bits_retain(flags));
        self
    }

    /// Routing trusts these: a handler must touch no other key, unless its scope is wider.
    pub const fn keys(mut self, specs: &'static [KeySpec]) -> Self {
        self.key_specs = specs;
        let mut index = 0;
        while index < specs.len() {
            if !specs[index].is_fixed() {
                self.flags = self.flags.union(Flags::MOVABLEKEYS);
            }
            index += 1;
        }
        self
    }

    /// Finds the keys with a function, where the specs could miss one or mistake its flags.
    pub const fn find_keys_with(mut self, finder: KeyFinder) -> Self {
        self.key_finder = Some(finder);
        self
    }

    pub const fn route(mut self, route: Route) -> Self {
        self.route = route;
        self
    }

    pub const fn on_all_shards(self) -> Self {
        self.route(Route::Fixed(Scope::All))
    }

    pub const fn growth(mut self, growth: Growth) -> Self {
        self.growth = growth;
        self
    }

    pub const fn tips(mut self, tips: &'static [&'static str]) -> Self {
        self.tips = tips;
        self
    }

    pub const fn categories(mut self, categories: &[Category]) -> Self {
        let (mut all, mut index) = (Category::empty(), 0);
        while index < categories.len() {
            all = all.union(categories[index]);
            index += 1;
        }
        self.categories = Some(all);
        self
    }

    pub const fn group(mut self, group: Group) -> Self {
        self.group = Some(group);
        self
    }

    pub const fn docs(
        mut self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        (self.since, self.syntax, self.summary) = (since, syntax, summary);
        self
    }

    /// The same command with another kind of handler.
    pub fn map_handler<G: Copy>(self, wrap: impl FnOnce(H) -> G) -> Command<G> {
        let Self { name, arity, handler, flags, key_specs, key_finder, route, tips, .. } = self;
        let Self { growth, categories, group, since, syntax, summary, .. } = self;
        let declared =
            Command::declare(name, arity, handler.map(wrap)).docs(since, syntax, summary);
        Command { flags, key_specs, key_finder, route, growth, tips, categories, group, ..declared }
    }

    #[inline]
    pub fn accepts(&self, arguments: usize) -> bool {
        let arity = self.arity.unsigned_abs() as usize;
        arguments == arity || (self.arity < 0 && arguments > arity)
    }

    /// Which shards `argv` needs.
    #[inline]
    pub fn scope(&self, argv: Argv<'_>) -> Scope {
        match self.route {
            Route::Fixed(scope) => scope,
            Route::By(choose) => choose(argv),
            Route::Split(_) => Scope::Keys,
        }
    }

    /// Reports the index and flags of each key in `argv`, which starts with the command's name.
    /// Returns false if the arguments are such that some keys may have been missed.
    #[inline]
    pub fn find_keys(&self, argv: Argv<'_>, mut found: impl FnMut(usize, KeyFlags)) -> bool {
        if let Some(finder) = self.key_finder {
            finder(argv, &mut found);
            return true;
        }
        self.key_specs.iter().all(|spec| {
            spec.indices(argv).map(|keys| keys.for_each(|index| found(index, spec.flags))).is_some()
        })
    }
}
