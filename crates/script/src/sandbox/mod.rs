//! Builds the globals that scripts see: a list of harmless functions, all of it read-only.

mod guards;
mod seal;

pub(crate) use seal::seal;

use crate::lua::{Error, Lua, Result, Value};
use crate::{api, library, libs};

/// Positions in the registry.
pub(crate) mod slot {
    /// Maps each read-only stand-in to its table.
    pub const SEALED: i32 = 1;
    /// The table behind the globals of running code.
    pub const GLOBALS: i32 = 2;
    /// The table behind the globals of a library that is loading.
    pub const LOAD_GLOBALS: i32 = 3;
    pub const ERROR_HANDLER: i32 = 4;
    pub const CJSON_SETTINGS: i32 = 5;
    pub const CJSON_ARRAY_METATABLE: i32 = 6;
    /// The callbacks of the library that is loading, in the order of registration.
    pub const CALLBACKS: i32 = 7;
    /// The rest hold compiled scripts and libraries.
    pub const FIRST_FREE: i32 = 8;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    Scripts,
    Functions,
}

/// What is taken from Lua's base library. Left out are files, environments (`getfenv`, `setfenv`)
/// and finalizers (`newproxy`).
const BASE: &str = "_VERSION assert collectgarbage error gcinfo getmetatable ipairs next rawequal \
                    rawget rawset select setmetatable tonumber tostring type xpcall";

/// Replaces the globals of a new state.
pub(crate) fn install(lua: &mut Lua<'_>, purpose: Purpose) -> Result<()> {
    seal::prepare(lua);
    lua.push_table(0, 64);
    let globals = lua.top();
    for name in BASE.split_whitespace() {
        lua.get_field(Lua::GLOBALS, name);
        lua.set_field(globals, name);
    }
    guards::install_base(lua);
    for (name, push) in LIBRARIES {
        push(lua)?;
        if name == "redis" && purpose == Purpose::Scripts {
            api::define_eval_extras(lua);
        }
        seal(lua)?;
        lua.set_field(globals, name);
    }
    hide_string_metatable(lua, globals)?;
    refuse_unknown_names(lua);
    lua.push_copy(globals);
    lua.set_slot(Lua::REGISTRY, slot::GLOBALS);

    lua.push_copy(globals);
    seal(lua)?;
    lua.push_metatable(-1);
    lua.push_native(unknown_name);
    show_as_metatable(lua)?;
    lua.push_copy(-1);
    lua.set_field(globals, "_G");
    lua.set_globals();
    if purpose == Purpose::Functions {
        install_load_globals(lua)?;
    }
    Ok(())
}

type PushLibrary = fn(&mut Lua<'_>) -> Result<()>;

const LIBRARIES: [(&str, PushLibrary); 10] = [
    ("coroutine", |lua| guards::push_guarded(lua, "coroutine", guards::COROUTINE)),
    ("string", |lua| guards::push_guarded(lua, "string", guards::STRING)),
    ("table", |lua| guards::push_guarded(lua, "table", guards::TABLE)),
    ("math", |lua| {
        lua.get_field(Lua::GLOBALS, "math");
        lua.define(libs::random::FUNCTIONS);
        Ok(())
    }),
    ("os", |lua| libs::push(lua, libs::OS)),
    ("bit", |lua| libs::push(lua, libs::bit::FUNCTIONS)),
    ("struct", |lua| libs::push(lua, libs::structs::FUNCTIONS)),
    ("cmsgpack", libs::cmsgpack::push),
    ("cjson", libs::cjson::push),
    ("redis", |lua| {
        api::push_full(lua);
        Ok(())
    }),
];

fn install_load_globals(lua: &mut Lua<'_>) -> Result<()> {
    api::push_basic(lua);
    lua.define(&[("register_function", library::register_function)]);
    refuse_unknown_names(lua);
    seal(lua)?;
    lua.wrap_in("redis");
    refuse_unknown_names(lua);
    lua.set_slot(Lua::REGISTRY, slot::LOAD_GLOBALS);
    Ok(())
}

/// Makes global names stand for the fields of the table in this registry slot.
pub(crate) fn switch_globals(lua: &mut Lua<'_>, slot: i32) {
    lua.push_metatable(Lua::GLOBALS);
    lua.get_item(Lua::REGISTRY, slot);
    lua.set_field(-2, "__index");
    lua.pop(1);
}

/// All scripts share the metatable of strings, which leads to the real `string` table.
fn hide_string_metatable(lua: &mut Lua<'_>, globals: i32) -> Result<()> {
    lua.push_string("");
    lua.push_metatable(-1);
    lua.get_field(globals, "string");
    show_as_metatable(lua)?;
    lua.pop(1);
    Ok(())
}

/// Pops a value and a metatable, for which `getmetatable` will give a read-only `{__index = value}`.
fn show_as_metatable(lua: &mut Lua<'_>) -> Result<()> {
    lua.wrap_in("__index");
    seal(lua)?;
    lua.set_field(-2, "__metatable");
    lua.pop(1);
    Ok(())
}

/// Makes it an error to read a missing field of the table on top.
fn refuse_unknown_names(lua: &mut Lua<'_>) {
    lua.push_native(unknown_name);
    lua.wrap_in("__index");
    lua.set_metatable(-2);
}

fn unknown_name(lua: &mut Lua<'_>) -> Result<usize> {
    Err(match (lua.argument(2), lua.argument_text(2)) {
        (Value::Absent, _) => Error::new("Wrong number of arguments to luaProtectedTableError"),
        (_, None) => {
            Error::new("Second argument to luaProtectedTableError must be a string or number")
        }
        (_, Some(name)) => Error::new(
            [b"Script attempted to access nonexistent global variable '", name, b"'"].concat(),
        ),
    })
}
