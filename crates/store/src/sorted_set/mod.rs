//! Members in order of their scores, and of their bytes where scores are equal.
//!
//! A small set is a listpack. One that outgrows its [`Limits`] becomes a dict beside a skiplist,
//! and stays so. Every kind of range is first turned into a range of ranks, which is then counted,
//! read or removed. No score is NaN.

mod indexed;
mod member;
mod node;
mod packed;
mod saved;
mod skiplist;
#[cfg(test)]
mod tests;

use std::ops::Range;

use indexed::Indexed;
pub use member::{Direction, Iter, Member};
use member::{Score, Walk};
use node::Node;
use packed::Packed;
use skiplist::{ByMember, ByScore};
use slotwise_config::Settings;

use crate::alloc::PackedBox;
use crate::{Collection, Sweep, listpack};

/// How large a set may be while it is packed.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub members: usize,
    pub member_bytes: usize,
}

impl From<&Settings> for Limits {
    #[inline]
    fn from(settings: &Settings) -> Self {
        Self {
            members: settings.zset_max_listpack_entries,
            member_bytes: settings.zset_max_listpack_value,
        }
    }
}

/// A place between scores, or between members: one end of a range.
#[derive(Clone, Copy, Debug)]
pub enum Cut<T> {
    Start,
    Before(T),
    After(T),
    End,
}

impl<T: PartialOrd> Cut<T> {
    fn is_past(&self, value: T) -> bool {
        match self {
            Self::Start => false,
            Self::Before(bound) => value < *bound,
            Self::After(bound) => value <= *bound,
            Self::End => true,
        }
    }
}

#[derive(Clone)]
pub struct SortedSet(Form);

#[derive(Clone)]
enum Form {
    Packed(Packed),
    Indexed(PackedBox<Indexed>),
}

impl Default for SortedSet {
    fn default() -> Self {
        Self(Form::Packed(Packed::default()))
    }
}

impl SortedSet {
    /// The names must all differ.
    pub fn from_members(mut members: Vec<Member>, limits: Limits) -> Self {
        members.sort_unstable_by(Member::order);
        let lengths = members.iter().map(|member| member.name.len());
        let fits = members.len() <= limits.members
            && lengths.clone().all(|len| len <= limits.member_bytes)
            && lengths.map(|len| len + packed::PAIR_OVERHEAD).sum::<usize>() <= listpack::MAX_BYTES;
        Self(match fits {
            true => Form::Packed(Packed::from_sorted(members.into_iter())),
            false => Form::Indexed(Indexed::from_members(members.into_iter())),
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Packed(set) => set.len(),
            Form::Indexed(set) => set.order().len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.0, Form::Packed(_))
    }

    #[inline]
    pub fn score(&self, member: &[u8]) -> Option<f64> {
        match &self.0 {
            Form::Packed(set) => set.find(member).map(|(_, score)| score),
            Form::Indexed(set) => set.find(member).map(Node::score),
        }
    }

    /// How many members come before this one, and its score.
    pub fn rank(&self, member: &[u8]) -> Option<(usize, f64)> {
        match &self.0 {
            Form::Packed(set) => set.find(member).map(|(at, score)| (set.rank_at(at), score)),
            Form::Indexed(set) => {
                set.find(member).map(|node| (set.order().rank(node), node.score()))
            }
        }
    }

    /// The ranks of the members whose scores lie between two cuts.
    pub fn ranks_by_score(&self, from: Cut<f64>, to: Cut<f64>) -> Range<usize> {
        ranks_between(from, to, |cut| match (&self.0, cut) {
            (Form::Indexed(set), Cut::Before(score) | Cut::After(score)) => {
                let is_past = |_: &Node| cut.is_past(score);
                set.order().count_before(&ByScore { score, is_past })
            }
            (_, Cut::End) => self.len(),
            _ => self.iter().take_while(|member| cut.is_past(member.score())).count(),
        })
    }

    /// The ranks of the members that lie between two cuts. Unless the order of the members agrees
    /// with that of their scores, as it does when all scores are equal, this is just some range.
    pub fn ranks_by_name(&self, from: Cut<&[u8]>, to: Cut<&[u8]>) -> Range<usize> {
        ranks_between(from, to, |cut| match &self.0 {
            Form::Packed(_) => self.iter().take_while(|member| cut.is_past(&member.name)).count(),
            Form::Indexed(set) => {
                set.order().count_before(&ByMember(|member: &[u8]| cut.is_past(member)))
            }
        })
    }

    pub fn iter(&self) -> Iter<'_> {
        self.range(0..self.len(), Direction::Ascending)
    }

    /// The members of these ranks, which must exist.
    #[inline]
    pub fn range(&self, ranks: Range<usize>, direction: Direction) -> Iter<'_> {
        Iter(match &self.0 {
            Form::Packed(set) => {
                Walk::Packed { len: ranks.len(), elements: set.range(ranks), direction }
            }
            Form::Indexed(set) => Walk::Indexed(set.order().range(ranks, direction)),
        })
    }

    /// As [`crate::Dict::scan`]. A packed set is visited whole, whatever the cursor.
    pub fn scan<'a>(&'a self, cursor: u64, count: usize, visit: impl FnMut(Member<'a>)) -> u64 {
        match &self.0 {
            Form::Packed(_) => {
                self.iter().for_each(visit);
                0
            }
            Form::Indexed(set) => set.scan(cursor, count, visit),
        }
    }

    /// Leaves the packed form at once if a batch of `count` members would not fit in it.
    #[inline]
    pub fn expect_batch(&mut self, count: usize, limits: Limits) {
        if count > limits.members && self.is_packed() {
            self.unpack();
        }
    }

    /// Shows `decide` the member's score, if it has one, and stores the score that it returns.
    #[inline]
    pub fn update(
        &mut self,
        member: &[u8],
        limits: Limits,
        decide: impl FnOnce(Option<f64>) -> Option<f64>,
    ) {
        let set = match &mut self.0 {
            Form::Packed(set) => set,
            Form::Indexed(set) => return set.update(member, decide),
        };
        let found = set.find(member);
        let Some(score) = decide(found.map(|(_, score)| score)) else { return };
        if let Some((at, _)) = found {
            set.remove_at(at);
        } else if set.len() >= limits.members
            || member.len() > limits.member_bytes
            || !set.has_room_for(member)
        {
            self.unpack();
            return self.insert(member, score, limits);
        }
        set.insert(member, score);
    }

    /// Adds a member, or gives it a new score.
    pub fn insert(&mut self, member: &[u8], score: f64, limits: Limits) {
        self.update(member, limits, |_| Some(score));
    }

    #[cold]
    fn unpack(&mut self) {
        self.0 = Form::Indexed(Indexed::from_members(self.iter()));
    }

    /// Returns whether the member was there.
    pub fn remove(&mut self, member: &[u8]) -> bool {
        match &mut self.0 {
            Form::Packed(set) => set.find(member).map(|(at, _)| set.remove_at(at)).is_some(),
            Form::Indexed(set) => set.remove(member),
        }
    }

    /// Removes the members of these ranks, which must exist.
    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        match &mut self.0 {
            _ if ranks.is_empty() => {}
            Form::Packed(set) => set.remove_ranks(ranks),
            Form::Indexed(set) => set.remove_ranks(ranks),
        }
    }
}

fn ranks_between<T>(from: T, to: T, count_before: impl Fn(T) -> usize) -> Range<usize> {
    let start = count_before(from);
    start..count_before(to).max(start)
}

impl Collection for SortedSet {
    const TYPE_NAME: &'static str = "zset";

    fn encoding(&self) -> &'static str {
        if self.is_packed() { "listpack" } else { "skiplist" }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Packed(set) => set.heap_bytes(),
            Form::Indexed(set) => set.heap_bytes(),
        }
    }

    fn renew(&mut self, sweep: &mut Sweep) -> bool {
        let Form::Indexed(set) = &mut self.0 else { return false };
        set.renew(sweep)
    }

    fn recount(&self) -> usize {
        match &self.0 {
            Form::Packed(set) => set.heap_bytes(),
            Form::Indexed(set) => set.recount(),
        }
    }

    #[inline]
    fn is_void(&self) -> bool {
        self.is_empty()
    }
}
