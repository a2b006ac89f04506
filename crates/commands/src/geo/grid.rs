//! Places on the Earth, and the grid that turns a place into a sorted-set score.
//!
//! The map is halved 26 times each way. A score interleaves the bits of a cell's column and row, so
//! the places within any coarser cell have one contiguous range of scores. Scores are data that
//! moves between servers, and distances are printed to the digit, so the order of the floating-point
//! operations here is part of the format.

use std::f64::consts::PI;
use std::ops::Range;

pub const EARTH_RADIUS: f64 = 6_372_797.560_856;
pub const RADIANS_PER_DEGREE: f64 = PI / 180.0;
/// The number of halvings in a score.
pub const FULL_DEPTH: u32 = 26;

/// An interval of degrees.
#[derive(Clone, Copy)]
pub struct Extent {
    pub low: f64,
    pub high: f64,
}

const LONGITUDES: Extent = Extent { low: -180.0, high: 180.0 };
/// The latitudes of the Web Mercator map.
const LATITUDES: Extent = Extent { low: -85.051_128_78, high: 85.051_128_78 };
/// The latitudes of a standard geohash string.
const POLE_TO_POLE: Extent = Extent { low: -90.0, high: 90.0 };

impl Extent {
    fn contains(self, degrees: f64) -> bool {
        (self.low..=self.high).contains(&degrees)
    }

    /// Which of the `2^depth` slices holds `degrees`. The upper end falls just past the last one.
    fn slice_of(self, degrees: f64, depth: u32) -> u32 {
        ((degrees - self.low) / (self.high - self.low) * f64::from(1u32 << depth)) as u32
    }

    fn slice(self, index: u32, depth: u32) -> Self {
        let edge =
            |i: u32| self.low + f64::from(i) / f64::from(1u32 << depth) * (self.high - self.low);
        Self { low: edge(index), high: edge(index.wrapping_add(1)) }
    }

    fn middle_within(self, limits: Self) -> f64 {
        ((self.low + self.high) / 2.0).clamp(limits.low, limits.high)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub longitude: f64,
    pub latitude: f64,
}

impl Place {
    pub fn is_on_the_map(self) -> bool {
        LONGITUDES.contains(self.longitude) && LATITUDES.contains(self.latitude)
    }

    /// The middle of the cell that a score names. Any score names one, as ZADD can store any.
    pub fn from_score(score: f64) -> Self {
        let bits = score_bits(score);
        let cell = Cell { column: even_bits(bits >> 1), row: even_bits(bits), depth: FULL_DEPTH };
        Self {
            longitude: cell.longitudes().middle_within(LONGITUDES),
            latitude: cell.latitudes().middle_within(LATITUDES),
        }
    }

    pub fn score(self) -> f64 {
        Cell::around(self, FULL_DEPTH).bits() as f64
    }

    /// The standard geohash. A score has bits for ten of its characters; the last is always `0`.
    pub fn geohash(self) -> [u8; 11] {
        const ALPHABET: &[u8; 32] = b"0123456789bcdefghjkmnpqrstuvwxyz";
        let row = POLE_TO_POLE.slice_of(self.latitude, FULL_DEPTH);
        let bits = Cell { row, ..Cell::around(self, FULL_DEPTH) }.bits();
        let mut text = [b'0'; 11];
        for (i, character) in text[..10].iter_mut().enumerate() {
            *character = ALPHABET[(bits >> (47 - 5 * i)) as usize % ALPHABET.len()];
        }
        text
    }

    /// Metres north or south to the latitude of `other`.
    pub fn meridian_distance(self, other: Self) -> f64 {
        EARTH_RADIUS * (radians(other.latitude) - radians(self.latitude)).abs()
    }

    /// Metres along the great circle, by the haversine formula.
    pub fn distance(self, other: Self) -> f64 {
        let across = ((radians(other.longitude) - radians(self.longitude)) / 2.0).sin();
        if across == 0.0 {
            return self.meridian_distance(other);
        }
        let (from, to) = (radians(self.latitude), radians(other.latitude));
        let along = ((to - from) / 2.0).sin();
        let haversine = along * along + from.cos() * to.cos() * across * across;
        2.0 * EARTH_RADIUS * haversine.sqrt().min(1.0).asin()
    }
}

pub fn radians(degrees: f64) -> f64 {
    degrees * RADIANS_PER_DEGREE
}

/// A rectangle of the map after `depth` halvings each way.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    column: u32,
    row: u32,
    depth: u32,
}

impl Cell {
    pub fn around(place: Place, depth: u32) -> Self {
        let column = LONGITUDES.slice_of(place.longitude, depth);
        Self { column, row: LATITUDES.slice_of(place.latitude, depth), depth }
    }

    /// The cell so many steps east and north, wrapping around the edges of the map.
    pub fn step(self, east: i32, north: i32) -> Self {
        let moved = |index: u32, by| match by {
            0 => index,
            _ => index.wrapping_add_signed(by) % (1 << self.depth),
        };
        Self { column: moved(self.column, east), row: moved(self.row, north), ..self }
    }

    pub fn longitudes(self) -> Extent {
        LONGITUDES.slice(self.column, self.depth)
    }

    pub fn latitudes(self) -> Extent {
        LATITUDES.slice(self.row, self.depth)
    }

    /// The scores of the places in this cell.
    pub fn scores(self) -> Range<f64> {
        let shift = 2 * (FULL_DEPTH - self.depth);
        (self.bits() << shift) as f64..((self.bits() + 1) << shift) as f64
    }

    fn bits(self) -> u64 {
        spread(self.column) << 1 | spread(self.row)
    }
}

/// A score as 64 bits: negative ones wrap, and those too large for that are zero.
fn score_bits(score: f64) -> u64 {
    match score {
        ..0.0 => score as i64 as u64,
        _ if score >= u64::MAX as f64 => 0,
        _ => score as u64,
    }
}

/// `STRIPES[i]` has alternate groups of `2^i` bits set.
const STRIPES: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0f0f_0f0f_0f0f_0f0f,
    0x00ff_00ff_00ff_00ff,
    0x0000_ffff_0000_ffff,
    0x0000_0000_ffff_ffff,
];

/// Moves bit `i` to bit `2i`.
fn spread(bits: u32) -> u64 {
    (0..5).rev().fold(u64::from(bits), |x, i| (x | x << (1 << i)) & STRIPES[i])
}

/// The inverse of [`spread`], ignoring the odd bits.
fn even_bits(bits: u64) -> u32 {
    (0..5).fold(bits & STRIPES[0], |x, i| (x | x >> (1 << i)) & STRIPES[i + 1]) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_score_names_its_place_to_within_half_a_metre() {
        let seed = 7;
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..10_000 {
            let place =
                Place { longitude: rng.f64() * 360.0 - 180.0, latitude: rng.f64() * 170.0 - 85.0 };
            let stored = Place::from_score(place.score());
            assert!(place.distance(stored) < 0.5, "seed {seed}: {place:?} became {stored:?}");
            let cell = Cell::around(place, rng.u32(1..=FULL_DEPTH));
            assert!(cell.scores().contains(&place.score()), "seed {seed}: {place:?}");
        }
    }
}
