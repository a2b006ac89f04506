//! BITCOUNT and BITPOS, which look at a range of bytes or of bits.

use std::ops::Range;

use slotwise_store::bitmap;

use super::bytes_or_empty;
use crate::Keyword;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[BITCOUNT, BITPOS];

const BYTE: u64 = 8;

/// Both ends are included, and negative ones count from the string's end.
struct Span {
    start: i64,
    end: i64,
    /// How many bits the ends count in.
    unit: u64,
}

impl Span {
    const WHOLE: Self = Self { start: 0, end: -1, unit: BYTE };

    /// The bits of a string of `len` bytes. As in Redis, an end before the string means its start.
    fn bits(&self, len: usize) -> Range<u64> {
        let units = (len as u64 * BYTE / self.unit) as i64;
        let absolute = |index: i64| if index < 0 { (index + units).max(0) } else { index };
        let end = absolute(self.end).min(units - 1) + 1;
        absolute(self.start).min(end) as u64 * self.unit..end as u64 * self.unit
    }
}

fn unit(word: Option<&[u8]>) -> Result<u64> {
    match word.map(Keyword::new).as_ref().map(Keyword::as_str) {
        None | Some("BYTE") => Ok(BYTE),
        Some("BIT") => Ok(1),
        Some(_) => Err(Error::SYNTAX),
    }
}

const BITCOUNT: Command = Command::new("bitcount", -2, bitcount)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("2.6.0", "key [start end [BYTE | BIT]]", "Counts the bits that are set.");

fn bitcount(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let span = match args.len() {
        0 => Span::WHOLE,
        2 | 3 => Span { start: args.integer()?, end: args.integer()?, unit: unit(args.next())? },
        _ => return Err(Error::SYNTAX),
    };
    let bytes = bytes_or_empty(cx.keys.read_string(key)?);
    let is_backwards = span.end < span.start && span.start < 0;
    let count = if is_backwards { 0 } else { bitmap::count(bytes, span.bits(bytes.len())) };
    cx.reply.integer(count as i64);
    Ok(())
}

const BITPOS: Command = Command::new("bitpos", -3, bitpos)
    .flags(READONLY)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("2.8.7", "key bit [start [end [BYTE | BIT]]]", "Finds the first bit that is 1, or 0.");

fn bitpos(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let bit = match args.integer()? {
        bit @ (0 | 1) => bit == 1,
        _ => return Err(Error::new("ERR The bit argument must be 1 or 0.")),
    };
    let has_end = args.len() >= 2;
    let span = match args.len() {
        0 => Span::WHOLE,
        1 => Span { start: args.integer()?, ..Span::WHOLE },
        // Redis checks the unit before the end.
        2 | 3 => {
            Span { start: args.integer()?, unit: unit(args.rest().get(1))?, end: args.integer()? }
        }
        _ => return Err(Error::SYNTAX),
    };
    let position = match cx.keys.read_string(key)? {
        None => (!bit).then_some(0),
        Some(string) => {
            let bits = span.bits(string.bytes().len());
            // With no end given, the search goes on into the zeros past the string.
            let beyond = (!bit && !has_end && !bits.is_empty()).then_some(bits.end);
            bitmap::position(string.bytes(), bits, bit).or(beyond)
        }
    };
    cx.reply.integer(position.map_or(-1, |position| position as i64));
    Ok(())
}
