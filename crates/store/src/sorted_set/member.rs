//! Reading members out of a sorted set, in either of its forms.

use std::cmp::Ordering;

use super::{Node, packed, skiplist};
use crate::listpack::{self, Element, Text};

#[derive(Clone, Copy, Debug)]
pub struct Member<'a> {
    pub name: Text<'a>,
    pub(super) score: Score<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Score<'a> {
    Known(f64),
    /// Not parsed until it is asked for, as most replies leave scores out.
    Packed(Element<'a>),
}

impl<'a> Member<'a> {
    /// The score is not NaN.
    #[inline]
    pub fn new(name: impl Into<Text<'a>>, score: f64) -> Self {
        Self { name: name.into(), score: Score::Known(score) }
    }

    #[inline]
    pub fn score(&self) -> f64 {
        match self.score {
            Score::Known(score) => score,
            Score::Packed(element) => packed::read_score(element),
        }
    }

    /// The order of a sorted set: by score, and then by name.
    pub fn order(&self, other: &Self) -> Ordering {
        let by_score = self.score().partial_cmp(&other.score()).expect("no score is NaN");
        by_score.then_with(|| self.name.cmp(&other.name))
    }
}

impl<'a> From<&'a Node> for Member<'a> {
    #[inline]
    fn from(node: &'a Node) -> Self {
        Self::new(node.member(), node.score())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ascending,
    Descending,
}

impl Direction {
    #[inline]
    pub fn pick<T>(self, ascending: T, descending: T) -> T {
        match self {
            Self::Ascending => ascending,
            Self::Descending => descending,
        }
    }

    /// Takes the item that comes first in this direction.
    #[inline]
    pub(super) fn take<'a, T>(self, items: &mut &'a [T]) -> Option<&'a T> {
        match self {
            Self::Ascending => items.split_off_first(),
            Self::Descending => items.split_off_last(),
        }
    }
}

/// The members of a range of ranks.
pub struct Iter<'a>(pub(super) Walk<'a>);

pub(super) enum Walk<'a> {
    Packed { elements: listpack::Iter<'a>, direction: Direction, len: usize },
    Indexed(skiplist::Iter<'a>),
}

impl<'a> Iterator for Iter<'a> {
    type Item = Member<'a>;

    #[inline]
    fn next(&mut self) -> Option<Member<'a>> {
        match &mut self.0 {
            Walk::Packed { elements, direction, len } => {
                *len = len.checked_sub(1)?;
                let pair = match direction {
                    Direction::Ascending => elements.next_group(),
                    Direction::Descending => elements.next_group_back(),
                };
                pair.map(packed::member_of)
            }
            Walk::Indexed(nodes) => nodes.next().map(Member::from),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.0 {
            Walk::Packed { len, .. } => (*len, Some(*len)),
            Walk::Indexed(nodes) => nodes.size_hint(),
        }
    }
}

impl ExactSizeIterator for Iter<'_> {}
