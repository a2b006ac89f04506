//! A small sorted set: a listpack of each member followed by its score, in order.
//!
//! A score is stored as Redis stores it: a whole number as an integer, which loses the sign of a
//! zero, and any other as its text.

use std::ops::Range;

use slotwise_resp::{format_double, parse_f64};

use super::{Member, Score};
use crate::listpack::{self, Element, Listpack, Position};

/// More than a member's framing and its score can take.
pub(super) const PAIR_OVERHEAD: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Packed(pub(super) Listpack);

pub(super) fn read_score(element: Element) -> f64 {
    match element {
        Element::Int(whole) => whole as f64,
        Element::Bytes(text) => parse_f64(text).expect("only valid scores are stored"),
    }
}

pub(super) fn member_of([name, score]: [Element; 2]) -> Member {
    Member { name: name.text(), score: Score::Packed(score) }
}

impl Packed {
    pub fn from_sorted<'a>(members: impl Iterator<Item = Member<'a>>) -> Self {
        let mut set = Self::default();
        members.for_each(|member| set.insert_at(set.0.end(), &member.name, member.score()));
        set
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len() / 2
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }

    pub fn has_room_for(&self, member: &[u8]) -> bool {
        self.0.can_grow_by(member.len() + PAIR_OVERHEAD)
    }

    /// Where a member is, and its score.
    pub fn find(&self, member: &[u8]) -> Option<(Position, f64)> {
        let at = self.0.find(Element::new(member), 1)?;
        Some((at, read_score(self.0.iter_from(at).nth(1)?)))
    }

    pub fn rank_at(&self, at: Position) -> usize {
        self.0.range(self.0.start()..at).count() / 2
    }

    /// Adds a member that is missing.
    pub fn insert(&mut self, member: &[u8], score: f64) {
        let mut rest = self.0.iter();
        let mut at = rest.front();
        while let Some([other, other_score]) = rest.next_group() {
            let other_score = read_score(other_score);
            if other_score > score || other_score == score && *other.text() > *member {
                break;
            }
            at = rest.front();
        }
        self.insert_at(at, member, score);
    }

    fn insert_at(&mut self, at: Position, member: &[u8], score: f64) {
        let text = format_double(if score == 0.0 { 0.0 } else { score });
        self.0.insert(at, &[Element::new(member), Element::new(&text)]);
    }

    pub fn remove_at(&mut self, at: Position) {
        self.0.remove(at, 2);
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        self.0.remove(self.0.seek(2 * ranks.start), 2 * ranks.len());
    }

    pub fn range(&self, ranks: Range<usize>) -> listpack::Iter<'_> {
        self.0.range(self.0.seek(2 * ranks.start)..self.0.seek(2 * ranks.end))
    }
}
