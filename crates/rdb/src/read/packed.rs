//! Collections that lie in one string. The older forms are checked and turned into listpacks.

use ahash::AHashSet;
use slotwise_store::listpack::{Element, Listpack};

use crate::Cause;
use crate::error::ensure;
use crate::strings::Input;

const END_MARK: u8 = 0xff;
/// The first byte of a length that takes five, in both ziplists and zipmaps.
const LONG_LENGTH: u8 = 0xfe;
/// Up to this many names are compared each with each, rather than hashed.
const FEW_NAMES: usize = 16;

pub(super) fn listpack(bytes: &[u8]) -> Result<Listpack, Cause> {
    Listpack::from_bytes(bytes).ok_or(Cause::Damaged("a listpack is malformed"))
}

pub(super) fn ziplist(bytes: &[u8]) -> Result<Listpack, Cause> {
    ziplist_elements(bytes).ok_or(Cause::Damaged("a ziplist is malformed"))
}

pub(super) fn zipmap(bytes: &[u8]) -> Result<Listpack, Cause> {
    zipmap_elements(bytes).ok_or(Cause::Damaged("a zipmap is malformed"))
}

fn word(input: &mut Input) -> Option<usize> {
    Some(u32::from_le_bytes(input.array().ok()?) as usize)
}

fn short_or_long_length(input: &mut Input) -> Option<usize> {
    match input.byte().ok()? {
        END_MARK => None,
        LONG_LENGTH => word(input),
        len => Some(len.into()),
    }
}

/// A little-endian integer of one to eight bytes.
fn signed(bytes: &[u8]) -> i64 {
    let mut wide = [0; 8];
    wide[8 - bytes.len()..].copy_from_slice(bytes);
    i64::from_le_bytes(wide) >> (64 - 8 * bytes.len())
}

/// The total length, where the last entry starts, and the count; then entries, each of which starts
/// with the length of the one before.
fn ziplist_elements(bytes: &[u8]) -> Option<Listpack> {
    let mut input = Input(bytes.strip_suffix(&[END_MARK])?);
    let (total, last_at) = (word(&mut input)?, word(&mut input)?);
    let declared = u16::from_le_bytes(input.array().ok()?);
    let (mut elements, mut previous) = (Vec::new(), 0);
    while !input.0.is_empty() {
        let before = input.0.len();
        if short_or_long_length(&mut input)? != previous {
            return None;
        }
        elements.push(ziplist_element(&mut input)?);
        previous = before - input.0.len();
    }
    let counted = declared == u16::MAX || usize::from(declared) == elements.len();
    (counted && total == bytes.len() && last_at == total - 1 - previous)
        .then(|| elements.into_iter().collect())
}

fn ziplist_element<'a>(input: &mut Input<'a>) -> Option<Element<'a>> {
    let tag = input.byte().ok()?;
    let mut int = |width| input.take(width).ok().map(signed).map(Element::Int);
    let len = match tag {
        0xc0 => return int(2),
        0xd0 => return int(4),
        0xe0 => return int(8),
        0xf0 => return int(3),
        0xfe => return int(1),
        0xf1..=0xfd => return Some(Element::Int((tag - 0xf1).into())),
        ..0x40 => tag.into(),
        0x40..0x80 => u16::from_be_bytes([tag & 0x3f, input.byte().ok()?]).into(),
        0x80..0xc0 => u32::from_be_bytes(input.array().ok()?) as usize,
        _ => return None,
    };
    input.take(len).ok().map(Element::new)
}

/// The count; then names and values, each value with some unused bytes after it.
fn zipmap_elements(bytes: &[u8]) -> Option<Listpack> {
    let mut input = Input(bytes.strip_suffix(&[END_MARK])?);
    let (declared, mut elements) = (input.byte().ok()?, Vec::new());
    while !input.0.is_empty() {
        let len = short_or_long_length(&mut input)?;
        let name = input.take(len).ok()?;
        let (len, unused) = (short_or_long_length(&mut input)?, input.byte().ok()?);
        let value = &input.take(len + usize::from(unused)).ok()?[..len];
        elements.extend([name, value].map(Element::new));
    }
    (declared == LONG_LENGTH || 2 * usize::from(declared) == elements.len())
        .then(|| elements.into_iter().collect())
}

/// The width and the count, then integers in ascending order.
pub(super) fn intset(bytes: &[u8]) -> Result<Vec<i64>, Cause> {
    let mut input = Input(bytes);
    let width = match (word(&mut input), word(&mut input)) {
        (Some(width @ (2 | 4 | 8)), Some(count)) if width * count == input.0.len() => width,
        _ => return Err(Cause::Damaged("an intset is malformed")),
    };
    let ints: Vec<_> = input.0.chunks(width).map(signed).collect();
    ensure(ints.is_sorted_by(|a, b| a < b), "an intset is out of order").map(|()| ints)
}

pub(super) const REPEATED: &str = "a collection has a member twice";

/// Checks that a listpack is made of whole groups of `stride`, no two of which start alike.
pub(super) fn check_groups(pack: &Listpack, stride: usize) -> Result<(), Cause> {
    let len = pack.len();
    ensure(len.is_multiple_of(stride), "a packed collection ends within a member")?;
    let mut names = pack.iter().step_by(stride);
    let distinct = if len / stride <= FEW_NAMES {
        let mut seen = [Element::Int(0); FEW_NAMES];
        names.enumerate().all(|(at, name)| {
            seen[at] = name;
            !seen[..at].contains(&name)
        })
    } else {
        let mut seen = AHashSet::with_capacity(len / stride);
        names.all(|name| seen.insert(name))
    };
    ensure(distinct, REPEATED)
}
