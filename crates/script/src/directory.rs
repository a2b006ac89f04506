//! What one core knows about scripts and functions without running Lua, or taking a lock twice.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::library::Entry;
use crate::program::Program;
use crate::{Catalog, Flags, Sha, header};

/// A core forgets all the names it has looked up when there are this many.
const MAX_REMEMBERED: usize = 4096;

/// What the planner needs to know about a script or a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// `None` for a script with no `#!` line.
    pub flags: Option<Flags>,
    /// Whether it is sure to touch no keys but those it is given.
    pub keys_only: bool,
    /// Whether its library may keep state between calls. Only one such call can run at a time.
    pub stateful: bool,
}

pub struct Directory {
    catalog: Arc<Catalog>,
    /// A digest stands for one source for ever, so these never go stale.
    scripts: FxHashMap<Sha, Profile>,
    functions: FxHashMap<Box<[u8]>, Rc<Entry>>,
    edition: u64,
}

impl Directory {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, scripts: FxHashMap::default(), functions: FxHashMap::default(), edition: 0 }
    }

    /// The profile of a script that is in the catalog, or once was.
    pub fn script(&mut self, sha: &Sha) -> Option<Profile> {
        if let Some(&profile) = self.scripts.get(sha) {
            return Some(profile);
        }
        let program = self.catalog.script(sha)?;
        let profile = self.profile(&program, program.flags);
        if self.scripts.len() >= MAX_REMEMBERED {
            self.scripts.clear();
        }
        self.scripts.insert(*sha, profile);
        Some(profile)
    }

    /// The profile of a script given in full. One that is new may touch any key.
    pub fn source(&mut self, source: &[u8]) -> Profile {
        self.script(&Sha::of(source)).unwrap_or_else(|| Profile {
            flags: header::script_flags(source).ok().flatten(),
            ..Profile::default()
        })
    }

    pub fn function(&mut self, name: &[u8]) -> Option<Profile> {
        let entry = self.entry(name)?;
        Some(self.profile(&entry.program, Some(entry.function.flags)))
    }

    fn profile(&self, program: &Program, flags: Option<Flags>) -> Profile {
        let verdict = program.verdict(self.catalog.rules);
        Profile { flags, keys_only: verdict.keys_only, stateful: verdict.stateful }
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
