//! One RESP2 or RESP3 frame: reading it, and printing it much as redis-cli does.

use std::fmt;
use std::io::{self, BufRead, ErrorKind, Read};

use crate::words::quote;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Simple(String),
    Error(String),
    Integer(i64),
    Bulk(Vec<u8>),
    /// RESP2's `$-1`.
    NilBulk,
    /// RESP2's `*-1`.
    NilArray,
    /// RESP3's `_`.
    Null,
    Boolean(bool),
    /// Kept as sent, since how a number is printed is part of the reply.
    Double(String),
    BigNumber(String),
    /// With its format prefix, such as `txt:`.
    Verbatim(Vec<u8>),
    Array(Vec<Value>),
    Set(Vec<Value>),
    Push(Vec<Value>),
    /// Keys and values in turn, as RESP2 would give them.
    Map(Vec<Value>),
    /// Never sent by a server: stands where a [`Mask`](crate::Mask) hid something that varies.
    Masked(String),
}

impl Value {
    pub fn ok() -> Self {
        Self::Simple("OK".into())
    }

    pub fn bulk(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(bytes.as_ref().into())
    }

    /// Reads one frame. A connection closed before its end is `UnexpectedEof`.
    pub fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line)?;
        let [kind, header @ .., b'\r', b'\n'] = line.as_slice() else {
            let is_cut_short = !line.ends_with(b"\n");
            return Err(if is_cut_short {
                ErrorKind::UnexpectedEof.into()
            } else {
                invalid(&line)
            });
        };
        let text = String::from_utf8_lossy(header).into_owned();
        let length = || text.parse::<usize>().map_err(|_| invalid(&line));
        Ok(match (kind, header) {
            (b'+', _) => Self::Simple(text),
            (b'-', _) => Self::Error(text),
            (b':', _) => Self::Integer(text.parse().map_err(|_| invalid(&line))?),
            (b',', _) => Self::Double(text),
            (b'(', _) => Self::BigNumber(text),
            (b'#', b"t" | b"f") => Self::Boolean(header == b"t"),
            (b'_', b"") => Self::Null,
            (b'$', b"-1") => Self::NilBulk,
            (b'*', b"-1") => Self::NilArray,
            (b'$', _) => Self::Bulk(read_payload(input, length()?)?),
            (b'=', _) => Self::Verbatim(read_payload(input, length()?)?),
            (b'*', _) => Self::Array(read_items(input, length()?)?),
            (b'~', _) => Self::Set(read_items(input, length()?)?),
            (b'>', _) => Self::Push(read_items(input, length()?)?),
            (b'%', _) => Self::Map(read_items(input, length()? * 2)?),
            _ => return Err(invalid(&line)),
        })
    }

    /// The elements of an aggregate.
    pub fn as_items(&self) -> Option<&[Value]> {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) | Self::Map(items) => {
                Some(items)
            }
            _ => None,
        }
    }

    pub(crate) fn as_items_mut(&mut self) -> Option<&mut Vec<Value>> {
        match self {
            Self::Array(items) | Self::Set(items) | Self::Push(items) | Self::Map(items) => {
                Some(items)
            }
            _ => None,
        }
    }

    /// The content of any kind of string.
    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Simple(text) | Self::Double(text) => Some(text.as_bytes()),
            Self::Bulk(bytes) => Some(bytes),
            Self::Verbatim(bytes) => bytes.get("txt:".len()..),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::NilBulk | Self::NilArray | Self::Null)
    }

    /// The elements of what must be an aggregate.
    #[track_caller]
    pub fn items(&self) -> &[Value] {
        self.expect(self.as_items(), "an aggregate")
    }

    /// The content of what must be a string.
    #[track_caller]
    pub fn text(&self) -> &str {
        self.expect(self.as_text(), "text")
    }

    /// The contents of what must be an aggregate of strings.
    #[track_caller]
    pub fn texts(&self) -> Vec<String> {
        self.items().iter().map(|item| item.text().to_owned()).collect()
    }

    /// The value under `name`, in what must be a map or an array of names and values.
    #[track_caller]
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.items().chunks(2).find(|pair| pair[0].text() == name).map(|pair| &pair[1])
    }

    /// Likewise, for a name that must be there.
    #[track_caller]
    pub fn field(&self, name: &str) -> &Value {
        self.expect(self.get(name), name)
    }

    /// The value of what must be an integer, or a string that spells one.
    #[track_caller]
    pub fn integer(&self) -> i64 {
        match self {
            Self::Integer(number) => *number,
            _ => self.expect(self.as_text().and_then(|text| text.parse().ok()), "an integer"),
        }
    }

    /// The message of what must be an error.
    #[track_caller]
    pub fn error(&self) -> &str {
        match self {
            Self::Error(message) => message,
            _ => self.expect(None, "an error"),
        }
    }

    #[track_caller]
    fn expect<T>(&self, found: Option<T>, wanted: &str) -> T {
        let Some(found) = found else { panic!("expected {wanted}, got {self}") };
        found
    }
}

fn invalid(bytes: &[u8]) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, format!("not RESP: {}", quote(bytes)))
}

fn read_payload(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut payload = vec![0; length + 2];
    input.read_exact(&mut payload)?;
    if !payload.ends_with(b"\r\n") {
        return Err(invalid(&payload));
    }
    payload.truncate(length);
    Ok(payload)
}

fn read_items(input: &mut impl BufRead, count: usize) -> io::Result<Vec<Value>> {
    (0..count).map(|_| Value::read(input)).collect()
}

/// Writes numbered entries, indenting each one's later lines under its first.
fn write_entries(
    out: &mut fmt::Formatter,
    kind: &str,
    sign: char,
    entries: &[Value],
    values_each: usize,
) -> fmt::Result {
    if entries.is_empty() {
        return write!(out, "(empty {kind})");
    }
    let width = (entries.len() / values_each).to_string().len();
    for (index, entry) in entries.chunks(values_each).enumerate() {
        let mut line = format!("{:>width$}{sign} ", index + 1);
        for (position, value) in entry.iter().enumerate() {
            line += if position > 0 { " => " } else { "" };
            let indent = line.rsplit('\n').next().map_or(0, str::len);
            line += &value.to_string().replace('\n', &format!("\n{:indent$}", ""));
        }
        write!(out, "{}{line}", if index > 0 { "\n" } else { "" })?;
    }
    Ok(())
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Simple(text) if text.is_empty() => out.write_str("(empty status)"),
            Self::Simple(text) | Self::Masked(text) => out.write_str(text),
            Self::Error(text) => write!(out, "(error) {text}"),
            Self::Integer(number) => write!(out, "(integer) {number}"),
            Self::Bulk(bytes) => out.write_str(&quote(bytes)),
            Self::NilBulk | Self::Null => out.write_str("(nil)"),
            Self::NilArray => out.write_str("(nil array)"),
            Self::Boolean(truth) => write!(out, "({truth})"),
            Self::Double(text) => write!(out, "(double) {text}"),
            Self::BigNumber(text) => write!(out, "(big number) {text}"),
            Self::Verbatim(bytes) => write!(out, "(verbatim) {}", quote(bytes)),
            Self::Array(items) => write_entries(out, "array", ')', items, 1),
            Self::Set(items) => write_entries(out, "set", '~', items, 1),
            Self::Push(items) => write_entries(out, "push", '>', items, 1),
            Self::Map(items) => write_entries(out, "map", '#', items, 2),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_frames_print_as_in_redis_cli() {
        let frame = b"*2\r\n%1\r\n+k\r\n~2\r\n:1\r\n_\r\n$3\r\na\r\n\r\n";
        let printed = Value::read(&mut &frame[..]).unwrap().to_string();
        assert_eq!(printed, "1) 1# k => 1~ (integer) 1\n           2~ (nil)\n2) \"a\\r\\n\"");
    }

    #[test]
    fn a_wrong_length_is_refused() {
        let error = Value::read(&mut &b"$1\r\nab\r\n"[..]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidData);
    }
}
