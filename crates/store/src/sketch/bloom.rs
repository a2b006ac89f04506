//! A scalable Bloom filter: a stack of plain filters, of which only the newest takes items.
//!
//! Each layer is allowed half the error rate of the one before, so however many there are, their
//! rates sum to less than the one that was asked for.

use std::num::{NonZeroU16, NonZeroU64};

use super::{Fingerprint, MAX_PROBES, MAX_SKETCH_BYTES, TooLarge};
use crate::{Collection, alloc_size};

#[derive(Clone, Copy, Debug)]
pub struct BloomShape {
    /// Items in the first layer.
    pub capacity: NonZeroU64,
    /// The chance of a false positive, strictly between 0 and 1.
    pub error_rate: f64,
    /// How many times larger each layer is than the last. Without it there is only one.
    pub expansion: Option<NonZeroU16>,
}

/// Why an item was not added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The filter is at its capacity, and does not scale.
    Full,
    /// Another layer would pass a limit.
    TooLarge,
}

/// One plain filter.
#[derive(Clone, Debug)]
pub struct Layer {
    pub bits: Box<[u8]>,
    pub probes: usize,
    pub capacity: u64,
    pub error_rate: f64,
}

impl Layer {
    /// The smallest layer that keeps to `error_rate` when full, if it fits in `room` bytes.
    fn new(capacity: u64, error_rate: f64, room: usize) -> Result<Self, TooLarge> {
        let probes = (-error_rate.log2()).ceil() as usize;
        if probes > MAX_PROBES {
            return Err(TooLarge);
        }
        // A false positive finds every probe set, so this share of the bits may be.
        let share = error_rate.powf(1.0 / probes as f64);
        // The textbook divides by the whole series, -ln(1 - share). Here an item that seems to be
        // present uses no capacity, so more are offered than counted; that cuts the series short.
        let series: f64 = (1..=probes).map(|n| share.powi(n as i32) / n as f64).sum();
        let bytes = (probes as f64 * capacity as f64 / series / 64.0).ceil() * 8.0;
        if bytes > room as f64 {
            return Err(TooLarge);
        }
        Ok(Self { bits: vec![0; bytes as usize].into(), probes, capacity, error_rate })
    }

    /// The byte and the mask of each of an item's bits.
    fn places(&self, item: Fingerprint) -> impl Iterator<Item = (usize, u8)> + use<> {
        let len = self.bits.len() * 8;
        (0..self.probes).map(move |nth| item.probe(nth, len)).map(|bit| (bit / 8, 1 << (bit % 8)))
    }

    fn contains(&self, item: Fingerprint) -> bool {
        self.places(item).all(|(byte, mask)| self.bits[byte] & mask != 0)
    }

    fn insert(&mut self, item: Fingerprint) {
        self.places(item).for_each(|(byte, mask)| self.bits[byte] |= mask);
    }
}

#[derive(Clone, Debug)]
pub struct Bloom(Box<Stack>);

#[derive(Clone, Debug)]
struct Stack {
    /// Never empty. All but the last are full.
    layers: Box<[Layer]>,
    expansion: Option<NonZeroU16>,
    items: u64,
    capacity: u64,
    heap_bytes: usize,
}

impl Bloom {
    pub fn new(shape: BloomShape) -> Result<Self, TooLarge> {
        let BloomShape { capacity, error_rate, expansion } = shape;
        assert!(0.0 < error_rate && error_rate < 1.0, "an error rate of {error_rate}");
        let first_rate = if expansion.is_some() { error_rate / 2.0 } else { error_rate };
        let first = Layer::new(capacity.get(), first_rate, MAX_SKETCH_BYTES)?;
        let stack = Stack { layers: Box::new([]), expansion, items: 0, capacity: 0, heap_bytes: 0 };
        let mut bloom = Self(Box::new(stack));
        bloom.push(first);
        Ok(bloom)
    }

    /// A filter of untrusted parts; `None` unless adding `items` could have led to them.
    pub fn from_stack(
        layers: Vec<Layer>,
        expansion: Option<NonZeroU16>,
        items: u64,
    ) -> Option<Self> {
        let sound = |layer: &Layer| {
            (1..=MAX_PROBES).contains(&layer.probes)
                && (1..=8 * layer.bits.len() as u64).contains(&layer.capacity)
                && (0.0 < layer.error_rate && layer.error_rate < 1.0)
        };
        let follows = |last: &Layer, next: &Layer| {
            expansion.is_some_and(|by| next.capacity == last.capacity * u64::from(by.get()))
                && next.error_rate == last.error_rate / 2.0
        };
        let bytes: usize = layers.iter().map(|layer| layer.bits.len()).sum();
        if bytes > MAX_SKETCH_BYTES || !layers.iter().all(sound) || !layers.is_sorted_by(follows) {
            return None;
        }
        let capacity: u64 = layers.iter().map(|layer| layer.capacity).sum();
        if !(capacity - layers.last()?.capacity..=capacity).contains(&items) {
            return None;
        }
        let stack = Stack { layers: layers.into(), expansion, items, capacity, heap_bytes: 0 };
        let mut bloom = Self(Box::new(stack));
        bloom.0.heap_bytes = bloom.recount();
        Some(bloom)
    }

    /// The layers, oldest first.
    pub fn stack(&self) -> &[Layer] {
        &self.0.layers
    }

    /// Never false for an item that was added.
    pub fn contains(&self, item: &[u8]) -> bool {
        self.holds(Fingerprint::of(item))
    }

    /// Returns whether the item was new. If it was not, or is refused, nothing changes.
    pub fn insert(&mut self, item: &[u8]) -> Result<bool, Refusal> {
        let item = Fingerprint::of(item);
        if self.holds(item) {
            return Ok(false);
        }
        if self.0.items == self.0.capacity {
            self.grow()?;
        }
        self.0.layers.last_mut().expect("a filter has a layer").insert(item);
        self.0.items += 1;
        Ok(true)
    }

    /// How many items were new when they were added.
    pub fn items(&self) -> u64 {
        self.0.items
    }

    /// How many items fit before another layer is needed.
    pub fn capacity(&self) -> u64 {
        self.0.capacity
    }

    pub fn layers(&self) -> usize {
        self.0.layers.len()
    }

    pub fn expansion(&self) -> Option<NonZeroU16> {
        self.0.expansion
    }

    fn holds(&self, item: Fingerprint) -> bool {
        // The newest layers are the largest, and so the likeliest to hold it.
        self.0.layers.iter().rev().any(|layer| layer.contains(item))
    }

    fn grow(&mut self) -> Result<(), Refusal> {
        let expansion = self.0.expansion.ok_or(Refusal::Full)?;
        let last = self.0.layers.last().expect("a filter has a layer");
        let used: usize = self.0.layers.iter().map(|layer| layer.bits.len()).sum();
        let capacity = last.capacity * u64::from(expansion.get());
        let layer = Layer::new(capacity, last.error_rate / 2.0, MAX_SKETCH_BYTES - used);
        self.push(layer.map_err(|TooLarge| Refusal::TooLarge)?);
        Ok(())
    }

    fn push(&mut self, layer: Layer) {
        self.0.capacity += layer.capacity;
        self.0.layers = std::mem::take(&mut self.0.layers).into_iter().chain([layer]).collect();
        self.0.heap_bytes = self.recount();
    }
}

impl Collection for Bloom {
    const TYPE_NAME: &'static str = "MBbloom--";

    fn encoding(&self) -> &'static str {
        "raw"
    }

    fn heap_bytes(&self) -> usize {
        self.0.heap_bytes
    }

    fn recount(&self) -> usize {
        let bits = self.0.layers.iter().map(|layer| alloc_size(layer.bits.len())).sum::<usize>();
        alloc_size(size_of::<Stack>()) + alloc_size(size_of_val(&*self.0.layers)) + bits
    }

    fn is_void(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(capacity: u64, error_rate: f64, expansion: u16) -> Result<Bloom, TooLarge> {
        let (capacity, expansion) = (capacity.try_into().unwrap(), NonZeroU16::new(expansion));
        Bloom::new(BloomShape { capacity, error_rate, expansion })
    }

    /// Adds items until `count` were new, and checks that none is forgotten.
    fn fill(bloom: &mut Bloom, prefix: &str, count: u64) {
        let mut items = Vec::new();
        while bloom.items() < count {
            let item = format!("{prefix}:{}", items.len());
            let was_there = bloom.contains(item.as_bytes());
            assert_eq!(bloom.insert(item.as_bytes()), Ok(!was_there));
            items.push(item);
        }
        assert!(items.iter().all(|item| bloom.contains(item.as_bytes())));
        assert_eq!(bloom.heap_bytes(), bloom.recount());
    }

    fn false_positives(bloom: &Bloom, trials: u32) -> f64 {
        let hits = (0..trials).filter(|n| bloom.contains(&n.to_le_bytes())).count();
        hits as f64 / f64::from(trials)
    }

    #[test]
    fn a_full_filter_errs_about_as_often_as_was_asked() {
        for asked in [0.6, 0.25, 0.1, 0.01, 0.002] {
            let mut bloom = filter(5000, asked, 0).unwrap();
            fill(&mut bloom, "user", 5000);
            // Enough for 400 errors, give or take 5%.
            let measured = false_positives(&bloom, (400.0 / asked) as u32);
            assert!((0.8..1.15).contains(&(measured / asked)), "{measured} for {asked}");
        }
    }

    #[test]
    fn scaling_keeps_to_the_rate() {
        for (expansion, items, layers) in [(1, 4000, 8), (2, 15_500, 5), (4, 10_500, 3)] {
            let mut bloom = filter(500, 0.02, expansion).unwrap();
            fill(&mut bloom, "user", items);
            assert_eq!((bloom.layers(), bloom.capacity()), (layers, items));
            let measured = false_positives(&bloom, 20_000);
            assert!(measured < 0.02 * 1.15, "{measured} with expansion {expansion}");
        }
    }

    #[test]
    fn small_filters_keep_to_a_low_rate() {
        let rates = (0..20).map(|n| {
            let mut bloom = filter(8, 1e-6, 0).unwrap();
            fill(&mut bloom, &n.to_string(), 8);
            false_positives(&bloom, 5000)
        });
        assert_eq!(rates.sum::<f64>(), 0.0);
    }

    #[test]
    fn a_refused_item_changes_nothing() {
        for (mut bloom, refusal) in [
            (filter(3, 1e-9, 0).unwrap(), Refusal::Full),
            (filter(20_000, 0.001, 32_768).unwrap(), Refusal::TooLarge),
            (filter(3, 1.2e-308, 1).unwrap(), Refusal::TooLarge),
        ] {
            let capacity = bloom.capacity();
            fill(&mut bloom, "user", capacity);
            assert_eq!(bloom.insert(b"one more"), Err(refusal));
            assert_eq!(bloom.insert(b"user:0"), Ok(false));
            assert_eq!((bloom.items(), bloom.layers()), (capacity, 1));
            assert!(!bloom.contains(b"one more"));
        }
    }

    #[test]
    fn absurd_shapes_are_refused() {
        for (capacity, error_rate) in [(u64::MAX, 0.01), (1 << 30, 0.01), (1, 5e-324)] {
            assert!(filter(capacity, error_rate, 2).is_err(), "{capacity} at {error_rate}");
        }
    }
}
