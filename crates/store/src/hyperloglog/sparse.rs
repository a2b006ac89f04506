//! The sparse body: runs of equal registers, in three codes.
//!
//! | Code | Run |
//! |---|---|
//! | `00llllll` | `l + 1` zeros |
//! | `01llllll llllllll` | `l + 1` zeros |
//! | `1rrrrrll` | `l + 1` registers of rank `r + 1` |

use std::ops::Range;

use super::{Corrupt, Observation, REGISTERS};

const MAX_RANK: u8 = 32;
const MAX_SHORT_ZEROS: usize = 64;
const MAX_RANKED_RUN: usize = 4;
/// The most that one observation adds: a long run of zeros becomes two, and a rank.
pub const MAX_GROWTH: usize = 3;
/// How many steps Redis takes in joining runs after a change. Another number gives other bytes.
const JOIN_STEPS: usize = 5;

#[derive(Clone, Copy)]
struct Run {
    rank: u8,
    len: usize,
}

impl Run {
    /// The run that `code` starts with, and the size of its code.
    fn read(code: &[u8]) -> Option<(Self, usize)> {
        let first = *code.first()?;
        let low = usize::from(first & 63);
        Some(match first >> 6 {
            0 => (Self { rank: 0, len: low + 1 }, 1),
            1 => (Self { rank: 0, len: (low << 8 | usize::from(*code.get(1)?)) + 1 }, 2),
            _ => (Self { rank: (first >> 2 & 31) + 1, len: low % 4 + 1 }, 1),
        })
    }

    /// Writes the code at the start of `out`, and gives its size.
    fn write(self, out: &mut [u8]) -> usize {
        let Some(extra) = self.len.checked_sub(1) else { return 0 };
        let code: &[u8] = match self.rank {
            0 if self.len <= MAX_SHORT_ZEROS => &[extra as u8],
            0 => &(0x4000 | extra as u16).to_be_bytes(),
            rank => &[0x80 | (rank - 1) << 2 | extra as u8],
        };
        out[..code.len()].copy_from_slice(code);
        code.len()
    }
}

/// Visits each run with its registers and its rank, and checks that they cover all exactly.
pub fn for_each_run(
    mut body: &[u8],
    mut visit: impl FnMut(Range<usize>, u8),
) -> Result<(), Corrupt> {
    let mut start = 0;
    while !body.is_empty() {
        let (run, size) =
            Run::read(body).filter(|it| start + it.0.len <= REGISTERS).ok_or(Corrupt)?;
        visit(start..start + run.len, run.rank);
        (start, body) = (start + run.len, &body[size..]);
    }
    if start == REGISTERS { Ok(()) } else { Err(Corrupt) }
}

/// What an observation does to a body.
pub enum Plan {
    Nothing,
    Edit(Edit),
    RankTooHigh,
}

/// One code, to be replaced by up to three.
pub struct Edit {
    /// Where the code before it starts, if there is one.
    previous: usize,
    old: Range<usize>,
    new: [u8; 2 + MAX_GROWTH],
    new_len: usize,
}

pub fn plan(body: &[u8], seen: Observation) -> Result<Plan, Corrupt> {
    if seen.rank > MAX_RANK {
        return Ok(Plan::RankTooHigh);
    }
    // `before` counts the registers from the code at `at` up to the one observed.
    let (mut previous, mut at, mut before) = (0, 0, seen.index);
    let mut next_leap = 0;
    let (run, size) = loop {
        if at >= next_leap {
            if let Some(len) = leap(&body[at..]).filter(|&len| len <= before) {
                (previous, at, before) = (at + LEAP - 1, at + LEAP, before - len);
                continue;
            }
            next_leap = at + LEAP;
        }
        let (run, size) = Run::read(&body[at..]).ok_or(Corrupt)?;
        if before < run.len {
            break (run, size);
        }
        (previous, at, before) = (at, at + size, before - run.len);
    };
    if run.rank >= seen.rank {
        return Ok(Plan::Nothing);
    }
    let mut edit = Edit { previous, old: at..at + size, new: Default::default(), new_len: 0 };
    for (rank, len) in [(run.rank, before), (seen.rank, 1), (run.rank, run.len - before - 1)] {
        edit.new_len += Run { rank, len }.write(&mut edit.new[edit.new_len..]);
    }
    Ok(Plan::Edit(edit))
}

const LEAP: usize = 16;

/// The registers in the next `LEAP` codes, if all are of one byte. This compiles to a few vector
/// instructions, and two-byte codes are rare once a body is long.
fn leap(codes: &[u8]) -> Option<usize> {
    let codes: &[u8; LEAP] = codes.first_chunk()?;
    let has_long = codes.iter().fold(false, |found, code| found | (code >> 6 == 1));
    let extra = codes.map(|code| code & if code < 0x80 { 63 } else { 3 });
    (!has_long).then(|| LEAP + extra.iter().map(|&len| u32::from(len)).sum::<u32>() as usize)
}

impl Edit {
    pub fn growth(&self) -> usize {
        self.new_len.saturating_sub(self.old.len())
    }

    /// `body_at` is where the planned body starts in `bytes`.
    pub fn apply(&self, bytes: &mut Vec<u8>, body_at: usize) {
        let old = body_at + self.old.start..body_at + self.old.end;
        bytes.splice(old, self.new[..self.new_len].iter().copied());

        let mut at = body_at + self.previous;
        for _ in 0..JOIN_STEPS {
            let Some((run, size)) = Run::read(&bytes[at..]) else { break };
            let joined = Run::read(&bytes[at + size..])
                .filter(|(next, _)| run.rank > 0 && next.rank == run.rank)
                .map(|(next, _)| Run { len: run.len + next.len, ..run });
            match joined {
                Some(joined) if joined.len <= MAX_RANKED_RUN => {
                    bytes.remove(at);
                    joined.write(&mut bytes[at..]);
                }
                _ => at += size,
            }
        }
    }
}
