//! `cjson`: its table and its settings.
//!
//! Each function captures a table of the settings that differ from the defaults. Those of the
//! global `cjson` last for one run, as the next may be on another core.

mod decode;
mod encode;

use super::Functions;
use crate::lua::{Error, Index, Lua, Result, Value};
use crate::sandbox::{seal, slot};

/// A table is encoded as an array if this field of its metatable is true.
const ARRAY_MARK: &str = "__is_cjson_array";

#[derive(Clone, Copy)]
enum Setting {
    SparseConvert = 1,
    SparseRatio,
    SparseSafe,
    EncodeMaxDepth,
    DecodeMaxDepth,
    Precision,
    KeepBuffer,
    /// 0 refuses NaN and infinity, 1 spells them out, 2 writes `null`.
    EncodeInvalid,
    DecodeInvalid,
    MarkArrays,
}

impl Setting {
    fn get(self, lua: &mut Lua<'_>, settings: Index) -> i32 {
        let value = match (lua.get_item(settings, self as i32), self) {
            (Value::Number(value), _) => value as i32,
            (_, Self::SparseConvert | Self::EncodeInvalid | Self::MarkArrays) => 0,
            (_, Self::KeepBuffer | Self::DecodeInvalid) => 1,
            (_, Self::SparseRatio) => 2,
            (_, Self::SparseSafe) => 10,
            (_, Self::Precision) => 14,
            (_, Self::EncodeMaxDepth | Self::DecodeMaxDepth) => 1000,
        };
        lua.pop(1);
        value
    }

    fn parse(self, lua: &Lua<'_>, index: Index) -> Result<i32> {
        let range = match self {
            Self::SparseRatio | Self::SparseSafe => 0..=i32::MAX,
            Self::EncodeMaxDepth | Self::DecodeMaxDepth => 1..=i32::MAX,
            Self::Precision => 1..=14,
            _ => return self.parse_switch(lua, index),
        };
        let value = lua.expect_integer(index)? as i32;
        range.contains(&value).then_some(value).ok_or_else(|| {
            let (low, high) = range.into_inner();
            Error::argument(1, format!("expected integer between {low} and {high}"))
        })
    }

    fn parse_switch(self, lua: &Lua<'_>, index: Index) -> Result<i32> {
        if let Value::Boolean(on) = lua.argument(index) {
            return Ok(on.into());
        }
        match (lua.expect_text(index)?, self) {
            (b"off", _) => Ok(0),
            (b"on", _) => Ok(1),
            (b"null", Self::EncodeInvalid) => Ok(2),
            (other, _) => {
                let other = String::from_utf8_lossy(other);
                Err(Error::argument(index, format!("invalid option '{other}'")))
            }
        }
    }

    fn push(self, lua: &mut Lua<'_>) {
        match (self, self.get(lua, Lua::CAPTURED)) {
            (Self::EncodeInvalid, 2) => lua.push_string("null"),
            (
                Self::SparseConvert
                | Self::KeepBuffer
                | Self::EncodeInvalid
                | Self::DecodeInvalid
                | Self::MarkArrays,
                on,
            ) => lua.push_boolean(on != 0),
            (_, number) => lua.push_number(number),
        }
    }
}

/// Changes the settings for which there is an argument, and returns them all.
fn configure(lua: &mut Lua<'_>, settings: &[Setting]) -> Result<usize> {
    if lua.argument_count() as usize > settings.len() {
        return Err(Error::argument(settings.len() as Index + 1, "found too many arguments"));
    }
    for (index, &setting) in (1..).zip(settings) {
        if !lua.argument(index).is_nil() {
            lua.session().tuned.set(true);
            lua.push_number(setting.parse(lua, index)?);
            lua.set_slot(Lua::CAPTURED, setting as i32);
        }
        setting.push(lua);
    }
    Ok(settings.len())
}

const FUNCTIONS: Functions = &[
    ("encode", encode::encode),
    ("decode", decode::decode),
    ("new", |lua| {
        lua.push_table(0, 0);
        push_instance(lua);
        Ok(1)
    }),
    ("encode_sparse_array", |lua| {
        configure(lua, &[Setting::SparseConvert, Setting::SparseRatio, Setting::SparseSafe])
    }),
    ("encode_max_depth", |lua| configure(lua, &[Setting::EncodeMaxDepth])),
    ("decode_max_depth", |lua| configure(lua, &[Setting::DecodeMaxDepth])),
    ("encode_number_precision", |lua| configure(lua, &[Setting::Precision])),
    ("encode_keep_buffer", |lua| configure(lua, &[Setting::KeepBuffer])),
    ("encode_invalid_numbers", |lua| configure(lua, &[Setting::EncodeInvalid])),
    ("decode_invalid_numbers", |lua| configure(lua, &[Setting::DecodeInvalid])),
    ("decode_array_with_array_mt", |lua| configure(lua, &[Setting::MarkArrays])),
];

/// Replaces the table of settings on top with a library that uses it.
fn push_instance(lua: &mut Lua<'_>) {
    lua.push_table(0, 0);
    for &(name, function) in FUNCTIONS {
        lua.push_copy(-2);
        lua.push_closure(function);
        lua.set_field(-2, name);
    }
    lua.push_null();
    lua.set_field(-2, "null");
    lua.define_strings(&[("_NAME", "cjson"), ("_VERSION", "2.1.0")]);
    lua.pop_second();
}

/// Pushes the global `cjson`.
pub(crate) fn push(lua: &mut Lua<'_>) -> Result<()> {
    lua.push_boolean(true);
    lua.wrap_in(ARRAY_MARK);
    seal(lua)?;
    lua.set_slot(Lua::REGISTRY, slot::CJSON_ARRAY_METATABLE);
    lua.push_table(0, 0);
    lua.push_copy(-1);
    lua.set_slot(Lua::REGISTRY, slot::CJSON_SETTINGS);
    push_instance(lua);
    Ok(())
}

/// Gives the global `cjson` its default settings.
pub(crate) fn reset(lua: &mut Lua<'_>) {
    lua.get_item(Lua::REGISTRY, slot::CJSON_SETTINGS);
    for setting in Setting::SparseConvert as i32..=Setting::MarkArrays as i32 {
        lua.push_nil();
        lua.set_slot(-2, setting);
    }
    lua.pop(1);
}

/// Checks that there is one argument, and pushes the running function's settings.
fn begin(lua: &mut Lua<'_>) -> Result<Index> {
    if lua.argument_count() != 1 {
        return Err(Error::argument(1, "expected 1 argument"));
    }
    lua.push_copy(Lua::CAPTURED);
    Ok(lua.top())
}
