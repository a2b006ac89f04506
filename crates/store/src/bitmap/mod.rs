//! Strings seen as bits. Bit 0 is the highest bit of byte 0, and all bits past the end are clear.
//!
//! The bulk loops are plain code, which the compiler vectorizes once for each kind of CPU.

mod combine;
mod field;
#[cfg(test)]
mod tests;

use std::ops::Range;

use multiversion::multiversion;

pub use combine::{Combination, Operator};
pub use field::{Field, Overflow};

fn locate(offset: u64) -> (usize, u8) {
    ((offset / 8) as usize, 0x80 >> (offset % 8))
}

pub fn get(bytes: &[u8], offset: u64) -> bool {
    let (index, mask) = locate(offset);
    bytes.get(index).is_some_and(|byte| byte & mask != 0)
}

/// The bit must lie within `bytes`.
pub fn set(bytes: &mut [u8], offset: u64, bit: bool) {
    let (index, mask) = locate(offset);
    bytes[index] = if bit { bytes[index] | mask } else { bytes[index] & !mask };
}

/// Splits bits into those before the first whole byte, the whole bytes, and those after.
fn split(bits: Range<u64>) -> (Range<u64>, Range<usize>, Range<u64>) {
    let start = bits.start.next_multiple_of(8).min(bits.end);
    let end = (bits.end / 8 * 8).max(start);
    (bits.start..start, (start / 8) as usize..(end / 8) as usize, end..bits.end)
}

/// How many of these bits, which must lie within `bytes`, are set.
pub fn count(bytes: &[u8], bits: Range<u64>) -> u64 {
    let (head, whole, tail) = split(bits);
    count_ones(&bytes[whole]) + head.chain(tail).filter(|&at| get(bytes, at)).count() as u64
}

#[multiversion(targets("x86_64+avx512f+avx512vpopcntdq", "x86_64+avx2+popcnt", "x86_64+popcnt"))]
fn count_ones(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let words = words.iter().map(|word| u64::from(u64::from_ne_bytes(*word).count_ones()));
    words.sum::<u64>() + rest.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>()
}

/// The first of these bits, which must lie within `bytes`, that equals `bit`.
pub fn position(bytes: &[u8], bits: Range<u64>, bit: bool) -> Option<u64> {
    let end = bits.end;
    let (head, whole, _) = split(bits);
    let skipped = leading_run(&bytes[whole], if bit { 0 } else { 0xff });
    let rest = head.end + 8 * skipped as u64..end;
    head.chain(rest).find(|&at| get(bytes, at) == bit)
}

/// How many bytes at the start equal `filler`.
#[multiversion(targets("x86_64+avx2"))]
fn leading_run(bytes: &[u8], filler: u8) -> usize {
    const BLOCK: usize = 128;
    let is_filler = |block: &&[u8; BLOCK]| block.iter().fold(0, |odd, b| odd | (b ^ filler)) == 0;
    let skipped = bytes.as_chunks().0.iter().take_while(is_filler).count() * BLOCK;
    skipped + bytes[skipped..].iter().take_while(|&&byte| byte == filler).count()
}
