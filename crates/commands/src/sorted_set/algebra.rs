//! The commands for unions, intersections and differences, and their options.

use slotwise_store::Keyspace;
use slotwise_store::sorted_set::{Member, SortedSet};

use super::combine::{Aggregate, Operation, Source, common_members};
use super::{Listing, store};
use crate::prelude::*;

pub const COMMANDS: &[Command] =
    &[ZUNION, ZINTER, ZDIFF, ZUNIONSTORE, ZINTERSTORE, ZDIFFSTORE, ZINTERCARD];

const SOURCES: &[KeySpec] = &[KeySpec::counted(1, RO | ACCESS)];
const DESTINATION_AND_SOURCES: &[KeySpec] =
    &[KeySpec::at(1, OW | UPDATE), KeySpec::counted(2, RO | ACCESS)];

const ZUNION: Command = Command::new("zunion", -3, |cx, args| list(cx, args, Operation::Union))
    .flags(READONLY)
    .keys(SOURCES)
    .docs(
        "6.2.0",
        "numkeys key [key ...] [WEIGHTS weight [weight ...]] \
         [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
        "Lists the members that are in any of the sets.",
    );

const ZINTER: Command =
    Command::new("zinter", -3, |cx, args| list(cx, args, Operation::Intersection))
        .flags(READONLY)
        .keys(SOURCES)
        .docs(
            "6.2.0",
            "numkeys key [key ...] [WEIGHTS weight [weight ...]] \
         [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
            "Lists the members that are in all of the sets.",
        );

const ZDIFF: Command = Command::new("zdiff", -3, |cx, args| list(cx, args, Operation::Difference))
    .flags(READONLY)
    .keys(SOURCES)
    .docs(
        "6.2.0",
        "numkeys key [key ...] [WITHSCORES]",
        "Lists the members of the first set that are in no other.",
    );

fn list(cx: &mut Context, args: &mut Args, operation: Operation) -> Result<()> {
    let mut sources = read_sources(cx.keys, args, cx.command)?;
    let (aggregate, with_scores) = parse_options(args, operation, &mut sources, true)?;
    let mut members = operation.apply(sources, aggregate);
    members.sort_unstable_by(Member::order);
    Listing::new(with_scores, cx.reply).all(cx.reply, members.into_iter());
    Ok(())
}

const ZUNIONSTORE: Command =
    Command::new("zunionstore", -4, |cx, args| keep(cx, args, Operation::Union))
        .flags(WRITE | DENYOOM)
        .keys(DESTINATION_AND_SOURCES)
        .docs(
            "2.0.0",
            "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] \
         [AGGREGATE <SUM | MIN | MAX | COUNT>]",
            "Stores the members that are in any of the sets.",
        );

const ZINTERSTORE: Command =
    Command::new("zinterstore", -4, |cx, args| keep(cx, args, Operation::Intersection))
        .flags(WRITE | DENYOOM)
        .keys(DESTINATION_AND_SOURCES)
        .docs(
            "2.0.0",
            "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] \
         [AGGREGATE <SUM | MIN | MAX | COUNT>]",
            "Stores the members that are in all of the sets.",
        );

const ZDIFFSTORE: Command =
    Command::new("zdiffstore", -4, |cx, args| keep(cx, args, Operation::Difference))
        .flags(WRITE | DENYOOM)
        .keys(DESTINATION_AND_SOURCES)
        .docs(
            "6.2.0",
            "destination numkeys key [key ...]",
            "Stores the members of the first set that are in no other.",
        );

fn keep(cx: &mut Context, args: &mut Args, operation: Operation) -> Result<()> {
    let destination = args.key()?;
    let mut sources = read_sources(cx.keys, args, cx.command)?;
    let (aggregate, _) = parse_options(args, operation, &mut sources, false)?;
    let result = SortedSet::from_members(operation.apply(sources, aggregate), cx.config.into());
    store(cx, destination, result, cx.command);
    Ok(())
}

const ZINTERCARD: Command =
    Command::new("zintercard", -3, zintercard).flags(READONLY).keys(SOURCES).docs(
        "7.0.0",
        "numkeys key [key ...] [LIMIT limit]",
        "Counts the members that are in all of the sets.",
    );

fn zintercard(cx: &mut Context, args: &mut Args) -> Result<()> {
    let sources = read_sources(cx.keys, args, cx.command)?;
    let mut limit = 0;
    while args.accept("LIMIT") {
        limit = args.integer_or(0..=i64::MAX, "ERR LIMIT can't be negative")? as usize;
    }
    args.end()?;
    let most = if limit == 0 { usize::MAX } else { limit };
    cx.reply.count(common_members(sources, Aggregate::Count).take(most).count());
    Ok(())
}

/// Reads a number and looks up that many keys.
fn read_sources<'a>(
    keys: &'a mut Keyspace,
    args: &mut Args,
    command: &str,
) -> Result<Vec<Source<'a>>> {
    let count @ 1.. = args.integer()? else {
        return Err(Error::text(format_args!(
            "ERR at least 1 input key is needed for '{command}' command"
        )));
    };
    keys.lookup_many(args.several(count as usize)?.iter()).into_iter().map(Source::new).collect()
}

/// Gives the sources their weights, and returns the aggregate and whether to show scores.
fn parse_options(
    args: &mut Args,
    operation: Operation,
    sources: &mut [Source],
    may_show_scores: bool,
) -> Result<(Aggregate, bool)> {
    let (mut aggregate, mut with_scores) = (Aggregate::Sum, false);
    let combines_scores = operation != Operation::Difference;
    while let Some(word) = args.keyword() {
        match word.as_str() {
            "WEIGHTS" if combines_scores && args.len() >= sources.len() => {
                for source in &mut *sources {
                    let weight = args.float();
                    source.weight =
                        weight.or(Err(Error::new("ERR weight value is not a float")))?;
                }
            }
            "AGGREGATE" if combines_scores => {
                aggregate = match args.keyword().ok_or(Error::SYNTAX)?.as_str() {
                    "SUM" => Aggregate::Sum,
                    "MIN" => Aggregate::Min,
                    "MAX" => Aggregate::Max,
                    "COUNT" => Aggregate::Count,
                    _ => return Err(Error::SYNTAX),
                }
            }
            "WITHSCORES" if may_show_scores => with_scores = true,
            _ => return Err(Error::SYNTAX),
        }
    }
    Ok((aggregate, with_scores))
}
