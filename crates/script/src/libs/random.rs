//! `math.random` and `math.randomseed`: POSIX's `lrand48`, so a seed gives Redis's numbers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Functions;
use crate::lua::{Error, Lua, Result};

pub(crate) const FUNCTIONS: Functions = &[("random", random), ("randomseed", randomseed)];

/// One sequence for the whole process: with one for each core, all would draw the same numbers.
/// A run that has set a seed steps its own copy, which runs on other cores cannot disturb.
pub(crate) struct Generator(AtomicU64);

impl Default for Generator {
    fn default() -> Self {
        Self(AtomicU64::new(state_for(0x1234_abcd)))
    }
}

fn state_for(seed: u32) -> u64 {
    u64::from(seed) << 16 | 0x330e
}

fn step(state: u64) -> u64 {
    state.wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) & ((1 << 48) - 1)
}

fn set_state(lua: &Lua<'_>, state: u64) -> u64 {
    lua.session().seeded.set(Some(state));
    lua.session().generator.borrow().0.store(state, Relaxed);
    state
}

fn random(lua: &mut Lua<'_>) -> Result<usize> {
    const MAX: u64 = i32::MAX as u64;
    let state = match lua.session().seeded.get() {
        Some(state) => set_state(lua, step(state)),
        None => step(lua.session().generator.borrow().0.update(Relaxed, Relaxed, step)),
    };
    let fraction = ((state >> 17) % MAX) as f64 / MAX as f64;
    let (low, high) = match lua.argument_count() {
        0 => return lua.return_number(fraction),
        1 => (1, lua.expect_integer(1)? as i32),
        2 => (lua.expect_integer(1)? as i32, lua.expect_integer(2)? as i32),
        _ => return Err(Error::new("wrong number of arguments")),
    };
    if low > high {
        return Err(Error::argument(lua.argument_count(), "interval is empty"));
    }
    let (low, high) = (f64::from(low), f64::from(high));
    lua.return_number((fraction * (high - low + 1.0)).floor() + low)
}

fn randomseed(lua: &mut Lua<'_>) -> Result<usize> {
    set_state(lua, state_for(lua.expect_integer(1)? as u32));
    Ok(0)
}
