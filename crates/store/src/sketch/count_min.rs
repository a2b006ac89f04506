//! A Count-Min sketch: rows of counters, in each of which an item adds to one.
//!
//! An item's estimate is the least of its counters, so it is never too low. For that to hold, a
//! counter that reaches `u32::MAX` stays there rather than wrapping.

use std::num::NonZeroUsize;

use super::{Fingerprint, MAX_PROBES, MAX_SKETCH_BYTES, TooLarge};
use crate::{Collection, alloc_size};

/// The counters that one merge may read. A source can be named any number of times, so the size of
/// a sketch does not bound the work.
const MAX_MERGED_COUNTERS: usize = 1 << 29;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeError {
    UnequalShapes,
    /// A counter or the total would be negative, or too large to hold.
    Overflow,
    TooManyCounters,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountMin(Box<Grid>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Grid {
    /// Row after row.
    counters: Box<[u32]>,
    width: usize,
    total: u64,
}

impl CountMin {
    /// The total stops here, so that it fits an integer reply.
    const MAX_TOTAL: u64 = i64::MAX as u64;

    pub fn new(width: NonZeroUsize, depth: NonZeroUsize) -> Result<Self, TooLarge> {
        let len = width.saturating_mul(depth).get();
        if depth.get() > MAX_PROBES || len > MAX_SKETCH_BYTES / size_of::<u32>() {
            return Err(TooLarge);
        }
        Ok(Self(Box::new(Grid { counters: vec![0; len].into(), width: width.get(), total: 0 })))
    }

    /// A sketch whose estimate is too high by over `error` × the total with at most this
    /// `probability`. Both are strictly between 0 and 1.
    pub fn with_error(error: f64, probability: f64) -> Result<Self, TooLarge> {
        // By Markov's inequality, a row this wide errs by that much at most half of the time.
        let round_up = |n: f64| NonZeroUsize::new(n.ceil() as usize).unwrap_or(NonZeroUsize::MIN);
        Self::new(round_up(2.0 / error), round_up(-probability.log2()))
    }

    /// A sketch of untrusted parts; `None` unless they have a shape that [`Self::new`] allows.
    pub fn from_counters(counters: Box<[u32]>, width: usize, total: u64) -> Option<Self> {
        let sound = (1..=MAX_PROBES).contains(&counters.len().checked_div(width)?)
            && counters.len().is_multiple_of(width)
            && size_of_val(&*counters) <= MAX_SKETCH_BYTES
            && total <= Self::MAX_TOTAL;
        sound.then(|| Self(Box::new(Grid { counters, width, total })))
    }

    /// Row after row.
    pub fn counters(&self) -> &[u32] {
        &self.0.counters
    }

    pub fn width(&self) -> usize {
        self.0.width
    }

    pub fn depth(&self) -> usize {
        self.0.counters.len() / self.0.width
    }

    /// The sum of all increments.
    pub fn total(&self) -> u64 {
        self.0.total
    }

    pub fn estimate(&self, item: &[u8]) -> u32 {
        self.places(item).map(|place| self.0.counters[place]).fold(u32::MAX, u32::min)
    }

    /// Returns the item's new estimate.
    pub fn add(&mut self, item: &[u8], increment: u64) -> u32 {
        self.0.total = self.0.total.saturating_add(increment).min(Self::MAX_TOTAL);
        let increment = u32::try_from(increment).unwrap_or(u32::MAX);
        self.places(item).fold(u32::MAX, |least, place| {
            let counter = &mut self.0.counters[place];
            *counter = counter.saturating_add(increment);
            least.min(*counter)
        })
    }

    /// A sketch of this one's shape that is the sum of `sources`, each times its weight.
    pub fn merged(&self, sources: &[(&Self, i64)]) -> Result<Self, MergeError> {
        let (len, width) = (self.0.counters.len(), self.0.width);
        if sources
            .iter()
            .any(|(source, _)| source.0.counters.len() != len || source.0.width != width)
        {
            return Err(MergeError::UnequalShapes);
        }
        if sources.len().saturating_mul(len) > MAX_MERGED_COUNTERS {
            return Err(MergeError::TooManyCounters);
        }
        let total = weighted_sum(sources, |grid| grid.total, Self::MAX_TOTAL)?;
        let mut counters = vec![0; len].into_boxed_slice();
        for (place, counter) in counters.iter_mut().enumerate() {
            *counter =
                weighted_sum(sources, |grid| grid.counters[place].into(), u32::MAX.into())? as u32;
        }
        Ok(Self(Box::new(Grid { counters, width, total })))
    }

    fn places(&self, item: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let (item, width) = (Fingerprint::of(item), self.0.width);
        (0..self.depth()).map(move |row| row * width + item.probe(row, width))
    }
}

impl Collection for CountMin {
    const TYPE_NAME: &'static str = "CMSk-TYPE";

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        alloc_size(size_of::<Grid>()) + alloc_size(size_of_val(&*self.0.counters))
    }

    fn recount(&self) -> usize {
        self.heap_bytes()
    }

    fn is_void(&self) -> bool {
        false
    }
}

fn weighted_sum(
    sources: &[(&CountMin, i64)],
    term: impl Fn(&Grid) -> u64,
    most: u64,
) -> Result<u64, MergeError> {
    let sum = sources.iter().try_fold(0i128, |sum, &(source, weight)| {
        sum.checked_add(i128::from(term(&source.0)) * i128::from(weight))
    });
    sum.and_then(|sum| u64::try_from(sum).ok())
        .filter(|&sum| sum <= most)
        .ok_or(MergeError::Overflow)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sketch(width: usize, depth: usize) -> Result<CountMin, TooLarge> {
        CountMin::new(width.try_into().unwrap(), depth.try_into().unwrap())
    }

    #[test]
    fn estimates_are_never_low_and_seldom_too_high() {
        for (error, probability) in [(0.01, 0.25), (0.01, 0.01), (0.002, 0.05)] {
            let mut sketch = CountMin::with_error(error, probability).unwrap();
            // The worst case: as many items as can each, alone, spoil a counter that they share.
            let heavy = (0.9 / error) as usize;
            let count = |item| if item < heavy { 1_000_000 } else { 1 };
            let items = (0..10_000usize).map(|item| (item.to_le_bytes(), count(item)));
            for (item, count) in items.clone() {
                assert_eq!(sketch.add(&item, count), sketch.estimate(&item));
            }
            assert_eq!(sketch.total(), items.clone().map(|(_, count)| count).sum());
            let excess = |(item, count): ([u8; _], u64)| {
                u64::from(sketch.estimate(&item)).checked_sub(count).expect("too low") as f64
            };
            let spoiled = items.map(excess).filter(|&by| by > error * sketch.total() as f64);
            let measured = spoiled.count() as f64 / 10_000.0;
            assert!(0.0 < measured && measured < probability, "{measured} for {probability}");
        }
    }

    #[test]
    fn a_merge_equals_adding_the_weighted_streams() {
        let mut rng = fastrand::Rng::with_seed(1);
        let [mut a, mut b, mut both] = [(); 3].map(|()| sketch(50, 4).unwrap());
        for _ in 0..2000 {
            let (item, count) = ([rng.u8(..)], rng.u64(..100));
            let (part, weight) = if rng.bool() { (&mut a, 1) } else { (&mut b, 3) };
            part.add(&item, count);
            both.add(&item, count * weight);
        }
        assert_eq!(a.merged(&[(&a, 1), (&b, 3)]).as_ref(), Ok(&both));
        assert_eq!(a.merged(&[(&b, -3), (&both, 1)]).as_ref(), Ok(&a));
        assert_eq!(a.merged(&[(&a, -1)]), Err(MergeError::Overflow));
        assert_eq!(a.merged(&[(&a, 1 << 32)]), Err(MergeError::Overflow));
        assert_eq!(a.merged(&[(&sketch(100, 2).unwrap(), 1)]), Err(MergeError::UnequalShapes));
    }

    #[test]
    fn counters_stop_at_their_largest_value() {
        let mut sketch = sketch(100, 3).unwrap();
        assert_eq!(sketch.add(b"a", 1 << 32), u32::MAX);
        assert_eq!(sketch.add(b"a", u64::MAX), u32::MAX);
        assert_eq!((sketch.estimate(b"b"), sketch.total()), (0, CountMin::MAX_TOTAL));
        assert_eq!(sketch.merged(&[(&sketch, i64::MAX); 5]), Err(MergeError::Overflow));
    }

    #[test]
    fn absurd_shapes_and_merges_are_refused() {
        for (width, depth) in [(usize::MAX, 2), (1 << 27, 2), (1, MAX_PROBES + 1)] {
            assert!(sketch(width, depth).is_err(), "{width} by {depth}");
        }
        assert!(CountMin::with_error(5e-324, 0.5).is_err());
        let wide = sketch(1 << 20, 1).unwrap();
        assert_eq!(wide.merged(&[(&wide, 1); 513]), Err(MergeError::TooManyCounters));
    }
}
