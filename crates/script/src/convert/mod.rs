//! Redis's conversions between replies, Lua values and error tables.

mod to_lua;
mod to_reply;

pub(crate) use to_lua::push_reply;
pub(crate) use to_reply::write_value;

use crate::Failure;
use crate::lua::{Error, Index, Lua, Value, until_nul};

/// Marks an error table that holds the error of a command.
const FROM_COMMAND: &str = "ignore_error_stats_update";

/// Pushes `{err = line}`. A line of one word gets the code `ERR`.
pub(crate) fn push_error(lua: &mut Lua<'_>, line: &[u8]) {
    let line = until_nul(line);
    let (code, text) = match line.iter().position(|&byte| byte == b' ') {
        Some(space) => (&line[..space], &line[space + 1..]),
        None => (&b"ERR"[..], line),
    };
    let breaks = text.iter().take_while(|byte| is_line_break(byte)).count();
    lua.push_string([code, b" ", trim_line_end(&text[breaks..])].concat());
    lua.wrap_in("err");
}

/// Makes an `ERR` table the error of the running function.
pub(crate) fn throw(lua: &mut Lua<'_>, text: &str) -> Error {
    push_error(lua, format!("ERR {text}").as_bytes());
    Error::Thrown
}

/// What the thrown value or the error table at `index` tells the client.
pub(crate) fn read_error(lua: &mut Lua<'_>, index: Index) -> Failure {
    match lua.value(index) {
        Value::Table => {}
        Value::Nil | Value::Absent => return Failure::new("nil"),
        Value::Boolean(value) => return Failure::new(&value.to_string()),
        Value::Number(_) | Value::String(_) => {
            return Failure::of(&[until_nul(&lua.text(index).unwrap_or_default())]);
        }
        other => return Failure::new(&format!("{}: {:p}", other.type_name(), lua.address(index))),
    }
    lua.push_copy(index);
    let from_command = lua.get_field(-1, FROM_COMMAND) == Value::Boolean(true);
    lua.get_field(-2, "err");
    let text = lua.text(-1).unwrap_or_else(|| b"ERR unknown error".into());
    lua.pop(3);
    Failure { message: trim_line_end(until_nul(&text)).into(), from_command }
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}

fn trim_line_end(text: &[u8]) -> &[u8] {
    &text[..text.len() - text.iter().rev().take_while(|byte| is_line_break(byte)).count()]
}
