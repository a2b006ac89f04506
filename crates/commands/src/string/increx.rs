//! INCREX: an increment with bounds and an expiry, on integers or on long doubles.

use std::fmt::Display;

use slotwise_resp::parse_i64;
use slotwise_store::{Expiry, KeyMut};

use super::counter::{FLOAT_EVENT, INTEGER_EVENT, counter, stored_float, stored_integer};
use super::options::ExpiryOption;
use crate::generic::expire::change_expiry;
use crate::long_double::LongDouble;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[counter("increx", -2, increx).docs(
    "8.8.0",
    "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] \
     [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | \
     PERSIST] [ENX]",
    "Adds to a number within bounds, and sets its expiry.",
)];

/// The arithmetic of one of the two kinds of counter.
trait Number: Copy + PartialOrd + Display {
    const ZERO: Self;
    const EVENT: Event;
    /// What is said of text that is no such number.
    const COMPLAINT: &str;

    fn parse(text: &[u8]) -> Option<Self>;
    fn stored(key: &KeyMut) -> Result<Self>;
    /// The least and the greatest finite value.
    fn limits() -> (Self, Self);
    /// `None` if the sum is beyond the limits.
    fn plus(self, increment: Self) -> Option<Self>;
    /// The increment that leads here from `old`.
    fn since(self, old: Self) -> Result<Self>;
    fn reply(self, reply: &mut Reply);
}

impl Number for i64 {
    const ZERO: Self = 0;
    const EVENT: Event = INTEGER_EVENT;
    const COMPLAINT: &str = "is not an integer or out of range";

    fn parse(text: &[u8]) -> Option<Self> {
        parse_i64(text)
    }

    fn stored(key: &KeyMut) -> Result<Self> {
        stored_integer(key)
    }

    fn limits() -> (Self, Self) {
        (Self::MIN, Self::MAX)
    }

    fn plus(self, increment: Self) -> Option<Self> {
        self.checked_add(increment)
    }

    fn since(self, old: Self) -> Result<Self> {
        self.checked_sub(old).ok_or(Error::new("ERR applied increment would overflow"))
    }

    fn reply(self, reply: &mut Reply) {
        reply.integer(self);
    }
}

impl Number for LongDouble {
    const ZERO: Self = Self::ZERO;
    const EVENT: Event = FLOAT_EVENT;
    const COMPLAINT: &str = "is not a valid float";

    fn parse(text: &[u8]) -> Option<Self> {
        Self::parse(text)
    }

    fn stored(key: &KeyMut) -> Result<Self> {
        finite(stored_float(key)?).ok_or(Error::new("ERR value cannot be Infinity"))
    }

    fn limits() -> (Self, Self) {
        (-Self::max(), Self::max())
    }

    fn plus(self, increment: Self) -> Option<Self> {
        finite(self + increment)
    }

    fn since(self, old: Self) -> Result<Self> {
        finite(self - old).ok_or(Error::new("ERR applied increment would be Infinity"))
    }

    fn reply(self, reply: &mut Reply) {
        reply.double_text(self.to_string().as_bytes());
    }
}

fn finite(number: LongDouble) -> Option<LongDouble> {
    number.is_finite().then_some(number)
}

fn parse_named<N: Number>(name: &str, text: &[u8]) -> Result<N> {
    N::parse(text).ok_or_else(|| Error::text(format_args!("ERR {name} {}", N::COMPLAINT)))
}

enum Increment {
    Integer(i64),
    Float(LongDouble),
}

/// Unlike SET's, none of these may be repeated.
#[derive(Default)]
struct Options<'a> {
    increment: Option<Increment>,
    lower: Option<&'a [u8]>,
    upper: Option<&'a [u8]>,
    saturates: bool,
    expiry: Option<ExpiryOption<'a>>,
    /// ENX: a deadline that the key has already stays.
    keeps_deadline: bool,
}

impl<'a> Options<'a> {
    fn parse(args: &mut Args<'a>) -> Result<Self> {
        let mut options = Self::default();
        while let Some(word) = args.keyword() {
            let persists = matches!(options.expiry, Some(ExpiryOption::Persist));
            match word.as_str() {
                "BYINT" if options.increment.is_none() => {
                    let increment = parse_named("Increment", args.bytes()?)?;
                    options.increment = Some(Increment::Integer(increment));
                }
                "BYFLOAT" if options.increment.is_none() => {
                    let increment = finite(parse_named("Increment", args.bytes()?)?)
                        .ok_or(Error::new("ERR BYFLOAT increment cannot be Infinity"))?;
                    options.increment = Some(Increment::Float(increment));
                }
                "LBOUND" if options.lower.is_none() => options.lower = Some(args.bytes()?),
                "UBOUND" if options.upper.is_none() => options.upper = Some(args.bytes()?),
                "SATURATE" if !options.saturates => options.saturates = true,
                "ENX" if !options.keeps_deadline && !persists => options.keeps_deadline = true,
                "PERSIST" if options.expiry.is_none() && !options.keeps_deadline => {
                    options.expiry = Some(ExpiryOption::Persist);
                }
                other if options.expiry.is_none() => {
                    options.expiry = Some(ExpiryOption::read_time(other, args)?);
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(options)
    }

    fn bounds<N: Number>(&self) -> Result<(N, N)> {
        let (least, greatest) = N::limits();
        let lower = self.lower.map_or(Ok(least), |text| parse_named("LBOUND", text))?;
        let upper = self.upper.map_or(Ok(greatest), |text| parse_named("UBOUND", text))?;
        if lower > upper {
            return Err(Error::new("ERR LBOUND can't be greater than UBOUND"));
        }
        Ok((lower, upper))
    }

    /// The new value, or `None` if the increment is refused.
    fn bounded_sum<N: Number>(&self, old: N, increment: N, (lower, upper): (N, N)) -> Option<N> {
        let nearest_bound = match old.plus(increment) {
            Some(sum) if sum > upper => upper,
            Some(sum) if sum < lower => lower,
            Some(sum) => return Some(sum),
            None if increment > N::ZERO => upper,
            None => lower,
        };
        self.saturates.then_some(nearest_bound)
    }
}

fn increx(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, options) = (args.key()?, Options::parse(args)?);
    match options.increment {
        None => add(cx, key, 1, &options),
        Some(Increment::Integer(increment)) => add(cx, key, increment, &options),
        Some(Increment::Float(increment)) => add(cx, key, increment, &options),
    }
}

fn add<N: Number>(cx: &mut Context, name: &[u8], increment: N, options: &Options) -> Result<()> {
    let (bounds, now) = (options.bounds()?, cx.keys.horizon());
    if options.keeps_deadline && options.expiry.is_none() {
        return Err(Error::new("ERR ENX flag requires an expiration"));
    }
    let mut expiry = options.expiry.unwrap_or_default().resolve(cx, Expiry::Keep)?;
    let mut key = cx.keys.open(name);
    let old = N::stored(&key)?;
    let sum = options.bounded_sum(old, increment, bounds);
    let new = sum.unwrap_or(old);
    let applied = new.since(old)?;
    if options.keeps_deadline && key.deadline().is_some() {
        expiry = Expiry::Keep;
    }
    match (sum, expiry) {
        (None, _) => {}
        (_, Expiry::At(deadline)) if deadline <= now => key.store_expired(),
        (Some(sum), _) => {
            key.update_string(sum.to_string().as_bytes());
            key.changed(N::EVENT);
            change_expiry(&mut key, expiry, now);
        }
    }
    cx.rewrite.as_set(&key, expiry);
    cx.reply.array(2);
    new.reply(cx.reply);
    applied.reply(cx.reply);
    Ok(())
}
