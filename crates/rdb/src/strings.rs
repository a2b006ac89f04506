//! Lengths and strings. A reader moves its input past what it has read, and never allocates more
//! than the input could stand for.

use std::borrow::Cow;

/// The input is cut short, or is no RDB.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

const LENGTH_32: u8 = 0x80;
const LENGTH_64: u8 = 0x81;
const INT_8: u8 = 0xc0;
const INT_16: u8 = 0xc1;
const INT_32: u8 = 0xc2;
const COMPRESSED: u8 = 0xc3;

/// Three bytes of LZF stand for at most 264.
const MAX_LZF_RATIO: usize = 88;

pub fn write_length(out: &mut Vec<u8>, length: u64) {
    let bytes = length.to_be_bytes();
    let (first, rest) = match length {
        ..0x40 => (bytes[7], 8),
        0x40..0x4000 => (0x40 | bytes[6], 7),
        0x4000..0x1_0000_0000 => (LENGTH_32, 4),
        _ => (LENGTH_64, 0),
    };
    out.push(first);
    out.extend(&bytes[rest..]);
}

/// Writes a string as it is, uncompressed.
pub fn write_string(out: &mut Vec<u8>, string: &[u8]) {
    write_length(out, string.len() as u64);
    out.extend(string);
}

fn take<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (bytes, rest) = input.split_first_chunk().ok_or(Malformed)?;
    *input = rest;
    Ok(*bytes)
}

pub fn read_length(input: &mut &[u8]) -> Result<u64, Malformed> {
    match take(input)? {
        [first @ ..0x40] => Ok(first.into()),
        [first @ 0x40..0x80] => {
            take(input).map(|[low]| u16::from_be_bytes([first & 0x3f, low]).into())
        }
        [LENGTH_32] => take(input).map(|bytes| u32::from_be_bytes(bytes).into()),
        [LENGTH_64] => take(input).map(u64::from_be_bytes),
        _ => Err(Malformed),
    }
}

fn read_size(input: &mut &[u8]) -> Result<usize, Malformed> {
    read_length(input)?.try_into().map_err(|_| Malformed)
}

pub fn read_string<'a>(input: &mut &'a [u8]) -> Result<Cow<'a, [u8]>, Malformed> {
    if input.first().is_some_and(|&first| first < INT_8) {
        let len = read_size(input)?;
        return input.split_off(..len).map(Cow::Borrowed).ok_or(Malformed);
    }
    let integer: i32 = match take(input)? {
        [INT_8] => i8::from_le_bytes(take(input)?).into(),
        [INT_16] => i16::from_le_bytes(take(input)?).into(),
        [INT_32] => i32::from_le_bytes(take(input)?),
        [COMPRESSED] => return read_compressed(input).map(Cow::Owned),
        _ => return Err(Malformed),
    };
    Ok(Cow::Owned(integer.to_string().into()))
}

fn read_compressed(input: &mut &[u8]) -> Result<Vec<u8>, Malformed> {
    let (compressed_len, len) = (read_size(input)?, read_size(input)?);
    let compressed = input.split_off(..compressed_len).ok_or(Malformed)?;
    if len > compressed_len.saturating_mul(MAX_LZF_RATIO) {
        return Err(Malformed);
    }
    lzf_rust::decompress_into_vec(compressed, len).map_err(|_| Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_take_their_shortest_form() {
        for (length, size) in
            [(63, 1), (64, 2), (16383, 2), (16384, 5), ((1 << 32) - 1, 5), (1 << 32, 9)]
        {
            let mut out = Vec::new();
            write_length(&mut out, length);
            assert_eq!((out.len(), read_length(&mut &out[..])), (size, Ok(length)));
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
            assert_eq!(read_string(&mut &encoded[..]).as_deref(), Ok(string));
            assert!((0..encoded.len()).all(|len| read_string(&mut &encoded[..len]).is_err()));
        }
    }

    #[test]
    fn a_false_length_is_refused() {
        for encoded in [&b"\xc3\x02\x81\x7f\0\0\0\0\0\0\0\x00a"[..], b"\xc3\x02\x05\x00a"] {
            assert_eq!(read_string(&mut &encoded[..]), Err(Malformed));
        }
    }
}
