//! The area of a search: which places lie in it, and which cells of the grid to look through.
//!
//! An unsorted search lists its results cell by cell, and `COUNT n ANY` keeps the first, so the size
//! and order of the cells show in replies. They are the ones that Redis would choose.

use super::grid::{Cell, EARTH_RADIUS, Extent, FULL_DEPTH, Place, RADIANS_PER_DEGREE, radians};

/// Half the width of the Mercator map, in metres.
const HALF_MAP: f64 = 20_037_726.37;
/// Beyond each of these latitudes cells are narrow enough to need twice the size.
const HIGH_LATITUDES: [f64; 2] = [66.0, 80.0];
/// Steps east and north from the middle cell, in the order searched.
const NEIGHBOURHOOD: [(i32, i32); 9] =
    [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)];

/// Lengths are in the area's unit.
#[derive(Clone, Copy)]
pub enum Shape {
    Circle { radius: f64 },
    Rectangle { width: f64, height: f64 },
}

pub struct Area {
    pub centre: Place,
    pub shape: Shape,
    /// Metres in the unit of length.
    pub unit: f64,
}

impl Area {
    /// Metres from the centre to a place, if it lies in the area.
    pub fn distance_if_inside(&self, place: Place) -> Option<f64> {
        match self.shape {
            Shape::Circle { radius } => {
                Some(self.centre.distance(place)).filter(|&metres| metres <= radius * self.unit)
            }
            Shape::Rectangle { width, height } => {
                let abeam = Place { longitude: self.centre.longitude, ..place };
                let inside = place.meridian_distance(self.centre) <= height * self.unit / 2.0
                    && place.distance(abeam) <= width * self.unit / 2.0;
                inside.then(|| self.centre.distance(place))
            }
        }
    }

    /// Up to nine different cells that cover the area.
    pub fn cells(&self) -> impl Iterator<Item = Cell> {
        let (longitudes, latitudes) = self.bounds();
        let mut depth = self.depth();
        let guess = Cell::around(self.centre, depth);
        let falls_short = guess.step(0, 1).latitudes().high < latitudes.high
            || guess.step(0, -1).latitudes().low > latitudes.low
            || guess.step(1, 0).longitudes().high < longitudes.high
            || guess.step(-1, 0).longitudes().low > longitudes.low;
        if falls_short && depth > 1 {
            depth -= 1;
        }

        let middle = Cell::around(self.centre, depth);
        let is_needless = |step, covered: Extent, wanted: Extent| {
            step < 0 && covered.low < wanted.low || step > 0 && covered.high > wanted.high
        };
        let cells = NEIGHBOURHOOD.map(|(east, north)| {
            let needless = is_needless(east, middle.longitudes(), longitudes)
                || is_needless(north, middle.latitudes(), latitudes);
            (depth == 1 || !needless).then(|| middle.step(east, north))
        });
        // On a map two cells wide, both ways lead to the same neighbour.
        (0..cells.len()).filter_map(move |i| cells[i].filter(|_| !cells[..i].contains(&cells[i])))
    }

    /// How far the area reaches east and north of its centre, in its unit.
    fn half_sides(&self) -> (f64, f64) {
        match self.shape {
            Shape::Circle { radius } => (radius, radius),
            Shape::Rectangle { width, height } => (width / 2.0, height / 2.0),
        }
    }

    /// The longitudes and latitudes that the area spans. It is widest on its poleward side.
    fn bounds(&self) -> (Extent, Extent) {
        let Place { longitude, latitude } = self.centre;
        let (east, north) = self.half_sides();
        let rise = self.unit * north / EARTH_RADIUS / RADIANS_PER_DEGREE;
        let poleward = if latitude < 0.0 { latitude - rise } else { latitude + rise };
        let run = self.unit * east / EARTH_RADIUS / radians(poleward).cos() / RADIANS_PER_DEGREE;
        let about = |middle, reach| Extent { low: middle - reach, high: middle + reach };
        (about(longitude, run), about(latitude, rise))
    }

    /// The depth at which a cell is somewhat larger than the distance to the area's farthest point.
    fn depth(&self) -> u32 {
        let (east, north) = self.half_sides();
        let reach = self.unit
            * match self.shape {
                Shape::Circle { radius } => radius,
                Shape::Rectangle { .. } => (east * east + north * north).sqrt(),
            };
        let doublings = (0..32).take_while(|&n| reach * f64::from(1u32 << n) < HALF_MAP).count();
        let narrowing = HIGH_LATITUDES.iter().filter(|&&l| self.centre.latitude.abs() > l).count();
        (doublings.saturating_sub(1 + narrowing) as u32).clamp(1, FULL_DEPTH)
    }
}
