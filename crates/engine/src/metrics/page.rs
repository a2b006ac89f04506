//! Prometheus's text format. Samples may be added in any order; each family comes out together.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Counter,
    Gauge,
    Histogram,
    Summary,
    Untyped,
}

pub(super) type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
pub(super) struct Page {
    families: BTreeMap<String, String>,
    /// Each name with its labels. Prometheus allows one sample of it, so the first is kept: INFO
    /// lists a replica twice, for one, until its old link times out.
    series: BTreeSet<String>,
}

/// The samples of one name.
pub(super) struct Family<'a> {
    name: &'a str,
    text: &'a mut String,
    series: &'a mut BTreeSet<String>,
}

impl Page {
    /// `help` is one line, with no backslash.
    pub fn family<'a>(&'a mut self, name: &'a str, kind: Kind, help: &str) -> Family<'a> {
        let text = self.families.entry(name.into()).or_insert_with(|| {
            format!("# HELP {name} {help}\n# TYPE {name} {}\n", format!("{kind:?}").to_lowercase())
        });
        Family { name, text, series: &mut self.series }
    }

    pub fn gauge(&mut self, name: &str, help: &str, labels: Labels<'_>, value: f64) {
        self.family(name, Kind::Gauge, help).add(labels, value);
    }

    pub fn into_text(self) -> String {
        self.families.into_values().collect()
    }
}

impl Family<'_> {
    pub fn add(&mut self, labels: Labels<'_>, value: f64) {
        self.add_part("", labels, value);
    }

    /// A sample of a histogram or a summary, such as its `_sum`.
    pub fn add_part(&mut self, suffix: &str, labels: Labels<'_>, value: f64) {
        let mut text = [self.name, suffix].concat();
        for (index, (label, value)) in labels.iter().enumerate() {
            text.extend([if index == 0 { "{" } else { "," }, label, "=\""]);
            for character in value.chars() {
                match character {
                    '\\' | '"' => text.extend(['\\', character]),
                    '\n' => text.push_str("\\n"),
                    _ => text.push(character),
                }
            }
            text.push('"');
        }
        text.extend((!labels.is_empty()).then_some('}'));
        if !self.series.contains(&text) {
            let _ = writeln!(self.text, "{text} {value}");
            self.series.insert(text);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_stays_together_and_labels_stay_text() {
        let mut page = Page::default();
        page.gauge("a", "One.", &[("x", "\"} 1\n\\"), ("y", "é")], 0.5);
        page.gauge("b", "Two.", &[], 1e18);
        page.gauge("a", "One.", &[], -1.0);
        page.gauge("a", "One.", &[], 7.0);
        let expected = r#"# HELP a One.
# TYPE a gauge
a{x="\"} 1\n\\",y="é"} 0.5
a -1
# HELP b Two.
# TYPE b gauge
b 1000000000000000000
"#;
        assert_eq!(page.into_text(), expected);
    }
}
