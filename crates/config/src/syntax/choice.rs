//! Values picked from a list of words, in any letter case.

use super::{Parsed, Shown, Syntax, single};

pub struct YesNo;

impl Syntax for YesNo {
    type Value = bool;

    fn parse(&self, words: &[&[u8]]) -> Parsed<bool> {
        match single(words)?.to_ascii_lowercase().as_slice() {
            b"yes" => Ok(true),
            b"no" => Ok(false),
            _ => Err("argument must be 'yes' or 'no'".into()),
        }
    }

    fn show(&self, value: &bool) -> Shown {
        Shown::word(if *value { "yes" } else { "no" })
    }

    fn describe(&self) -> String {
        "yes, no".into()
    }
}

/// A member of a `OneOf`.
pub trait Choice: Copy + 'static {
    fn word(self) -> &'static str;
}

impl Choice for &'static str {
    fn word(self) -> &'static str {
        self
    }
}

pub struct OneOf<T: 'static>(pub &'static [T]);

impl<T: Choice> Syntax for OneOf<T> {
    type Value = T;

    fn parse(&self, words: &[&[u8]]) -> Parsed<T> {
        let word = single(words)?;
        let found = self.0.iter().find(|it| it.word().as_bytes().eq_ignore_ascii_case(word));
        let error = || format!("argument(s) must be one of the following: {}", self.describe());
        found.copied().ok_or_else(error)
    }

    fn show(&self, value: &T) -> Shown {
        Shown::word(value.word())
    }

    fn describe(&self) -> String {
        self.0.iter().map(|it| it.word()).collect::<Vec<_>>().join(", ")
    }
}

/// One or more words of the list.
pub struct SomeOf(pub &'static [&'static str]);

impl Syntax for SomeOf {
    type Value = Vec<&'static str>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        let words = if words.is_empty() { &[b"".as_slice()] } else { words };
        let picked = words.iter().map(|word| OneOf(self.0).parse(&[word]));
        let picked = picked.collect::<Parsed<Vec<_>>>()?;
        Ok(self.0.iter().copied().filter(|word| picked.contains(word)).collect())
    }

    fn show(&self, value: &Self::Value) -> Shown {
        Shown::list(value.iter().copied())
    }

    fn describe(&self) -> String {
        format!("any of {}", OneOf(self.0).describe())
    }
}

/// What a signal stands for.
pub struct ShutdownOptions;

impl ShutdownOptions {
    const WORDS: SomeOf = SomeOf(&["default", "save", "nosave", "now", "force"]);
}

impl Syntax for ShutdownOptions {
    type Value = Vec<&'static str>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        let options = Self::WORDS.parse(words)?;
        if options.contains(&"save") && options.contains(&"nosave") {
            return Err("shutdown options SAVE and NOSAVE can't be used simultaneously".into());
        }
        Ok(options)
    }

    fn show(&self, value: &Self::Value) -> Shown {
        Self::WORDS.show(value)
    }

    fn describe(&self) -> String {
        Self::WORDS.describe()
    }
}

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum $name { $($variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The word that selects it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl Choice for $name {
            fn word(self) -> &'static str {
                self.name()
            }
        }
    };
}

choices! {
    /// The least severe kind of line that is logged.
    LogLevel {
        Debug = "debug",
        Verbose = "verbose",
        Notice = "notice",
        Warning = "warning",
        Nothing = "nothing",
    }
}

choices! {
    /// Which keys go when memory is full.
    EvictionPolicy {
        VolatileLru = "volatile-lru",
        VolatileLfu = "volatile-lfu",
        VolatileRandom = "volatile-random",
        VolatileTtl = "volatile-ttl",
        VolatileLrm = "volatile-lrm",
        AllKeysLru = "allkeys-lru",
        AllKeysLfu = "allkeys-lfu",
        AllKeysRandom = "allkeys-random",
        AllKeysLrm = "allkeys-lrm",
        AllKeysAdaptive = "allkeys-adaptive",
        NoEviction = "noeviction",
    }
}

/// What an eviction policy judges keys by, and so what is recorded of their use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    Recency,
    Random,
    Deadline,
    Modification,
    Frequency,
    Adaptive,
}

impl Ranking {
    /// Whether keys have a counter of uses in the place of an idle time.
    pub fn counts_uses(self) -> bool {
        matches!(self, Self::Frequency | Self::Adaptive)
    }
}

impl EvictionPolicy {
    /// Whether it spares keys that have no deadline.
    #[inline]
    pub fn is_volatile(self) -> bool {
        (Self::VolatileLru..=Self::VolatileLrm).contains(&self)
    }

    pub fn ranking(self) -> Ranking {
        match self {
            Self::VolatileLru | Self::AllKeysLru | Self::NoEviction => Ranking::Recency,
            Self::VolatileLfu | Self::AllKeysLfu => Ranking::Frequency,
            Self::VolatileRandom | Self::AllKeysRandom => Ranking::Random,
            Self::VolatileTtl => Ranking::Deadline,
            Self::VolatileLrm | Self::AllKeysLrm => Ranking::Modification,
            Self::AllKeysAdaptive => Ranking::Adaptive,
        }
    }
}

choices! {
    /// Whether the process is a node of a cluster, or each of its cores is.
    ClusterMode {
        No = "no",
        Yes = "yes",
        Cores = "cores",
    }
}

choices! {
    /// How clients are told where a node is.
    EndpointType {
        Ip = "ip",
        Hostname = "hostname",
        Unknown = "unknown-endpoint",
    }
}

choices! {
    /// When the AOF is synced.
    Fsync {
        EverySecond = "everysec",
        Always = "always",
        No = "no",
    }
}

choices! {
    /// Who may use a dangerous feature.
    Access {
        No = "no",
        Yes = "yes",
        Local = "local",
    }
}

impl Access {
    /// `is_local`: the client is on loopback or a Unix socket.
    pub fn allows(self, is_local: bool) -> bool {
        self == Self::Yes || (self == Self::Local && is_local)
    }
}
