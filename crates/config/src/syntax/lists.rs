//! Values of several words that belong together.

use slotwise_resp::parse_f64;

use super::number::Int;
use super::{Parsed, Shown, Syntax, WRONG_COUNT};

/// Exactly so many integers, each in the range.
pub struct Ints(pub usize, pub Int<i32>);

impl Syntax for Ints {
    type Value = Vec<i32>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        if words.len() != self.0 {
            return Err(WRONG_COUNT.into());
        }
        words.iter().map(|word| self.1.parse(&[word])).collect()
    }

    fn show(&self, value: &Self::Value) -> Shown {
        Shown::list(value.iter().map(i32::to_string))
    }

    fn describe(&self) -> String {
        format!("{} numbers, each {}", self.0, self.1.describe())
    }
}

pub struct Percentiles;

impl Syntax for Percentiles {
    type Value = Vec<f64>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        const NAME: &str = "latency-tracking-info-percentiles";
        let percentile = |word: &&[u8]| match parse_f64(word) {
            Some(share @ 0.0..=100.0) => Ok(share),
            Some(_) => Err(format!("{NAME} parameters should sit between [0.0,100.0]")),
            None => Err(format!("Invalid {NAME} parameters")),
        };
        words.iter().map(percentile).collect()
    }

    fn show(&self, value: &Self::Value) -> Shown {
        Shown::list(value.iter().map(f64::to_string))
    }

    fn describe(&self) -> String {
        "numbers from 0 to 100".into()
    }
}

/// Pairs of seconds and changes.
pub struct SavePoints;

impl Syntax for SavePoints {
    type Value = Vec<(u64, u64)>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        let at_least = |min, word| Int(min, u64::MAX).parse(&[word]).ok();
        let points = words.chunks(2).map(|pair| match *pair {
            [seconds, changes] => Some((at_least(1, seconds)?, at_least(0, changes)?)),
            _ => None,
        });
        Ok(points.collect::<Option<_>>().ok_or("Invalid save parameters")?)
    }

    fn show(&self, value: &Self::Value) -> Shown {
        let numbers = value.iter().flat_map(|&(seconds, changes)| [seconds, changes]);
        Shown::list(numbers.map(|number| number.to_string()))
    }

    fn describe(&self) -> String {
        "pairs of seconds and changes".into()
    }
}

/// A host and a port, or `no one`.
pub struct Primary;

impl Syntax for Primary {
    type Value = Option<(Vec<u8>, u16)>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        let [host, port] = words else { return Err(WRONG_COUNT.into()) };
        if host.eq_ignore_ascii_case(b"no") && port.eq_ignore_ascii_case(b"one") {
            return Ok(None);
        }
        let port = Int(0, u16::MAX).parse(&[port]).or(Err("Invalid master port"))?;
        Ok(Some((host.to_vec(), port)))
    }

    fn show(&self, value: &Self::Value) -> Shown {
        match value {
            Some((host, port)) => Shown::list([host.clone(), port.to_string().into()]),
            None => Shown { text: Vec::new(), ..Shown::list(["no", "one"]) },
        }
    }

    fn describe(&self) -> String {
        "a host and a port, or no one".into()
    }
}
