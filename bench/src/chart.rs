//! Draws a table of throughput as an SVG bar chart.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::report::{Figures, rounded};
use crate::server::Kind;

const WIDTH: u32 = 760;
const ROW_HEIGHT: u32 = 44;
/// Room for the title and the axis.
const FRAME_HEIGHT: u32 = 80;
const BARS: [(Kind, RGBColor); 3] = [
    (Kind::Slotwise, RGBColor(0, 114, 178)),
    (Kind::Redis, RGBColor(213, 94, 0)),
    (Kind::Valkey, RGBColor(150, 150, 150)),
];
/// A bar's share of its row.
const THICKNESS: f64 = 0.27;

pub fn draw(path: &Path, title: &str, rows: &[(String, Figures)]) -> Result<()> {
    let size = (WIDTH, FRAME_HEIGHT + ROW_HEIGHT * rows.len() as u32);
    let page = SVGBackend::new(path, size).into_drawing_area();
    page.fill(&WHITE)?;
    let most = rows.iter().flat_map(|(_, rates)| &rates.0).map(|rate| rate.1).fold(1.0, f64::max);
    let mut chart = ChartBuilder::on(&page)
        .caption(title, ("sans-serif", 20))
        .margin(10)
        .margin_left(150)
        .x_label_area_size(25)
        .build_cartesian_2d(0.0..most * 1.1, rows.len() as f64..0.0)?;
    let mut mesh = chart.configure_mesh();
    let label = |rate: &f64| if *rate == 0.0 { "0".into() } else { rounded(*rate) };
    mesh.disable_y_mesh().max_light_lines(0).x_label_formatter(&label).draw()?;

    let text = |side| TextStyle::from(("sans-serif", 14)).pos(Pos::new(side, VPos::Center));
    for (index, (name, _)) in rows.iter().enumerate() {
        let (x, y) = chart.backend_coord(&(0.0, index as f64 + 1.5 * THICKNESS));
        page.draw_text(name, &text(HPos::Right), (x - 8, y))?;
    }
    for (place, (kind, colour)) in BARS.into_iter().enumerate() {
        let bars = rows.iter().enumerate().filter_map(|(index, (_, rates))| {
            let (top, rate) = (index as f64 + place as f64 * THICKNESS, rates.best_of(kind)?);
            Some(Rectangle::new([(0.0, top), (rate, top + THICKNESS)], colour.filled()))
        });
        let key = move |(x, y)| Rectangle::new([(x, y - 5), (x + 10, y + 5)], colour.filled());
        chart.draw_series(bars)?.label(kind.name()).legend(key);
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperRight).label_font(("sans-serif", 14)).draw()?;
    Ok(page.present()?)
}
