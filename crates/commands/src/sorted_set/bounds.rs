//! The two ends of a range of ranks, scores or names, as commands spell them.

use std::ops::Range;

use slotwise_resp::parse_i64;
use slotwise_store::sorted_set::{Cut, Direction, SortedSet};

use crate::index::resolve_range;
use crate::long_double::parse_double;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Rank,
    Score,
    Name,
}

pub enum Bounds<'a> {
    /// Counted in the direction given, and from the other end if negative.
    Ranks(i64, i64, Direction),
    Scores(Cut<f64>, Cut<f64>),
    Names(Cut<&'a [u8]>, Cut<&'a [u8]>),
}

impl<'a> Bounds<'a> {
    /// `ends` are in the order in which `direction` meets them.
    pub fn parse(by: By, ends: [&'a [u8]; 2], direction: Direction) -> Result<Self> {
        let [first, last] = ends;
        let (min, max) = direction.pick((first, last), (last, first));
        match by {
            By::Rank => (parse_i64(first).zip(parse_i64(last)))
                .map(|(first, last)| Self::Ranks(first, last, direction))
                .ok_or(Error::NOT_AN_INTEGER),
            By::Score => (score_cut(min, End::Min).zip(score_cut(max, End::Max)))
                .map(|(from, to)| Self::Scores(from, to))
                .ok_or(Error::new("ERR min or max is not a float")),
            By::Name => (name_cut(min, End::Min).zip(name_cut(max, End::Max)))
                .map(|(from, to)| Self::Names(from, to))
                .ok_or(Error::new("ERR min or max not valid string range item")),
        }
    }

    /// The ranks within the bounds, counted from the lowest score.
    pub fn ranks(&self, set: &SortedSet) -> Range<usize> {
        match *self {
            Self::Ranks(first, last, direction) => {
                part_of(0..set.len(), resolve_range(first, last, set.len()), direction)
            }
            Self::Scores(from, to) => set.ranks_by_score(from, to),
            Self::Names(from, to) => set.ranks_by_name(from, to),
        }
    }
}

/// Those of `ranks` that a walk in `direction` meets on these `steps`.
pub fn part_of(ranks: Range<usize>, steps: Range<usize>, direction: Direction) -> Range<usize> {
    let (first, end) = (steps.start.min(ranks.len()), steps.end.min(ranks.len()));
    direction.pick(ranks.start + first..ranks.start + end, ranks.end - end..ranks.end - first)
}

#[derive(Clone, Copy)]
enum End {
    Min,
    Max,
}

impl End {
    fn cut<T>(self, value: T, is_included: bool) -> Cut<T> {
        match (self, is_included) {
            (Self::Min, true) | (Self::Max, false) => Cut::Before(value),
            (Self::Min, false) | (Self::Max, true) => Cut::After(value),
        }
    }
}

/// Redis reads a bound as a C string: up to a zero byte, after any blanks, and as 0 if empty.
fn score_cut(text: &[u8], end: End) -> Option<Cut<f64>> {
    let text = text.split(|&byte| byte == 0).next()?;
    let excluded = text.strip_prefix(b"(");
    let score = match excluded.unwrap_or(text) {
        b"" => 0.0,
        number => parse_saturating(number.trim_ascii_start())?,
    };
    Some(end.cut(score, excluded.is_none()))
}

/// Unlike a score, a bound may be too large or too small for a double.
fn parse_saturating(text: &[u8]) -> Option<f64> {
    let rounded = || str::from_utf8(text).ok()?.parse().ok().filter(|bound: &f64| !bound.is_nan());
    parse_double(text).or_else(rounded)
}

fn name_cut(text: &[u8], end: End) -> Option<Cut<&[u8]>> {
    match text {
        [b'-'] | [b'-', 0, ..] => Some(Cut::Start),
        [b'+'] | [b'+', 0, ..] => Some(Cut::End),
        [b'[', name @ ..] => Some(end.cut(name, true)),
        [b'(', name @ ..] => Some(end.cut(name, false)),
        _ => None,
    }
}
