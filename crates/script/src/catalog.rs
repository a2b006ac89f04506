//! The scripts and libraries of the whole process. Cores come here only for what they have not
//! seen yet: a script that a core has compiled runs without a lock or a shared write.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::cache::Cache;
use crate::library::{Entry, Libraries};
use crate::libs::random::Generator;
use crate::machine::Machine;
use crate::program::{Lease, Program};
use crate::sandbox::Purpose;
use crate::{Failure, Flags, KeyRules, Library, Profile, Sha, header};

/// What to do about the libraries that are there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collision {
    /// Keep them, and fail if one has the name of a new one.
    Refuse,
    /// Drop those that have the name of a new one.
    Replace,
    /// Drop them all.
    Flush,
}

/// Figures for INFO and FUNCTION STATS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub scripts: usize,
    pub evicted_scripts: u64,
    pub libraries: usize,
    pub functions: usize,
    pub script_source_bytes: usize,
    pub library_source_bytes: usize,
    /// What the Lua states of all cores have allocated.
    pub script_vm_bytes: usize,
    pub function_vm_bytes: usize,
}

/// The memory of one Lua state, on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub(crate) struct Gauge(pub AtomicUsize);

/// The Lua states that serve one purpose, which a flush abandons together.
#[derive(Default)]
pub(crate) struct Fleet {
    generation: AtomicU64,
    gauges: Mutex<Vec<Arc<Gauge>>>,
}

impl Fleet {
    pub fn generation(&self) -> u64 {
        self.generation.load(Acquire)
    }

    pub fn enlist(&self) -> Arc<Gauge> {
        lock(&self.gauges).push_mut(Arc::default()).clone()
    }

    fn abandon(&self) {
        lock(&self.gauges).clear();
        self.generation.fetch_add(1, Release);
    }

    fn bytes(&self) -> usize {
        lock(&self.gauges).iter().map(|gauge| gauge.0.load(Relaxed)).sum()
    }
}

pub struct Catalog {
    rules: KeyRules,
    pub(crate) generator: Arc<Generator>,
    cache: Mutex<Cache>,
    /// Moves only when a script is added, which is all that eviction needs to tell apart.
    clock: AtomicU64,
    libraries: Mutex<Libraries>,
    /// Changes with the set of libraries.
    edition: AtomicU64,
    /// Runs the libraries that keep state between calls, which must exist only once.
    stateful: Mutex<Option<Machine>>,
    fleets: [Fleet; 2],
}

/// A panic ends the process, so no lock is ever poisoned.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a thread panicked")
}

impl Catalog {
    pub fn new(rules: KeyRules) -> Self {
        Self {
            rules,
            generator: Arc::default(),
            cache: Mutex::default(),
            clock: AtomicU64::new(0),
            libraries: Mutex::default(),
            edition: AtomicU64::new(0),
            stateful: Mutex::default(),
            fleets: Default::default(),
        }
    }

    pub fn has_script(&self, sha: &Sha) -> bool {
        lock(&self.cache).get(sha).is_some()
    }

    pub fn flush_scripts(&self) {
        lock(&self.cache).clear();
        self.fleet(Purpose::Scripts).abandon();
    }

    /// Adds all of `libraries`, or none.
    pub fn install(&self, libraries: Vec<Library>, collision: Collision) -> Result<(), Failure> {
        lock(&self.libraries).install(libraries, collision)?;
        self.libraries_changed();
        Ok(())
    }

    /// No function may be running. The state of a library that is gone would otherwise count
    /// against the memory of those that stay.
    fn libraries_changed(&self) {
        self.stateful().iter_mut().for_each(Machine::note_retirement);
        self.edition.fetch_add(1, Release);
    }

    pub(crate) fn has_library(&self, name: &str) -> bool {
        lock(&self.libraries).by_name.contains_key(name)
    }

    /// The name of the library that has just this source, if one does.
    pub fn library_with_source(&self, source: &[u8]) -> Option<String> {
        let name = header::library_name(source).ok()?;
        (lock(&self.libraries).by_name.get(&name)?.source() == source).then_some(name)
    }

    pub fn delete_library(&self, name: &[u8]) -> bool {
        let deleted = str::from_utf8(name).is_ok_and(|name| lock(&self.libraries).remove(name));
        self.libraries_changed();
        deleted
    }

    /// No function may be running.
    pub fn flush_libraries(&self) {
        *lock(&self.libraries) = Libraries::default();
        *self.stateful() = None;
        self.edition.fetch_add(1, Release);
        self.fleet(Purpose::Functions).abandon();
    }

    /// Visits the libraries in the order of their names.
    pub fn for_each_library(&self, visit: impl FnMut(&Library)) {
        lock(&self.libraries).by_name.values().for_each(visit);
    }

    pub fn usage(&self) -> Usage {
        let (cache, libraries) = (lock(&self.cache), lock(&self.libraries));
        Usage {
            scripts: cache.len(),
            evicted_scripts: cache.evicted,
            libraries: libraries.by_name.len(),
            functions: libraries.function_count(),
            script_source_bytes: cache.bytes,
            library_source_bytes: libraries.bytes,
            script_vm_bytes: self.fleet(Purpose::Scripts).bytes(),
            function_vm_bytes: self.fleet(Purpose::Functions).bytes(),
        }
    }

    pub fn reset_statistics(&self) {
        lock(&self.cache).evicted = 0;
    }

    pub(crate) fn script(&self, sha: &Sha) -> Option<Arc<Program>> {
        lock(&self.cache).get(sha).cloned()
    }

    pub(crate) fn add_script(&self, script: Lease, pinned: bool) -> Arc<Program> {
        let mut cache = lock(&self.cache);
        self.clock.fetch_add(1, Relaxed);
        let program = cache.insert(script);
        self.touch(&program);
        if pinned {
            cache.pin(&program.sha);
        }
        cache.evict();
        self.clock.fetch_add(1, Relaxed);
        program
    }

    /// Keeps a script from eviction, if it is there.
    pub(crate) fn pin_script(&self, sha: &Sha) -> bool {
        let mut cache = lock(&self.cache);
        cache.pin(sha);
        cache.get(sha).is_some()
    }

    pub(crate) fn touch(&self, script: &Program) {
        let now = self.clock.load(Relaxed);
        if script.last_used.load(Relaxed) != now {
            script.last_used.store(now, Relaxed);
        }
    }

    pub(crate) fn profile(&self, program: &Program, flags: Option<Flags>) -> Profile {
        let verdict = program.verdict(self.rules);
        Profile {
            flags,
            keys_only: verdict.keys_only,
            keyed_calls_only: verdict.keyed_calls_only,
            stateful: verdict.stateful,
        }
    }

    pub(crate) fn edition(&self) -> u64 {
        self.edition.load(Acquire)
    }

    pub(crate) fn function(&self, name: &[u8]) -> Option<Entry> {
        lock(&self.libraries).find(name)
    }

    pub(crate) fn stateful(&self) -> MutexGuard<'_, Option<Machine>> {
        lock(&self.stateful)
    }

    pub(crate) fn fleet(&self, purpose: Purpose) -> &Fleet {
        &self.fleets[purpose as usize]
    }
}
