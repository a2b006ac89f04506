//! `bit`: operations on numbers as signed 32-bit integers.

use super::Functions;
use crate::lua::{Index, Lua, Result, Value};

pub(crate) const FUNCTIONS: Functions = &[
    ("tobit", |lua| unary(lua, |a| a)),
    ("bnot", |lua| unary(lua, |a| !a)),
    ("bswap", |lua| unary(lua, i32::swap_bytes)),
    ("band", |lua| fold(lua, |a, b| a & b)),
    ("bor", |lua| fold(lua, |a, b| a | b)),
    ("bxor", |lua| fold(lua, |a, b| a ^ b)),
    ("lshift", |lua| shift(lua, i32::wrapping_shl)),
    ("rshift", |lua| shift(lua, |a, by| (a as u32).wrapping_shr(by) as i32)),
    ("arshift", |lua| shift(lua, i32::wrapping_shr)),
    ("rol", |lua| shift(lua, i32::rotate_left)),
    ("ror", |lua| shift(lua, i32::rotate_right)),
    ("tohex", tohex),
];

/// The argument rounded to even, modulo 2^32: adding 1.5 × 2^52 leaves that in the low bits.
fn bits(lua: &Lua<'_>, index: Index) -> Result<i32> {
    Ok((lua.expect_number(index)? + (3u64 << 51) as f64).to_bits() as i32)
}

fn unary(lua: &mut Lua<'_>, operation: fn(i32) -> i32) -> Result<usize> {
    lua.return_number(operation(bits(lua, 1)?))
}

fn fold(lua: &mut Lua<'_>, operation: fn(i32, i32) -> i32) -> Result<usize> {
    let mut result = bits(lua, 1)?;
    for index in (2..=lua.argument_count()).rev() {
        result = operation(result, bits(lua, index)?);
    }
    lua.return_number(result)
}

fn shift(lua: &mut Lua<'_>, operation: fn(i32, u32) -> i32) -> Result<usize> {
    lua.return_number(operation(bits(lua, 1)?, bits(lua, 2)? as u32))
}

fn tohex(lua: &mut Lua<'_>) -> Result<usize> {
    let value = bits(lua, 1)?;
    let width = if lua.argument(2) == Value::Absent { 8 } else { bits(lua, 2)? };
    let digits = if width < 0 { format!("{value:08X}") } else { format!("{value:08x}") };
    lua.return_string(&digits.as_bytes()[8 - width.unsigned_abs().min(8) as usize..])
}
