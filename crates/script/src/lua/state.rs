//! Owns a Lua state, and holds every function that C calls: allocator, trampolines and hook.
//!
//! `Runtime::in_lua` is true exactly while the innermost frame is one that `longjmp` may cross.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem;
use std::ptr::{self, NonNull};

use mlua_sys as ffi;

use super::{Error, Guard, Index, Lua, Native, OUT_OF_MEMORY, Result};
use crate::Host;
use crate::session::{self, Session};

/// How many instructions run between two ticks.
const INSTRUCTIONS_PER_TICK: c_int = 10_000;
const ALIGN: usize = align_of::<f64>();

/// What all the threads of one state share.
#[derive(Default)]
pub(super) struct Runtime {
    pub used: Cell<usize>,
    pub ceiling: Cell<usize>,
    pub in_lua: Cell<bool>,
    /// Set only within [`State::enter`], and taken while it is in use.
    pub host: Cell<Option<NonNull<dyn Host>>>,
    pub session: Session,
}

pub(crate) struct State {
    raw: *mut ffi::lua_State,
    runtime: NonNull<Runtime>,
}

// SAFETY: a Lua state has no tie to a thread, and the runtime, which only this state points to,
// holds a host only within `enter`. The rest of it is `Send`, as checked below.
unsafe impl Send for State {}
const _: fn(Session) -> Box<dyn Send> = |session| Box::new(session);

impl State {
    /// A state with Lua's base, table, string and math libraries as its globals.
    pub fn new() -> Self {
        let runtime = NonNull::from(Box::leak(Box::<Runtime>::default()));
        // SAFETY: the runtime outlives the state, and the allocator refuses nothing outside Lua
        // code, so that opening the libraries cannot fail.
        unsafe {
            let raw = ffi::lua_newstate(allocate, runtime.as_ptr().cast());
            for open in
                [ffi::luaopen_base, ffi::luaopen_table, ffi::luaopen_string, ffi::luaopen_math]
            {
                ffi::lua_pushcfunction(raw, open);
                ffi::lua_call(raw, 0, 0);
            }
            Self { raw, runtime }
        }
    }

    fn runtime(&self) -> &Runtime {
        // SAFETY: freed only on drop, and never borrowed mutably.
        unsafe { self.runtime.as_ref() }
    }

    /// The bytes that the state has allocated.
    pub fn used(&self) -> usize {
        self.runtime().used.get()
    }

    /// Runs `work` on an empty stack. Lua may grow until it uses `ceiling` bytes.
    pub fn enter<T>(
        &mut self,
        host: Option<&mut dyn Host>,
        ceiling: usize,
        work: impl FnOnce(&mut Lua<'_>) -> T,
    ) -> T {
        let runtime = self.runtime();
        runtime.ceiling.set(ceiling);
        // SAFETY: the host's lifetime is erased only until it is removed below, and `Lua` cannot
        // leave `work`. The stack is empty between entries.
        unsafe {
            runtime.host.set(host.map(|host| {
                mem::transmute::<NonNull<dyn Host + '_>, NonNull<dyn Host>>(NonNull::from(host))
            }));
            ffi::lua_sethook(self.raw, Some(hook), ffi::LUA_MASKCOUNT, INSTRUCTIONS_PER_TICK);
            let result = work(&mut Lua::new(self.raw, runtime));
            ffi::lua_settop(self.raw, 0);
            runtime.host.set(None);
            result
        }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // SAFETY: both were made in `new`, and the state goes first.
        unsafe {
            ffi::lua_close(self.raw);
            drop(Box::from_raw(self.runtime.as_ptr()));
        }
    }
}

unsafe extern "C" fn allocate(
    runtime: *mut c_void,
    block: *mut c_void,
    old: usize,
    new: usize,
) -> *mut c_void {
    // SAFETY: Lua passes the runtime from `new`, and a block's exact size, which is 0 only with a
    // null block. Sizes that no layout can have are refused before one is made.
    unsafe {
        let runtime = &*runtime.cast::<Runtime>();
        let used = (runtime.used.get() - old).saturating_add(new);
        let refusable = runtime.in_lua.get();
        if new > old && (refusable && used > runtime.ceiling.get() || new > isize::MAX as usize / 2)
        {
            return ptr::null_mut();
        }
        let layout = |size| Layout::from_size_align_unchecked(size, ALIGN);
        let moved = match (old, new) {
            (0, 0) => ptr::null_mut(),
            (0, _) => alloc::alloc(layout(new)),
            (_, 0) => {
                alloc::dealloc(block.cast(), layout(old));
                ptr::null_mut()
            }
            _ => alloc::realloc(block.cast(), layout(old), new),
        };
        if new == 0 || !moved.is_null() {
            runtime.used.set(used);
        } else if !refusable || new <= old {
            alloc::handle_alloc_error(layout(new));
        }
        moved.cast()
    }
}

/// Runs Rust code for Lua, and throws its error once nothing is left to drop.
///
/// # Safety
/// Lua must be calling, through frames that own nothing.
#[inline]
unsafe fn from_lua<T: Copy>(
    raw: *mut ffi::lua_State,
    work: impl FnOnce(&mut Lua<'_>) -> Result<T> + Copy,
) -> T {
    // SAFETY: the allocator's data is the runtime. `stage` consumes the error, and leaves its
    // value on top of the stack.
    unsafe {
        let mut runtime = ptr::null_mut();
        ffi::lua_getallocf(raw, &mut runtime);
        let runtime = &*runtime.cast::<Runtime>();
        runtime.in_lua.set(false);
        let mut lua = Lua::new(raw, runtime);
        let outcome = work(&mut lua).map_err(|error| stage(&mut lua, error));
        runtime.in_lua.set(true);
        match outcome {
            Ok(value) => return value,
            Err(Throw::Value) => {}
            Err(Throw::Located) => {
                ffi::luaL_where(raw, 1);
                ffi::lua_insert(raw, -2);
                ffi::lua_concat(raw, 2);
            }
            Err(Throw::Argument(index)) => {
                ffi::luaL_argerror(raw, index, ffi::lua_tostring(raw, -1));
            }
        }
        ffi::lua_error(raw)
    }
}

/// What to do with the value on top of the stack.
#[derive(Clone, Copy)]
enum Throw {
    Value,
    Located,
    Argument(Index),
}

#[cold]
fn stage(lua: &mut Lua<'_>, error: Error) -> Throw {
    let (text, throw) = match &error {
        Error::Thrown => {
            assert!(lua.pushed() > 0, "nothing to throw");
            return Throw::Value;
        }
        Error::Located(text) => (&text[..], Throw::Located),
        Error::Bare(text) => (text.as_bytes(), Throw::Value),
        Error::Argument(index, text) => (text.as_bytes(), Throw::Argument(*index)),
        Error::Memory => (OUT_OF_MEMORY.as_bytes(), Throw::Value),
    };
    lua.pop(lua.pushed());
    lua.push_string(text);
    throw
}

/// Calls the [`Native`] in its first upvalue.
pub(super) unsafe extern "C-unwind" fn call_native(raw: *mut ffi::lua_State) -> c_int {
    // SAFETY: `Lua::push_closure` alone makes closures of this, and scripts cannot reach upvalues.
    unsafe {
        let native = ffi::lua_touserdata(raw, ffi::lua_upvalueindex(1));
        let native = mem::transmute::<*mut c_void, Native>(native);
        from_lua(raw, |lua| {
            lua.in_closure = true;
            let results = native(lua)?;
            assert!(results <= lua.pushed());
            Ok(results as c_int)
        })
    }
}

/// Calls the [`Guard`] in its first upvalue, then the C function in its second. They share one
/// frame, so that error texts name the function and the line as they would without the guard.
pub(super) unsafe extern "C-unwind" fn call_guarded(raw: *mut ffi::lua_State) -> c_int {
    // SAFETY: `Lua::guard` alone makes closures of this, for C functions that have no upvalues.
    unsafe {
        let guard = ffi::lua_touserdata(raw, ffi::lua_upvalueindex(1));
        let guard = mem::transmute::<*mut c_void, Guard>(guard);
        let replacements = from_lua(raw, |lua| {
            guard(lua)?;
            assert!(lua.pushed() <= lua.argument_count() as usize);
            Ok(lua.pushed() as c_int)
        });
        for index in (1..=replacements).rev() {
            ffi::lua_replace(raw, index);
        }
        ffi::lua_tocfunction(raw, ffi::lua_upvalueindex(2)).map_or(0, |stock| stock(raw))
    }
}

/// Lua's `pcall`, but an error table from `redis.call` is caught as its text.
pub(super) unsafe extern "C-unwind" fn pcall(raw: *mut ffi::lua_State) -> c_int {
    // SAFETY: this frame owns nothing, and uses two of the slots that every C function is given.
    unsafe {
        ffi::luaL_checkany(raw, 1);
        let succeeded = ffi::lua_pcall(raw, ffi::lua_gettop(raw) - 1, ffi::LUA_MULTRET, 0) == 0;
        if !succeeded && ffi::lua_istable(raw, 1) != 0 {
            ffi::lua_getfield_(raw, 1, c"err".as_ptr());
            let unwanted = if ffi::lua_isstring(raw, 2) != 0 { 1 } else { 2 };
            ffi::lua_remove(raw, unwanted);
        }
        ffi::luaL_checkstack_(raw, 1, c"too many results".as_ptr());
        ffi::lua_pushboolean(raw, succeeded.into());
        ffi::lua_insert(raw, 1);
        ffi::lua_gettop(raw)
    }
}

unsafe extern "C-unwind" fn hook(raw: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua gives a hook as many free slots as a C function, and restores the top afterwards.
    unsafe {
        from_lua(raw, |lua| {
            // From now on every instruction fails, so that `pcall` cannot keep the script alive.
            session::tick(lua).inspect_err(|_| {
                ffi::lua_sethook(raw, Some(hook), ffi::LUA_MASKCOUNT, 1);
            })
        });
    }
}
