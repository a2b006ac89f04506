//! Lengths and strings, of which all else is made.

use std::borrow::Cow;

use slotwise_store::UnixMillis;
use slotwise_store::listpack::{Element, Listpack};

use crate::error::ensure;
use crate::{Cause, lzf};

const LENGTH_32: u8 = 0x80;
const LENGTH_64: u8 = 0x81;
const INT_8: u8 = 0xc0;
const INT_16: u8 = 0xc1;
const INT_32: u8 = 0xc2;
const COMPRESSED: u8 = 0xc3;

/// Shorter strings are not worth compressing.
const MIN_COMPRESSIBLE: usize = 21;
/// The bytes of a listpack or ziplist. Redis keeps them to half of this.
const MAX_PACKED_BYTES: usize = 2 << 30;

/// Whether long strings are written with LZF, as `rdbcompression` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Off,
    Lzf,
}

impl From<bool> for Compression {
    fn from(on: bool) -> Self {
        if on { Self::Lzf } else { Self::Off }
    }
}

#[inline]
pub(crate) fn write_length(out: &mut Vec<u8>, length: u64) {
    let bytes = length.to_be_bytes();
    let (first, rest) = match length {
        ..0x40 => return out.push(bytes[7]),
        0x40..0x4000 => (0x40 | bytes[6], 7),
        0x4000..0x1_0000_0000 => (LENGTH_32, 4),
        _ => (LENGTH_64, 0),
    };
    out.push(first);
    out.extend(&bytes[rest..]);
}

/// Writes a string as it is, uncompressed.
#[inline]
pub fn write_string(out: &mut Vec<u8>, string: &[u8]) {
    write_length(out, string.len() as u64);
    out.extend_from_slice(string);
}

/// Appends the parts of a record.
pub(crate) struct Output<'a> {
    pub bytes: &'a mut Vec<u8>,
    pub compression: Compression,
}

impl Output<'_> {
    #[inline]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn length(&mut self, length: u64) {
        write_length(self.bytes, length);
    }

    #[inline]
    pub fn count(&mut self, count: usize) {
        self.length(count as u64);
    }

    #[inline]
    pub fn time(&mut self, time: UnixMillis) {
        self.raw(&time.0.to_le_bytes());
    }

    /// Writes a string in its shortest form.
    #[inline]
    pub fn string(&mut self, string: &[u8]) {
        let shortened = match string.len() {
            ..MIN_COMPRESSIBLE => self.integer(string),
            MIN_COMPRESSIBLE..=lzf::MAX_LEN => {
                self.compression == Compression::Lzf && self.compressed(string)
            }
            _ => false,
        };
        if !shortened {
            write_string(self.bytes, string);
        }
    }

    #[inline]
    fn integer(&mut self, string: &[u8]) -> bool {
        let Element::Int(int) = Element::new(string) else { return false };
        let (tag, width) = match int {
            -0x80..0x80 => (INT_8, 1),
            -0x8000..0x8000 => (INT_16, 2),
            -0x8000_0000..0x8000_0000 => (INT_32, 4),
            _ => return false,
        };
        self.bytes.push(tag);
        self.raw(&int.to_le_bytes()[..width]);
        true
    }

    fn compressed(&mut self, string: &[u8]) -> bool {
        let start = self.bytes.len();
        lzf::compress(string, self.bytes);
        let end = self.bytes.len();
        self.bytes.push(COMPRESSED);
        self.count(end - start);
        self.count(string.len());
        let whole = &mut self.bytes[start..];
        let saves = whole.len() < string.len();
        if saves {
            // The lengths are known last, and belong first.
            whole.rotate_left(end - start);
        } else {
            self.bytes.truncate(start);
        }
        saves
    }
}

/// What is left to read.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a>(pub &'a [u8]);

/// A string as it is written.
#[derive(Clone, Copy)]
pub(crate) enum Written<'a> {
    Plain(&'a [u8]),
    Integer(i32),
    Compressed { bytes: &'a [u8], len: usize },
}

impl<'a> Written<'a> {
    /// The string itself, which is put together in `scratch` unless it is plain.
    #[inline]
    pub fn text(self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8], Cause> {
        match self {
            Self::Plain(bytes) => return Ok(bytes),
            Self::Integer(int) => (*Element::Int(int.into()).text()).clone_into(scratch),
            Self::Compressed { bytes, len } => lzf::expand(bytes, len, scratch)?,
        }
        Ok(scratch)
    }

    pub fn to_cow(self) -> Result<Cow<'a, [u8]>, Cause> {
        if let Self::Plain(bytes) = self {
            return Ok(bytes.into());
        }
        let mut text = Vec::new();
        self.text(&mut text)?;
        Ok(text.into())
    }
}

impl<'a> Input<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Cause> {
        self.0.split_off(..len).ok_or(Cause::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Cause> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Cause::Truncated)?;
        self.0 = rest;
        Ok(*bytes)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Cause> {
        self.array().map(|[byte]| byte)
    }

    #[inline]
    pub fn time(&mut self) -> Result<UnixMillis, Cause> {
        self.array().map(i64::from_le_bytes).map(UnixMillis)
    }

    #[inline]
    pub fn length(&mut self) -> Result<u64, Cause> {
        match self.byte()? {
            first @ ..0x40 => Ok(first.into()),
            first @ 0x40..0x80 => Ok(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            LENGTH_32 => Ok(u32::from_be_bytes(self.array()?).into()),
            LENGTH_64 => self.array().map(u64::from_be_bytes),
            _ => Err(Cause::Damaged("a length has an unknown form")),
        }
    }

    /// The number of the things that follow, each of which takes a byte or more.
    #[inline]
    pub fn count(&mut self) -> Result<usize, Cause> {
        let count = usize::try_from(self.length()?).ok();
        count.filter(|count| *count <= self.0.len()).ok_or(Cause::Truncated)
    }

    #[inline]
    pub fn written(&mut self) -> Result<Written<'a>, Cause> {
        if self.0.first().is_some_and(|&first| first < INT_8) {
            let len = self.count()?;
            return self.take(len).map(Written::Plain);
        }
        Ok(match self.byte()? {
            INT_8 => Written::Integer(i8::from_le_bytes(self.array()?).into()),
            INT_16 => Written::Integer(i16::from_le_bytes(self.array()?).into()),
            INT_32 => Written::Integer(i32::from_le_bytes(self.array()?)),
            COMPRESSED => {
                let (size, len) = (self.count()?, self.length()?);
                let len = len.try_into().unwrap_or(usize::MAX);
                Written::Compressed { bytes: self.take(size)?, len }
            }
            _ => return Err(Cause::Damaged("a string has an unknown form")),
        })
    }

    #[inline]
    pub fn string<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8], Cause>
    where
        'a: 's,
    {
        self.written()?.text(scratch)
    }

    /// A string that holds a whole collection, which `parse` checks and makes a listpack of.
    pub fn packed(
        &mut self,
        scratch: &mut Vec<u8>,
        parse: fn(&[u8]) -> Result<Listpack, Cause>,
    ) -> Result<Listpack, Cause> {
        let bytes = self.string(scratch)?;
        ensure(bytes.len() <= MAX_PACKED_BYTES, "a packed collection is too large")?;
        parse(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(encoded: &[u8]) -> Result<Cow<'_, [u8]>, Cause> {
        Input(encoded).written()?.to_cow()
    }

    #[test]
    fn lengths_take_their_shortest_form() {
        for (length, size) in
            [(63, 1), (64, 2), (16383, 2), (16384, 5), ((1 << 32) - 1, 5), (1 << 32, 9)]
        {
            let mut out = Vec::new();
            write_length(&mut out, length);
            assert_eq!((out.len(), Input(&out).length()), (size, Ok(length)));
        }
    }

    #[test]
    fn every_form_of_string_is_read_whole_or_not_at_all() {
        let forms: [(&[u8], &[u8]); 5] = [
            (b"\x02hi", b"hi"),
            (b"\xc0\xfe", b"-2"),
            (b"\xc1\x39\x30", b"12345"),
            (b"\xc2\x00\x00\x00\x80", b"-2147483648"),
            (b"\xc3\x05\x0c\x00a\xe0\x02\x00", b"aaaaaaaaaaaa"),
        ];
        for (encoded, string) in forms {
            assert_eq!(read(encoded).as_deref(), Ok(string));
            assert!((0..encoded.len()).all(|len| read(&encoded[..len]).is_err()));
        }
    }

    #[test]
    fn a_false_length_is_refused() {
        for encoded in [&b"\xc3\x02\x81\x7f\0\0\0\0\0\0\0\x00a"[..], b"\xc3\x02\x05\x00a"] {
            assert!(matches!(read(encoded), Err(Cause::Damaged(_))));
        }
    }
}
