//! Turns the result of a script into a reply. No metamethod runs.

use slotwise_resp::{Protocol, Reply};

use super::{is_line_break, read_error};
use crate::lua::{Error, Lua, Result, Value, truncate, until_nul};
use crate::{Failure, MAX_NESTING};

/// Writes the value on top of the stack, unless it is an error table. On `Err`, part of a reply
/// may have been written.
pub(crate) fn write_value(lua: &mut Lua<'_>, reply: &mut Reply) -> Result<Option<Failure>> {
    Writer { start: reply.len(), reply }.value(lua, 0)
}

struct Writer<'r> {
    reply: &'r mut Reply,
    start: usize,
}

impl Writer<'_> {
    fn value(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<Option<Failure>> {
        match lua.value(-1) {
            Value::String(text) => self.reply.bulk(text),
            Value::Number(number) => self.reply.integer(truncate(number)),
            Value::Boolean(value) if lua.session().protocol.get() == Protocol::Resp3 => {
                self.reply.boolean(value);
            }
            Value::Boolean(true) => self.reply.count(1),
            Value::Table => return self.table(lua, depth),
            _ => self.reply.null(),
        }
        Ok(None)
    }

    /// Writes and pops a value inside a table.
    fn member(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<()> {
        // Tables that share their members make a reply far larger than themselves.
        lua.check_memory(self.reply.len() - self.start)?;
        if let Some(failure) = self.value(lua, depth + 1)? {
            self.reply.error(failure.message);
        }
        lua.pop(1);
        Ok(())
    }

    fn table(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<Option<Failure>> {
        if depth >= MAX_NESTING || !lua.reserve(6) {
            return Err(Error::Bare("reached lua stack limit"));
        }
        let table = lua.top();
        // The first of these fields with a value of the right type decides what the table means.
        for field in ["err", "ok", "double", "big_number", "verbatim_string", "map", "set"] {
            let written = match (lua.get_field(table, field), field) {
                (Value::Nil, _) => false,
                (Value::String(_), "err") => {
                    lua.pop(1);
                    return Ok(Some(read_error(lua, table)));
                }
                (Value::String(text), "ok") => {
                    self.reply.simple(until_nul(text));
                    true
                }
                (Value::Number(number), "double") => {
                    self.reply.double(number);
                    true
                }
                (Value::String(digits), "big_number") => {
                    self.big_number(digits);
                    true
                }
                (Value::Table, "verbatim_string") => self.verbatim(lua),
                (Value::Table, "map" | "set") => {
                    self.collection(lua, field == "map", depth)?;
                    true
                }
                _ => false,
            };
            lua.pop(1);
            if written {
                return Ok(None);
            }
        }
        let mut len = 0;
        while !lua.get_item(table, len + 1).is_nil() {
            lua.pop(1);
            len += 1;
        }
        lua.pop(1);
        self.reply.array(len as usize);
        for position in 1..=len {
            lua.get_item(table, position);
            self.member(lua, depth)?;
        }
        Ok(None)
    }

    fn collection(&mut self, lua: &mut Lua<'_>, is_map: bool, depth: usize) -> Result<()> {
        let len = lua.count_entries(-1)?;
        if is_map {
            self.reply.map(len)
        } else {
            self.reply.set(len)
        }
        lua.for_each(-1, |lua| {
            lua.push_copy(-2);
            self.member(lua, depth)?;
            if is_map {
                self.member(lua, depth)?;
            }
            Ok(true)
        })?;
        Ok(())
    }

    fn big_number(&mut self, digits: &[u8]) {
        let blank = |byte| if is_line_break(byte) { b' ' } else { *byte };
        let digits: Vec<u8> = digits.iter().map(blank).collect();
        if self.reply.is_resp3() {
            self.reply.raw(&[b"(", &digits[..], b"\r\n"].concat());
        } else {
            self.reply.bulk(digits);
        }
    }

    fn verbatim(&mut self, lua: &mut Lua<'_>) -> bool {
        lua.get_field(-1, "format");
        lua.get_field(-2, "string");
        let mut written = false;
        if let (Value::String(format), Value::String(text)) = (lua.value(-2), lua.value(-1)) {
            let mut padded = *b"   ";
            padded.iter_mut().zip(until_nul(format)).for_each(|(slot, &byte)| *slot = byte);
            self.reply.verbatim_as(padded, text);
            written = true;
        }
        lua.pop(2);
        written
    }
}
