//! How much memory a command may add beyond its own arguments, for deciding on OOM beforehand.

use slotwise_resp::{Argv, parse_i64};

use super::{Command, KeyFlags};

#[derive(Clone, Copy, Debug)]
pub enum Growth {
    /// About the size of its arguments, unless it stores at one key what it reads from others.
    Plain,
    /// It pads a string up to an offset among its arguments, in units of so many bits.
    ToOffset(u64),
    Unknown,
}

/// BITFIELD's `#n` counts in fields of up to this width.
const MAX_FIELD_BITS: u64 = 64;

impl<H: Copy> Command<H> {
    /// The most bytes that `argv` may add to a key, leaving out those that it brings.
    #[inline]
    pub fn most_growth(&self, argv: Argv<'_>) -> usize {
        let specs = self.key_specs;
        let stores = || specs.iter().any(|spec| spec.flags.contains(KeyFlags::OW));
        match self.growth {
            Growth::Plain if specs.len() < 2 || !stores() => 0,
            Growth::Plain | Growth::Unknown => usize::MAX,
            Growth::ToOffset(unit) => {
                let bits = |word: &[u8]| {
                    let field = word.strip_prefix(b"#").map(|index| (index, MAX_FIELD_BITS));
                    let (digits, unit) = field.unwrap_or((word, unit));
                    Some(u64::try_from(parse_i64(digits)?).ok()?.saturating_mul(unit))
                };
                // The key comes first, and a value last.
                let offsets = argv.iter().take(argv.len() - 1).skip(2);
                (offsets.filter_map(bits).max().unwrap_or(0) / 8) as usize
            }
        }
    }
}
