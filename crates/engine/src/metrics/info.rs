//! Reads INFO's text.

#[derive(Clone, Copy)]
pub(super) struct Info<'a>(pub &'a str);

impl<'a> Info<'a> {
    /// Each name with its value.
    pub fn fields(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(':'))
    }

    pub fn get(self, name: &str) -> Option<&'a str> {
        self.fields().find_map(|(field, value)| (field == name).then_some(value))
    }

    /// Each field whose name starts with `prefix`, by the rest of its name.
    pub fn records(self, prefix: &str) -> impl Iterator<Item = (&'a str, Record<'a>)> {
        let fields = self.fields().filter(|(_, value)| value.contains('='));
        fields.filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, Record(value))))
    }
}

/// A value such as `keys=3,expires=0`.
#[derive(Clone, Copy)]
pub(super) struct Record<'a>(&'a str);

impl<'a> Record<'a> {
    pub fn fields(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.split(',').filter_map(|field| field.split_once('='))
    }

    pub fn text(self, name: &str) -> &'a str {
        self.fields().find(|(field, _)| *field == name).map_or("", |(_, value)| value)
    }

    pub fn number(self, name: &str) -> Option<f64> {
        number(self.text(name))
    }
}

/// The number that a value stands for. A verdict is 1 if it is good.
pub(super) fn number(value: &str) -> Option<f64> {
    /// An id has more, and may happen to be all digits.
    const MAX_DIGITS: usize = 24;
    let is_decimal = value.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
    match value {
        "ok" | "up" => Some(1.0),
        "err" | "fail" | "down" => Some(0.0),
        _ => value.parse().ok().filter(|_| is_decimal && value.len() <= MAX_DIGITS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_figures_and_verdicts_are_numbers() {
        for (text, value) in [("-1", -1.0), ("0.25", 0.25), ("ok", 1.0), ("down", 0.0)] {
            assert_eq!(number(text), Some(value));
        }
        for text in ["", "1e5", "inf", "1.00K", "9%", "8.8.0", &"0".repeat(40)] {
            assert_eq!(number(text), None, "{text}");
        }
    }
}
