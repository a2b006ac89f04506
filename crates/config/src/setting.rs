//! What a declared setting is, and the macro that turns rows into `Settings` and its table.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use crate::syntax::{Parsed, Shown, Syntax};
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
    /// At start only, because a client that could change it could write files anywhere.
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
    pub(crate) describe: fn() -> String,
    pub(crate) write: fn(&mut Settings, &[&[u8]]) -> Parsed<()>,
    pub(crate) read: fn(&Settings) -> Shown,
}

/// A line for the log: a setting was given a value, which changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    pub setting: &'static str,
    pub reason: &'static str,
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "The setting '{}' has no effect: {}", self.setting, self.reason)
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

    /// Stores a value. After an error `settings` may hold a refused value and must be dropped.
    pub fn assign(&self, settings: &mut Settings, words: &[&[u8]]) -> Parsed<Option<Notice>> {
        match words {
            [list] if (self.takes_list)() => (self.write)(settings, &split_list(list)),
            _ => (self.write)(settings, words),
        }?;
        match self.class {
            Class::Works => Ok(None),
            _ if self.is_default(settings) => Ok(None),
            Class::NoEffect(reason) => Ok(Some(Notice { setting: self.name, reason })),
            Class::Refused(reason) => {
                Err(format!("{reason}, so only the value \"{}\" is accepted", self.default))
            }
        }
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

/// The values given to settings that have no field, kept only to be reported back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inert(pub(crate) BTreeMap<&'static str, Shown>);

/// Declares `Settings` and `SECTIONS`. A row is
/// `"name" | "alias" => field: Type, syntax, "default", mutability, class, "description";`
/// where the aliases are optional, and so is the field unless the class is `Works`.
macro_rules! settings {
    ($($title:literal { $(
        $name:literal $(| $alias:literal)* $(=> $field:ident: $type:ty)?,
        $syntax:expr, $default:literal, $mutability:ident, $class:expr, $about:literal;
    )* })*) => {
        /// The value of every setting. The defaults are Redis's, but for `bind` and `save`.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $($($(#[doc = $about] pub $field: $type,)?)*)*
            #[doc(hidden)]
            pub inert: $crate::setting::Inert,
        }

        impl Settings {
            pub(crate) fn declared_defaults() -> Self {
                Self {
                    $($($($field: $crate::setting::initial(&$syntax, $default),)?)*)*
                    inert: Default::default(),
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
            settings.inert.0.insert($name, $syntax.show(&$syntax.parse(words)?));
            Ok(())
        }
    };
    (@read $name:literal, $syntax:expr, $default:literal, $field:ident) => {
        |settings| $syntax.show(&settings.$field)
    };
    (@read $name:literal, $syntax:expr, $default:literal) => {
        |settings| match settings.inert.0.get($name) {
            Some(shown) => shown.clone(),
            None => $syntax.show(&$crate::setting::initial(&$syntax, $default)),
        }
    };
}
pub(crate) use settings;
