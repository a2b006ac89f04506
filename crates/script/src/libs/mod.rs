//! The libraries that Redis adds to Lua, with the same results and error texts.

pub(crate) mod bit;
pub(crate) mod cjson;
pub(crate) mod cmsgpack;
pub(crate) mod random;
pub(crate) mod structs;

use crate::lua::{Lua, Native, Result};

type Functions = &'static [(&'static str, Native)];

pub(crate) const OS: Functions = &[("clock", |lua| {
    let time = lua.with_host(|host| host.clock()).unwrap_or_default();
    lua.return_number(time.as_secs_f64())
})];

/// Pushes a table of functions.
pub(crate) fn push(lua: &mut Lua<'_>, functions: Functions) -> Result<()> {
    lua.push_table(0, functions.len());
    lua.define(functions);
    Ok(())
}

/// Reads up to eight bytes as a number, the most significant first. Of more, the last eight count.
fn big_endian<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    bytes.into_iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// Reads the low `size` bytes of `value` as two's complement.
fn sign_extend(value: u64, size: usize) -> i64 {
    let unused = 64 - 8 * size.clamp(1, 8);
    (value << unused) as i64 >> unused
}
