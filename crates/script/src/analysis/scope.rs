//! The walk's state: the variables in scope, what each may hold, and the findings so far.
//!
//! A variable has one [`Kind`] for its whole life, so the order in which code runs does not
//! matter. Globals cannot change, so a name that no local hides means what the sandbox says.

use std::collections::HashSet;

use full_moon::tokenizer::{TokenReference, TokenType};

use super::KeyRules;
use crate::sandbox::Purpose;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// One of the given keys, or nil.
    Key,
    /// The table of the given keys.
    KeyTable,
    /// The `redis` table.
    Api,
    /// `redis.call` or `redis.pcall`.
    Call,
    /// `redis.register_function`.
    Register,
    /// Any other field of `redis`.
    ApiField,
    /// `ipairs` or `pairs`.
    Iterate,
    Unpack,
    /// A literal or a function, which cannot be changed.
    Constant,
    Other,
}

impl Kind {
    /// Whether code that the walk does not follow could reach other keys through such a value.
    fn is_sensitive(self) -> bool {
        matches!(self, Self::KeyTable | Self::Api | Self::Call)
    }
}

/// Where a local is declared, as an offset in the source.
pub(super) type Site = usize;

pub(super) struct Local<'a> {
    name: &'a str,
    kind: Kind,
    site: Site,
    /// Whether it is declared outside all functions, and so outlives a call of one.
    lasting: bool,
}

pub(super) struct Walker<'a> {
    pub rules: KeyRules,
    pub purpose: Purpose,
    pub locals: Vec<Local<'a>>,
    /// How many functions enclose the current point.
    pub function_depth: usize,
    /// The named functions that only FCALL calls, so that their first parameter is its keys.
    pub callbacks: HashSet<Site>,
    /// The locals given to `redis.register_function`, and those used in any other way.
    pub registered: HashSet<Site>,
    pub mentioned: HashSet<Site>,
    pub keys_only: bool,
    /// Whether a call breaks the rules only by naming a key that may not have been given.
    pub makes_up_keys: bool,
    pub stateful: bool,
}

pub(super) fn name_of(token: &TokenReference) -> &str {
    match token.token_type() {
        TokenType::Identifier { identifier } => identifier,
        _ => "",
    }
}

pub(super) fn site_of(token: &TokenReference) -> Site {
    token.start_position().bytes()
}

impl<'a> Walker<'a> {
    pub fn new(purpose: Purpose, rules: KeyRules, callbacks: HashSet<Site>) -> Self {
        Self {
            rules,
            purpose,
            locals: Vec::new(),
            function_depth: 0,
            callbacks,
            registered: HashSet::new(),
            mentioned: HashSet::new(),
            keys_only: true,
            makes_up_keys: false,
            stateful: false,
        }
    }

    pub fn declare(&mut self, name: &'a TokenReference, kind: Kind) {
        self.declare_at(name_of(name), site_of(name), kind);
    }

    pub fn declare_at(&mut self, name: &'a str, site: Site, kind: Kind) {
        self.locals.push(Local { name, kind, site, lasting: self.function_depth == 0 });
    }

    fn find(&self, name: &TokenReference) -> Option<&Local<'a>> {
        self.locals.iter().rfind(|local| local.name == name_of(name))
    }

    /// Notes that a local is registered as a callback, if `name` is one.
    pub fn register(&mut self, name: &TokenReference) -> bool {
        let local = self.find(name).filter(|local| local.kind == Kind::Constant);
        local.map(|local| local.site).is_some_and(|site| {
            self.registered.insert(site);
            true
        })
    }

    pub fn read(&mut self, name: &TokenReference) -> Kind {
        if let Some(&Local { kind, site, lasting, .. }) = self.find(name) {
            self.mentioned.insert(site);
            self.stateful |= lasting && self.function_depth > 0 && kind == Kind::Other;
            return kind;
        }
        match name_of(name) {
            "KEYS" if self.purpose == Purpose::Scripts => Kind::KeyTable,
            "redis" => Kind::Api,
            "ipairs" | "pairs" => Kind::Iterate,
            "unpack" => Kind::Unpack,
            // These reach the globals, or run code, without a name that the walk could see.
            "_G" | "load" | "loadstring" => {
                self.keys_only = false;
                Kind::Other
            }
            _ => Kind::Other,
        }
    }

    pub fn assign(&mut self, name: &TokenReference, value: Kind) {
        // An assignment to a global fails.
        let Some(&Local { kind, site, lasting, .. }) = self.find(name) else { return };
        self.mentioned.insert(site);
        self.stateful |= lasting;
        if kind != value {
            self.keys_only &= matches!(kind, Kind::Other | Kind::Constant | Kind::ApiField);
            self.escape(value);
        }
    }

    /// Notes that a value goes where the walk cannot follow it.
    pub fn escape(&mut self, kind: Kind) {
        self.keys_only &= !kind.is_sensitive();
    }
}
