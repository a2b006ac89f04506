//! `struct`: packs numbers and strings into binary records, as a format string lays them out.

use super::{Functions, big_endian, sign_extend};
use crate::lua::{Error, Lua, Result, truncate, until_nul};

pub(crate) const FUNCTIONS: Functions = &[("pack", pack), ("unpack", unpack), ("size", size)];

const MAX_INTEGER_SIZE: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    Padding,
    /// A string of the field's size. With size 0, its size is not in the format.
    Chars,
    /// A string that ends with a zero byte.
    Terminated,
}

struct Field {
    kind: Kind,
    size: usize,
    /// The bytes that align the field.
    gap: usize,
}

struct Format<'a> {
    rest: &'a [u8],
    big_endian: bool,
    alignment: usize,
}

impl<'a> Format<'a> {
    fn new(lua: &Lua<'a>) -> Result<Self> {
        let rest = until_nul(lua.expect_text(1)?);
        Ok(Self { rest, big_endian: cfg!(target_endian = "big"), alignment: 1 })
    }

    fn number_or(&mut self, default: usize) -> Result<usize> {
        let len = self.rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (digits, rest) = self.rest.split_at(len);
        self.rest = rest;
        let number = digits
            .iter()
            .try_fold(0i32, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))
            .ok_or_else(|| Error::new("integral size overflow"))?;
        Ok(if len == 0 { default } else { number as usize })
    }

    /// The next field, which follows `offset` bytes.
    fn next(&mut self, offset: usize) -> Result<Option<Field>> {
        while let Some(&option) = self.rest.split_off_first() {
            let integer = if option.is_ascii_lowercase() { Kind::Signed } else { Kind::Unsigned };
            let (kind, size) = match option {
                b'b' | b'B' => (integer, 1),
                b'h' | b'H' => (integer, 2),
                b'l' | b'L' | b'T' => (integer, 8),
                b'i' | b'I' => match self.number_or(4)? {
                    size @ ..=MAX_INTEGER_SIZE => (integer, size),
                    size => {
                        return Err(Error::new(format!(
                            "integral size {size} is larger than limit of {MAX_INTEGER_SIZE}"
                        )));
                    }
                },
                b'f' => (Kind::Float, 4),
                b'd' => (Kind::Float, 8),
                b'x' => (Kind::Padding, 1),
                b'c' => (Kind::Chars, self.number_or(1)?),
                b's' => (Kind::Terminated, 0),
                _ => {
                    self.control(option)?;
                    continue;
                }
            };
            let mask = if kind == Kind::Chars { 0 } else { size.clamp(1, self.alignment) - 1 };
            return Ok(Some(Field { kind, size, gap: (mask + 1 - (offset & mask)) & mask }));
        }
        Ok(None)
    }

    fn control(&mut self, option: u8) -> Result<()> {
        match option {
            b' ' => {}
            b'<' | b'>' => self.big_endian = option == b'>',
            b'!' => match self.number_or(8)? {
                alignment if alignment.is_power_of_two() => self.alignment = alignment,
                other => return Err(Error::new(format!("alignment {other} is not a power of 2"))),
            },
            _ => {
                let problem = format!("invalid format option '{}'", char::from(option));
                return Err(Error::argument(1, problem));
            }
        }
        Ok(())
    }
}

fn pack(lua: &mut Lua<'_>) -> Result<usize> {
    let mut format = Format::new(lua)?;
    let (mut packed, mut index) = (Vec::new(), 1);
    while let Some(Field { kind, size, gap }) = format.next(packed.len())? {
        lua.check_memory(packed.len())?;
        let start = packed.len() + gap;
        packed.resize(start, 0);
        index += i32::from(kind != Kind::Padding);
        // Redis reports the first missing value as nil.
        let missing = |expected| match lua.wrong_type(index, expected) {
            _ if index > lua.argument_count() => {
                Error::argument(index, format!("{expected} expected, got nil"))
            }
            error => error,
        };
        match kind {
            Kind::Padding => packed.push(0),
            Kind::Chars | Kind::Terminated => {
                let text = lua.argument_text(index).ok_or_else(|| missing("string"))?;
                let text = if size == 0 { Some(text) } else { text.get(..size) };
                packed.extend(text.ok_or_else(|| Error::argument(index + 1, "string too short"))?);
                packed.extend((kind == Kind::Terminated).then_some(0));
            }
            Kind::Signed | Kind::Unsigned | Kind::Float => {
                let number = lua.argument_number(index).ok_or_else(|| missing("number"))?;
                let bits = match (kind, size) {
                    (Kind::Float, 4) => (number as f32).to_bits().into(),
                    (Kind::Float, _) => number.to_bits(),
                    _ if number < 0.0 => truncate(number) as u64,
                    _ => u64::try_from(number as u128).unwrap_or(0),
                };
                packed.extend(bits.to_le_bytes());
                packed.resize(start + size, 0);
                if format.big_endian {
                    packed[start..].reverse();
                }
            }
        }
    }
    lua.return_string(&packed)
}

fn unpack(lua: &mut Lua<'_>) -> Result<usize> {
    let (mut format, data) = (Format::new(lua)?, lua.expect_text(2)?);
    let mut offset = match lua.optional_integer(3)?.unwrap_or(1) {
        0 => return Err(Error::argument(3, "offset must be 1 or greater")),
        position => position as usize - 1,
    };
    let too_short = || Error::argument(2, "data string too short");
    if offset > data.len() && !format.rest.is_empty() {
        return Err(too_short());
    }
    while let Some(Field { kind, mut size, gap }) = format.next(offset)? {
        offset = offset.saturating_add(gap);
        let rest = data.get(offset..).ok_or_else(too_short)?;
        if !lua.reserve(2) {
            return Err(Error::new("stack overflow (too many results)"));
        }
        if kind == Kind::Terminated {
            size = until_nul(rest).len() + 1;
            if size > rest.len() {
                return Err(Error::new("unfinished string in data"));
            }
        } else if kind == Kind::Chars && size == 0 {
            let previous = (lua.pushed() > 0).then(|| lua.number(-1)).flatten();
            let previous =
                previous.ok_or_else(|| Error::new("format 'c0' needs a previous size"))?;
            size = truncate(previous) as usize;
            lua.pop(1);
        }
        let bytes = rest.get(..size).ok_or_else(too_short)?;
        let bits =
            || if format.big_endian { big_endian(bytes) } else { big_endian(bytes.iter().rev()) };
        lua.check_memory(size)?;
        match kind {
            Kind::Padding => {}
            Kind::Chars => lua.push_string(bytes),
            Kind::Terminated => lua.push_string(&bytes[..size - 1]),
            Kind::Signed => lua.push_number(sign_extend(bits(), size) as f64),
            Kind::Unsigned => lua.push_number(bits() as f64),
            Kind::Float if size == 4 => lua.push_number(f32::from_bits(bits() as u32)),
            Kind::Float => lua.push_number(f64::from_bits(bits())),
        }
        offset += size;
    }
    lua.push_number(offset as f64 + 1.0);
    Ok(lua.pushed())
}

fn size(lua: &mut Lua<'_>) -> Result<usize> {
    let (mut format, mut total) = (Format::new(lua)?, 0);
    while let Some(Field { kind, size, gap }) = format.next(total)? {
        match (kind, size) {
            (Kind::Terminated, _) => {
                return Err(Error::argument(1, "option 's' has no fixed size"));
            }
            (Kind::Chars, 0) => return Err(Error::argument(1, "option 'c0' has no fixed size")),
            _ => total = total.saturating_add(gap + size),
        }
    }
    lua.return_number(total as f64)
}
