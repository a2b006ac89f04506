//! The longest common subsequence of two strings.
//!
//! Its table has a cell for each pair of positions, and may take `proto-max-bulk-len` bytes at most.

use slotwise_store::Item;

use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[Command::new("lcs", -3, lcs)
    .flags(READONLY)
    .keys(&[KeySpec::range(1, 1, 1, RO | ACCESS)])
    .docs(
        "7.0.0",
        "key1 key2 [LEN] [IDX] [MINMATCHLEN min-match-len] [WITHMATCHLEN]",
        "Finds the longest common subsequence of two strings.",
    )];

/// A stretch of the subsequence that is unbroken in both strings.
struct Run {
    /// Where it starts in each.
    starts: [usize; 2],
    len: usize,
}

#[derive(Default)]
struct Options {
    only_length: bool,
    positions: bool,
    min_run_len: usize,
    with_run_len: bool,
}

impl Options {
    fn parse(args: &mut Args) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "LEN" => options.only_length = true,
                "IDX" => options.positions = true,
                "MINMATCHLEN" => options.min_run_len = args.integer()?.max(0) as usize,
                "WITHMATCHLEN" => options.with_run_len = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        if options.only_length && options.positions {
            return Err(Error::new(
                "ERR If you want both the length and indexes, please just use IDX.",
            ));
        }
        Ok(options)
    }
}

fn lcs(cx: &mut Context, args: &mut Args) -> Result<()> {
    let items = cx.keys.lookup_many(args.several(2)?.iter());
    let (first, second) = (bytes_of(items[0])?, bytes_of(items[1])?);
    let options = Options::parse(args)?;
    let mut runs = common_runs(first, second, cx.config.proto_max_bulk_len)?;
    let total = runs.iter().map(|run| run.len).sum();
    if options.positions {
        runs.retain(|run| run.len >= options.min_run_len);
        cx.reply.map(2);
        cx.reply.bulk("matches");
        cx.reply.array(runs.len());
        runs.iter().for_each(|run| reply_with_run(cx.reply, run, options.with_run_len));
        cx.reply.bulk("len");
        cx.reply.count(total);
    } else if options.only_length {
        cx.reply.count(total);
    } else {
        let parts = runs.iter().rev().map(|run| &first[run.starts[0]..][..run.len]);
        cx.reply.bulk(parts.collect::<Vec<_>>().concat());
    }
    Ok(())
}

fn bytes_of(item: Option<Item<'_>>) -> Result<&[u8]> {
    let Some(item) = item else { return Ok(&[]) };
    let string = item.string();
    Ok(string.or(Err(Error::new("ERR The specified keys must contain string values")))?.bytes())
}

fn reply_with_run(reply: &mut Reply, run: &Run, with_len: bool) {
    reply.array(2 + usize::from(with_len));
    for start in run.starts {
        reply.array(2);
        reply.count(start);
        reply.count(start + run.len - 1);
    }
    if with_len {
        reply.count(run.len);
    }
}

/// The runs of a longest common subsequence, last first.
fn common_runs(first: &[u8], second: &[u8], max_bytes: usize) -> Result<Vec<Run>> {
    let (table, width) = (prefix_lengths(first, second, max_bytes)?, second.len() + 1);
    let (mut row, mut column) = (first.len(), second.len());
    let mut runs: Vec<Run> = Vec::new();
    while row > 0 && column > 0 {
        if first[row - 1] == second[column - 1] {
            let continued = runs.pop_if(|run| run.starts == [row, column]);
            (row, column) = (row - 1, column - 1);
            runs.push(Run { starts: [row, column], len: 1 + continued.map_or(0, |run| run.len) });
        } else if table[(row - 1) * width + column] > table[row * width + column - 1] {
            row -= 1;
        } else {
            // Of several equally long answers, this picks the one that Redis gives.
            column -= 1;
        }
    }
    Ok(runs)
}

/// For each prefix of `first`, a row: the length that it shares with each prefix of `second`.
fn prefix_lengths(first: &[u8], second: &[u8], max_bytes: usize) -> Result<Vec<u32>> {
    const TOO_LARGE: Error =
        Error::new("ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
    const NO_MEMORY: Error =
        Error::new("ERR Insufficient memory, failed allocating transient memory for LCS");
    let width = second.len() + 1;
    let cells = width.checked_mul(first.len() + 1);
    let cells = cells.filter(|&cells| cells <= max_bytes / size_of::<u32>()).ok_or(TOO_LARGE)?;
    let mut table = Vec::new();
    table.try_reserve_exact(cells).or(Err(NO_MEMORY))?;
    table.resize(cells, 0);
    for (index, byte) in first.iter().enumerate() {
        let (above, row) = table[index * width..].split_at_mut(width);
        let mut left = 0;
        for ((cell, above), other) in row[1..].iter_mut().zip(above.windows(2)).zip(second) {
            left = if byte == other { above[0] + 1 } else { above[1].max(left) };
            *cell = left;
        }
    }
    Ok(table)
}
