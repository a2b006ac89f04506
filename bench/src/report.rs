//! Figures, their targets, and Markdown tables that are printed a row at a time.

use std::fmt;

use crate::server::Kind;

/// One figure for each server.
pub struct Figures(pub Vec<(Kind, f64)>);

impl Figures {
    pub fn of(&self, kind: Kind) -> Option<f64> {
        self.0.iter().find(|figure| figure.0 == kind).map(|figure| figure.1)
    }

    /// The higher of its figures, with threads for I/O and without.
    pub fn best_of(&self, kind: Kind) -> Option<f64> {
        [kind].into_iter().chain(kind.threaded()).filter_map(|kind| self.of(kind)).reduce(f64::max)
    }

    /// slotwise's figure over that of the peer that `best` picks.
    pub fn ratio(&self, best: fn(f64, f64) -> f64) -> Option<f64> {
        let peers = self.0.iter().filter(|figure| figure.0.is_peer()).map(|figure| figure.1);
        Some(self.of(Kind::Slotwise)? / peers.reduce(best)?)
    }

    pub fn cells(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|figure| rounded(figure.1))
    }

    /// All the figures in one cell.
    pub fn joined(&self) -> String {
        self.cells().collect::<Vec<_>>().join(" / ")
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
    None,
}

impl Target {
    /// The target, and whether `figure` meets it.
    pub fn verdict(self, figure: Option<f64>) -> String {
        let met = figure.and_then(|figure| match self {
            Self::AtLeast(bound) => Some(figure >= bound),
            Self::AtMost(bound) => Some(figure <= bound),
            Self::Under(bound) => Some(figure < bound),
            Self::None => None,
        });
        format!("{self}{}", met.map_or("", |met| if met { " met" } else { " MISSED" }))
    }

    /// The cells under "Ratio" and "Target".
    pub fn ratio_cells(self, ratio: Option<f64>) -> [String; 2] {
        [ratio.map_or_else(String::new, |ratio| format!("{ratio:.2}×")), self.verdict(ratio)]
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "≥ {bound}"),
            Self::AtMost(bound) => write!(f, "≤ {bound}"),
            Self::Under(bound) => write!(f, "< {bound}"),
            Self::None => Ok(()),
        }
    }
}

/// Prints its title and headings with its first row, so a table with no rows prints nothing.
pub struct Table {
    title: Option<&'static str>,
    columns: Vec<(&'static str, usize)>,
}

impl Table {
    /// A table whose first column names the row.
    pub fn new(title: &'static str) -> Self {
        Self { title: Some(title), columns: vec![("Work", 26)] }
    }

    pub fn columns(
        mut self,
        headings: impl IntoIterator<Item = &'static str>,
        width: usize,
    ) -> Self {
        self.columns.extend(headings.into_iter().map(|text| (text, width.max(text.len()))));
        self
    }

    pub fn ratio_columns(self) -> Self {
        self.columns(["Ratio"], 6).columns(["Target"], 13)
    }

    /// Cells that are not given are left empty.
    pub fn row(&mut self, name: &str, cells: impl IntoIterator<Item = String>) {
        if let Some(title) = self.title.take() {
            println!("\n### {title}\n");
            self.print(self.columns.iter().map(|column| column.0.to_owned()));
            self.print(self.columns.iter().map(|column| "-".repeat(column.1)));
        }
        self.print([name.to_owned()].into_iter().chain(cells));
    }

    fn print(&self, cells: impl Iterator<Item = String>) {
        let cells = cells.chain(std::iter::repeat(String::new())).zip(&self.columns);
        let padded: Vec<_> = cells.map(|(cell, &(_, width))| format!("{cell:width$}")).collect();
        println!("| {} |", padded.join(" | "));
    }
}

/// About three significant digits, which is all that the noise allows.
pub fn rounded(figure: f64) -> String {
    match figure.abs() {
        1e6.. => format!("{}M", rounded(figure / 1e6)),
        1e4.. => format!("{}k", rounded(figure / 1e3)),
        100.0.. => format!("{figure:.0}"),
        10.0.. => format!("{figure:.1}"),
        1.0.. => format!("{figure:.2}"),
        _ => format!("{figure:.3}"),
    }
}

pub fn median(figures: impl Iterator<Item = f64>) -> f64 {
    let mut sorted: Vec<f64> = figures.collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

pub fn geometric_mean(figures: &[f64]) -> f64 {
    (figures.iter().map(|figure| figure.ln()).sum::<f64>() / figures.len() as f64).exp()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_to_the_best_peer_and_never_to_the_baseline() {
        let kinds = [Kind::Slotwise, Kind::Baseline, Kind::Redis, Kind::Valkey];
        let mut figures = Figures(kinds.into_iter().zip([6.0, 9.0, 2.0, 4.0]).collect());
        assert_eq!((figures.ratio(f64::max), figures.ratio(f64::min)), (Some(1.5), Some(3.0)));
        figures.0.truncate(2);
        assert_eq!(figures.ratio(f64::max), None);
    }

    #[test]
    fn verdicts_use_the_unrounded_figure() {
        assert_eq!(Target::AtLeast(1.5).ratio_cells(Some(1.499)), ["1.50×", "≥ 1.5 MISSED"]);
        assert_eq!(Target::AtMost(0.9).verdict(Some(0.9)), "≤ 0.9 met");
        assert_eq!(Target::Under(1.0).verdict(Some(1.0)), "< 1 MISSED");
        assert_eq!(Target::Under(1.0).verdict(None), "< 1");
    }

    #[test]
    fn averages() {
        assert_eq!(median([9.0, 1.0, 2.0].into_iter()), 2.0);
        assert_eq!(median([9.0, 1.0, 2.0, 4.0].into_iter()), 3.0);
        assert!((geometric_mean(&[1.0, 2.0, 32.0]) - 4.0).abs() < 1e-9);
    }
}
