//! Finding the places in an area, to list them or to store them.

use slotwise_store::sorted_set::{Cut, Direction, Member, SortedSet};

use super::area::Area;
use super::grid::Place;
use super::query::{Form, Query};
use super::{reply_distance, reply_place};
use crate::prelude::*;
use crate::sorted_set::{READS, store};
use crate::{FindKeys, FromArg, KeyFlags, Keyword};

pub const COMMANDS: &[Command] =
    &[GEOSEARCH, GEOSEARCHSTORE, GEORADIUS, GEORADIUS_RO, GEORADIUSBYMEMBER, GEORADIUSBYMEMBER_RO];

const GEOSEARCH: Command = Command::new("geosearch", -7, |cx, args| search(cx, args, Form::Search))
    .flags(READONLY)
    .keys(READS)
    .docs(
        "6.2.0",
        "key <FROMMEMBER member | FROMLONLAT longitude latitude> \
         <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> \
         [ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
        "Lists the places in a circle or a box.",
    );

const GEOSEARCHSTORE: Command =
    Command::new("geosearchstore", -8, |cx, args| search(cx, args, Form::SearchAndStore))
        .flags(WRITE | DENYOOM)
        .keys(&[KeySpec::at(1, OW | UPDATE), KeySpec::at(2, RO | ACCESS)])
        .docs(
            "6.2.0",
            "destination source <FROMMEMBER member | FROMLONLAT longitude latitude> \
         <BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> \
         [ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
            "Stores the places in a circle or a box, or their distances.",
        );

const GEORADIUS: Command = Command::new("georadius", -6, |cx, args| {
    search(cx, args, Form::Radius { by_member: false, may_store: true })
})
.flags(WRITE | DENYOOM)
.keys(&radius_specs(6))
.find_keys_with(|argv, found| radius_keys(argv, 6, found))
.docs(
    "3.2.0",
    "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
         [COUNT count [ANY]] [ASC | DESC] [STORE storekey | STOREDIST storedistkey]",
    "An older form of GEOSEARCH FROMLONLAT and of GEOSEARCHSTORE.",
);

const GEORADIUS_RO: Command = Command::new("georadius_ro", -6, |cx, args| {
    search(cx, args, Form::Radius { by_member: false, may_store: false })
})
.flags(READONLY)
.keys(READS)
.docs(
    "3.2.10",
    "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
         [COUNT count [ANY]] [ASC | DESC]",
    "An older form of GEOSEARCH FROMLONLAT.",
);

const GEORADIUSBYMEMBER: Command = Command::new("georadiusbymember", -5, |cx, args| {
    search(cx, args, Form::Radius { by_member: true, may_store: true })
})
.flags(WRITE | DENYOOM)
.keys(&radius_specs(5))
.find_keys_with(|argv, found| radius_keys(argv, 5, found))
.docs(
    "3.2.0",
    "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
         [COUNT count [ANY]] [ASC | DESC] [STORE storekey | STOREDIST storedistkey]",
    "An older form of GEOSEARCH FROMMEMBER and of GEOSEARCHSTORE.",
);

const GEORADIUSBYMEMBER_RO: Command = Command::new("georadiusbymember_ro", -5, |cx, args| {
    search(cx, args, Form::Radius { by_member: true, may_store: false })
})
.flags(READONLY)
.keys(READS)
.docs(
    "3.2.10",
    "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] \
         [COUNT count [ANY]] [ASC | DESC]",
    "An older form of GEOSEARCH FROMMEMBER.",
);

const fn radius_specs(first_option: usize) -> [KeySpec; 3] {
    let one = FindKeys::Range { last: 0, step: 1, limit: 0 };
    [
        READS[0],
        KeySpec::new(FromArg::Keyword("STORE", first_option), one, OW | UPDATE),
        KeySpec::new(FromArg::Keyword("STOREDIST", first_option), one, OW | UPDATE),
    ]
}

/// The specs find the first destination of each kind, but it is the last that is written.
fn radius_keys(argv: Argv, first_option: usize, found: &mut dyn FnMut(usize, KeyFlags)) {
    found(1, KeyFlags::RO | KeyFlags::ACCESS);
    let mut options = argv.iter().enumerate().skip(first_option);
    while let Some((_, word)) = options.next() {
        if matches!(Keyword::new(word).as_str(), "STORE" | "STOREDIST")
            && let Some((index, _)) = options.next()
        {
            found(index, KeyFlags::OW | KeyFlags::UPDATE);
        }
    }
}

struct Found<'a> {
    member: Member<'a>,
    metres: f64,
}

fn search(cx: &mut Context, args: &mut Args, form: Form) -> Result<()> {
    let destination = (form == Form::SearchAndStore).then(|| args.key()).transpose()?;
    let set = cx.keys.read::<SortedSet>(args.key()?)?;
    let query = Query::parse(args, form, set, destination)?;
    let found =
        set.zip(query.area()).map(|(set, area)| find(set, &area, &query)).unwrap_or_default();
    let Some(destination) = query.destination else {
        cx.reply.array(found.len());
        found.iter().for_each(|found| describe(cx.reply, found, &query));
        return Ok(());
    };
    let members = found.into_iter().map(|Found { member, metres }| match query.stores_distances {
        true => Member::new(member.name, metres / query.unit),
        false => member,
    });
    let result = SortedSet::from_members(members.collect(), cx.config.into());
    let event = if form == Form::SearchAndStore { "geosearchstore" } else { "georadiusstore" };
    store(cx, destination, result, event);
    Ok(())
}

fn find<'a>(set: &'a SortedSet, area: &Area, query: &Query) -> Vec<Found<'a>> {
    let nearby = area.cells().flat_map(|cell| {
        let scores = cell.scores();
        let ranks = set.ranks_by_score(Cut::Before(scores.start), Cut::Before(scores.end));
        set.range(ranks, Direction::Ascending)
    });
    let inside = nearby.filter_map(|member| {
        Some(Found { member, metres: area.distance_if_inside(Place::from_score(member.score()))? })
    });
    let count = query.count.unwrap_or(usize::MAX);
    let mut found: Vec<_> = inside.take(if query.any { count } else { usize::MAX }).collect();
    // Unless any will do, a count asks for the nearest.
    let nearest_first = (query.count.is_some() && !query.any).then_some(Direction::Ascending);
    if let Some(order) = query.order.or(nearest_first) {
        found.sort_by(|a, b| order.pick(a, b).metres.total_cmp(&order.pick(b, a).metres));
    }
    found.truncate(count);
    found
}

fn describe(reply: &mut Reply, found: &Found, query: &Query) {
    if query.details() > 0 {
        reply.array(1 + query.details());
    }
    reply.bulk(found.member.name);
    if query.with_distance {
        reply_distance(reply, found.metres / query.unit);
    }
    if query.with_score {
        reply.integer(found.member.score() as i64);
    }
    if query.with_place {
        reply_place(reply, Place::from_score(found.member.score()));
    }
}
