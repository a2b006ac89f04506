//! Finds where a value ends, without expanding or checking what is in it.

use crate::strings::Input;
use crate::{Cause, Format, module};

const TIME_BYTES: usize = 8;
const ID_BYTES: usize = 16;

type Skipped = Result<(), Cause>;

/// Passes over a value. Returns whether it is a stream with idempotent producers.
#[inline]
pub(super) fn skip(input: &mut Input, format: Format) -> Result<bool, Cause> {
    use Format::*;
    if let TimedHash | TimedHashListpack = format {
        input.take(TIME_BYTES)?;
    }
    match format {
        String
        | HashZipmap
        | ListZiplist
        | Intset
        | SortedSetZiplist
        | HashZiplist
        | HashListpack
        | SortedSetListpack
        | SetListpack
        | DraftTimedHashListpack
        | TimedHashListpack => strings(input, 1),
        List | Set | ListZiplists => each(input, |input| strings(input, 1)),
        Hash => each(input, |input| strings(input, 2)),
        ListListpacks => each(input, |input| lengths(input, 1).and_then(|()| strings(input, 1))),
        SortedSet => each(input, |input| strings(input, 1).and_then(|()| bytes(input, 8))),
        TextSortedSet => each(input, |input| {
            strings(input, 1)?;
            super::builder::text_score(input).map(drop)
        }),
        DraftTimedHash | TimedHash => {
            each(input, |input| lengths(input, 1).and_then(|()| strings(input, 2)))
        }
        ValkeyTimedHash => {
            each(input, |input| strings(input, 2).and_then(|()| bytes(input, TIME_BYTES)))
        }
        Module => module::skip(input).map(drop),
        Array => array(input),
        Stream1 | Stream2 | Stream3 | Stream4 | Stream5 => return stream(input, format),
    }
    .map(|()| false)
}

fn each(input: &mut Input, skip_one: impl Fn(&mut Input) -> Skipped) -> Skipped {
    (0..input.count()?).try_for_each(|_| skip_one(input))
}

#[inline]
fn strings(input: &mut Input, count: usize) -> Skipped {
    (0..count).try_for_each(|_| input.written().map(drop))
}

pub(super) fn lengths(input: &mut Input, count: usize) -> Skipped {
    (0..count).try_for_each(|_| input.length().map(drop))
}

fn bytes(input: &mut Input, count: usize) -> Skipped {
    input.take(count).map(drop)
}

fn stream(input: &mut Input, format: Format) -> Result<bool, Cause> {
    let counted = format >= Format::Stream2;
    let ids = |input: &mut Input| each(input, |input| bytes(input, ID_BYTES));
    each(input, |input| strings(input, 2))?;
    lengths(input, if counted { 8 } else { 3 })?;
    each(input, |input| {
        strings(input, 1)?;
        lengths(input, if counted { 3 } else { 2 })?;
        each(input, |input| bytes(input, ID_BYTES + TIME_BYTES).and_then(|()| lengths(input, 1)))?;
        each(input, |input| {
            strings(input, 1)?;
            bytes(input, if format >= Format::Stream3 { 2 * TIME_BYTES } else { TIME_BYTES })?;
            ids(input)
        })?;
        if format >= Format::Stream5 { ids(input) } else { Ok(()) }
    })?;
    producers(input, format)
}

/// Passes over what a stream says of idempotent producers, and returns whether it has any.
pub(super) fn producers(input: &mut Input, format: Format) -> Result<bool, Cause> {
    if format < Format::Stream4 {
        return Ok(false);
    }
    lengths(input, 2)?;
    let any = { *input }.length()? > 0;
    each(input, |input| {
        strings(input, 1)?;
        each(input, |input| strings(input, 1).and_then(|()| lengths(input, 2)))
    })?;
    lengths(input, 2).map(|()| any)
}

/// An array cannot be loaded, but a check of the file can go on past it.
fn array(input: &mut Input) -> Skipped {
    let (count, has_cursor) = (input.count()?, input.length()? != 0);
    lengths(input, has_cursor.into())?;
    (0..count).try_for_each(|_| {
        lengths(input, 1)?;
        match input.length()? {
            0 | 3 => strings(input, 1),
            1 | 2 => bytes(input, 8),
            _ => Err(Cause::Damaged("an array has an element of an unknown kind")),
        }
    })
}
