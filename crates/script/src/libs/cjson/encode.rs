//! `cjson.encode`.

use slotwise_resp::format_general;

use super::{ARRAY_MARK, Setting};
use crate::MAX_NESTING;
use crate::lua::{Error, Index, Lua, Result, Value};
use crate::sandbox::slot;

pub(super) fn encode(lua: &mut Lua<'_>) -> Result<usize> {
    let settings = super::begin(lua)?;
    let mut encoder = Encoder {
        json: Vec::with_capacity(256),
        settings,
        max_depth: MAX_NESTING.min(Setting::EncodeMaxDepth.get(lua, settings) as usize),
        precision: Setting::Precision.get(lua, settings),
    };
    lua.push_copy(1);
    encoder.value(lua, 0)?;
    lua.return_string(&encoder.json)
}

struct Encoder {
    json: Vec<u8>,
    settings: Index,
    max_depth: usize,
    precision: i32,
}

fn refusal(value: Value<'_>, reason: &str) -> Error {
    Error::new(format!("Cannot serialise {}: {reason}", value.type_name()))
}

impl Encoder {
    /// Encodes and pops the top value.
    fn value(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<()> {
        lua.check_memory(self.json.len())?;
        match lua.value(-1) {
            Value::Nil | Value::Null => self.json.extend(b"null"),
            Value::Boolean(true) => self.json.extend(b"true"),
            Value::Boolean(false) => self.json.extend(b"false"),
            Value::Number(number) => self.number(lua, number)?,
            Value::String(text) => self.string(lua, text)?,
            Value::Table => self.table(lua, depth + 1)?,
            other => return Err(refusal(other, "type not supported")),
        }
        lua.pop(1);
        Ok(())
    }

    fn string(&mut self, lua: &Lua<'_>, text: &[u8]) -> Result<()> {
        self.json.push(b'"');
        for chunk in text.chunks(4096) {
            lua.check_memory(self.json.len())?;
            for &byte in chunk {
                match byte {
                    b'"' | b'\\' | b'/' => self.json.extend([b'\\', byte]),
                    8..=10 | 12 | 13 => self.json.extend([b'\\', b"btn fr"[usize::from(byte - 8)]]),
                    ..0x20 | 0x7f => self.json.extend(format!("\\u{byte:04x}").bytes()),
                    _ => self.json.push(byte),
                }
            }
        }
        self.json.push(b'"');
        Ok(())
    }

    fn number(&mut self, lua: &mut Lua<'_>, number: f64) -> Result<()> {
        if number.is_finite() {
            write_general(&mut self.json, number, self.precision);
            return Ok(());
        }
        match Setting::EncodeInvalid.get(lua, self.settings) {
            0 => return Err(refusal(Value::Number(number), "must not be NaN or Inf")),
            1 => self.json.extend(number.to_string().to_ascii_lowercase().bytes()),
            _ => self.json.extend(b"null"),
        }
        Ok(())
    }

    fn table(&mut self, lua: &mut Lua<'_>, depth: usize) -> Result<()> {
        if depth > self.max_depth || !lua.reserve(4) {
            return Err(Error::new(format!("Cannot serialise, excessive nesting ({depth})")));
        }
        if let Some(len) = self.array_len(lua)? {
            self.json.push(b'[');
            for position in 1..=len {
                self.json.extend((position > 1).then_some(b','));
                lua.get_item(-1, position);
                self.value(lua, depth)?;
            }
            self.json.push(b']');
            return Ok(());
        }
        self.json.push(b'{');
        let start = self.json.len();
        lua.for_each(-1, |lua| {
            self.json.extend((self.json.len() > start).then_some(b','));
            match lua.value(-2) {
                Value::String(key) => self.string(lua, key)?,
                Value::Number(key) => {
                    self.json.push(b'"');
                    self.number(lua, key)?;
                    self.json.push(b'"');
                }
                other => return Err(refusal(other, "table key must be a number or string")),
            }
            self.json.push(b':');
            self.value(lua, depth).map(|()| true)
        })?;
        self.json.push(b'}');
        Ok(())
    }

    /// How many items to write, if the table on top is an array.
    fn array_len(&self, lua: &mut Lua<'_>) -> Result<Option<i32>> {
        if is_marked_as_array(lua) {
            return Ok(Some(lua.len(-1) as i32));
        }
        let (mut last, mut items) = (0, 0);
        let only_positions = lua.for_each(-1, |lua| match lua.value(-2) {
            Value::Number(key) if key >= 1.0 && key.fract() == 0.0 => {
                (last, items) = (last.max(key as i32), items + 1);
                Ok(true)
            }
            _ => Ok(false),
        })?;
        if !only_positions || items == 0 {
            return Ok(None);
        }
        let mut setting = |setting: Setting| i64::from(setting.get(lua, self.settings));
        let ratio = setting(Setting::SparseRatio);
        if ratio == 0 || i64::from(last) <= (items * ratio).max(setting(Setting::SparseSafe)) {
            Ok(Some(last))
        } else if setting(Setting::SparseConvert) != 0 {
            Ok(None)
        } else {
            Err(refusal(Value::Table, "excessively sparse array"))
        }
    }
}

fn is_marked_as_array(lua: &mut Lua<'_>) -> bool {
    if !lua.push_metatable(-1) {
        return false;
    }
    lua.get_item(Lua::REGISTRY, slot::CJSON_ARRAY_METATABLE);
    let from_decode = lua.address(-1) == lua.address(-2);
    let marked = lua.get_field(-2, ARRAY_MARK).is_true();
    lua.pop(3);
    from_decode || marked
}

/// Writes a finite number as C's `%.<precision>g` does.
fn write_general(json: &mut Vec<u8>, number: f64, precision: i32) {
    let integer = number as i64;
    if (integer as f64).to_bits() == number.to_bits()
        && integer.unsigned_abs() < 10u64.pow(precision as u32)
    {
        return json.extend(itoa::Buffer::new().format(integer).bytes());
    }
    json.extend(format_general(number, precision as u8).bytes());
}
