//! Redis's CRC-64, over bytes that come in pieces.

use crc::{CRC_64_REDIS, Crc, Table};

static CRC: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_REDIS);

/// The checksum of the bytes so far, and their number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    value: u64,
    len: u64,
}

impl Checksum {
    pub fn of(bytes: &[u8]) -> Self {
        let mut checksum = Self::default();
        checksum.update(bytes);
        checksum
    }

    pub fn update(&mut self, bytes: &[u8]) {
        // The crate reflects the value that it starts from.
        let mut digest = CRC.digest_with_initial(self.value.reverse_bits());
        digest.update(bytes);
        *self = Self { value: digest.finalize(), len: self.len + bytes.len() as u64 };
    }

    /// The checksum of these bytes followed by those of `next`, in a few microseconds. So pieces
    /// can be summed on several threads, and a file's header can be chosen last.
    pub fn then(self, next: Self) -> Self {
        // Each byte that follows multiplies what came before by x^8.
        let (mut value, mut power, mut left) = (self.value, ONE >> 8, next.len);
        while left != 0 {
            if left & 1 == 1 {
                value = multiply(value, power);
            }
            (power, left) = (multiply(power, power), left >> 1);
        }
        Self { value: value ^ next.value, len: self.len + next.len }
    }

    pub fn value(self) -> u64 {
        self.value
    }
}

/// The polynomial 1. Higher powers of x are lower bits.
const ONE: u64 = 1 << 63;

/// The product of two polynomials, modulo that of the CRC.
fn multiply(a: u64, mut b: u64) -> u64 {
    let mut product = 0;
    for power in 0..64 {
        if a & (ONE >> power) != 0 {
            product ^= b;
        }
        b = (b >> 1) ^ ((b & 1) * CRC_64_REDIS.poly.reverse_bits());
    }
    product
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_sum_to_the_whole() {
        assert_eq!(Checksum::of(b"123456789").value(), 0xe9c6_d914_c4b8_d9ca);
        let bytes: Vec<u8> = (0..1000u32).map(|n| (n * n) as u8).collect();
        for cut in [0, 1, 9, 500, 999, 1000] {
            let (head, tail) = bytes.split_at(cut);
            let mut running = Checksum::of(head);
            assert_eq!(running.then(Checksum::of(tail)), Checksum::of(&bytes));
            running.update(tail);
            assert_eq!(running, Checksum::of(&bytes));
        }
    }
}
