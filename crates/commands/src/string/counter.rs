//! Strings as numbers. A missing key counts as zero.

use slotwise_resp::parse_i64;
use slotwise_store::{Expiry, KeyMut};

use super::READS_AND_UPDATES;
use crate::Handler;
use crate::long_double::LongDouble;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[
    counter("incr", 2, incr).docs("1.0.0", "key", "Adds one to an integer."),
    counter("decr", 2, decr).docs("1.0.0", "key", "Takes one from an integer."),
    counter("incrby", 3, incrby).docs("1.0.0", "key increment", "Adds to an integer."),
    counter("decrby", 3, decrby).docs("1.0.0", "key decrement", "Takes from an integer."),
    counter("incrbyfloat", 3, incrbyfloat).docs(
        "2.6.0",
        "key increment",
        "Adds to a decimal number.",
    ),
];

pub(super) const INTEGER_EVENT: Event = Event::string("incrby");
pub(super) const FLOAT_EVENT: Event = Event::string("incrbyfloat");

pub(super) const fn counter(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).flags(WRITE | DENYOOM | FAST).keys(READS_AND_UPDATES)
}

#[inline]
pub(super) fn stored_integer(key: &KeyMut) -> Result<i64> {
    key.string()?.map_or(Some(0), |string| parse_i64(string.bytes())).ok_or(Error::NOT_AN_INTEGER)
}

pub(super) fn stored_float(key: &KeyMut) -> Result<LongDouble> {
    let Some(string) = key.string()? else { return Ok(LongDouble::ZERO) };
    LongDouble::parse(string.bytes()).ok_or(Error::NOT_A_FLOAT)
}

fn incr(cx: &mut Context, args: &mut Args) -> Result<()> {
    add(cx, args.key()?, 1)
}

fn decr(cx: &mut Context, args: &mut Args) -> Result<()> {
    add(cx, args.key()?, -1)
}

fn incrby(cx: &mut Context, args: &mut Args) -> Result<()> {
    add(cx, args.key()?, args.integer()?)
}

fn decrby(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, decrement) = (args.key()?, args.integer()?);
    add(cx, key, decrement.checked_neg().ok_or(Error::new("ERR decrement would overflow"))?)
}

#[inline]
fn add(cx: &mut Context, name: &[u8], increment: i64) -> Result<()> {
    let mut key = cx.keys.open(name);
    let sum = stored_integer(&key)?.checked_add(increment).ok_or(Error::OVERFLOW)?;
    key.update_string(itoa::Buffer::new().format(sum).as_bytes());
    key.changed(INTEGER_EVENT);
    cx.reply.integer(sum);
    Ok(())
}

fn incrbyfloat(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mut key = cx.keys.open(args.key()?);
    let sum = stored_float(&key)? + LongDouble::parse(args.bytes()?).ok_or(Error::NOT_A_FLOAT)?;
    if !sum.is_finite() {
        return Err(Error::new("ERR increment would produce NaN or Infinity"));
    }
    let text = sum.to_string();
    key.update_string(text.as_bytes());
    key.changed(FLOAT_EVENT);
    cx.rewrite.as_set(&key, Expiry::Keep);
    cx.reply.bulk(text);
    Ok(())
}
