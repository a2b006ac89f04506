//! LZF. A token below 32 is followed by that many literal bytes and one more; any other token
//! starts a reference to earlier output.
//!
//! The `lzf-rust` crate expands. It does not compress here, since it clears a table of 256 KiB for
//! each string, and a snapshot has millions of short ones.

use crate::Cause;
use crate::error::ensure;

const MAX_LITERALS: usize = 32;
const MIN_MATCH: usize = 3;
const MAX_MATCH: usize = 264;
const MAX_DISTANCE: usize = 8192;
/// The length in a token which says that a byte of further length follows.
const LONG: usize = 7;
/// A longer expansion is measured before memory is set aside for it.
const MAX_BELIEVED_LEN: usize = 16 << 10;
/// The longest string that may be compressed.
pub(crate) const MAX_LEN: usize = u32::MAX as usize;

/// Appends the compressed form of `input`, which may be the longer of the two.
pub(crate) fn compress(input: &[u8], out: &mut Vec<u8>) {
    match input.len() {
        ..=128 => compress_with::<128>(input, out),
        129..=2048 => compress_with::<2048>(input, out),
        _ => compress_with::<16384>(input, out),
    }
}

fn compress_with<const SLOTS: usize>(input: &[u8], out: &mut Vec<u8>) {
    // The low bits of where each hash was last seen. A wrong guess only fails the comparison.
    let mut seen = [0u16; SLOTS];
    let (mut at, mut written) = (1, 0);
    while let Some(&[a, b, c]) = input.get(at..at + MIN_MATCH) {
        let hash = u32::from_le_bytes([a, b, c, 0]).wrapping_mul(0x9e37_79b1);
        let slot = &mut seen[(hash >> (32 - SLOTS.ilog2())) as usize];
        let distance = usize::from((at as u16).wrapping_sub(std::mem::replace(slot, at as u16)));
        if !(1..=MAX_DISTANCE).contains(&distance)
            || !input[at - distance..].starts_with(&[a, b, c])
        {
            // The longer that nothing has matched, the less is tried.
            at += 1 + (at - written) / 64;
            continue;
        }
        let pairs = input[at..].iter().zip(&input[at - distance..]).take(MAX_MATCH);
        let len = pairs.take_while(|(new, old)| new == old).count();
        literals(&input[written..at], out);
        let ([high, low], extra) = ((distance as u16 - 1).to_be_bytes(), len - 2);
        match extra.checked_sub(LONG) {
            None => out.extend([(extra << 5) as u8 | high, low]),
            Some(more) => out.extend([(LONG << 5) as u8 | high, more as u8, low]),
        }
        at += len;
        written = at;
    }
    literals(&input[written..], out);
}

fn literals(bytes: &[u8], out: &mut Vec<u8>) {
    for run in bytes.chunks(MAX_LITERALS) {
        out.push(run.len() as u8 - 1);
        out.extend_from_slice(run);
    }
}

/// Replaces `out` with the `len` bytes that `input` stands for.
pub(crate) fn expand(input: &[u8], len: usize, out: &mut Vec<u8>) -> Result<(), Cause> {
    const WRONG: &str = "a compressed string does not expand to its length";
    ensure(len <= MAX_LEN, "a compressed string claims 4 GiB or more")?;
    ensure(len <= MAX_BELIEVED_LEN || expanded_len(input) == Some(len), WRONG)?;
    out.reserve_exact(len.saturating_sub(out.len()));
    out.resize(len, 0);
    ensure(lzf_rust::decompress(input, out).is_ok_and(|written| written == len), WRONG)
}

fn expanded_len(mut input: &[u8]) -> Option<usize> {
    let mut len = 0;
    while let Some(&token) = input.split_off_first() {
        let (adds, skips) = match usize::from(token >> 5) {
            0 => (usize::from(token) + 1, usize::from(token) + 1),
            LONG => (LONG + 2 + usize::from(*input.first()?), 2),
            extra => (extra + 2, 1),
        };
        input = input.get(skips..)?;
        len += adds;
    }
    Some(len)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_compressed_expands() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in (0..200).chain([2048, 2049, 9000, 70_000, 140_000]) {
            for letters in [0, 1, 3, 255] {
                let input: Vec<u8> = (0..len).map(|_| rng.u8(..=letters)).collect();
                let (mut packed, mut back) = (Vec::new(), Vec::new());
                compress(&input, &mut packed);
                assert_eq!(expand(&packed, len, &mut back), Ok(()));
                assert!(back == input, "{len} bytes");
                assert!(letters > 0 || packed.len() <= 6 + len / 80, "{len} bytes");
                assert!(expand(&packed, len + 1, &mut back).is_err());
            }
        }
    }
}
