//! `cmsgpack`: MessagePack without its binary and extension types, as in Redis.

use super::{Functions, big_endian, sign_extend};
use crate::MAX_NESTING;
use crate::lua::{Error, Lua, Result, Value, truncate};

/// Tables nested deeper than this are packed as nil, which is what ends a cycle.
const MAX_PACK_DEPTH: usize = 16;

const FUNCTIONS: Functions = &[
    ("pack", pack),
    ("unpack", |lua| unpack(lua, 0, 0)),
    ("unpack_one", |lua| unpack(lua, 1, lua.optional_integer(2)?.unwrap_or(0))),
    ("unpack_limit", |lua| {
        unpack(lua, lua.expect_integer(2)?, lua.optional_integer(3)?.unwrap_or(0))
    }),
];

pub(crate) fn push(lua: &mut Lua<'_>) -> Result<()> {
    super::push(lua, FUNCTIONS)?;
    lua.define_strings(&[("_NAME", "cmsgpack"), ("_VERSION", "lua-cmsgpack 0.4.0")]);
    Ok(())
}

fn pack(lua: &mut Lua<'_>) -> Result<usize> {
    if lua.argument_count() == 0 {
        return Err(Error::argument(0, "MessagePack pack needs input."));
    }
    let mut packer = Packer(Vec::with_capacity(128));
    for index in 1..=lua.argument_count() {
        lua.push_copy(index);
        packer.value(lua, 0)?;
    }
    lua.return_string(&packer.0)
}

struct Packer(Vec<u8>);

impl Packer {
    /// Writes a marker and the low `size` bytes of `bits`.
    fn put(&mut self, marker: u8, size: usize, bits: u64) {
        self.0.push(marker);
        self.0.extend(&bits.to_be_bytes()[8 - size..]);
    }

    /// A length under `fixed_limit` goes in the `fixed` marker; a longer one follows `wide`, or
    /// the marker after that.
    fn header(&mut self, len: usize, fixed: u8, fixed_limit: usize, wide: u8) {
        match len {
            _ if len < fixed_limit => self.0.push(fixed | len as u8),
            ..0x1_0000 => self.put(wide, 2, len as u64),
            _ => self.put(wide + 1, 4, len as u64),
        }
    }

    fn number(&mut self, number: f64) {
        let integer = truncate(number);
        if integer as f64 != number {
            return match number as f32 {
                single if f64::from(single) == number => self.put(0xca, 4, single.to_bits().into()),
                _ => self.put(0xcb, 8, number.to_bits()),
            };
        }
        let (marker, size) = match integer {
            -32..0x80 => (integer as u8, 0),
            0x80..0x100 => (0xcc, 1),
            0x100..0x1_0000 => (0xcd, 2),
            0x1_0000..0x1_0000_0000 => (0xce, 4),
            0x1_0000_0000.. => (0xcf, 8),
            -0x80..-32 => (0xd0, 1),
            -0x8000..-0x80 => (0xd1, 2),
            -0x8000_0000..-0x8000 => (0xd2, 4),
            ..-0x8000_0000 => (0xd3, 8),
        };
        self.put(marker, size, integer as u64);
    }

    /// Packs and pops the top value.
    fn value(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<()> {
        lua.check_memory(self.0.len())?;
        match lua.value(-1) {
            Value::Boolean(value) => self.0.push(0xc2 | u8::from(value)),
            Value::Number(number) => self.number(number),
            Value::String(text) => {
                match text.len() {
                    len @ 32..0x100 => self.put(0xd9, 1, len as u64),
                    len => self.header(len, 0xa0, 32, 0xda),
                }
                self.0.extend(text);
            }
            Value::Table if depth < MAX_PACK_DEPTH => self.table(lua, depth + 1)?,
            _ => self.0.push(0xc0),
        }
        lua.pop(1);
        Ok(())
    }

    fn table(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<()> {
        if !lua.reserve(3) {
            return Err(Error::argument(0, "Too many arguments for MessagePack pack."));
        }
        let len = lua.count_entries(-1)?;
        let is_position = |key: f64| key.fract() == 0.0 && (1.0..=len as f64).contains(&key);
        if lua.for_each(-1, |lua| {
            Ok(matches!(lua.value(-2), Value::Number(key) if is_position(key)))
        })? {
            self.header(len, 0x90, 16, 0xdc);
            return (1..).take(len).try_for_each(|position| {
                lua.get_item(-1, position);
                self.value(lua, depth)
            });
        }
        self.header(len, 0x80, 16, 0xde);
        lua.for_each(-1, |lua| {
            lua.push_copy(-2);
            self.value(lua, depth)?;
            self.value(lua, depth).map(|()| true)
        })?;
        Ok(())
    }
}

/// With neither a limit nor an offset, gives all the values. Otherwise gives the offset to go on
/// from, or -1 at the end, and then up to `limit` values.
fn unpack(lua: &mut Lua<'_>, limit: i64, offset: i64) -> Result<usize> {
    let input = lua.expect_text(1)?;
    let len = input.len();
    if offset < 0 || limit < 0 {
        let problem =
            format!("Invalid request to unpack with offset of {offset} and limit of {len}.");
        return Err(Error::new(problem));
    }
    let mut unpacker = Unpacker(input.get(offset as usize..).ok_or_else(|| {
        Error::new(format!("Start offset {offset} greater than input length {len}."))
    })?);
    let whole = limit == 0 && offset == 0;
    while !unpacker.0.is_empty() && (whole || (lua.pushed() as i64) < limit) {
        unpacker.value(lua, 0)?;
    }
    if !whole {
        let left = unpacker.0.len();
        lua.push_number(if left == 0 { -1.0 } else { (len - left) as f64 });
        lua.move_to_bottom();
    }
    Ok(lua.pushed())
}

struct Unpacker<'a>(&'a [u8]);

impl<'a> Unpacker<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| Error::new("Missing bytes in input."))
    }

    fn unsigned(&mut self, size: usize) -> Result<u64> {
        self.take(size).map(big_endian)
    }

    fn value(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<()> {
        if depth > MAX_NESTING {
            return Err(Error::new("stack overflow (MessagePack input is nested too deeply)"));
        }
        if !lua.reserve(2) {
            return Err(Error::new(
                "stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)",
            ));
        }
        let marker = self.take(1)?[0];
        // The markers from `first` on take 1, 2, 4 and 8 bytes.
        let size = |first: u8| 1 << (marker - first);
        let len = match marker {
            0x80..=0x9f => u64::from(marker & 0x0f),
            0xa0..=0xbf => u64::from(marker & 0x1f),
            0xd9..=0xdb => self.unsigned(size(0xd9))?,
            0xdc..=0xdf => self.unsigned(2 << (marker & 1))?,
            _ => 0,
        } as usize;
        match marker {
            0x00..=0x7f | 0xe0..=0xff => lua.push_number(marker as i8),
            0xc0 => lua.push_nil(),
            0xc2 | 0xc3 => lua.push_boolean(marker == 0xc3),
            0xca => lua.push_number(f32::from_bits(self.unsigned(4)? as u32)),
            0xcb => lua.push_number(f64::from_bits(self.unsigned(8)?)),
            // Redis reads even an unsigned 64-bit integer as signed.
            0xcc..=0xcf => lua.push_number(self.unsigned(size(0xcc))? as i64 as f64),
            0xd0..=0xd3 => {
                lua.push_number(sign_extend(self.unsigned(size(0xd0))?, size(0xd0)) as f64)
            }
            0xa0..=0xbf | 0xd9..=0xdb => lua.push_string(self.take(len)?),
            0x90..=0x9f | 0xdc | 0xdd => {
                lua.push_table(0, 0);
                for position in (1..).take(len) {
                    self.value(lua, depth + 1)?;
                    lua.set_item(-2, position)?;
                }
            }
            0x80..=0x8f | 0xde | 0xdf => {
                lua.push_table(0, 0);
                for _ in 0..len {
                    self.value(lua, depth + 1)?;
                    self.value(lua, depth + 1)?;
                    lua.set(-3)?;
                }
            }
            _ => return Err(Error::new("Bad data format in input.")),
        }
        lua.check_memory(0)
    }
}
