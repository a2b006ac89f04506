//! Integers, sizes with units, percentages and file modes.

use std::fmt::Display;

use slotwise_resp::parse_i64;

use super::{Parsed, Shown, Syntax, single};

/// The units of a size, binary ones first and largest first, as `with_unit` relies on.
const UNITS: [(&str, u64); 8] = [
    ("gb", 1 << 30),
    ("mb", 1 << 20),
    ("kb", 1 << 10),
    ("", 1),
    ("b", 1),
    ("k", 1_000),
    ("m", 1_000_000),
    ("g", 1_000_000_000),
];

/// Any of the integer types that a field may have.
pub trait Number: Copy + Display + TryFrom<i128> + TryInto<i128> {
    fn widen(self) -> i128 {
        self.try_into().unwrap_or(i128::MAX)
    }
}

impl<T: Copy + Display + TryFrom<i128> + TryInto<i128>> Number for T {}

/// Reads a size such as `100`, `4k` or `2GB`.
pub fn size(word: &[u8]) -> Option<u64> {
    let (digits, unit) = word.split_at(word.iter().take_while(|b| b.is_ascii_digit()).count());
    let (_, scale) = UNITS.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(unit))?;
    str::from_utf8(digits).ok()?.parse::<u64>().ok()?.checked_mul(*scale)
}

/// Writes a size in the largest binary unit that divides it.
pub fn with_unit(bytes: u64) -> String {
    match UNITS.iter().find(|(_, scale)| bytes >= *scale && bytes.is_multiple_of(*scale)) {
        Some((unit, scale)) => format!("{}{unit}", bytes / scale),
        None => bytes.to_string(),
    }
}

fn show_size(bytes: u64) -> Shown {
    Shown { text: bytes.to_string().into(), ..Shown::word(with_unit(bytes)) }
}

fn within<T: Number>(value: i128, min: T, max: T) -> Parsed<T> {
    let fits = T::try_from(value).ok().filter(|_| (min.widen()..=max.widen()).contains(&value));
    fits.ok_or_else(|| format!("argument must be between {min} and {max} inclusive"))
}

/// An integer from the first bound to the second.
pub struct Int<T>(pub T, pub T);

impl<T: Number> Syntax for Int<T> {
    type Value = T;

    fn parse(&self, words: &[&[u8]]) -> Parsed<T> {
        let value =
            parse_i64(single(words)?).ok_or("argument couldn't be parsed into an integer")?;
        within(value.into(), self.0, self.1)
    }

    fn show(&self, value: &T) -> Shown {
        Shown::word(value.to_string())
    }

    fn describe(&self) -> String {
        let vast = |bound: T| bound.widen().abs() >= i32::MAX.into();
        match (vast(self.0), vast(self.1)) {
            (true, _) => "an integer".into(),
            (false, true) => format!("{} or more", self.0),
            (false, false) => format!("{} to {}", self.0, self.1),
        }
    }
}

/// An integer that is accepted as the `Int` says, and then brought within the narrower bounds.
pub struct Clamped(pub Int<u64>, pub u64, pub u64);

impl Syntax for Clamped {
    type Value = u64;

    fn parse(&self, words: &[&[u8]]) -> Parsed<u64> {
        Ok(self.0.parse(words)?.clamp(self.1, self.2))
    }

    fn show(&self, value: &u64) -> Shown {
        self.0.show(value)
    }

    fn describe(&self) -> String {
        format!("{}, taken as {} to {}", self.0.describe(), self.1, self.2)
    }
}

/// A number of bytes, with an optional unit, from the first bound to the second.
pub struct Size<T>(pub T, pub T);

impl<T: Number> Syntax for Size<T> {
    type Value = T;

    fn parse(&self, words: &[&[u8]]) -> Parsed<T> {
        let value = size(single(words)?).ok_or("argument must be a memory value")?;
        within(value.into(), self.0, self.1)
    }

    fn show(&self, value: &T) -> Shown {
        show_size(value.widen() as u64)
    }

    fn describe(&self) -> String {
        match self.0.widen() as u64 {
            0 => "a size".into(),
            min => format!("a size of {} or more", with_unit(min)),
        }
    }
}

/// An amount of memory: absolute, or a share of some whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    Bytes(u64),
    Percent(u8),
}

impl Budget {
    /// The amount in bytes, where `whole` is what 100% stands for. Zero means no limit.
    pub fn bytes(self, whole: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Percent(percent) => (u128::from(whole) * u128::from(percent) / 100) as u64,
        }
    }
}

pub struct SizeOrPercent;

impl Syntax for SizeOrPercent {
    type Value = Budget;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Budget> {
        let word = single(words)?;
        match word.strip_suffix(b"%").and_then(parse_i64) {
            Some(0) => Ok(Budget::Bytes(0)),
            Some(percent @ 1..=100) => Ok(Budget::Percent(percent as u8)),
            Some(101..) => Err("percentage argument must be less or equal to 100".into()),
            _ => Ok(Budget::Bytes(size(word).ok_or("argument must be a memory or percent value")?)),
        }
    }

    fn show(&self, value: &Budget) -> Shown {
        match *value {
            Budget::Bytes(bytes) => show_size(bytes),
            Budget::Percent(percent) => Shown::word(format!("{percent}%")),
        }
    }

    fn describe(&self) -> String {
        "a size or a percentage".into()
    }
}

/// Permission bits, in octal.
pub struct FileMode;

impl Syntax for FileMode {
    type Value = u32;

    fn parse(&self, words: &[&[u8]]) -> Parsed<u32> {
        let digits = str::from_utf8(single(words)?).ok();
        match digits.and_then(|digits| u32::from_str_radix(digits, 8).ok()) {
            Some(mode @ 0..=0o777) => Ok(mode),
            Some(_) => Err("argument must be between 0 and 777 inclusive".into()),
            None => Err("argument couldn't be parsed as an octal number".into()),
        }
    }

    fn show(&self, value: &u32) -> Shown {
        Shown::word(format!("{value:o}"))
    }

    fn describe(&self) -> String {
        "0 to 777, in octal".into()
    }
}
