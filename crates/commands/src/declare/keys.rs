//! Where a command's keys are among its arguments: Redis's key specifications.
//!
//! Indices count from the command's name, which is 0.

use std::iter::StepBy;
use std::ops::Range;

use slotwise_resp::{Argv, parse_i64};

use super::KeyFlags;

/// Reports the index and flags of each key, for a command whose specs cannot find them all.
pub type KeyFinder = fn(Argv<'_>, &mut dyn FnMut(usize, KeyFlags));

/// Redis's `begin_search`.
#[derive(Clone, Copy, Debug)]
pub enum FromArg {
    Index(usize),
    /// After this word, which is looked for from that index on.
    Keyword(&'static str, usize),
    /// After the last such word. The command needs a key finder.
    LateKeyword(&'static str),
    Unknown,
}

/// Redis's `find_keys`.
#[derive(Clone, Copy, Debug)]
pub enum FindKeys {
    /// `last` counts from the first key, or from the end if negative. With a `limit`, only that
    /// fraction of the remaining arguments are keys.
    Range {
        last: isize,
        step: usize,
        limit: usize,
    },
    /// A number, then that many keys.
    Counted {
        step: usize,
    },
    Unknown,
}

#[derive(Clone, Copy, Debug)]
pub struct KeySpec {
    pub flags: KeyFlags,
    pub from: FromArg,
    pub find: FindKeys,
}

impl KeySpec {
    pub const fn new(from: FromArg, find: FindKeys, flags: u16) -> Self {
        Self { flags: KeyFlags::from_bits_retain(flags), from, find }
    }

    /// One key.
    pub const fn at(index: usize, flags: u16) -> Self {
        Self::range(index, 0, 1, flags)
    }

    /// Keys from `first` to `last`, which counts from `first`, or from the end if negative.
    pub const fn range(first: usize, last: isize, step: usize, flags: u16) -> Self {
        Self::new(FromArg::Index(first), FindKeys::Range { last, step, limit: 0 }, flags)
    }

    /// A number at `index`, then that many keys.
    pub const fn counted(index: usize, flags: u16) -> Self {
        Self::new(FromArg::Index(index), FindKeys::Counted { step: 1 }, flags)
    }

    /// Whether its keys have places that do not depend on other arguments.
    pub const fn is_fixed(&self) -> bool {
        matches!((self.from, self.find), (FromArg::Index(_), FindKeys::Range { .. }))
    }

    /// The indices of the keys, or `None` if the arguments do not fit the spec.
    #[inline]
    pub(super) fn indices(&self, argv: Argv<'_>) -> Option<StepBy<Range<usize>>> {
        let first = match self.from {
            FromArg::Index(index) => index,
            FromArg::Keyword(word, from) => {
                let is_word = |index: &usize| argv.at(*index).eq_ignore_ascii_case(word.as_bytes());
                match (from..argv.len()).find(is_word) {
                    Some(index) => index + 1,
                    None => return Some((0..0).step_by(1)),
                }
            }
            FromArg::LateKeyword(_) | FromArg::Unknown => return None,
        };
        let (range, step) = match self.find {
            FindKeys::Range { last: last @ 0.., step, .. } => {
                (first..first + last as usize + 1, step)
            }
            FindKeys::Range { last, step, limit } => {
                let end = first + argv.len().checked_sub(first)? / limit.max(1);
                (first..(end + 1).checked_add_signed(last)?, step)
            }
            FindKeys::Counted { step } => {
                let count = usize::try_from(parse_i64(argv.get(first)?)?).ok()?;
                (first + 1..count.checked_mul(step)?.checked_add(first + 1)?, step)
            }
            FindKeys::Unknown => return None,
        };
        (range.end <= argv.len()).then(|| range.step_by(step))
    }
}
