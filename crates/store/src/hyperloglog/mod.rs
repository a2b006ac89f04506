//! HyperLogLog in Redis's byte format, held in an ordinary string.
//!
//! A 16-byte header (`HYLL`, the encoding, three zeros, a cached count) precedes 16,384 registers,
//! sparse or dense. Clients can SET any bytes, so nothing past the header's checks is trusted.
//! The same additions in the same order give the same bytes as in Redis.

mod dense;
mod registers;
mod sparse;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use registers::Registers;

const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// The rank of a hash whose bits above the index are all clear.
const MAX_RANK: u8 = (u64::BITS - INDEX_BITS + 1) as u8;
const HASH_SEED: u64 = 0xadc8_3b19;

const HEADER_LEN: usize = 16;
const ENCODING_AT: usize = 4;
const COUNT_AT: usize = 8;
const DENSE: u8 = 0;
const SPARSE: u8 = 1;
/// Set in the header's last byte while the cached count is out of date.
const STALE: u8 = 0x80;
const EMPTY: &[u8] = b"HYLL\x01\0\0\0\0\0\0\0\0\0\0\x80\x7f\xff";

/// A sparse body whose runs don't add up to the number of registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corrupt;

/// What an element says: that one register is at least this rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observation {
    index: usize,
    rank: u8,
}

impl Observation {
    pub fn of(element: &[u8]) -> Self {
        let hash = murmur2::murmur64a(element, HASH_SEED);
        let rank = ((hash >> INDEX_BITS).trailing_zeros() as u8 + 1).min(MAX_RANK);
        Self { index: hash as usize % REGISTERS, rank }
    }
}

/// A string with a valid header. Changes go to a copy, so a failure midway harms nothing.
#[derive(Clone, Debug)]
pub struct HyperLogLog<'a>(Cow<'a, [u8]>);

impl<'a> HyperLogLog<'a> {
    pub fn empty() -> Self {
        Self(EMPTY.into())
    }

    /// Gives `None` if the string is something else.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, body) = bytes.split_at_checked(HEADER_LEN)?;
        let is_valid = match header[ENCODING_AT] {
            DENSE => body.len() == dense::LEN,
            encoding => encoding == SPARSE,
        };
        (is_valid && header.starts_with(b"HYLL")).then_some(Self(bytes.into()))
    }

    pub fn is_dense(&self) -> bool {
        self.0[ENCODING_AT] == DENSE
    }

    /// Whether `add` has made it differ from the string that it was parsed from.
    pub fn is_changed(&self) -> bool {
        matches!(self.0, Cow::Owned(_))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0.into_owned()
    }

    fn body(&self) -> &[u8] {
        &self.0[HEADER_LEN..]
    }

    pub fn cached_count(&self) -> Option<i64> {
        let count = i64::from_le_bytes(*self.0[COUNT_AT..].first_chunk()?);
        (count >= 0).then_some(count)
    }

    /// Estimates afresh how many distinct elements were added.
    pub fn count(&self) -> Result<i64, Corrupt> {
        if self.is_dense() {
            return Ok(self.registers()?.count());
        }
        let mut histogram = [0; 64];
        sparse::for_each_run(self.body(), |run, rank| {
            histogram[usize::from(rank)] += run.len();
        })?;
        Ok(registers::estimate(&histogram))
    }

    fn registers(&self) -> Result<Registers, Corrupt> {
        let mut registers = Registers::default();
        registers.merge(self)?;
        Ok(registers)
    }

    /// Whether a dense value would gain from the observation.
    pub fn dense_lacks(&self, seen: Observation) -> bool {
        dense::get(self.body(), seen.index) < seen.rank
    }

    /// Records an observation. A sparse value turns dense rather than grow past `sparse_max`.
    pub fn add(&mut self, seen: Observation, sparse_max: usize) -> Result<(), Corrupt> {
        if !self.is_dense() {
            match sparse::plan(self.body(), seen)? {
                sparse::Plan::Nothing => return Ok(()),
                sparse::Plan::Edit(edit)
                    if edit.growth() == 0 || self.0.len() + edit.growth() <= sparse_max =>
                {
                    edit.apply(self.edit(), HEADER_LEN);
                    return Ok(());
                }
                sparse::Plan::Edit(_) | sparse::Plan::RankTooHigh => {
                    let registers = self.registers()?;
                    self.make_dense(&registers);
                }
            }
        }
        if self.dense_lacks(seen) {
            add_to_dense(self.edit(), seen);
        }
        Ok(())
    }

    /// Takes on the registers of a union that includes this value.
    pub fn become_union(&mut self, union: &Registers, sparse_max: usize) -> Result<(), Corrupt> {
        if !union.has_dense_source() {
            for seen in union.observations() {
                self.add(seen, sparse_max)?;
            }
        } else {
            self.make_dense(union);
        }
        self.edit();
        Ok(())
    }

    fn make_dense(&mut self, registers: &Registers) {
        let mut bytes = vec![0; HEADER_LEN + dense::LEN];
        bytes[..HEADER_LEN].copy_from_slice(&self.0[..HEADER_LEN]);
        bytes[ENCODING_AT] = DENSE;
        dense::pack(registers.ranks(), &mut bytes[HEADER_LEN..]);
        self.0 = bytes.into();
    }

    /// The bytes, to be changed: the cached count is marked stale.
    fn edit(&mut self) -> &mut Vec<u8> {
        if let Cow::Borrowed(bytes) = self.0 {
            let mut copy = Vec::with_capacity(bytes.len() + sparse::MAX_GROWTH);
            copy.extend_from_slice(bytes);
            self.0 = copy.into();
        }
        let bytes = self.0.to_mut();
        bytes[HEADER_LEN - 1] |= STALE;
        bytes
    }
}

/// Records an observation in place, in a string that parsed as dense.
pub fn add_to_dense(bytes: &mut [u8], seen: Observation) {
    if dense::get(&bytes[HEADER_LEN..], seen.index) < seen.rank {
        dense::set(&mut bytes[HEADER_LEN..], seen.index, seen.rank);
        bytes[HEADER_LEN - 1] |= STALE;
    }
}

/// Caches a count in place, in a string that parsed.
pub fn cache_count(bytes: &mut [u8], count: i64) {
    bytes[COUNT_AT..HEADER_LEN].copy_from_slice(&count.to_le_bytes());
}
