//! What a declared setting is, and the macro that turns rows into `Settings` and its table.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use crate::syntax::{Parsed, Shown, Syntax, WRONG_COUNT};
use crate::table::{SECTIONS, Settings};

/// What the server does with a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Works,
    /// Accepted and reported back, with a notice that gives this reason.
    NoEffect(&'static str),
    /// Ignoring it would risk data or access, so any value but the default is an error.
    Refused(&'static str),
}

/// When a setting may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mutability {
    /// Also by CONFIG SET.
    Live,
    /// At start only.
    Fixed,
    /// As `enable-protected-configs` says, since a client that can change it can write anywhere.
    Protected,
}

/// Settings that the manual lists together.
pub struct Section {
    pub title: &'static str,
    pub settings: &'static [Setting],
}

/// One row of the table.
pub struct Setting {
    pub name: &'static str,
    /// Older names, which work everywhere that the name does.
    pub aliases: &'static [&'static str],
    /// The default, as CONFIG SET would take it.
    pub default: &'static str,
    pub mutability: Mutability,
    pub class: Class,
    pub about: &'static str,
    pub(crate) takes_list: fn() -> bool,
    pub(crate) is_secret: fn() -> bool,
    pub(crate) describe: fn() -> String,
    pub(crate) write: fn(&mut Settings, &[&[u8]]) -> Parsed<()>,
    pub(crate) read: fn(&Settings) -> Shown,
}

/// A line for the log: settings were given that change nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub names: Vec<&'static str>,
    pub reason: &'static str,
}

impl Notice {
    /// Keeps one notice for each reason, since a stock redis.conf names dozens of such settings.
    pub(crate) fn add(notices: &mut Vec<Self>, name: &'static str, reason: &'static str) {
        match notices.iter_mut().find(|notice| notice.reason == reason) {
            Some(notice) if notice.names.contains(&name) => {}
            Some(notice) => notice.names.push(name),
            None => notices.push(Self { names: vec![name], reason }),
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.names.len() == 1 { "has" } else { "have" };
        write!(f, "{} {verb} no effect: {}", self.names.join(", "), self.reason)
    }
}

impl Setting {
    pub fn all() -> impl Iterator<Item = &'static Setting> {
        SECTIONS.iter().flat_map(|section| section.settings)
    }

    /// Looks up a name or an alias, in any letter case.
    pub fn find(name: &[u8]) -> Option<&'static Setting> {
        Self::all().find(|row| row.names().any(|known| known.as_bytes().eq_ignore_ascii_case(name)))
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    /// The values that it takes, in a few words.
    pub fn values(&self) -> String {
        (self.describe)()
    }

    /// The value, as CONFIG GET gives it.
    pub fn text(&self, settings: &Settings) -> Vec<u8> {
        (self.read)(settings).text
    }

    pub(crate) fn is_default(&self, settings: &Settings) -> bool {
        (self.read)(settings) == (self.read)(&DEFAULTS)
    }

    /// Whether its value must stay out of logs, the slow log and MONITOR.
    pub fn is_secret(&self) -> bool {
        (self.is_secret)()
    }

    /// Stores a value, whatever the class; `admit` must follow. A list may come as one word.
    pub(crate) fn store(&self, settings: &mut Settings, words: &[impl AsRef<[u8]>]) -> Parsed<()> {
        let words: Vec<&[u8]> = words.iter().map(AsRef::as_ref).collect();
        match words[..] {
            [] => Err(WRONG_COUNT.into()),
            [list] if (self.takes_list)() => (self.write)(settings, &split_list(list)),
            _ => (self.write)(settings, &words),
        }
    }

    /// Whether its lines add to each other until an empty one, rather than the last one winning.
    pub(crate) fn adds_up(&self) -> bool {
        self.name == "save"
    }

    /// Stores a line or a flag. Only the first takes the place of the default.
    pub(crate) fn store_line(
        &self,
        settings: &mut Settings,
        words: &[Vec<u8>],
        is_first: bool,
    ) -> Parsed<()> {
        let earlier = if self.adds_up() && !is_first { settings.save.clone() } else { Vec::new() };
        self.store(settings, words)?;
        if !settings.save.is_empty() {
            settings.save.splice(..0, earlier);
        }
        Ok(())
    }

    /// Does what the class asks for, once the last value given has been stored.
    pub(crate) fn admit(&self, settings: &Settings, notices: &mut Vec<Notice>) -> Parsed<()> {
        match self.class {
            Class::Refused(reason) if !self.is_default(settings) => {
                return Err(format!("only \"{}\" is accepted, because {reason}", self.default));
            }
            Class::NoEffect(reason) => Notice::add(notices, self.name, reason),
            Class::Works | Class::Refused(_) => {}
        }
        Ok(())
    }
}

fn split_list(list: &[u8]) -> Vec<&[u8]> {
    list.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect()
}

/// Parses the default of a row.
pub(crate) fn initial<S: Syntax>(syntax: &S, default: &'static str) -> S::Value {
    let text = default.as_bytes();
    let words = if S::TAKES_LIST { split_list(text) } else { vec![text] };
    syntax.parse(&words).expect("a declared default is valid")
}

static DEFAULTS: LazyLock<Settings> = LazyLock::new(Settings::declared_defaults);

impl Default for Settings {
    fn default() -> Self {
        DEFAULTS.clone()
    }
}

/// What `Settings` holds for this crate alone. Its field is public only so that other crates can
/// write `Settings { port, ..Settings::default() }`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// The values given to settings that have no field, kept to be reported back.
    pub(crate) fieldless: BTreeMap<&'static str, Shown>,
    /// The values that included files gave, which a rewritten file may have to override.
    pub(crate) included: BTreeMap<&'static str, Shown>,
    pub(crate) users: crate::UserLines,
    pub(crate) renames: Vec<crate::Rename>,
}

/// Declares `Settings` and `SECTIONS`. A row is
/// `"name" | "alias" => field: Type, syntax, "default", mutability, class, "description";`
/// where the aliases are optional, and so is the field unless the class is `Works`.
macro_rules! settings {
    ($($title:literal { $(
        $name:literal $(| $alias:literal)* $(=> $field:ident: $type:ty)?,
        $syntax:expr, $default:literal, $mutability:ident, $class:expr, $about:literal;
    )* })*) => {
        /// The value of every setting. The defaults are Redis's, but for `bind`.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $($($(#[doc = $about] pub $field: $type,)?)*)*
            #[doc(hidden)]
            pub ledger: $crate::setting::Ledger,
        }

        impl Settings {
            pub(crate) fn declared_defaults() -> Self {
                Self {
                    $($($($field: $crate::setting::initial(&$syntax, $default),)?)*)*
                    ledger: Default::default(),
                }
            }
        }

        /// Every setting, in the manual's order.
        pub static SECTIONS: &[$crate::Section] = &[$($crate::Section {
            title: $title,
            settings: &[$($crate::Setting {
                name: $name,
                aliases: &[$($alias),*],
                default: $default,
                mutability: $crate::Mutability::$mutability,
                class: $class,
                about: $about,
                takes_list: || $syntax.takes_list(),
                is_secret: || $syntax.is_secret(),
                describe: || $syntax.describe(),
                write: settings!(@write $name, $syntax $(, $field)?),
                read: settings!(@read $name, $syntax, $default $(, $field)?),
            },)*],
        },)*];
    };
    (@write $name:literal, $syntax:expr, $field:ident) => {
        |settings, words| $syntax.update(&mut settings.$field, words)
    };
    (@write $name:literal, $syntax:expr) => {
        |settings, words| {
            settings.ledger.fieldless.insert($name, $syntax.show(&$syntax.parse(words)?));
            Ok(())
        }
    };
    (@read $name:literal, $syntax:expr, $default:literal, $field:ident) => {
        |settings| $syntax.show(&settings.$field)
    };
    (@read $name:literal, $syntax:expr, $default:literal) => {
        |settings| match settings.ledger.fieldless.get($name) {
            Some(shown) => shown.clone(),
            None => $syntax.show(&$crate::setting::initial(&$syntax, $default)),
        }
    };
}
pub(crate) use settings;
