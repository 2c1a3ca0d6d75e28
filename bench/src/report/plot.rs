//! Line plots as SVG. Every label is our own, so nothing in them needs escaping.

use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;

use super::figure;

/// They differ also for the colour-blind.
pub(super) const COLOURS: [RGBColor; 3] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

/// Some lines over one axis.
pub struct Plot {
    pub title: &'static str,
    /// At most one for each colour.
    pub lines: Vec<(&'static str, Vec<(f64, f64)>)>,
    pub x: Axis,
    pub logarithmic: bool,
}

/// What runs from left to right.
#[derive(Clone, Copy)]
pub enum Axis {
    /// The time before `measured_from` is shaded.
    Seconds { measured_from: f64 },
    /// 1 is the 90th percentile, 2 the 99th, and so on.
    Nines,
    /// Plain numbers, under this name.
    Named(&'static str),
}

impl Axis {
    /// Where a percentile lies on [`Self::Nines`].
    pub fn nines(percentile: f64) -> f64 {
        (100.0 / (100.0 - percentile)).log10()
    }
}

type Drawn = Result<(), Box<dyn std::error::Error>>;

impl Plot {
    /// `None` if there is nothing to draw.
    pub fn to_svg(&self) -> Option<String> {
        let values = || self.points().map(|(_, y)| y);
        let (least, most) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let mut svg = String::new();
        let drawn = if self.logarithmic {
            let decade = |value: f64| value.max(0.001).log10().floor();
            let range = 10f64.powf(decade(least))..10f64.powf(decade(most) + 1.0);
            self.draw(&mut svg, range.start, range.end, range.log_scale())
        } else {
            let top = 1.05 * most.max(1.0);
            self.draw(&mut svg, 0.0, top, 0.0..top)
        };
        drawn.expect("drawing into a string cannot fail");
        Some(svg)
    }

    fn draw<Y>(&self, svg: &mut String, bottom: f64, top: f64, y: Y) -> Drawn
    where
        Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
    {
        let end = self.points().map(|(x, _)| x).fold(1.0, f64::max);
        let area = SVGBackend::with_string(svg, (560, 280)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin(10)
            .margin_right(24)
            .x_label_area_size(40)
            .y_label_area_size(60)
            .build_cartesian_2d(0.0..end, y)?;
        let x_label = |&x: &f64| match self.x {
            Axis::Seconds { .. } | Axis::Named(_) => tick(x),
            Axis::Nines => format!("{}%", (1e4 - 10f64.powf(4.0 - x)).round() / 100.0),
        };
        let (x_name, x_labels) = match self.x {
            Axis::Seconds { .. } => ("seconds", 10),
            Axis::Nines => ("percentile", 5),
            Axis::Named(name) => (name, 10),
        };
        chart
            .configure_mesh()
            .x_desc(x_name)
            .x_labels(x_labels)
            .y_labels(7)
            .x_label_formatter(&x_label)
            .y_label_formatter(&|&y| tick(y))
            .label_style(("sans-serif", 15))
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.1))
            .draw()?;
        if let Axis::Seconds { measured_from } = self.x {
            let corners = [(0.0, bottom), (measured_from.min(end), top)];
            chart.draw_series([Rectangle::new(corners, BLACK.mix(0.06).filled())])?;
        }
        for ((_, points), colour) in self.lines.iter().zip(COLOURS) {
            let points = points.iter().map(|&(x, y)| (x, y.max(bottom)));
            chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
        }
        Ok(area.present()?)
    }

    fn points(&self) -> impl Iterator<Item = (f64, f64)> {
        self.lines.iter().flat_map(|(_, points)| points).copied()
    }
}

fn tick(value: f64) -> String {
    let text = figure(value);
    match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    }
}
