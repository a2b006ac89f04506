//! Reading a list by position, and finding positions by value.

use std::ops::ControlFlow;

use slotwise_store::list::{End, List};
use slotwise_store::listpack::Element;

use super::{parse_directed, reply_elements, resolve_index, resolve_range};
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[LLEN, LINDEX, LRANGE, LPOS];

const READS: &[KeySpec] = &[KeySpec::at(1, RO | ACCESS)];

const LLEN: Command = Command::new("llen", 2, llen)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO)])
    .docs("1.0.0", "key", "Counts the elements of a list.");

fn llen(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.count(cx.keys.read(args.key()?)?.map_or(0, List::len));
    Ok(())
}

const LINDEX: Command = Command::new("lindex", 3, lindex).flags(READONLY).keys(READS).docs(
    "1.0.0",
    "key index",
    "Reads the element at a position in a list.",
);

fn lindex(cx: &mut Context, args: &mut Args) -> Result<()> {
    match cx.keys.read::<List>(args.key()?)? {
        Some(list) if let Some(index) = resolve_index(args.integer()?, list.len()) => {
            reply_elements(cx.reply, list, End::Head, index, 1);
        }
        _ => cx.reply.null(),
    }
    Ok(())
}

const LRANGE: Command = Command::new("lrange", 4, lrange).flags(READONLY).keys(READS).docs(
    "1.0.0",
    "key start stop",
    "Reads the elements between two positions in a list.",
);

fn lrange(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, start, stop) = (args.key()?, args.integer()?, args.integer()?);
    let list = cx.keys.read::<List>(key)?;
    let range = resolve_range(start, stop, list.map_or(0, List::len));
    cx.reply.array(range.len());
    if let Some(list) = list {
        reply_elements(cx.reply, list, End::Head, range.start, range.len());
    }
    Ok(())
}

const LPOS: Command = Command::new("lpos", -3, lpos).flags(READONLY).keys(READS).docs(
    "6.0.6",
    "key element [RANK rank] [COUNT num-matches] [MAXLEN len]",
    "Finds the positions of an element in a list.",
);

fn lpos(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, needle) = (args.key()?, Element::new(args.bytes()?));
    let search = Search::parse(args)?;
    let mark = cx.reply.mark();
    let list = cx.keys.read::<List>(key)?;
    let found = list.map_or(0, |list| search.run(list, needle, |index| cx.reply.count(index)));
    match search.count {
        Some(_) => cx.reply.insert(mark, |reply| reply.array(found)),
        None if found == 0 => cx.reply.null(),
        None => {}
    }
    Ok(())
}

/// The options of LPOS.
struct Search {
    from: End,
    /// Which match is the first to report, counting from one.
    rank: usize,
    /// How many matches to report, if the reply is an array.
    count: Option<usize>,
    /// How many elements to look at.
    reach: usize,
}

impl Search {
    fn parse(args: &mut Args) -> Result<Self> {
        let limit = |args: &mut Args, negative| match args.integer_or(0..=i64::MAX, negative)? {
            0 => Ok(usize::MAX),
            limit => Result::Ok(limit as usize),
        };
        let mut search = Self { from: End::Head, rank: 1, count: None, reach: usize::MAX };
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "RANK" => (search.from, search.rank) = parse_directed(args)?,
                "COUNT" => search.count = Some(limit(args, "ERR COUNT can't be negative")?),
                "MAXLEN" => search.reach = limit(args, "ERR MAXLEN can't be negative")?,
                _ => return Err(Error::SYNTAX),
            }
            if search.rank == 0 {
                return Err(Error::new(
                    "ERR RANK can't be zero: use 1 to start from the first match, 2 from the \
                     second ... or use negative to start from the end of the list",
                ));
            }
        }
        Ok(search)
    }

    /// Reports the index of each match that is wanted, and returns how many there were.
    fn run(&self, list: &List, needle: Element, mut report: impl FnMut(usize)) -> usize {
        let (mut steps, mut matches, mut reported) = (0, 0, 0);
        list.walk(self.from, 0, |element| {
            if element == needle {
                matches += 1;
                if matches >= self.rank {
                    report(self.from.index(steps, list.len()));
                    reported += 1;
                }
            }
            steps += 1;
            let done = steps == self.reach || reported == self.count.unwrap_or(1);
            if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        reported
    }
}
