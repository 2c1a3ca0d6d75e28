//! A chart of what was used and wanted over time, as inline SVG.

use std::fmt::Write;

use maud::{Markup, html};

use super::text;
use super::widgets::swatch;

/// The plot's own units. It is stretched to fit its card.
const WIDTH: f64 = 600.0;
const HEIGHT: f64 = 200.0;
/// How many strips tell their figures to the pointer.
const PROBES: usize = 40;

pub struct Chart<'a> {
    pub title: &'a str,
    /// What `used`, `wanted` and `limit` are called.
    pub names: (&'a str, &'a str, Option<&'a str>),
    pub format: fn(i64) -> String,
    /// Unbroken stretches of time, oldest first.
    pub runs: Vec<Vec<Point>>,
    pub from_ms: u64,
    pub to_ms: u64,
}

#[derive(Clone, Copy)]
pub struct Point {
    pub at_ms: u64,
    pub used: f64,
    /// Beyond what is used.
    pub wanted: f64,
    pub limit: f64,
}

impl Chart<'_> {
    pub fn render(&self) -> Markup {
        let (top, (used, wanted, limit)) = (self.top(), self.names);
        let latest = self.points().last().map(|point| self.figures(point)).unwrap_or_default();
        html! {
            section.card {
                div.heading {
                    h2 { (self.title) }
                    ul.legend {
                        (swatch("used", used))
                        (swatch("wanted", wanted))
                        @if let Some(limit) = limit { li { svg { path.limit d="M0 6H12" {} } (limit) } }
                    }
                }
                div.chart {
                    div.scale-y { @for part in [1.0, 0.5, 0.0] { span { ((self.format)((top * part) as i64)) } } }
                    svg viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                        aria-label={ (self.title) " over time. " (latest) } {
                        @for y in [0.0, HEIGHT / 2.0, HEIGHT] { path.grid d={ "M0 " (y) "H" (WIDTH) } {} }
                        @for run in &self.runs { (self.plot(run, top)) }
                        (self.probes())
                    }
                    div.scale-x {
                        @for at_ms in [self.from_ms, self.from_ms.midpoint(self.to_ms), self.to_ms] {
                            span { (self.time(at_ms)) }
                        }
                    }
                }
            }
        }
    }

    /// The top of the scale. Demand far beyond the limit is cut off, or it would flatten the rest.
    fn top(&self) -> f64 {
        let most = |of: fn(&Point) -> f64| self.points().map(of).fold(0.0, f64::max);
        let (limit, demand) = (most(|it| it.limit), most(|it| it.used + it.wanted));
        if limit > 0.0 {
            return limit * ((demand / limit * 4.0).ceil() / 4.0).clamp(1.0, 2.0);
        }
        let step = 2.0 * 10f64.powf((demand / 4.0).max(1.0).log10().floor());
        (demand / step).ceil().max(1.0) * step
    }

    fn plot(&self, run: &[Point], top: f64) -> Markup {
        let trace = |points: &mut dyn Iterator<Item = &Point>, of: fn(&Point) -> f64| {
            points.fold(String::new(), |mut trace, point| {
                let y = HEIGHT * (1.0 - (of(point) / top).clamp(0.0, 1.0));
                let _ = write!(trace, "{:.0},{y:.0} ", self.x(point.at_ms));
                trace
            })
        };
        let used = trace(&mut run.iter(), |it| it.used);
        let demand = trace(&mut run.iter(), |it| it.used + it.wanted);
        let floor = trace(&mut run.last().into_iter().chain(run.first()), |_| 0.0);
        html! {
            polygon.area.wanted points={ (demand) (trace(&mut run.iter().rev(), |it| it.used)) } {}
            polygon.area.used points={ (used) (floor) } {}
            @if self.names.2.is_some() { polyline.limit points=(trace(&mut run.iter(), |it| it.limit)) {} }
            polyline.edge.wanted points=(demand) {}
            polyline.edge.used points=(used) {}
        }
    }

    fn probes(&self) -> Markup {
        let width = WIDTH / PROBES as f64;
        let mut strips = [None; PROBES];
        for point in self.points() {
            strips[((self.x(point.at_ms) / width) as usize).min(PROBES - 1)] = Some(point);
        }
        html! {
            @for (strip, point) in strips.into_iter().enumerate() {
                @if let Some(point) = point {
                    rect.probe x=(strip as f64 * width) width=(width) height=(HEIGHT) {
                        title { (self.time(point.at_ms)) "\n" (self.figures(point)) }
                    }
                }
            }
        }
    }

    fn figures(&self, point: &Point) -> String {
        let (used, wanted, limit) = self.names;
        let figure =
            |name, amount: f64| format!("{name}: {}", (self.format)(amount.round() as i64));
        let limit =
            limit.map(|name| format!(", {}", figure(name, point.limit))).unwrap_or_default();
        format!("{}, {}{limit}", figure(used, point.used), figure(wanted, point.wanted))
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.runs.iter().flatten()
    }

    fn x(&self, at_ms: u64) -> f64 {
        WIDTH * at_ms.saturating_sub(self.from_ms) as f64
            / (self.to_ms - self.from_ms).max(1) as f64
    }

    fn time(&self, at_ms: u64) -> String {
        let format = match (self.to_ms - self.from_ms) / 60_000 {
            0..=15 => "%H:%M:%S",
            16..720 => "%H:%M",
            _ => "%a %H:%M",
        };
        text::clock(at_ms, format)
    }
}
