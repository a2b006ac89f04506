//! The dense body: six bits a register, lowest bits first, so four registers in three bytes.

use multiversion::multiversion;

use super::REGISTERS;

pub const LEN: usize = REGISTERS / 4 * 3;

#[inline(always)]
fn spread([a, b, c]: [u8; 3]) -> [u8; 4] {
    [a & 63, (a >> 6 | b << 2) & 63, (b >> 4 | c << 4) & 63, c >> 2]
}

#[inline(always)]
fn squeeze([a, b, c, d]: [u8; 4]) -> [u8; 3] {
    [a | b << 6, b >> 2 | c << 4, c >> 4 | d << 2]
}

pub fn get(body: &[u8], index: usize) -> u8 {
    spread(body.as_chunks().0[index / 4])[index % 4]
}

pub fn set(body: &mut [u8], index: usize, rank: u8) {
    let group = &mut body.as_chunks_mut().0[index / 4];
    let mut ranks = spread(*group);
    ranks[index % 4] = rank;
    *group = squeeze(ranks);
}

/// Raises each of `ranks` to the body's.
#[multiversion(targets("x86_64+avx512bw+avx512vbmi", "x86_64+avx2"))]
pub fn merge(body: &[u8], ranks: &mut [u8; REGISTERS]) {
    for (group, ranks) in body.as_chunks().0.iter().zip(ranks.as_chunks_mut::<4>().0) {
        let new = spread(*group);
        for at in 0..4 {
            ranks[at] = ranks[at].max(new[at]);
        }
    }
}

#[multiversion(targets("x86_64+avx512bw+avx512vbmi", "x86_64+avx2"))]
pub fn pack(ranks: &[u8; REGISTERS], body: &mut [u8]) {
    for (group, ranks) in body.as_chunks_mut().0.iter_mut().zip(ranks.as_chunks().0) {
        *group = squeeze(*ranks);
    }
}
