//! The ways in which commands spell stream IDs.

use std::ops::RangeInclusive;

use slotwise_store::stream::StreamId;

use crate::prelude::*;

const INVALID: Error = Error::new("ERR Invalid stream ID specified as stream command argument");
const MAX_TEXT_LEN: usize = 127;

fn number(text: &[u8]) -> Result<u64> {
    str::from_utf8(text.trim_ascii_start()).ok().and_then(|text| text.parse().ok()).ok_or(INVALID)
}

/// The milliseconds, and what follows the dash if there is one.
fn split(text: &[u8]) -> Result<(u64, Option<&[u8]>)> {
    if text.len() > MAX_TEXT_LEN {
        return Err(INVALID);
    }
    let mut parts = text.splitn(2, |&byte| byte == b'-');
    Ok((number(parts.next().unwrap_or_default())?, parts.next()))
}

fn with_default_seq(text: &[u8], default: u64) -> Result<StreamId> {
    let (ms, seq) = split(text)?;
    Ok(StreamId::new(ms, seq.map_or(Ok(default), number)?))
}

/// `ms-seq`, or `ms` for `ms-0`.
pub fn exact(text: &[u8]) -> Result<StreamId> {
    with_default_seq(text, 0)
}

/// Checks them all before any is used, so that a bad one changes nothing.
pub fn all_exact(texts: Argv<'_>) -> Result<impl Iterator<Item = StreamId>> {
    texts.iter().try_for_each(|text| exact(text).map(drop))?;
    Ok(texts.iter().flat_map(exact))
}

/// An ID, or `-` or `+` for the lowest and the highest.
pub fn position(text: &[u8], default_seq: u64) -> Result<StreamId> {
    match text {
        b"-" => Ok(StreamId::ZERO),
        b"+" => Ok(StreamId::MAX),
        _ => with_default_seq(text, default_seq),
    }
}

/// The first ID of a range; `(` excludes the one named.
pub fn range_start(text: &[u8]) -> Result<StreamId> {
    let Some(text) = text.strip_prefix(b"(") else { return position(text, 0) };
    exact(text)?.successor().ok_or(Error::new("ERR invalid start ID for the interval"))
}

fn range_end(text: &[u8]) -> Result<StreamId> {
    let Some(text) = text.strip_prefix(b"(") else { return position(text, u64::MAX) };
    let excluded = with_default_seq(text, u64::MAX)?;
    excluded.predecessor().ok_or(Error::new("ERR invalid end ID for the interval"))
}

pub fn range(start: &[u8], end: &[u8]) -> Result<RangeInclusive<StreamId>> {
    Ok(range_start(start)?..=range_end(end)?)
}

/// The ID that XADD is asked to give.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NewId {
    /// `*`
    FromClock,
    /// `ms-*`
    Within(u64),
    Exact(StreamId),
}

impl NewId {
    pub fn parse(text: &[u8]) -> Result<Self> {
        match split(text)? {
            (ms, Some(b"*")) => Ok(Self::Within(ms)),
            _ => exact(text).map(Self::Exact),
        }
    }

    /// The ID to follow `last`, at `now` milliseconds.
    #[inline]
    pub fn after(self, last: StreamId, now: u64) -> Result<StreamId> {
        let Some(next) = last.successor() else {
            return Err(Error::new(
                "ERR The stream has exhausted the last possible ID, unable to add more items",
            ));
        };
        match self {
            Self::FromClock => Ok(next.max(StreamId::new(now, 0))),
            Self::Within(ms) if ms >= next.ms => Ok(next.max(StreamId::new(ms, 0))),
            Self::Exact(id) if id >= next => Ok(id),
            Self::Within(_) | Self::Exact(_) => Err(Error::new(
                "ERR The ID specified in XADD is equal or smaller than the target stream top item",
            )),
        }
    }
}
