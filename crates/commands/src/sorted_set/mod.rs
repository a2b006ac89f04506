//! Sorted sets.

pub(crate) mod add;
mod algebra;
mod bounds;
mod combine;
mod member;
mod pop;
mod range;
mod sample;

use slotwise_store::sorted_set::{Member, SortedSet};

use crate::destination::replace;
use crate::prelude::*;

pub const FAMILY: Family = Family {
    group: Group::SORTED_SET,
    commands: &[
        add::COMMANDS,
        algebra::COMMANDS,
        member::COMMANDS,
        pop::COMMANDS,
        range::COMMANDS,
        sample::COMMANDS,
    ],
};

pub(crate) const READS: &[KeySpec] = &[KeySpec::at(1, RO | ACCESS)];
const REMOVES: &[KeySpec] = &[KeySpec::at(1, RW | DELETE)];

/// How a reply lists members.
#[derive(Clone, Copy, PartialEq)]
enum Listing {
    Names,
    /// Each name followed by its score.
    Flat,
    /// An array of name and score for each.
    Pairs,
}

impl Listing {
    fn new(with_scores: bool, reply: &Reply) -> Self {
        match (with_scores, reply.is_resp3()) {
            (false, _) => Self::Names,
            (true, false) => Self::Flat,
            (true, true) => Self::Pairs,
        }
    }

    fn open(self, reply: &mut Reply, members: usize) {
        reply.array(if self == Self::Flat { 2 * members } else { members });
    }

    #[inline]
    fn one(self, reply: &mut Reply, member: Member) {
        if self == Self::Pairs {
            reply.array(2);
        }
        reply.bulk(member.name);
        if self != Self::Names {
            reply.double(member.score());
        }
    }

    #[inline]
    fn all<'a>(self, reply: &mut Reply, members: impl ExactSizeIterator<Item = Member<'a>>) {
        self.open(reply, members.len());
        members.for_each(|member| self.one(reply, member));
    }
}

/// Ends a STORE command: replaces what `key` holds, or removes it if the result is empty.
pub(crate) fn store(cx: &mut Context, key: &[u8], result: SortedSet, event: &'static str) {
    cx.reply.count(result.len());
    replace(cx.keys, key, (!result.is_empty()).then_some(result), Event::zset(event));
}
