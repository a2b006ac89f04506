//! Unions, intersections and differences of sorted sets and plain sets.
//!
//! Sums of floats depend on their order. As in Redis, it is that of the sources' sizes.

use slotwise_store::listpack::Text;
use slotwise_store::set::Set;
use slotwise_store::sorted_set::{Member, SortedSet};
use slotwise_store::{Dict, Item, hash_bytes};

use crate::Result;

/// The score of a plain set's members.
const PLAIN_SCORE: f64 = 1.0;

type Scored<'a> = (Text<'a>, f64);

#[derive(Clone, Copy)]
enum Contents<'a> {
    Missing,
    Plain(&'a Set),
    Sorted(&'a SortedSet),
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    contents: Contents<'a>,
    pub weight: f64,
}

impl<'a> Source<'a> {
    pub fn new(item: Option<Item<'a>>) -> Result<Self> {
        let contents = match item {
            None => Contents::Missing,
            Some(item) => (item.collection().map(Contents::Sorted))
                .or_else(|_| item.collection().map(Contents::Plain))?,
        };
        Ok(Self { contents, weight: 1.0 })
    }

    fn len(&self) -> usize {
        match self.contents {
            Contents::Missing => 0,
            Contents::Plain(set) => set.len(),
            Contents::Sorted(set) => set.len(),
        }
    }

    fn score(&self, name: &[u8]) -> Option<f64> {
        match self.contents {
            Contents::Missing => None,
            Contents::Plain(set) => set.contains(name).then_some(PLAIN_SCORE),
            Contents::Sorted(set) => set.score(name),
        }
    }

    fn members(self) -> Box<dyn Iterator<Item = Scored<'a>> + 'a> {
        match self.contents {
            Contents::Missing => Box::new(std::iter::empty()),
            Contents::Plain(set) => Box::new(set.iter().map(|name| (name, PLAIN_SCORE))),
            Contents::Sorted(set) => Box::new(set.iter().map(|one| (one.name, one.score()))),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aggregate {
    Sum,
    Min,
    Max,
    /// The sum of the weights alone.
    Count,
}

impl Aggregate {
    fn weigh(self, score: f64, source: &Source) -> f64 {
        if self == Self::Count { source.weight } else { score * source.weight }
    }

    fn merge(self, total: f64, next: f64) -> f64 {
        match self {
            Self::Sum | Self::Count => zero_if_nan(total + next),
            Self::Min if next < total => next,
            Self::Max if next > total => next,
            Self::Min | Self::Max => total,
        }
    }
}

/// Infinity times zero, and the sum of opposite infinities, count as zero.
fn zero_if_nan(score: f64) -> f64 {
    if score.is_nan() { 0.0 } else { score }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
}

impl Operation {
    /// The members of the result, in no order. There is at least one source.
    pub fn apply(self, mut sources: Vec<Source>, aggregate: Aggregate) -> Vec<Member> {
        match self {
            Self::Union => {
                sources.sort_by_key(Source::len);
                let all = union(&sources, aggregate);
                all.iter().map(|&(name, score)| Member::new(name, score)).collect()
            }
            Self::Intersection => common_members(sources, aggregate).collect(),
            Self::Difference => difference(sources[0], &sources[1..]),
        }
    }
}

fn union<'a>(sources: &[Source<'a>], aggregate: Aggregate) -> Dict<Scored<'a>> {
    let mut all = Dict::<Scored>::default();
    for source in sources {
        for (name, score) in source.members() {
            let (hash, score) = (hash_bytes(&name), zero_if_nan(aggregate.weigh(score, source)));
            match all.find_mut(hash, |(other, _)| **other == *name) {
                Some((_, total)) => *total = aggregate.merge(*total, score),
                None => _ = all.insert_unique(hash, (name, score), |(name, _)| hash_bytes(name)),
            }
        }
    }
    all
}

/// Looks each member of the smallest source up in the others.
pub fn common_members<'a>(
    mut sources: Vec<Source<'a>>,
    aggregate: Aggregate,
) -> impl Iterator<Item = Member<'a>> {
    sources.sort_by_key(Source::len);
    let smallest = sources.remove(0);
    smallest.members().filter_map(move |(name, score)| {
        let first = zero_if_nan(aggregate.weigh(score, &smallest));
        let total = sources.iter().try_fold(first, |total, source| {
            Some(aggregate.merge(total, aggregate.weigh(source.score(&name)?, source)))
        });
        total.map(|total| Member::new(name, total))
    })
}

/// Looks each member up in every other source, or in their union if building that is less work.
fn difference<'a>(first: Source<'a>, others: &[Source<'a>]) -> Vec<Member<'a>> {
    let lookups = first.len().saturating_mul(others.len());
    let merged = (lookups / 2 > first.len() + others.iter().map(Source::len).sum::<usize>())
        .then(|| union(others, Aggregate::Count));
    let is_elsewhere = |name: &[u8]| match &merged {
        Some(all) => all.find(hash_bytes(name), |(other, _)| **other == *name).is_some(),
        None => others.iter().any(|other| other.score(name).is_some()),
    };
    let kept = first.members().filter(|(name, _)| !is_elsewhere(name));
    kept.map(|(name, score)| Member::new(name, score)).collect()
}
