//! Read-only tables, which stock Lua lacks.
//!
//! A script gets an empty stand-in whose metatable reads from the real table and refuses writes.
//! The functions that ignore metatables are guarded to do the same, and none gives the real table.

use super::slot;
use crate::lua::{Error, Lua, Result, Value};

const READ_ONLY: &str = "Attempt to modify a readonly table";

pub(super) fn prepare(lua: &mut Lua<'_>) {
    lua.push_table(0, 0);
    lua.set_slot(Lua::REGISTRY, slot::SEALED);
}

/// Replaces the table on top with its stand-in.
pub(crate) fn seal(lua: &mut Lua<'_>) -> Result<()> {
    let table = lua.top();
    lua.push_table(0, 0);
    lua.push_copy(table);
    lua.wrap_in("__index");
    lua.define(&[("__newindex", |_| Err(Error::new(READ_ONLY)))]);
    lua.push_boolean(false);
    lua.set_field(-2, "__metatable");
    lua.set_metatable(-2);

    lua.get_item(Lua::REGISTRY, slot::SEALED);
    lua.push_copy(-2);
    lua.push_copy(table);
    lua.set(-3)?;
    lua.pop(1);
    lua.pop_second();
    Ok(())
}

/// Pushes the real table, if the first argument is a stand-in.
fn push_real(lua: &mut Lua<'_>) -> bool {
    if lua.argument(1) != Value::Table || !lua.push_metatable(1) {
        return false;
    }
    lua.pop(1);
    lua.get_item(Lua::REGISTRY, slot::SEALED);
    lua.push_copy(1);
    let found = lua.get(-2) == Value::Table;
    if found {
        lua.pop_second()
    } else {
        lua.pop(2)
    }
    found
}

/// Guards a function that reads its first argument, and does not let it out.
pub(super) fn read_through(lua: &mut Lua<'_>) -> Result<()> {
    push_real(lua);
    Ok(())
}

/// Guards a function that changes its first argument.
pub(super) fn refuse_writes(lua: &mut Lua<'_>) -> Result<()> {
    if push_real(lua) { Err(Error::Bare(READ_ONLY)) } else { Ok(()) }
}
