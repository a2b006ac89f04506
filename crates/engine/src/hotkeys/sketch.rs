//! The heaviest keys of a stream, in a fixed amount of memory.
//!
//! A key can sit in any cell of one small bucket. One that finds its bucket full wears down the
//! weakest tenant, and takes the cell if that gives out. A tenant's total counts from when it moved
//! in, so it is never too high, and it is exact for a key that was hot from the start.

use slotwise_store::hash_bytes;

const BUCKETS: usize = 512;
const WAYS: usize = 4;
/// A longer key is reported by its first bytes.
const MAX_NAME_LEN: usize = 512;

#[derive(Default)]
struct Cell {
    hash: u64,
    total: u64,
    /// The total, less what other keys have worn off.
    hold: u64,
    name: Vec<u8>,
}

/// It takes no memory until a key is added.
#[derive(Default)]
pub(super) struct Sketch(Vec<[Cell; WAYS]>);

impl Sketch {
    pub fn add(&mut self, key: &[u8], weight: u64) {
        self.0.resize_with(BUCKETS, Default::default);
        let hash = hash_bytes(key);
        let bucket = &mut self.0[hash as usize % BUCKETS];
        let cell = bucket.iter_mut().min_by_key(|cell| (cell.hash != hash, cell.hold));
        let cell = cell.expect("a bucket has cells");
        if cell.hash == hash {
            cell.total += weight;
            cell.hold += weight;
        } else if cell.hold > weight {
            cell.hold -= weight;
        } else {
            (cell.hash, cell.total, cell.hold) = (hash, weight, weight - cell.hold);
            key[..key.len().min(MAX_NAME_LEN)].clone_into(&mut cell.name);
        }
    }

    /// The `count` heaviest keys of all these sketches together, the heaviest first.
    pub fn heaviest<'a>(
        sketches: impl Iterator<Item = &'a Self>,
        count: usize,
    ) -> Vec<(&'a [u8], u64)> {
        let mut totals = hashbrown::HashMap::new();
        for cell in sketches.flat_map(|sketch| sketch.0.as_flattened()) {
            totals.entry(cell.hash).or_insert((&cell.name[..], 0)).1 += cell.total;
        }
        let mut keys: Vec<_> = totals.into_values().filter(|(_, total)| *total > 0).collect();
        keys.sort_unstable_by_key(|&(name, total)| (std::cmp::Reverse(total), name));
        keys.truncate(count);
        keys
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_turn_hot_stand_out_of_a_flood() {
        let mut sketches = [Sketch::default(), Sketch::default()];
        for number in 0..100_000 {
            let sketch = &mut sketches[number % 2];
            sketch.add(format!("cold:{number}").as_bytes(), 10);
            if number >= 50_000 && number % 99 == 0 {
                sketch.add(b"hot", 20);
                sketch.add(&[b'w'; 1000], 10);
            }
        }
        let found = Sketch::heaviest(sketches.iter(), 3);
        assert_eq!([found[0].0, found[1].0], [&b"hot"[..], &[b'w'; MAX_NAME_LEN]]);
        assert!((9_000..=10_100).contains(&found[0].1), "{}", found[0].1);
        assert_eq!(found[2].1, 10);
    }
}
