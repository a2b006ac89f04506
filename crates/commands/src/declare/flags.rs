//! The flags, groups and ACL categories of commands, under Redis's names and in its order.

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u32 {
        const WRITE = 1 << 0;
        const READONLY = 1 << 1;
        const DENYOOM = 1 << 2;
        const ADMIN = 1 << 3;
        const PUBSUB = 1 << 4;
        const NOSCRIPT = 1 << 5;
        const BLOCKING = 1 << 6;
        const LOADING = 1 << 7;
        const STALE = 1 << 8;
        const SKIP_MONITOR = 1 << 9;
        const SKIP_SLOWLOG = 1 << 10;
        const ASKING = 1 << 11;
        const FAST = 1 << 12;
        const NO_AUTH = 1 << 13;
        const NO_MANDATORY_KEYS = 1 << 14;
        const NO_ASYNC_LOADING = 1 << 15;
        const NO_MULTI = 1 << 16;
        /// Follows from the key specs.
        const MOVABLEKEYS = 1 << 17;
        const ALLOW_BUSY = 1 << 18;
        /// Held back by CLIENT PAUSE WRITE, though no write. COMMAND does not show it.
        const MAY_REPLICATE = 1 << 19;
        /// Only for those whom `enable-debug-command` allows. COMMAND does not show it.
        const PROTECTED = 1 << 20;
        /// Its client may wait as a blocked one does, though for no key. COMMAND does not show it.
        const MAY_WAIT = 1 << 21;
        /// On a core's own port it covers that core's keys alone. COMMAND does not show it.
        const PER_NODE = 1 << 22;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct KeyFlags: u16 {
        const RO = 1 << 0;
        const RW = 1 << 1;
        const OW = 1 << 2;
        const RM = 1 << 3;
        const ACCESS = 1 << 4;
        const UPDATE = 1 << 5;
        const INSERT = 1 << 6;
        const DELETE = 1 << 7;
        const NOT_KEY = 1 << 8;
        const INCOMPLETE = 1 << 9;
        const VARIABLE_FLAGS = 1 << 10;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Category: u32 {
        const KEYSPACE = 1 << 0;
        const READ = 1 << 1;
        const WRITE = 1 << 2;
        const SET = 1 << 3;
        const SORTEDSET = 1 << 4;
        const LIST = 1 << 5;
        const HASH = 1 << 6;
        const STRING = 1 << 7;
        const BITMAP = 1 << 8;
        const HYPERLOGLOG = 1 << 9;
        const GEO = 1 << 10;
        const STREAM = 1 << 11;
        const PUBSUB = 1 << 12;
        const ADMIN = 1 << 13;
        const FAST = 1 << 14;
        const SLOW = 1 << 15;
        const BLOCKING = 1 << 16;
        const DANGEROUS = 1 << 17;
        const CONNECTION = 1 << 18;
        const TRANSACTION = 1 << 19;
        const SCRIPTING = 1 << 20;
        const BLOOM = 1 << 21;
        const CMS = 1 << 22;
    }
}

/// A group of COMMAND DOCS, with the ACL category that its commands have unless they name others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: &'static str,
    pub category: Category,
}

impl Group {
    pub const BITMAP: Self = Self::new("bitmap", Category::BITMAP);
    pub const BLOOM: Self = Self::new("bf", Category::BLOOM);
    pub const CLUSTER: Self = Self::new("cluster", Category::empty());
    pub const CMS: Self = Self::new("cms", Category::CMS);
    pub const CONNECTION: Self = Self::new("connection", Category::CONNECTION);
    pub const GENERIC: Self = Self::new("generic", Category::KEYSPACE);
    pub const GEO: Self = Self::new("geo", Category::GEO);
    pub const HASH: Self = Self::new("hash", Category::HASH);
    pub const HYPERLOGLOG: Self = Self::new("hyperloglog", Category::HYPERLOGLOG);
    pub const LIST: Self = Self::new("list", Category::LIST);
    pub const PUBSUB: Self = Self::new("pubsub", Category::empty());
    pub const SCRIPTING: Self = Self::new("scripting", Category::SCRIPTING);
    pub const SERVER: Self = Self::new("server", Category::empty());
    pub const SET: Self = Self::new("set", Category::SET);
    pub const SORTED_SET: Self = Self::new("sorted-set", Category::SORTEDSET);
    pub const STREAM: Self = Self::new("stream", Category::STREAM);
    pub const STRING: Self = Self::new("string", Category::STRING);
    pub const TRANSACTIONS: Self = Self::new("transactions", Category::TRANSACTION);

    const fn new(name: &'static str, category: Category) -> Self {
        Self { name, category }
    }
}

/// The flags as plain bits, which `|` can join in a constant.
pub mod shorthand {
    macro_rules! bits {
        ($type:ident as $bits:ty: $($name:ident)*) => {
            $(pub const $name: $bits = super::$type::$name.bits();)*
        };
    }

    bits!(Flags as u32: WRITE READONLY DENYOOM ADMIN PUBSUB NOSCRIPT BLOCKING LOADING STALE
        SKIP_MONITOR SKIP_SLOWLOG ASKING FAST NO_AUTH NO_MANDATORY_KEYS NO_ASYNC_LOADING NO_MULTI
        ALLOW_BUSY MAY_REPLICATE PROTECTED MAY_WAIT PER_NODE);
    bits!(KeyFlags as u16: RO RW OW RM ACCESS UPDATE INSERT DELETE NOT_KEY INCOMPLETE
        VARIABLE_FLAGS);
}
