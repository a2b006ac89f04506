//! Strings seen as bits.

mod field;
mod range;

use slotwise_resp::{Blob, parse_i64};
use slotwise_store::bitmap::{self, Combination, Operator};
use slotwise_store::{Record, Str, Value};

use crate::destination::replace;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::BITMAP,
    commands: &[&[SETBIT, GETBIT, BITOP], range::COMMANDS, field::COMMANDS],
};

const BIT_SET: Event = Event::string("setbit");

/// Reads an offset given in units of `width` bits. It must lie within the longest string allowed.
fn offset(text: &[u8], width: u64, max_len: usize) -> Result<u64> {
    parse_i64(text)
        .and_then(|units| u64::try_from(units.checked_mul(width as i64)?).ok())
        .filter(|bits| bits / 8 < max_len as u64)
        .ok_or(Error::new("ERR bit offset is not an integer or out of range"))
}

fn bytes_or_empty(string: Option<Str<'_>>) -> &[u8] {
    string.map_or(&[], Str::bytes)
}

const SETBIT: Command = Command::new("setbit", 4, setbit)
    .growth(Growth::ToOffset(1))
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs("2.2.0", "key offset value", "Sets or clears one bit, and returns what it was.");

fn setbit(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let offset = offset(args.bytes()?, 1, cx.max_string_len())?;
    let bit = args.integer_or(0..=1, "ERR bit is not an integer or out of range")? == 1;
    let mut key = cx.keys.open(key);
    let old_len = bytes_or_empty(key.string()?).len();
    let bytes = key.edit_string((offset / 8) as usize + 1)?;
    let old = bitmap::get(bytes, offset);
    bitmap::set(bytes, offset, bit);
    if old != bit || bytes.len() > old_len {
        key.changed(BIT_SET);
    }
    cx.reply.integer(old.into());
    Ok(())
}

const GETBIT: Command = Command::new("getbit", 3, getbit)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("2.2.0", "key offset", "Reads one bit; those past the end are 0.");

fn getbit(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let offset = offset(args.bytes()?, 1, cx.config.proto_max_bulk_len)?;
    let bytes = bytes_or_empty(cx.keys.read_string(key)?);
    cx.reply.integer(bitmap::get(bytes, offset).into());
    Ok(())
}

const BITOP: Command = Command::new("bitop", -4, bitop)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(2, OW | UPDATE), KeySpec::range(3, -1, 1, RO | ACCESS)])
    .docs(
        "2.6.0",
        "<AND | OR | XOR | NOT | DIFF | DIFF1 | ANDOR | ONE> destkey key [key ...]",
        "Combines strings bit by bit into another key.",
    );

fn bitop(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (name, destination) = (args.bytes()?, args.key()?);
    let operator = operator(name, args.len())?;
    let first = bytes_or_empty(cx.keys.read_string(args.key()?)?);
    let mut combination = Combination::new(operator, first);
    for source in args {
        combination.add(bytes_or_empty(cx.keys.read_string(source)?));
    }
    let result = combination.finish();
    cx.reply.integer(result.len() as i64);

    let record = (!result.is_empty())
        .then(|| Record { raw: true, ..Value::String(Blob::new(result)).into() });
    replace(cx.keys, destination, record, Event::string("set"));
    Ok(())
}

fn operator(name: &[u8], sources: usize) -> Result<Operator> {
    let name = crate::Keyword::new(name);
    let operator = match name.as_str() {
        "AND" => Operator::And,
        "OR" => Operator::Or,
        "XOR" => Operator::Xor,
        "NOT" => Operator::Not,
        "DIFF" => Operator::Diff,
        "DIFF1" => Operator::Diff1,
        "ANDOR" => Operator::AndOr,
        "ONE" => Operator::One,
        _ => return Err(Error::SYNTAX),
    };
    let needed = match (operator, sources) {
        (Operator::Not, 2..) => "a single source key",
        (Operator::Diff | Operator::Diff1 | Operator::AndOr, 1) => "at least two source keys",
        _ => return Ok(operator),
    };
    Err(Error::text(format_args!("ERR BITOP {} must be called with {needed}.", name.as_str())))
}
