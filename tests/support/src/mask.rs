//! Masks take out of a reply what may rightly differ between two runs or two servers. Transcripts
//! and command templates name them in the same `[brackets]`.

use std::ops::RangeInclusive;

use crate::{Result, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Mask {
    /// Sorts the outermost aggregate. A flat one moves in groups of this many elements.
    Unordered(usize),
    /// Sorts every aggregate, at any depth.
    UnorderedDeep,
    /// Keeps the structure, the kinds of the scalars, and the codes of errors.
    Shape,
    /// Keeps only the kind of the whole reply.
    Kind,
    /// Hides the integers within the range.
    Range(RangeInclusive<i64>),
    /// Rounds fractional numbers to this many decimals.
    Round(usize),
    /// Keeps only the kind of whatever follows one of these field names.
    Hide(Vec<String>),
    /// Keeps only the lines or words of a text that start with one of these.
    Keep(Vec<String>),
}

impl Mask {
    /// Reads what stands between the brackets.
    pub fn parse(marker: &str) -> Result<Self> {
        let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        Ok(match marker.split_whitespace().collect::<Vec<_>>()[..] {
            ["unordered"] => Self::Unordered(1),
            ["unordered", "deep"] => Self::UnorderedDeep,
            ["unordered", group] => Self::Unordered(group.parse::<usize>()?.max(1)),
            ["shape"] => Self::Shape,
            ["kind"] => Self::Kind,
            ["range", low, high] => Self::Range(low.parse()?..=high.parse()?),
            ["round", decimals] => Self::Round(decimals.parse()?),
            ["hide", ref names @ ..] => Self::Hide(owned(names)),
            ["keep", ref prefixes @ ..] => Self::Keep(owned(prefixes)),
            _ => return Err(format!("unknown marker [{marker}]").into()),
        })
    }

    pub fn apply_all(masks: &[Self], mut value: Value) -> Value {
        masks.iter().for_each(|mask| mask.apply(&mut value));
        value
    }

    fn apply(&self, value: &mut Value) {
        if !matches!(self, Self::Unordered(_) | Self::Kind) {
            value.as_items_mut().into_iter().flatten().for_each(|item| self.apply(item));
        }
        match self {
            Self::Unordered(group) => sort(value, *group),
            Self::UnorderedDeep => sort(value, 1),
            Self::Shape if value.as_items().is_some() => {}
            Self::Shape | Self::Kind => reduce_to_kind(value),
            Self::Range(range) => {
                if matches!(value, Value::Integer(number) if range.contains(number)) {
                    *value = Value::Masked(format!("(integer) {}..{}", range.start(), range.end()));
                }
            }
            Self::Round(decimals) => round(value, *decimals),
            Self::Hide(names) => hide(value, names),
            Self::Keep(prefixes) => keep(value, prefixes),
        }
    }
}

fn sort(value: &mut Value, group: usize) {
    let is_map = matches!(value, Value::Map(_));
    let Some(items) = value.as_items_mut() else { return };
    // Where RESP2 gives flat groups, RESP3 gives either a map or an aggregate for each group.
    let is_nested = items.iter().all(|item| item.as_items().is_some());
    let group = match (is_map, is_nested) {
        (true, _) => 2,
        (false, true) => 1,
        (false, false) => group,
    };
    let mut groups: Vec<_> = items.chunks(group).collect();
    groups.sort();
    *items = groups.concat();
}

fn reduce_to_kind(value: &mut Value) {
    let kind = match &*value {
        Value::Error(text) => &format!("error {}", text.split(' ').next().unwrap_or_default()),
        Value::Simple(_) => "status",
        Value::Integer(_) => "integer",
        Value::Bulk(_) => "string",
        Value::Boolean(_) => "boolean",
        Value::Double(_) => "double",
        Value::BigNumber(_) => "big number",
        Value::Verbatim(_) => "verbatim",
        Value::Array(_) => "array",
        Value::Set(_) => "set",
        Value::Push(_) => "push",
        Value::Map(_) => "map",
        Value::NilBulk | Value::NilArray | Value::Null | Value::Masked(_) => return,
    };
    *value = Value::Masked(format!("(any {kind})"));
}

fn round(value: &mut Value, decimals: usize) {
    let fraction = value.as_text().filter(|text| text.contains('.'));
    let Some(number) = fraction.and_then(|text| text.parse::<f64>().ok()) else { return };
    let rounded = format!("{number:.decimals$}");
    *value = match value {
        Value::Double(_) => Value::Double(rounded),
        _ => Value::bulk(rounded),
    };
}

fn hide(value: &mut Value, names: &[String]) {
    let Some(items) = value.as_items_mut() else { return };
    for index in 1..items.len() {
        if names.iter().any(|name| items[index - 1].as_text() == Some(name)) {
            reduce_to_kind(&mut items[index]);
        }
    }
}

fn keep(value: &mut Value, prefixes: &[String]) {
    let Some(text) = value.as_text() else { return };
    let is_wanted = |word: &&str| prefixes.iter().any(|prefix| word.starts_with(prefix));
    *value = Value::bulk(text.split_whitespace().filter(is_wanted).collect::<Vec<_>>().join(" "));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(marker: &str, frame: &str) -> String {
        let value = Value::read(&mut frame.replace(' ', "\r\n").as_bytes()).unwrap();
        Mask::apply_all(&[Mask::parse(marker).unwrap()], value).to_string().replace('\n', "; ")
    }

    #[test]
    fn groups_stay_together_when_sorted() {
        assert_eq!(masked("unordered 2", "*4 +b +1 +a +2 "), "1) a; 2) 2; 3) b; 4) 1");
        assert_eq!(masked("unordered", "%2 +b +1 +a +2 "), "1# a => 2; 2# b => 1");
    }

    #[test]
    fn only_what_is_named_is_hidden() {
        assert_eq!(masked("range 1 5", "*2 :5 :6 "), "1) (integer) 1..5; 2) (integer) 6");
        assert_eq!(masked("hide b", "%2 +a +1 +b :2 "), "1# a => 1; 2# b => (any integer)");
        assert_eq!(masked("shape", "*2 :5 $-1 "), "1) (any integer); 2) (nil)");
        assert_eq!(masked("round 1", ",1.26 "), "(double) 1.3");
        assert_eq!(masked("keep b:", "$8 a:1 b:2 "), "\"b:2\"");
    }
}
