//! Probabilistic types: the Bloom filter and the Count-Min sketch.
//!
//! Their contents mean something only under [`Fingerprint`], which is therefore part of the saved
//! format: it takes no seed from the process, and is the same on every platform.

mod bloom;
mod count_min;

pub use bloom::{Bloom, BloomShape, Layer as BloomLayer, Refusal};
pub use count_min::{CountMin, MergeError};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

/// The bits of all of a filter's layers, or the counters of a sketch.
const MAX_SKETCH_BYTES: usize = 512 << 20;
/// The places that one item touches in a filter's layer, or in a sketch.
const MAX_PROBES: usize = 1024;

/// A sketch would pass the limit on its bytes, or on its probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooLarge;

/// An item's hash, which is computed once however many places it selects.
#[derive(Clone, Copy)]
struct Fingerprint([u8; 16]);

impl Fingerprint {
    fn of(item: &[u8]) -> Self {
        Self(xxh3_128(item).to_le_bytes())
    }

    /// The place below `len` that the item's `nth` probe selects.
    ///
    /// Each probe is hashed afresh. Stepping by a stride is cheaper, but a small filter has so few
    /// strides that it would miss a low error rate by orders of magnitude.
    fn probe(self, nth: usize, len: usize) -> usize {
        let hash = xxh3_64_with_seed(&self.0, nth as u64);
        ((u128::from(hash) * len as u128) >> 64) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_never_changes() {
        let probes = |item: &[u8]| [0, 1, 2].map(|nth| Fingerprint::of(item).probe(nth, 1_000_000));
        // From the reference implementation of XXH3.
        assert_eq!(probes(b""), [280_715, 527_769, 603_636]);
        assert_eq!(probes(b"apple"), [270_353, 563_764, 346_920]);
        assert_eq!(probes(&[7; 300]), [682_554, 59_016, 2323]);
    }
}
