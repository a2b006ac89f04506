//! The count of SRANDMEMBER and its kin, and the members that it picks.

use std::collections::HashSet;

use slotwise_resp::{Protocol, Reply};

use crate::{Args, Error, Result};

/// The most picks that a negative count may ask for.
const MAX_REPEATED_PICKS: usize = 10_000_000;
const OUT_OF_RANGE: Error = Error::new("ERR value is out of range");

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    count: usize,
    /// Whether a member may be picked again, which a negative count asks for.
    repeats: bool,
    /// Whether each member is followed by its value or score.
    pub(crate) paired: bool,
}

impl Sample {
    /// Reads a count that is the last argument.
    pub(crate) fn parse(args: &mut Args) -> Result<Self> {
        if args.len() > 1 {
            return Err(Error::SYNTAX);
        }
        let count = args.integer_in(-i64::MAX..=i64::MAX)?;
        Ok(Self { count: count.unsigned_abs() as usize, repeats: count < 0, paired: false })
    }

    /// Reads a count, and then perhaps `word`, which asks for pairs.
    pub(crate) fn parse_with(args: &mut Args, word: &str) -> Result<Self> {
        let sample = Self::parse(&mut Args::new(args.several(1)?))?;
        let paired = args.accept(word);
        args.end()?;
        if paired && sample.count > i64::MAX as usize / 2 {
            return Err(OUT_OF_RANGE);
        }
        Ok(Self { paired, ..sample })
    }

    /// Picks among `len` members. `write` writes the member with that number, or its pair.
    pub(crate) fn reply(
        self,
        len: usize,
        rng: &mut fastrand::Rng,
        reply: &mut Reply,
        mut write: impl FnMut(&mut Reply, usize),
    ) -> Result<()> {
        let count = if self.repeats && len > 0 { self.count } else { self.count.min(len) };
        if self.repeats && count > MAX_REPEATED_PICKS {
            return Err(OUT_OF_RANGE);
        }
        let nested = self.paired && reply.protocol == Protocol::Resp3;
        reply.array(if self.paired && !nested { count * 2 } else { count });
        let distinct = (!self.repeats && count < len).then(|| distinct(count, len, rng));
        for pick in 0..count {
            if reply.is_over_budget() {
                break;
            }
            if nested {
                reply.array(2);
            }
            let index = match &distinct {
                Some(indices) => indices[pick],
                None if self.repeats => rng.usize(..len),
                None => pick,
            };
            write(reply, index);
        }
        Ok(())
    }
}

/// `count` different numbers below `len`, in time proportional to `count`.
fn distinct(count: usize, len: usize, rng: &mut fastrand::Rng) -> Vec<usize> {
    if len / 8 <= count {
        return rng.choose_multiple(0..len, count);
    }
    let mut seen = HashSet::with_capacity(count);
    std::iter::repeat_with(|| rng.usize(..len)).filter(|at| seen.insert(*at)).take(count).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distinct_picks_differ_and_reach_every_member() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in [3, 40, 99] {
            let mut reached = HashSet::<usize>::new();
            for _ in 0..400 {
                let picks = HashSet::<usize>::from_iter(distinct(count, 100, &mut rng));
                assert_eq!(picks.len(), count);
                reached.extend(picks);
            }
            assert_eq!(reached, (0..100).collect());
        }
    }
}
