//! The arguments of a search, in each of its forms.

use slotwise_store::sorted_set::{Direction, SortedSet};

use super::area::{Area, Shape};
use super::grid::Place;
use super::{parse_place, parse_unit, place_of};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The centre and radius come first, without keywords.
    Radius {
        by_member: bool,
        may_store: bool,
    },
    Search,
    SearchAndStore,
}

#[derive(Clone, Copy)]
enum Centre {
    Given(Place),
    /// It has no place if the key is missing.
    Member(Option<Place>),
}

#[derive(Default)]
pub struct Query<'a> {
    centre: Option<Centre>,
    shape: Option<Shape>,
    /// Metres in the unit of length.
    pub unit: f64,
    pub order: Option<Direction>,
    pub count: Option<usize>,
    pub any: bool,
    pub with_distance: bool,
    pub with_score: bool,
    pub with_place: bool,
    pub destination: Option<&'a [u8]>,
    pub stores_distances: bool,
}

impl<'a> Query<'a> {
    /// Reads what follows the key of `set`.
    pub fn parse(
        args: &mut Args<'a>,
        form: Form,
        set: Option<&SortedSet>,
        destination: Option<&'a [u8]>,
    ) -> Result<Self> {
        let mut query = Self { destination, ..Self::default() };
        match form {
            Form::Radius { by_member: false, .. } => {
                query.centre = Some(Centre::Given(parse_place(args)?));
                query.read_circle(args)?;
            }
            // Redis does not look at the radius when there is nothing to search.
            Form::Radius { by_member: true, .. } if set.is_none() => _ = args.several(3)?,
            Form::Radius { by_member: true, .. } => {
                query.read_member(args, set)?;
                query.read_circle(args)?;
            }
            Form::Search | Form::SearchAndStore => {}
        }
        while args.peek().is_some() {
            query.read_option(args, form, set)?;
        }
        query.check(form)?;
        Ok(query)
    }

    pub fn area(&self) -> Option<Area> {
        let centre = match self.centre? {
            Centre::Given(place) => place,
            Centre::Member(place) => place?,
        };
        Some(Area { centre, shape: self.shape?, unit: self.unit })
    }

    /// How many things to tell of each place, besides its name.
    pub fn details(&self) -> usize {
        [self.with_distance, self.with_score, self.with_place].map(usize::from).iter().sum()
    }

    fn read_option(
        &mut self,
        args: &mut Args<'a>,
        form: Form,
        set: Option<&SortedSet>,
    ) -> Result<()> {
        let word = args.keyword().ok_or(Error::SYNTAX)?;
        match (word.as_str(), form) {
            ("WITHDIST", _) => self.with_distance = true,
            ("WITHHASH", _) => self.with_score = true,
            ("WITHCOORD", _) => self.with_place = true,
            ("ASC", _) => self.order = Some(Direction::Ascending),
            ("DESC", _) => self.order = Some(Direction::Descending),
            ("ANY", _) => self.any = true,
            ("COUNT", _) => match args.integer()? {
                count @ 1.. => self.count = Some(count as usize),
                _ => return Err(Error::new("ERR COUNT must be > 0")),
            },
            (kind @ ("STORE" | "STOREDIST"), Form::Radius { may_store: true, .. }) => {
                self.destination = Some(args.key()?);
                self.stores_distances = kind == "STOREDIST";
            }
            ("STOREDIST", Form::SearchAndStore) => self.stores_distances = true,
            (_, Form::Radius { .. }) => return Err(Error::SYNTAX),
            (word, _) => self.read_area(word, args, set)?,
        }
        Ok(())
    }

    /// A centre or a shape may be given again, but only in the same way.
    fn read_area(&mut self, word: &str, args: &mut Args, set: Option<&SortedSet>) -> Result<()> {
        match (word, args.len(), self.centre, self.shape) {
            ("FROMMEMBER", 1.., None | Some(Centre::Member(_)), _) => self.read_member(args, set),
            ("FROMLONLAT", 2.., None | Some(Centre::Given(_)), _) => {
                parse_place(args).map(|place| self.centre = Some(Centre::Given(place)))
            }
            ("BYRADIUS", 2.., _, None | Some(Shape::Circle { .. })) => self.read_circle(args),
            ("BYBOX", 3.., _, None | Some(Shape::Rectangle { .. })) => self.read_rectangle(args),
            _ => Err(Error::SYNTAX),
        }
    }

    fn read_member(&mut self, args: &mut Args, set: Option<&SortedSet>) -> Result<()> {
        let member = args.bytes()?;
        let missing = Error::new("ERR could not decode requested zset member");
        let place = set.map(|set| place_of(set, member).ok_or(missing)).transpose()?;
        self.centre = Some(Centre::Member(place));
        Ok(())
    }

    fn read_circle(&mut self, args: &mut Args) -> Result<()> {
        let radius = args.float().or(Err(Error::new("ERR need numeric radius")))?;
        if radius < 0.0 {
            return Err(Error::new("ERR radius cannot be negative"));
        }
        (self.shape, self.unit) = (Some(Shape::Circle { radius }), parse_unit(args)?);
        Ok(())
    }

    fn read_rectangle(&mut self, args: &mut Args) -> Result<()> {
        let width = args.float().or(Err(Error::new("ERR need numeric width")))?;
        let height = args.float().or(Err(Error::new("ERR need numeric height")))?;
        if width < 0.0 || height < 0.0 {
            return Err(Error::new("ERR height or width cannot be negative"));
        }
        (self.shape, self.unit) = (Some(Shape::Rectangle { width, height }), parse_unit(args)?);
        Ok(())
    }

    fn check(&self, form: Form) -> Result<()> {
        let (name, storing) = match form {
            Form::Radius { .. } => (None, "STORE option in GEORADIUS"),
            Form::Search => (Some("GEOSEARCH"), ""),
            Form::SearchAndStore => (Some("GEOSEARCHSTORE"), "GEOSEARCHSTORE"),
        };
        Err(match name {
            _ if self.destination.is_some() && self.details() > 0 => Error::text(format_args!(
                "ERR {storing} is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
            )),
            Some(name) if self.centre.is_none() => Error::text(format_args!(
                "ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for {name}"
            )),
            Some(name) if self.shape.is_none() => Error::text(format_args!(
                "ERR exactly one of BYRADIUS and BYBOX can be specified for {name}"
            )),
            _ if self.any && self.count.is_none() => {
                Error::new("ERR the ANY argument requires COUNT argument")
            }
            _ => return Ok(()),
        })
    }
}
