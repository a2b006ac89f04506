//! Storing places, and reading them back by name.

use slotwise_store::sorted_set::SortedSet;

use super::grid::Place;
use super::{parse_place, parse_unit, place_of, reply_distance, reply_place};
use crate::prelude::*;
use crate::sorted_set::READS;
use crate::sorted_set::add::{Options, add};

pub const COMMANDS: &[Command] = &[GEOADD, GEOPOS, GEOHASH, GEODIST];

const GEOADD: Command = Command::new("geoadd", -5, geoadd)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs(
        "3.2.0",
        "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]",
        "Adds places to a sorted set, or moves them.",
    );

fn geoadd(cx: &mut Context, args: &mut Args) -> Result<()> {
    let key = args.key()?;
    let conditions = Options::NX | Options::XX;
    let options = (conditions | Options::CH).parse_among(args);
    if args.peek().is_none() || !args.len().is_multiple_of(3) || options.contains(conditions) {
        return Err(Error::SYNTAX);
    }
    let pairs = (0..args.len() / 3).map(|_| Ok((parse_place(args)?.score(), args.bytes()?)));
    add(cx, key, options, pairs.collect::<Result<Vec<_>>>()?.into_iter())
}

const GEOPOS: Command = Command::new("geopos", -2, geopos).flags(READONLY).keys(READS).docs(
    "3.2.0",
    "key [member [member ...]]",
    "Gives the longitude and latitude of places.",
);

fn geopos(cx: &mut Context, args: &mut Args) -> Result<()> {
    describe_each(cx, args, |reply, place| match place {
        Some(place) => reply_place(reply, place),
        None => reply.null_array(),
    })
}

const GEOHASH: Command = Command::new("geohash", -2, geohash).flags(READONLY).keys(READS).docs(
    "3.2.0",
    "key [member [member ...]]",
    "Gives the standard geohash of places.",
);

fn geohash(cx: &mut Context, args: &mut Args) -> Result<()> {
    describe_each(cx, args, |reply, place| reply.bulk_or_null(place.map(Place::geohash)))
}

fn describe_each(
    cx: &mut Context,
    args: &mut Args,
    describe: fn(&mut Reply, Option<Place>),
) -> Result<()> {
    let set = cx.keys.read::<SortedSet>(args.key()?)?;
    cx.reply.array(args.len());
    args.for_each(|member| describe(cx.reply, set.and_then(|set| place_of(set, member))));
    Ok(())
}

const GEODIST: Command = Command::new("geodist", -4, geodist).flags(READONLY).keys(READS).docs(
    "3.2.0",
    "key member1 member2 [M | KM | FT | MI]",
    "Measures the distance between two places.",
);

fn geodist(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, from, to) = (args.key()?, args.bytes()?, args.bytes()?);
    let unit = if args.len() == 1 { parse_unit(args)? } else { 1.0 };
    args.end()?;
    match cx.keys.read(key)?.and_then(|set| place_of(set, from).zip(place_of(set, to))) {
        Some((from, to)) => reply_distance(cx.reply, from.distance(to) / unit),
        None => cx.reply.null(),
    }
    Ok(())
}
