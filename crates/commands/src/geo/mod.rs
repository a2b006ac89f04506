//! Places on the Earth, kept as the scores of a sorted set.

mod area;
mod grid;
mod places;
mod query;
mod search;

use grid::Place;
use slotwise_store::sorted_set::SortedSet;

use crate::prelude::*;

pub const FAMILY: Family =
    Family { group: Group::GEO, commands: &[places::COMMANDS, search::COMMANDS] };

fn parse_place(args: &mut Args) -> Result<Place> {
    let (longitude, latitude) = (args.float()?, args.float()?);
    Some(Place { longitude, latitude }).filter(|place| place.is_on_the_map()).ok_or_else(|| {
        Error::text(format_args!(
            "ERR invalid longitude,latitude pair {longitude:.6},{latitude:.6}"
        ))
    })
}

/// Reads a unit of length, as metres.
fn parse_unit(args: &mut Args) -> Result<f64> {
    match args.keyword().ok_or(Error::SYNTAX)?.as_str() {
        "M" => Ok(1.0),
        "KM" => Ok(1000.0),
        "FT" => Ok(0.3048),
        "MI" => Ok(1609.34),
        _ => Err(Error::new("ERR unsupported unit provided. please use M, KM, FT, MI")),
    }
}

fn place_of(set: &SortedSet, member: &[u8]) -> Option<Place> {
    set.score(member).map(Place::from_score)
}

fn reply_place(reply: &mut Reply, place: Place) {
    reply.array(2);
    reply.double(place.longitude);
    reply.double(place.latitude);
}

/// Four decimals, as text under either protocol. Redis scales before it rounds, which `{:.4}` does
/// not, and the last digit can differ.
fn reply_distance(reply: &mut Reply, distance: f64) {
    const SCALE: u64 = 10_000;
    let scaled = (distance * SCALE as f64).round_ties_even() as u64;
    reply.bulk(format!("{}.{:04}", scaled / SCALE, scaled % SCALE));
}
