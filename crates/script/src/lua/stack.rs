//! The stack of one Lua frame. Each method checks its indexes, types and room, and none throws.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};
use std::{mem, slice};

use mlua_sys as ffi;

use super::state::{self, Runtime};
use super::{Error, Guard, Index, Native, Result, Value, brackets, until_nul};
use crate::Host;
use crate::session::Session;

/// Lua throws when a table passes this many entries.
const MAX_TABLE_ENTRIES: usize = 1 << 26;
/// The longest source that is compiled. Lua's lexer counts the brackets of a long string in an
/// `int`, which a source of a gigabyte overflows.
const MAX_SOURCE_LEN: usize = 64 << 20;
const BYTECODE_MARK: u8 = 0x1b;

pub(crate) struct Lua<'a> {
    raw: *mut ffi::lua_State,
    runtime: &'a Runtime,
    /// The arguments stay on the stack, so their strings live for `'a`.
    arguments: Index,
    /// Nothing at or below this can be popped.
    floor: Index,
    top: Index,
    room: Index,
    stored: usize,
    /// Whether [`Self::CAPTURED`] exists.
    pub(super) in_closure: bool,
}

/// Calls into Lua, whose preconditions the method has just asserted.
macro_rules! checked {
    ($($call:tt)*) => {{
        // SAFETY: the state is live, indexes have been through `slot` or `table`, pushes through
        // `grow` and pops through `shrink`. The module above says why nothing throws.
        unsafe { $($call)* }
    }};
}

impl<'a> Lua<'a> {
    pub const REGISTRY: Index = ffi::LUA_REGISTRYINDEX;
    pub const GLOBALS: Index = ffi::LUA_GLOBALSINDEX;
    /// The value that [`Self::push_closure`] gave to the running function.
    pub const CAPTURED: Index = ffi::lua_upvalueindex(2);

    /// # Safety
    /// `raw` belongs to `runtime`, and is at the start of a C function, a hook or an entry.
    pub(super) unsafe fn new(raw: *mut ffi::lua_State, runtime: &'a Runtime) -> Self {
        let top = checked!(ffi::lua_gettop(raw));
        let room = top + ffi::LUA_MINSTACK;
        Self { raw, runtime, arguments: top, floor: top, top, room, stored: 0, in_closure: false }
    }

    pub fn session(&self) -> &'a Session {
        &self.runtime.session
    }

    /// Gives `None` if the state was entered without a host.
    pub fn with_host<T>(&self, work: impl FnOnce(&mut dyn Host) -> T) -> Option<T> {
        let mut host = self.runtime.host.take()?;
        // SAFETY: `State::enter` holds the borrow, and the cell is empty while this one lives.
        let result = work(unsafe { host.as_mut() });
        self.runtime.host.set(Some(host));
        Some(result)
    }

    pub fn used_memory(&self) -> usize {
        self.runtime.used.get()
    }

    /// How many more bytes the script may use.
    pub fn spare_memory(&self) -> usize {
        self.runtime.ceiling.get().saturating_sub(self.runtime.used.get())
    }

    /// Fails unless the script may use `extra` more bytes.
    pub fn check_memory(&self, extra: usize) -> Result<()> {
        let used = self.runtime.used.get().saturating_add(extra);
        if used > self.runtime.ceiling.get() { Err(Error::Memory) } else { Ok(()) }
    }

    pub fn argument_count(&self) -> Index {
        self.arguments
    }

    pub fn top(&self) -> Index {
        self.top
    }

    /// How many values can be popped.
    pub fn pushed(&self) -> usize {
        (self.top - self.floor) as usize
    }

    /// Makes room for `slots` more values, if Lua allows it.
    #[must_use]
    pub fn reserve(&mut self, slots: Index) -> bool {
        if self.top + slots > self.room && checked!(ffi::lua_checkstack(self.raw, slots)) != 0 {
            self.room = self.top + slots;
        }
        self.top + slots <= self.room
    }

    #[inline]
    fn slot(&self, index: Index) -> Index {
        if matches!(index, Self::REGISTRY | Self::GLOBALS) {
            return index;
        }
        if index == Self::CAPTURED {
            assert!(self.in_closure);
            return index;
        }
        let index = if index < 0 { self.top + 1 + index } else { index };
        assert!((1..=self.top).contains(&index), "no such stack slot");
        index
    }

    #[inline]
    fn table(&self, index: Index) -> Index {
        let index = self.slot(index);
        assert_eq!(checked!(ffi::lua_type(self.raw, index)), ffi::LUA_TTABLE);
        index
    }

    #[inline]
    fn grow(&mut self) -> *mut ffi::lua_State {
        assert!(self.top < self.room, "no room on the stack");
        self.top += 1;
        self.raw
    }

    #[inline]
    fn shrink(&mut self, count: usize) -> *mut ffi::lua_State {
        assert!(count <= self.pushed(), "too few values on the stack");
        self.top -= count as Index;
        self.raw
    }

    #[inline]
    pub fn pop(&mut self, count: usize) {
        checked!(ffi::lua_settop(self.shrink(count), self.top));
    }

    /// Pops the value under the top one.
    pub fn pop_second(&mut self) {
        assert!(self.pushed() >= 2);
        checked!(ffi::lua_remove(self.shrink(1), -2));
    }

    /// Moves the top value under all the others that were pushed.
    pub fn move_to_bottom(&mut self) {
        assert!(self.pushed() > 0);
        checked!(ffi::lua_insert(self.raw, self.floor + 1));
    }

    /// The caller chooses a lifetime for which the slot is not popped.
    #[inline]
    fn read<'v>(&self, index: Index) -> Value<'v> {
        let raw = self.raw;
        checked!(match ffi::lua_type(raw, index) {
            ffi::LUA_TBOOLEAN => Value::Boolean(ffi::lua_toboolean(raw, index) != 0),
            ffi::LUA_TNUMBER => Value::Number(ffi::lua_tonumber(raw, index)),
            ffi::LUA_TSTRING => {
                let mut len = 0;
                let text = ffi::lua_tolstring(raw, index, &mut len);
                Value::String(slice::from_raw_parts(text.cast(), len))
            }
            ffi::LUA_TTABLE => Value::Table,
            ffi::LUA_TFUNCTION => Value::Function,
            ffi::LUA_TTHREAD => Value::Thread,
            ffi::LUA_TLIGHTUSERDATA | ffi::LUA_TUSERDATA => Value::Null,
            _ => Value::Nil,
        })
    }

    #[inline]
    pub fn value(&self, index: Index) -> Value<'_> {
        self.read(self.slot(index))
    }

    #[inline]
    pub fn argument(&self, index: Index) -> Value<'a> {
        if (1..=self.arguments).contains(&index) { self.read(index) } else { Value::Absent }
    }

    /// An argument that is a string, or a number, which becomes one.
    pub fn argument_text(&self, index: Index) -> Option<&'a [u8]> {
        if let Value::Number(_) = self.argument(index) {
            checked!(ffi::lua_tostring(self.raw, index));
        }
        if let Value::String(text) = self.argument(index) { Some(text) } else { None }
    }

    /// A copy of a string, or the text of a number.
    pub fn text(&mut self, index: Index) -> Option<Vec<u8>> {
        self.push_copy(index);
        checked!(ffi::lua_tostring(self.raw, -1));
        let text = if let Value::String(text) = self.value(-1) { Some(text.into()) } else { None };
        self.pop(1);
        text
    }

    /// A number, or a string that spells one.
    pub fn number(&self, index: Index) -> Option<f64> {
        let index = self.slot(index);
        checked!(
            (ffi::lua_isnumber(self.raw, index) != 0).then(|| ffi::lua_tonumber(self.raw, index))
        )
    }

    pub fn address(&self, index: Index) -> *const c_void {
        checked!(ffi::lua_topointer(self.raw, self.slot(index)))
    }

    pub fn push_nil(&mut self) {
        checked!(ffi::lua_pushnil(self.grow()));
    }

    pub fn push_null(&mut self) {
        checked!(ffi::lua_pushlightuserdata(self.grow(), std::ptr::null_mut()));
    }

    pub fn push_boolean(&mut self, value: bool) {
        checked!(ffi::lua_pushboolean(self.grow(), value.into()));
    }

    #[inline]
    pub fn push_number(&mut self, value: impl Into<f64>) {
        checked!(ffi::lua_pushnumber(self.grow(), value.into()));
    }

    #[inline]
    pub fn push_string(&mut self, text: impl AsRef<[u8]>) {
        let text = text.as_ref();
        checked!(ffi::lua_pushlstring_(self.grow(), text.as_ptr().cast(), text.len()));
    }

    #[inline]
    pub fn push_copy(&mut self, index: Index) {
        let index = self.slot(index);
        checked!(ffi::lua_pushvalue(self.grow(), index));
    }

    /// The sizes are hints.
    #[inline]
    pub fn push_table(&mut self, items: usize, fields: usize) {
        let hint = |size: usize| size.min(1 << 16) as c_int;
        checked!(ffi::lua_createtable(self.grow(), hint(items), hint(fields)));
    }

    pub fn push_native(&mut self, native: Native) {
        self.push_nil();
        self.push_closure(native);
    }

    /// Replaces the top value with a function that sees it as [`Self::CAPTURED`].
    pub fn push_closure(&mut self, native: Native) {
        self.close_over(state::call_native, native as *mut c_void);
    }

    /// Replaces the C function on top with one that runs `guard` first.
    pub fn guard(&mut self, guard: Guard) {
        assert!(checked!(ffi::lua_iscfunction(self.raw, self.slot(-1))) != 0);
        assert!(checked!(ffi::lua_getupvalue(self.raw, -1, 1)).is_null());
        self.close_over(state::call_guarded, guard as *mut c_void);
    }

    fn close_over(&mut self, trampoline: ffi::lua_CFunction, target: *mut c_void) {
        assert!(self.pushed() > 0);
        checked!({
            ffi::lua_pushlightuserdata(self.grow(), target);
            ffi::lua_insert(self.raw, -2);
            ffi::lua_pushcclosure(self.shrink(1), trampoline, 2);
        });
    }

    pub fn push_pcall(&mut self) {
        checked!(ffi::lua_pushcfunction(self.grow(), state::pcall));
    }

    /// Replaces the key on top with its value in `table`.
    #[inline]
    pub fn get(&mut self, table: Index) -> Value<'_> {
        assert!(self.pushed() > 0);
        checked!(ffi::lua_rawget_(self.raw, self.table(table)));
        self.read(self.top)
    }

    /// Pushes `table[name]`.
    #[inline]
    pub fn get_field(&mut self, table: Index, name: &str) -> Value<'_> {
        let table = self.slot(table);
        self.push_string(name);
        self.get(table)
    }

    /// Pushes `table[position]`.
    #[inline]
    pub fn get_item(&mut self, table: Index, position: i32) -> Value<'_> {
        let table = self.table(table);
        checked!(ffi::lua_rawgeti_(self.grow(), table, position));
        self.read(self.top)
    }

    /// The `#` of a table.
    pub fn len(&self, table: Index) -> usize {
        checked!(ffi::lua_objlen(self.raw, self.table(table)))
    }

    /// Whatever builds tables is bounded here.
    #[inline]
    fn count_entry(&mut self) -> Result<()> {
        self.stored += 1;
        if self.stored > MAX_TABLE_ENTRIES {
            return Err(Error::Bare("table overflow"));
        }
        self.check_memory(0)
    }

    /// Pops a value and the key under it into `table`.
    #[inline]
    pub fn set(&mut self, table: Index) -> Result<()> {
        self.count_entry()?;
        match self.value(-2) {
            Value::Nil => return Err(Error::Bare("table index is nil")),
            Value::Number(key) if key.is_nan() => return Err(Error::Bare("table index is NaN")),
            _ => {}
        }
        let table = self.table(table);
        checked!(ffi::lua_rawset(self.shrink(2), table));
        Ok(())
    }

    /// Pops a value into `table[name]`. For a fixed number of names: no limit is checked.
    #[inline]
    pub fn set_field(&mut self, table: Index, name: &str) {
        let table = self.table(table);
        self.push_string(name);
        checked!({
            self.shrink(2);
            ffi::lua_insert(self.raw, -2);
            ffi::lua_rawset(self.raw, table);
        });
    }

    /// Pops a value into `table[position]`.
    #[inline]
    pub fn set_item(&mut self, table: Index, position: i32) -> Result<()> {
        self.count_entry()?;
        self.set_slot(table, position);
        Ok(())
    }

    /// As [`Self::set_item`], for a fixed number of positions: no limit is checked.
    #[inline]
    pub fn set_slot(&mut self, table: Index, position: i32) {
        let table = self.table(table);
        checked!(ffi::lua_rawseti_(self.shrink(1), table, position));
    }

    /// Calls `visit` with each key of `table` at -2 and its value at -1, until it gives `false`.
    /// Returns whether it got to the end. `visit` must leave the table alone.
    pub fn for_each(
        &mut self,
        table: Index,
        mut visit: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<bool> {
        let (table, floor) = (self.table(table), self.floor);
        self.push_nil();
        let key = self.top;
        assert!(key < self.room);
        while checked!(ffi::lua_next(self.raw, table)) != 0 {
            (self.top, self.floor) = (key + 1, key);
            let proceed = visit(self);
            self.floor = floor;
            let proceed = proceed?;
            self.pop((self.top - key) as usize + usize::from(!proceed));
            if !proceed {
                return Ok(false);
            }
        }
        self.top = key - 1;
        Ok(true)
    }

    /// Pushes the metatable of a value, if it has one.
    #[inline]
    pub fn push_metatable(&mut self, index: Index) -> bool {
        let index = self.slot(index);
        let found = checked!(ffi::lua_getmetatable(self.grow(), index)) != 0;
        self.top -= Index::from(!found);
        found
    }

    /// Pops a table, and makes it the metatable of `table`.
    pub fn set_metatable(&mut self, table: Index) {
        let (table, _) = (self.table(table), self.table(-1));
        checked!(ffi::lua_setmetatable(self.shrink(1), table));
    }

    /// Pops a table, and makes it the globals of all that is compiled afterwards.
    pub fn set_globals(&mut self) {
        self.table(-1);
        checked!(ffi::lua_replace(self.shrink(1), Self::GLOBALS));
    }

    /// Runs Lua's own code, which catches its errors and leaves one value.
    fn protected(&mut self, run: impl FnOnce(*mut ffi::lua_State) -> c_int) -> Result<()> {
        self.runtime.in_lua.set(true);
        let status = run(self.raw);
        self.runtime.in_lua.set(false);
        match status {
            0 => Ok(()),
            ffi::LUA_ERRMEM => Err(Error::Memory),
            _ => Err(Error::Thrown),
        }
    }

    /// Replaces a function and the `arguments` above it with its first result, or with its error
    /// as the function at `handler` changes it.
    pub fn call(&mut self, arguments: usize, handler: Option<Index>) -> Result<()> {
        let handler = handler.map_or(0, |handler| self.slot(handler));
        assert!(arguments < self.pushed() && (0..self.top - arguments as Index).contains(&handler));
        self.shrink(arguments);
        self.protected(|raw| checked!(ffi::lua_pcall(raw, arguments as c_int, 1, handler)))
    }

    /// Pushes the function that `source` compiles to, or an error.
    pub fn compile(&mut self, source: &[u8], name: &[u8]) -> Result<()> {
        if source.len() > MAX_SOURCE_LEN {
            self.push_string(format!("source is longer than {MAX_SOURCE_LEN} bytes"));
            return Err(Error::Thrown);
        }
        // Lua trusts bytecode. Behind a space, its mark is just a syntax error.
        let source =
            if source.first() == Some(&BYTECODE_MARK) { &[b' ', BYTECODE_MARK] } else { source };
        let result = self.parse(source, name);
        if matches!(self.value(-1), Value::String(error) if error.ends_with(brackets::REFUSAL)) {
            self.pop(1);
            return self.parse(&brackets::with_levels(source), name);
        }
        result
    }

    fn parse(&mut self, source: &[u8], name: &[u8]) -> Result<()> {
        // The parser does not keep the name from the collector, so the stack has to.
        self.push_string(until_nul(name));
        self.grow();
        let result = self.protected(|raw| {
            checked!({
                let name = ffi::lua_tostring(raw, -1);
                ffi::luaL_loadbuffer(raw, source.as_ptr().cast(), source.len(), name)
            })
        });
        self.pop_second();
        result
    }

    /// The running function is at level 0, and its caller at 1.
    pub fn frame(&self, level: c_int) -> Option<Frame<'a>> {
        // SAFETY: the record is plain data, which Lua fills. The source's name lives as long as
        // its function, which is running.
        unsafe {
            let mut record: ffi::lua_Debug = mem::zeroed();
            (ffi::lua_getstack(self.raw, level, &mut record) != 0).then(|| {
                ffi::lua_getinfo(self.raw, c"Sl".as_ptr(), &mut record);
                Frame {
                    is_native: CStr::from_ptr(record.what) == c"C",
                    source: CStr::from_ptr(record.source).to_bytes(),
                    line: record.currentline,
                }
            })
        }
    }

    pub fn collect_garbage(&mut self) {
        checked!(ffi::lua_gc(self.raw, ffi::LUA_GCCOLLECT, 0));
    }

    /// Undoes what a script can do with `collectgarbage`.
    pub fn reset_collector(&mut self) {
        const DEFAULT_PERCENT: c_int = 200;
        for setting in [ffi::LUA_GCSETPAUSE, ffi::LUA_GCSETSTEPMUL, ffi::LUA_GCRESTART] {
            checked!(ffi::lua_gc(self.raw, setting, DEFAULT_PERCENT));
        }
    }
}

pub(crate) struct Frame<'a> {
    pub is_native: bool,
    pub source: &'a [u8],
    pub line: i32,
}
