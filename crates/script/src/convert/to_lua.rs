//! Turns the encoded reply of a command into a Lua value.

use slotwise_resp::parse_i64;

use super::{FROM_COMMAND, push_error};
use crate::lua::{Error, Lua, Result};

const MALFORMED: Error = Error::Bare("the command gave an incomplete reply");

/// Pushes the reply at the start of `input`, and moves past it.
pub(crate) fn push_reply(lua: &mut Lua<'_>, input: &mut &[u8]) -> Result<()> {
    if !lua.reserve(5) {
        return Err(Error::Bare("reached lua stack limit"));
    }
    let end = input.iter().position(|&byte| byte == b'\r').ok_or(MALFORMED)?;
    let (&kind, line) = take(input, end)?.split_first().ok_or(MALFORMED)?;
    let len = || parse_i64(line).and_then(|len| usize::try_from(len).ok()).ok_or(MALFORMED);
    match kind {
        b':' => lua.push_number(parse_i64(line).ok_or(MALFORMED)? as f64),
        b'$' | b'*' if line == b"-1" => lua.push_boolean(false),
        b'$' => {
            let text = take(input, len()?)?;
            lua.check_memory(text.len())?;
            lua.push_string(text);
        }
        b'+' => push_wrapped(lua, "ok", line),
        b'(' => push_wrapped(lua, "big_number", line),
        b'-' => {
            push_error(lua, line);
            lua.push_boolean(true);
            lua.set_field(-2, FROM_COMMAND);
        }
        b'_' => lua.push_nil(),
        b'#' => lua.push_boolean(line == b"t"),
        b',' => {
            let number = str::from_utf8(line).ok().and_then(|text| text.parse::<f64>().ok());
            lua.push_number(number.ok_or(MALFORMED)?);
            lua.wrap_in("double");
        }
        b'=' => {
            let (format, text) = take(input, len()?)?.split_at_checked(4).ok_or(MALFORMED)?;
            push_wrapped(lua, "string", text);
            lua.push_string(&format[..3]);
            lua.set_field(-2, "format");
            lua.wrap_in("verbatim_string");
        }
        b'*' | b'>' => {
            let len = len()?;
            lua.push_table(len, 0);
            for position in (1..).take(len) {
                push_reply(lua, input)?;
                lua.set_item(-2, position)?;
            }
        }
        b'%' | b'~' | b'|' => {
            lua.push_table(0, 0);
            for _ in 0..len()? {
                push_reply(lua, input)?;
                if kind == b'~' {
                    lua.push_boolean(true)
                } else {
                    push_reply(lua, input)?
                }
                lua.set(-3)?;
            }
            match kind {
                b'%' => lua.wrap_in("map"),
                b'~' => lua.wrap_in("set"),
                // Scripts do not see attributes, only the reply after them.
                _ => {
                    lua.pop(1);
                    push_reply(lua, input)?;
                }
            }
        }
        _ => return Err(MALFORMED),
    }
    Ok(())
}

/// Takes `len` bytes, and skips the line break after them.
fn take<'a>(input: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    Ok(&input.split_off(..len + 2).ok_or(MALFORMED)?[..len])
}

fn push_wrapped(lua: &mut Lua<'_>, name: &str, text: &[u8]) {
    lua.push_table(0, 1);
    lua.push_string(text);
    lua.set_field(-2, name);
}
