//! Intersections, unions and differences. A missing key is an empty set.

use slotwise_store::Keyspace;
use slotwise_store::listpack::Text;
use slotwise_store::set::{Limits, Set};

use super::reply_members;
use crate::destination::replace;
use crate::prelude::*;

pub const COMMANDS: &[Command] =
    &[SDIFF, SDIFFSTORE, SINTER, SINTERCARD, SINTERSTORE, SUNION, SUNIONSTORE];

type Operation = fn(Vec<Option<&Set>>, Limits) -> Set;

const fn replying(name: &'static str, handler: crate::Handler, summary: &'static str) -> Command {
    Command::new(name, -2, handler)
        .flags(READONLY)
        .keys(const { &[KeySpec::range(1, -1, 1, RO | ACCESS)] })
        .tips(&["nondeterministic_output_order"])
        .docs("1.0.0", "key [key ...]", summary)
}

const fn storing(name: &'static str, handler: crate::Handler, summary: &'static str) -> Command {
    Command::new(name, -3, handler)
        .flags(WRITE | DENYOOM)
        .keys(const { &[KeySpec::at(1, OW | UPDATE), KeySpec::range(2, -1, 1, RO | ACCESS)] })
        .docs("1.0.0", "destination key [key ...]", summary)
}

const SINTER: Command = replying("sinter", sinter, "Lists the members that all of the sets have.");
const SUNION: Command = replying(
    "sunion",
    |cx, args| reply(cx, args, union),
    "Lists the members that any of the sets has.",
);
const SDIFF: Command = replying(
    "sdiff",
    |cx, args| reply(cx, args, difference),
    "Lists the members that only the first set has.",
);
const SINTERSTORE: Command = storing(
    "sinterstore",
    |cx, args| store(cx, args, intersection),
    "Stores the members that all of the sets have.",
);
const SUNIONSTORE: Command = storing(
    "sunionstore",
    |cx, args| store(cx, args, union),
    "Stores the members that any of the sets has.",
);
const SDIFFSTORE: Command = storing(
    "sdiffstore",
    |cx, args| store(cx, args, difference),
    "Stores the members that only the first set has.",
);

fn sinter(cx: &mut Context, args: &mut Args) -> Result<()> {
    let mark = cx.reply.mark();
    let count =
        common(read_sets(cx.keys, args.rest())?).map(|member| cx.reply.bulk(member)).count();
    cx.reply.insert(mark, |reply| reply.set(count));
    Ok(())
}

const SINTERCARD: Command = Command::new("sintercard", -3, sintercard)
    .flags(READONLY)
    .keys(&[KeySpec::counted(1, RO | ACCESS)])
    .docs(
        "7.0.0",
        "numkeys key [key ...] [LIMIT limit]",
        "Counts the members that all of the sets have.",
    );

fn sintercard(cx: &mut Context, args: &mut Args) -> Result<()> {
    let count = args.integer_or(1..=i64::MAX, "ERR numkeys should be greater than 0")?;
    let too_many = Error::new("ERR Number of keys can't be greater than number of args");
    let keys = args.several(count as usize).or(Err(too_many))?;
    let mut limit = usize::MAX;
    while args.accept("LIMIT") {
        limit = match args.integer_or(0..=i64::MAX, "ERR LIMIT can't be negative")? {
            0 => usize::MAX,
            limit => limit as usize,
        };
    }
    args.end()?;
    cx.reply.count(common(read_sets(cx.keys, keys)?).take(limit).count());
    Ok(())
}

fn reply(cx: &mut Context, args: &mut Args, operation: Operation) -> Result<()> {
    let result = operation(read_sets(cx.keys, args.rest())?, cx.config.into());
    reply_members(cx.reply, Some(&result));
    Ok(())
}

fn store(cx: &mut Context, args: &mut Args, operation: Operation) -> Result<()> {
    let destination = args.key()?;
    let result = operation(read_sets(cx.keys, args.rest())?, cx.config.into());
    cx.reply.count(result.len());
    replace(cx.keys, destination, (!result.is_empty()).then_some(result), Event::set(cx.command));
    Ok(())
}

fn read_sets<'a>(keyspace: &'a mut Keyspace, keys: Argv) -> Result<Vec<Option<&'a Set>>> {
    let items = keyspace.lookup_many(keys.iter()).into_iter();
    items.map(|item| Ok(item.map(|item| item.collection()).transpose()?)).collect()
}

/// The members that all of `sets` have.
fn common(sets: Vec<Option<&Set>>) -> impl Iterator<Item = Text<'_>> {
    let mut sets: Vec<_> = sets.into_iter().collect::<Option<_>>().unwrap_or_default();
    // The smaller a set, the likelier it is to rule a member out.
    sets.sort_by_key(|set| set.len());
    let candidates = sets.first().copied().into_iter().flat_map(Set::iter);
    candidates.filter(move |member| sets[1..].iter().all(|set| set.contains(member)))
}

fn intersection(sets: Vec<Option<&Set>>, limits: Limits) -> Set {
    Set::from_distinct(&common(sets).collect::<Vec<_>>(), limits)
}

fn collect<'a>(members: impl Iterator<Item = Text<'a>>, limits: Limits) -> Set {
    let mut set = Set::default();
    members.for_each(|member| _ = set.insert(&member, limits));
    set
}

fn union(sets: Vec<Option<&Set>>, limits: Limits) -> Set {
    collect(sets.into_iter().flatten().flat_map(Set::iter), limits)
}

fn difference(sets: Vec<Option<&Set>>, limits: Limits) -> Set {
    let Some(first) = sets[0] else { return Set::default() };
    let mut others: Vec<_> = sets[1..].iter().copied().flatten().collect();
    // Either look for each member of the first in all the others, which on average ends halfway,
    // or go once through every set.
    let lookups = first.len().saturating_mul(others.len() + 1) / 2;
    if lookups <= others.iter().fold(first.len(), |sum, set| sum + set.len()) {
        others.sort_by_key(|set| std::cmp::Reverse(set.len()));
        let only_first = |member: &Text| !others.iter().any(|set| set.contains(member));
        return collect(first.iter().filter(only_first), limits);
    }
    let mut result = collect(first.iter(), limits);
    others.into_iter().flat_map(Set::iter).for_each(|member| _ = result.remove(&member));
    result
}
