//! The bytes of one entry: a head that names the encoding, the payload, and the length of those
//! two written backwards, so that entries can be walked from either end.
//!
//! Apart from [`checked_len`], the readers here expect well-formed entries and panic on others.

use super::Element;

const STR_6: u8 = 0x80;
const INT_13: u8 = 0xC0;
const STR_12: u8 = 0xE0;
const STR_32: u8 = 0xF0;
const INT_16: u8 = 0xF1;
const INT_24: u8 = 0xF2;
const INT_32: u8 = 0xF3;
const INT_64: u8 = 0xF4;

/// An element ready to be written, in its shortest encoding.
#[derive(Clone, Copy)]
pub(crate) struct Encoded<'a> {
    tag: u8,
    /// The head's bytes after the tag, little-endian; `extra` of them count.
    rest: u64,
    extra: usize,
    payload: &'a [u8],
}

impl<'a> Encoded<'a> {
    #[inline]
    pub(crate) fn new(element: Element<'a>) -> Self {
        match element {
            Element::Int(value) => {
                let (tag, extra) = match value {
                    0..=127 => (value as u8, 0),
                    -4096..=4095 => (INT_13 | ((value >> 8) as u8 & 0x1F), 1),
                    -0x8000..=0x7FFF => (INT_16, 2),
                    -0x80_0000..=0x7F_FFFF => (INT_24, 3),
                    -0x8000_0000..=0x7FFF_FFFF => (INT_32, 4),
                    _ => (INT_64, 8),
                };
                Self { tag, rest: value as u64, extra, payload: &[] }
            }
            Element::Bytes(payload) => {
                debug_assert_eq!(Element::new(payload), element, "use Element::new");
                let len = payload.len();
                let (tag, extra) = match len {
                    0..64 => (STR_6 | len as u8, 0),
                    64..4096 => (STR_12 | (len >> 8) as u8, 1),
                    _ => (STR_32, 4),
                };
                Self { tag, rest: len as u64, extra, payload }
            }
        }
    }

    /// The bytes that the whole entry takes.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        with_trailer(1 + self.extra + self.payload.len())
    }

    /// Fills `out`, which is exactly [`Self::len`] bytes long.
    #[inline]
    pub(crate) fn write(&self, out: &mut [u8]) {
        let (head, out) = out.split_at_mut(1 + self.extra);
        let (payload, trailer) = out.split_at_mut(self.payload.len());
        head[0] = self.tag;
        for (byte, value) in head[1..].iter_mut().zip(self.rest.to_le_bytes()) {
            *byte = value;
        }
        payload.copy_from_slice(self.payload);
        write_trailer(head.len() + payload.len(), trailer);
    }
}

#[inline]
fn write_trailer(mut body: usize, trailer: &mut [u8]) {
    for byte in trailer[1..].iter_mut().rev() {
        *byte = body as u8 | 0x80;
        body >>= 7;
    }
    trailer[0] = body as u8;
}

impl Element<'_> {
    /// The bytes that this element adds to a listpack.
    #[inline]
    pub fn encoded_len(self) -> usize {
        Encoded::new(self).len()
    }
}

/// The length of an entry whose head and payload take `body` bytes.
#[inline]
fn with_trailer(body: usize) -> usize {
    body + match body {
        0..=0x7F => 1,
        0x80..=0x3FFF => 2,
        0x4000..=0x1F_FFFF => 3,
        0x20_0000..=0xFFF_FFFF => 4,
        _ => 5,
    }
}

/// The length of the head and payload that `bytes` starts with, if the head is valid and complete.
#[inline(always)]
fn body_len(bytes: &[u8]) -> Option<usize> {
    let tag = *bytes.first()?;
    Some(match tag {
        STR_6..INT_13 => usize::from(tag & 0x3F) + 1,
        0..STR_6 => 1,
        INT_13..STR_12 => 2,
        STR_12..STR_32 => 2 + usize::from(u16::from_be_bytes([tag & 0x0F, *bytes.get(1)?])),
        STR_32 => 5 + u32::from_le_bytes(*bytes[1..].first_chunk()?) as usize,
        INT_16 => 3,
        INT_24 => 4,
        INT_32 => 5,
        INT_64 => 9,
        _ => return None,
    })
}

/// The length of the entry that `bytes` starts with.
#[inline(always)]
pub(crate) fn first_len(bytes: &[u8]) -> usize {
    match bytes[0] {
        tag @ STR_6..INT_13 => usize::from(tag & 0x3F) + 2,
        _ => with_trailer(body_len(bytes).expect("a well-formed entry")),
    }
}

/// The length of the entry that `bytes` ends with.
#[inline]
pub(crate) fn last_len(bytes: &[u8]) -> usize {
    let (mut body, mut width) = (0, 0);
    loop {
        let byte = bytes[bytes.len() - 1 - width];
        body |= usize::from(byte & 0x7F) << (7 * width);
        width += 1;
        if byte & 0x80 == 0 {
            return body + width;
        }
    }
}

/// The length of the entry that `bytes` starts with, if it is whole and its two ends agree.
pub(super) fn checked_len(bytes: &[u8]) -> Option<usize> {
    let body = body_len(bytes)?;
    let shortest = with_trailer(body) - body;
    // Redis 7 pads the trailer with a zero when the length just fills it.
    let width = shortest + usize::from(*bytes.get(body)? == 0);
    let expected = &mut [0; 6][..width];
    write_trailer(body, expected);
    bytes[body..].starts_with(expected).then_some(body + width)
}

/// The element that `bytes` starts with, and the length of its entry.
#[inline(always)]
pub(crate) fn read(bytes: &[u8]) -> (Element<'_>, usize) {
    let tag = bytes[0];
    let string = |head: usize, len: usize| {
        (Element::Bytes(&bytes[head..head + len]), with_trailer(head + len))
    };
    let int = |width: usize| {
        let mut wide = [0; 8];
        wide[8 - width..].copy_from_slice(&bytes[1..=width]);
        (Element::Int(i64::from_le_bytes(wide) >> (64 - 8 * width)), width + 2)
    };
    match tag {
        STR_6..INT_13 => string(1, usize::from(tag & 0x3F)),
        0..STR_6 => (Element::Int(tag.into()), 2),
        INT_13..STR_12 => (Element::Int((i16::from_be_bytes([tag, bytes[1]]) << 3 >> 3).into()), 3),
        STR_12..STR_32 => string(2, u16::from_be_bytes([tag & 0x0F, bytes[1]]).into()),
        STR_32 => string(5, u32::from_le_bytes([bytes[1], bytes[2], bytes[3], bytes[4]]) as usize),
        INT_16 => int(2),
        INT_24 => int(3),
        INT_32 => int(4),
        INT_64 => int(8),
        _ => unreachable!("a well-formed entry"),
    }
}

/// Where in `entries` the first `needle` starts, passing over `skip` entries after each miss.
///
/// Relies on every entry being in its shortest encoding: equal elements have equal tags.
#[inline]
pub(crate) fn find(entries: &[u8], needle: Element, skip: usize) -> Option<usize> {
    let Encoded { tag, extra, payload, .. } = Encoded::new(needle);
    // Names in one collection tend to share a prefix, so the last byte tells them apart soonest.
    let last = payload.last().map(|byte| (extra + payload.len(), byte));
    let mut rest = entries;
    while let Some(&first) = rest.first() {
        if first == tag
            && last.is_none_or(|(at, byte)| rest.get(at) == Some(byte))
            && read(rest).0 == needle
        {
            return Some(entries.len() - rest.len());
        }
        rest = &rest[first_len(rest)..];
        for _ in 0..skip {
            if rest.is_empty() {
                return None;
            }
            rest = &rest[first_len(rest)..];
        }
    }
    None
}
