//! What one core knows about scripts and functions without running Lua, or taking a lock twice.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::library::Entry;
use crate::program::Program;
use crate::{Catalog, Flags, Sha, header};

/// A core forgets all the names it has looked up when there are this many.
const MAX_REMEMBERED: usize = 1024;

/// What the planner needs to know about a script or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// `None` for a script with no `#!` line.
    pub flags: Option<Flags>,
    /// Whether it is sure to touch no keys but those it is given.
    pub keys_only: bool,
    /// Whether each command that it calls needs only the keys that the call names.
    pub keyed_calls_only: bool,
    /// Whether running it may change what later calls find, apart from keys: it is a new script,
    /// or its library keeps state. Such calls need one order, whatever their keys.
    pub stateful: bool,
}

impl Profile {
    pub(crate) fn of_new_script(flags: Option<Flags>) -> Self {
        Self { flags, keys_only: false, keyed_calls_only: false, stateful: true }
    }
}

pub struct Directory {
    catalog: Arc<Catalog>,
    scripts: FxHashMap<Sha, Arc<Program>>,
    functions: FxHashMap<Box<[u8]>, Rc<Entry>>,
    edition: u64,
}

impl Directory {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, scripts: FxHashMap::default(), functions: FxHashMap::default(), edition: 0 }
    }

    /// Lets go of the sources that it has looked up.
    pub fn clear(&mut self) {
        self.scripts.clear();
        self.functions.clear();
    }

    pub fn script(&mut self, sha: &Sha) -> Option<Profile> {
        if let Some(program) = self.scripts.get(sha).filter(|program| !program.is_retired()) {
            return Some(self.catalog.profile(program, program.flags));
        }
        let program = self.catalog.script(sha)?;
        let profile = self.catalog.profile(&program, program.flags);
        if self.scripts.len() >= MAX_REMEMBERED {
            self.scripts.clear();
        }
        self.scripts.insert(*sha, program);
        Some(profile)
    }

    /// The profile of a script given in full.
    pub fn source(&mut self, source: &[u8]) -> Profile {
        let new = || Profile::of_new_script(header::script_flags(source).ok().flatten());
        self.script(&Sha::of(source)).unwrap_or_else(new)
    }

    pub fn function(&mut self, name: &[u8]) -> Option<Profile> {
        let entry = self.entry(name)?;
        Some(self.catalog.profile(&entry.program, Some(entry.function.flags)))
    }

    pub(crate) fn entry(&mut self, name: &[u8]) -> Option<Rc<Entry>> {
        let edition = self.catalog.edition();
        if edition != self.edition || self.functions.len() >= MAX_REMEMBERED {
            self.functions.clear();
            self.edition = edition;
        }
        if let Some(entry) = self.functions.get(name) {
            return Some(entry.clone());
        }
        let entry = Rc::new(self.catalog.function(name)?);
        self.functions.insert(name.into(), entry.clone());
        Some(entry)
    }
}
