//! One core's Lua: finds a script or a function, compiles it if this core has not, and runs it.

use std::rc::Rc;
use std::sync::Arc;

use slotwise_resp::Reply;

use crate::library::Entry;
use crate::machine::{Callee, Machine};
use crate::program::Lease;
use crate::sandbox::Purpose;
use crate::{Catalog, Directory, Failure, Host, Invocation, Library, Profile, Sha, header};

pub struct Vm {
    catalog: Arc<Catalog>,
    directory: Directory,
    scripts: Option<Machine>,
    functions: Option<Machine>,
    /// How much memory one run may add to its Lua state.
    pub memory_limit: usize,
}

/// A script or function that a [`Vm`] has found, for it to run next.
pub struct Runnable {
    pub profile: Profile,
    target: Target,
}

enum Target {
    Script { sha: Sha, slot: i32 },
    Function(Rc<Entry>),
}

impl Runnable {
    /// The digest of a script, or the name of a function.
    pub fn name(&self) -> &[u8] {
        match &self.target {
            Target::Script { sha, .. } => sha.as_bytes(),
            Target::Function(entry) => entry.function.name.as_bytes(),
        }
    }
}

impl Vm {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        let directory = Directory::new(catalog.clone());
        Self { catalog, directory, scripts: None, functions: None, memory_limit: usize::MAX }
    }

    /// Frees the Lua states that a flush has made useless.
    pub fn tidy(&mut self) {
        self.directory.clear();
        for machine in [&mut self.scripts, &mut self.functions] {
            machine.take_if(|machine| machine.is_abandoned(&self.catalog));
        }
    }

    /// Finds a script for EVALSHA.
    pub fn script(&mut self, sha: Sha) -> Result<Option<Runnable>, Failure> {
        let machine = Machine::current(&mut self.scripts, &self.catalog, Purpose::Scripts);
        if let Some((program, slot)) = machine.compiled(&sha) {
            self.catalog.touch(program);
            let profile = self.catalog.profile(program, program.flags);
            return Ok(Some(Runnable { profile, target: Target::Script { sha, slot } }));
        }
        let Some(program) = self.catalog.script(&sha) else { return Ok(None) };
        self.catalog.touch(&program);
        let slot = machine.compile_script(&program, self.memory_limit, || program.clone())?;
        let profile = self.catalog.profile(&program, program.flags);
        Ok(Some(Runnable { profile, target: Target::Script { sha, slot } }))
    }

    /// Finds a script for EVAL, and adds it to the catalog if it is new.
    pub fn source(&mut self, source: &[u8]) -> Result<Runnable, Failure> {
        let sha = Sha::of(source);
        self.script(sha)?.map_or_else(|| self.add_script(sha, source, false), Ok)
    }

    /// Adds a script that stays until a flush.
    pub fn load_script(&mut self, source: &[u8]) -> Result<Sha, Failure> {
        let sha = Sha::of(source);
        if !self.catalog.pin_script(&sha) {
            self.add_script(sha, source, true)?;
        }
        Ok(sha)
    }

    fn add_script(&mut self, sha: Sha, source: &[u8], pinned: bool) -> Result<Runnable, Failure> {
        let flags = header::script_flags(source)?;
        let lease = Lease::new(sha, source, Purpose::Scripts, flags);
        let machine = Machine::current(&mut self.scripts, &self.catalog, Purpose::Scripts);
        let program = Arc::clone(&lease);
        let publish = || self.catalog.add_script(lease, pinned);
        let slot = machine.compile_script(&program, self.memory_limit, publish)?;
        Ok(Runnable {
            profile: Profile::of_new_script(flags),
            target: Target::Script { sha, slot },
        })
    }

    pub fn function(&mut self, name: &[u8]) -> Option<Runnable> {
        let entry = self.directory.entry(name)?;
        let profile = self.catalog.profile(&entry.program, Some(entry.function.flags));
        Some(Runnable { profile, target: Target::Function(entry) })
    }

    /// Runs a library's source to learn its functions. [`Catalog::install`] publishes the result.
    /// Unless `replace` is set, its name must be new.
    pub fn load_library(
        &mut self,
        source: &[u8],
        replace: bool,
        host: &mut dyn Host,
    ) -> Result<Library, Failure> {
        let name = header::library_name(source)?;
        if !replace && self.catalog.has_library(&name) {
            return Err(Failure::new(&format!("Library '{name}' already exists")));
        }
        let program = Lease::new(Sha::of(source), source, Purpose::Functions, None);
        let machine = Machine::current(&mut self.functions, &self.catalog, Purpose::Functions);
        let (functions, _) = machine.load_library(&program, self.memory_limit, host, false)?;
        if functions.is_empty() {
            return Err(Failure::new("No functions registered"));
        }
        Ok(Library { name, functions: functions.into_values().collect(), program })
    }

    /// Writes the result to `reply`, or writes nothing and fails. The caller sees to it that no
    /// two stateful functions run at once; the second would wait for the first.
    pub fn run(
        &mut self,
        runnable: &Runnable,
        invocation: Invocation<'_>,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let (name, limit) = (runnable.name(), self.memory_limit);
        let entry = match &runnable.target {
            Target::Script { slot, .. } => {
                let machine = self.scripts.as_mut().expect("the script was compiled here");
                return machine.run(Callee::Script(*slot), name, limit, invocation, reply);
            }
            Target::Function(entry) => entry,
        };
        let mut shared;
        let stateful = runnable.profile.stateful;
        let machine = if stateful {
            shared = self.catalog.stateful();
            &mut *shared
        } else {
            &mut self.functions
        };
        let machine = Machine::current(machine, &self.catalog, Purpose::Functions);
        let slot = match machine.compiled(&entry.program.sha) {
            Some((program, slot)) if Arc::ptr_eq(program, &entry.program) => slot,
            _ => machine.load_library(&entry.program, limit, invocation.host, true)?.1,
        };
        // What earlier calls have kept counts too, or a library could grow without end.
        let limit = if stateful { machine.headroom(limit) } else { limit };
        machine.run(Callee::Function(slot, entry.function.position), name, limit, invocation, reply)
    }
}
