//! One sandboxed Lua state, with the programs compiled in it.
//!
//! A run leaves nothing behind that the next could notice, apart from a library's own variables.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;
use slotwise_resp::{Argv, Protocol, Reply};

use crate::catalog::Gauge;
use crate::convert::{read_error, write_value};
use crate::library::Functions;
use crate::lua::{self, Error, Lua, OUT_OF_MEMORY, State};
use crate::program::Program;
use crate::sandbox::{self, Purpose, slot};
use crate::{Catalog, Failure, Host, Sha, libs};

/// After a run that grew the state by this much, its garbage is collected at once: an idle core
/// would keep it for ever.
const COLLECT_AFTER_BYTES: usize = 8 << 20;
/// Freeing takes time for each library that stays, so it waits for one change to so many of them.
const LIBRARIES_PER_CHANGE: usize = 16;
/// It does not wait once retired libraries could be holding one part in so many of the limit.
const LIMIT_PARTS: usize = 16;

/// One call of a script or a function.
pub struct Invocation<'a> {
    pub keys: Argv<'a>,
    pub arguments: Argv<'a>,
    pub host: &'a mut dyn Host,
}

/// The registry slot of a script; or of a library, with the position of one of its functions.
#[derive(Clone, Copy)]
pub(crate) enum Callee {
    Script(i32),
    Function(i32, i32),
}

pub(crate) struct Machine {
    state: State,
    purpose: Purpose,
    generation: u64,
    gauge: Arc<Gauge>,
    compiled: FxHashMap<Sha, (Arc<Program>, i32)>,
    free_slots: Vec<i32>,
    /// Retired programs are dropped when the number compiled has doubled, to this.
    sweep_at: usize,
    /// How often libraries may have been retired since their memory was last freed.
    retirements: usize,
    /// Whether a program was released since then.
    has_released: bool,
}

impl Machine {
    /// The machine in `place`, made anew if there is none or a flush has abandoned it.
    pub fn current<'a>(
        place: &'a mut Option<Self>,
        catalog: &Catalog,
        purpose: Purpose,
    ) -> &'a mut Self {
        place.take_if(|machine| machine.is_abandoned(catalog));
        place.get_or_insert_with(|| Self::new(catalog, purpose))
    }

    fn new(catalog: &Catalog, purpose: Purpose) -> Self {
        let mut state = State::new();
        state.enter(None, usize::MAX, |lua| {
            lua.session().generator.replace(catalog.generator.clone());
            sandbox::install(lua, purpose).expect("no limit applies yet");
            lua.push_native(describe_error);
            lua.set_slot(Lua::REGISTRY, slot::ERROR_HANDLER);
            lua.collect_garbage();
        });
        let fleet = catalog.fleet(purpose);
        Self {
            state,
            purpose,
            generation: fleet.generation(),
            gauge: fleet.enlist(),
            compiled: FxHashMap::default(),
            free_slots: Vec::new(),
            sweep_at: 0,
            retirements: 0,
            has_released: false,
        }
    }

    pub fn is_abandoned(&self, catalog: &Catalog) -> bool {
        self.generation != catalog.fleet(self.purpose).generation()
    }

    /// A program that can run here, and its registry slot.
    pub fn compiled(&self, sha: &Sha) -> Option<(&Arc<Program>, i32)> {
        let (program, slot) = self.compiled.get(sha)?;
        (!program.is_retired()).then_some((program, *slot))
    }

    /// How much the state can grow before it holds `limit` bytes in all.
    pub fn headroom(&mut self, limit: usize) -> usize {
        if self.retirements > 0 && self.state.used() > limit / LIMIT_PARTS {
            self.free_retired();
        }
        limit.saturating_sub(self.state.used())
    }

    /// Runs `work` with `limit` more bytes, then undoes what it changed.
    fn enter<T>(
        &mut self,
        host: Option<&mut dyn Host>,
        limit: usize,
        work: impl FnOnce(&mut Lua<'_>) -> lua::Result<T>,
    ) -> Result<T, Failure> {
        let before = self.state.used();
        let result = self.state.enter(host, before.saturating_add(limit), |lua| {
            let result = work(lua);
            let exhausted = matches!(result, Err(Error::Memory));
            let result = result.map_err(|error| failure(lua, error));
            lua.pop(lua.pushed());
            let session = lua.session();
            session.protocol.set(Protocol::Resp2);
            session.killed.set(None);
            session.seeded.set(None);
            if session.tuned.take() {
                libs::cjson::reset(lua);
                lua.reset_collector();
            }
            let grown = lua.used_memory().saturating_sub(before);
            if exhausted || grown > (limit / 4).min(COLLECT_AFTER_BYTES.max(before)) {
                forget_arguments(lua);
                lua.collect_garbage();
            }
            result
        });
        self.gauge.0.store(self.state.used(), Relaxed);
        result
    }

    fn release_retired(&mut self) {
        let retired: Vec<_> =
            self.compiled.extract_if(|_, (program, _)| program.is_retired()).collect();
        retired.iter().for_each(|(_, (_, slot))| self.release(*slot));
    }

    /// Follows a change of the libraries, which may have retired some.
    pub fn note_retirement(&mut self) {
        self.retirements += 1;
        if self.retirements * LIBRARIES_PER_CHANGE >= self.compiled.len() {
            self.free_retired();
        }
    }

    /// Frees at once all that retired programs have kept.
    fn free_retired(&mut self) {
        self.retirements = 0;
        self.release_retired();
        if std::mem::take(&mut self.has_released) {
            self.state.enter(None, usize::MAX, |lua| {
                lua.push_boolean(false);
                lua.set_slot(Lua::REGISTRY, slot::CALLBACKS);
                lua.collect_garbage();
            });
            self.gauge.0.store(self.state.used(), Relaxed);
        }
    }

    /// A registry slot for a new program.
    fn vacant_slot(&mut self) -> i32 {
        if self.compiled.len() >= self.sweep_at {
            self.release_retired();
            self.sweep_at = 2 * self.compiled.len();
        }
        if self.free_slots.is_empty() {
            self.free_slots.push(slot::FIRST_FREE + self.compiled.len() as i32);
        }
        self.free_slots[self.free_slots.len() - 1]
    }

    /// Takes the slot that [`Self::vacant_slot`] gave, now that `program` is in it.
    fn occupy(&mut self, program: Arc<Program>) -> i32 {
        let slot = self.free_slots.pop().expect("a slot was vacant");
        if let Some((_, old)) = self.compiled.insert(program.sha, (program, slot)) {
            self.release(old);
        }
        slot
    }

    fn release(&mut self, slot: i32) {
        self.state.enter(None, usize::MAX, |lua| {
            lua.push_boolean(false);
            lua.set_slot(Lua::REGISTRY, slot);
        });
        self.free_slots.push(slot);
        self.has_released = true;
    }

    /// Compiles a script. If that works, `publish` gives the catalog's copy of it.
    pub fn compile_script(
        &mut self,
        script: &Program,
        limit: usize,
        publish: impl FnOnce() -> Arc<Program>,
    ) -> Result<i32, Failure> {
        let slot = self.vacant_slot();
        self.enter(None, limit, |lua| {
            compile(lua, script, "@user_script", "Error compiling script (new function): ")?;
            lua.set_slot(Lua::REGISTRY, slot);
            Ok(())
        })?;
        Ok(self.occupy(publish()))
    }

    /// Runs the source of a library, and keeps its callbacks. It logs nothing if it is run `again`.
    pub fn load_library(
        &mut self,
        library: &Arc<Program>,
        limit: usize,
        host: &mut dyn Host,
        again: bool,
    ) -> Result<(Functions, i32), Failure> {
        let slot = self.vacant_slot();
        let functions = self.enter(Some(host), limit, |lua| {
            compile(lua, library, "@user_function", "Error compiling function: ")?;
            let session = lua.session();
            lua.push_table(0, 0);
            lua.set_slot(Lua::REGISTRY, slot::CALLBACKS);
            session.registered.replace(Some(Functions::new()));
            session.registered_bytes.set(0);
            session.silent.set(again);
            sandbox::switch_globals(lua, slot::LOAD_GLOBALS);
            let result = lua.call(0, None);
            sandbox::switch_globals(lua, slot::GLOBALS);
            session.silent.set(false);
            let functions = session.registered.take().unwrap_or_default();
            result.map_err(|error| {
                let cause = failure(lua, error).message;
                Error::new([b"Error registering functions: ", &cause[..]].concat())
            })?;
            lua.get_item(Lua::REGISTRY, slot::CALLBACKS);
            lua.set_slot(Lua::REGISTRY, slot);
            Ok(functions)
        })?;
        Ok((functions, self.occupy(library.clone())))
    }

    pub fn run(
        &mut self,
        callee: Callee,
        name: &[u8],
        limit: usize,
        Invocation { keys, arguments, host }: Invocation<'_>,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let start = reply.mark();
        let outcome = self.enter(Some(host), limit, |lua| {
            lua.get_item(Lua::REGISTRY, slot::ERROR_HANDLER);
            let handler = Some(lua.top());
            let called = match callee {
                Callee::Script(slot) => {
                    lua.get_item(Lua::REGISTRY, slot::GLOBALS);
                    for (name, strings) in [("KEYS", keys), ("ARGV", arguments)] {
                        push_strings(lua, strings)?;
                        lua.set_field(-2, name);
                    }
                    lua.get_item(Lua::REGISTRY, slot);
                    lua.call(0, handler)
                }
                Callee::Function(slot, position) => {
                    lua.get_item(Lua::REGISTRY, slot);
                    lua.get_item(-1, position);
                    push_strings(lua, keys)?;
                    push_strings(lua, arguments)?;
                    lua.call(2, handler)
                }
            };
            match (called, lua.session().thrown.take()) {
                (Err(Error::Thrown), Some((mut failure, place))) => {
                    if let Some(place) = place {
                        failure
                            .message
                            .extend([b" script: ", name, b", on ", &place, b"."].concat());
                    }
                    Ok(Some(failure))
                }
                (called, _) => called.and_then(|()| write_value(lua, reply)),
            }
        });
        outcome
            .and_then(|failure| failure.map_or(Ok(()), Err))
            .inspect_err(|_| reply.truncate(start))
    }
}

fn compile(lua: &mut Lua<'_>, program: &Program, name: &str, context: &str) -> lua::Result<()> {
    lua.compile(program.code(), name.as_bytes())
        .map_err(|_| Error::new([context.as_bytes(), &lua.text(-1).unwrap_or_default()].concat()))
}

/// A script's KEYS and ARGV otherwise stay until the next one runs.
fn forget_arguments(lua: &mut Lua<'_>) {
    lua.get_item(Lua::REGISTRY, slot::GLOBALS);
    for name in ["KEYS", "ARGV"] {
        lua.push_nil();
        lua.set_field(-2, name);
    }
    lua.pop(1);
}

fn push_strings(lua: &mut Lua<'_>, strings: Argv<'_>) -> lua::Result<()> {
    lua.push_table(strings.len(), 0);
    (1..).zip(strings.iter()).try_for_each(|(position, text)| {
        lua.push_string(text);
        lua.set_item(-2, position)
    })
}

fn failure(lua: &mut Lua<'_>, error: Error) -> Failure {
    match error {
        Error::Thrown => read_error(lua, -1),
        Error::Located(text) => Failure::of(&[&text]),
        Error::Argument(_, text) => Failure::new(&text),
        Error::Bare(text) => Failure::new(text),
        Error::Memory => Failure::new(OUT_OF_MEMORY),
    }
}

/// The handler for errors that end a run. It notes the line, which is gone once Lua has unwound.
fn describe_error(lua: &mut Lua<'_>) -> lua::Result<usize> {
    let frame =
        lua.frame(1).and_then(|frame| if frame.is_native { lua.frame(2) } else { Some(frame) });
    let place = frame.map(|frame| [frame.source, format!(":{}", frame.line).as_bytes()].concat());
    lua.session().thrown.set(Some((read_error(lua, 1), place)));
    Ok(0)
}
