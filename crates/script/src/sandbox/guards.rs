//! Checks in front of Lua's own functions, and replacements for those that no check can mend.

use super::seal::{read_through, refuse_writes};
use crate::lua::{Error, Guard, Lua, Result, Value};
use crate::session;

/// Lua's matcher recurses for each repetition and capture in a pattern, with no limit of its own.
const MAX_PATTERN_OPERATORS: usize = 5000;
/// `table.insert` shifts every position from the given one, in a loop that nothing can stop.
const MIN_INSERT_POSITION: i32 = -1_000_000;

type Guards = &'static [(&'static str, Guard)];

const BASE: Guards = &[
    ("next", read_through),
    ("rawget", read_through),
    ("rawset", refuse_writes),
    ("setmetatable", refuse_writes),
    ("xpcall", xpcall),
    ("collectgarbage", |lua| {
        lua.session().tuned.set(true);
        session::tick(lua)
    }),
];

pub(super) const TABLE: Guards = &[("insert", insert), ("foreach", read_through)];

/// Each coroutine counts its own instructions, so many short ones would never reach a tick.
pub(super) const COROUTINE: Guards = &[("create", session::tick), ("wrap", session::tick)];

pub(super) const STRING: Guards = &[
    ("find", |lua| if lua.argument(4).is_true() { Ok(()) } else { pattern(lua) }),
    ("match", pattern),
    ("gmatch", pattern),
    ("gfind", pattern),
    ("gsub", pattern),
    ("rep", rep),
];

fn apply(lua: &mut Lua<'_>, guards: Guards) {
    for &(name, guard) in guards {
        lua.get_field(-1, name);
        lua.guard(guard);
        lua.set_field(-2, name);
    }
}

/// Pushes one of Lua's libraries.
pub(super) fn push_guarded(lua: &mut Lua<'_>, library: &str, guards: Guards) -> Result<()> {
    lua.get_field(Lua::GLOBALS, library);
    apply(lua, guards);
    Ok(())
}

/// Completes the base library in the table on top.
pub(super) fn install_base(lua: &mut Lua<'_>) {
    apply(lua, BASE);
    lua.define(&[("load", load), ("loadstring", loadstring), ("unpack", unpack)]);
    lua.push_pcall();
    lua.set_field(-2, "pcall");
    lua.get_field(-1, "next");
    lua.push_closure(pairs);
    lua.set_field(-2, "pairs");
}

/// Iterates with the guarded `next`.
fn pairs(lua: &mut Lua<'_>) -> Result<usize> {
    lua.expect_table(1)?;
    lua.push_copy(Lua::CAPTURED);
    lua.push_copy(1);
    lua.push_nil();
    Ok(3)
}

/// Lua's own counts the results in an `int`, which a wide range overflows.
fn unpack(lua: &mut Lua<'_>) -> Result<usize> {
    lua.expect_table(1)?;
    let first = lua.optional_integer(2)?.unwrap_or(1) as i32;
    let last = lua.optional_integer(3)?.unwrap_or_else(|| lua.len(1) as i64) as i32;
    let count = (i64::from(last) - i64::from(first) + 1).clamp(0, i16::MAX.into());
    if !lua.reserve(count as i32) {
        return Err(Error::new("too many results to unpack"));
    }
    for position in first..=last {
        lua.get_item(1, position);
    }
    Ok(lua.pushed())
}

fn insert(lua: &mut Lua<'_>) -> Result<()> {
    lua.expect_table(1)?;
    refuse_writes(lua)?;
    if lua.argument_count() == 3 && (lua.expect_integer(2)? as i32) < MIN_INSERT_POSITION {
        return Err(Error::argument(2, "position out of bounds"));
    }
    Ok(())
}

fn pattern(lua: &mut Lua<'_>) -> Result<()> {
    match lua.argument(2) {
        Value::String(pattern) if pattern.len() > MAX_PATTERN_OPERATORS => {
            let operators = pattern.iter().filter(|byte| b"?*+-()".contains(byte)).count();
            if operators > MAX_PATTERN_OPERATORS {
                Err(Error::new("pattern too complex"))
            } else {
                Ok(())
            }
        }
        _ => Ok(()),
    }
}

/// Fails at once if the result cannot fit, and spares Lua from repeating nothing a billion times.
fn rep(lua: &mut Lua<'_>) -> Result<()> {
    let (text, count) = (lua.expect_text(1)?, lua.expect_integer(2)? as i32);
    if text.is_empty() {
        lua.push_copy(1);
        lua.push_number(0);
    }
    lua.check_memory(text.len().saturating_mul(count.max(0) as usize))
}

/// A kill is thrown from the hook, and Lua runs the handler there with the hook off. So the
/// script's own handler, which might never return, is skipped then.
fn xpcall(lua: &mut Lua<'_>) -> Result<()> {
    if lua.argument(2) == Value::Function {
        lua.push_copy(1);
        lua.push_copy(2);
        lua.push_closure(|lua| {
            if lua.session().killed.get().is_some() {
                lua.push_copy(1);
            } else {
                lua.push_copy(Lua::CAPTURED);
                lua.push_copy(1);
                lua.call(1, None)?;
            }
            Ok(1)
        });
    }
    Ok(())
}

fn loadstring(lua: &mut Lua<'_>) -> Result<usize> {
    let source = lua.expect_text(1)?;
    let name = chunk_name(lua, source)?;
    let compiled = lua.compile(source, name);
    function_or_error(lua, compiled)
}

/// Reads the whole source first, so that no script code runs inside the parser.
fn load(lua: &mut Lua<'_>) -> Result<usize> {
    let name = chunk_name(lua, b"=(load)")?;
    if lua.argument(1) != Value::Function {
        return Err(lua.wrong_type(1, "function"));
    }
    let compiled = read_pieces(lua).and_then(|source| lua.compile(&source, name));
    function_or_error(lua, compiled)
}

/// The pieces wait in a table, where they count as the script's memory.
fn read_pieces(lua: &mut Lua<'_>) -> Result<Vec<u8>> {
    lua.push_table(0, 0);
    for position in 1.. {
        session::tick(lua)?;
        lua.push_copy(1);
        lua.call(0, None)?;
        match lua.value(-1) {
            Value::Nil | Value::String(b"") => break,
            Value::String(_) | Value::Number(_) => lua.set_item(-2, position)?,
            _ => return Err(Error::new("reader function must return a string")),
        }
    }
    lua.pop(1);
    let mut source = Vec::new();
    for position in (1..).take(lua.len(-1)) {
        lua.get_item(-1, position);
        source.extend(lua.text(-1).unwrap_or_default());
        lua.pop(1);
        lua.check_memory(source.len())?;
    }
    Ok(source)
}

fn chunk_name<'a>(lua: &Lua<'a>, default: &'a [u8]) -> Result<&'a [u8]> {
    if lua.argument(2).is_nil() { Ok(default) } else { lua.expect_text(2) }
}

fn function_or_error(lua: &mut Lua<'_>, compiled: Result<()>) -> Result<usize> {
    match compiled {
        Ok(()) => Ok(1),
        Err(Error::Thrown) => {
            lua.push_nil();
            lua.push_copy(-2);
            Ok(2)
        }
        Err(error) => Err(error),
    }
}
