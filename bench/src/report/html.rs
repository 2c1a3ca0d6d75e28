//! A report as one page that needs no other file and runs no script.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::plot::{Axis, COLOURS, Plot};
use super::table::Table;
use super::{Latency, Report, Sample};

const STYLE: &str = "
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 1160px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0 1.5em }
dt { color: #555 } dd { margin: 0 }
.findings { border-left: 4px solid #0072b2; padding-left: 1em }
.tiles { display: flex; flex-wrap: wrap; align-items: start; gap: 1.5em 2.5em; margin: 2em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: pre }
th, td { padding: .15em .6em; text-align: right; border-bottom: 1px solid #ddd }
tr > :first-child { text-align: left; padding-left: 0 }
.scrolls { max-width: 100%; overflow-x: auto }
.paired .first { border-left: 1px solid #ddd } .paired [colspan] { text-align: center }
.paired .differs { color: #b04a00; font-weight: 600 }
h2 { font-size: 1.2em; margin-bottom: -1em }
figure { margin: 0; width: 560px; max-width: 100% } svg { width: 100%; height: auto }
figcaption span { margin-left: 1em; white-space: nowrap }
";

impl Report {
    /// The page.
    pub fn to_html(&self) -> String {
        let title = format!("ryarn load: {}", self.setup.workload);
        let body = html! {
            dl { @for (label, text) in self.summary() { dt { (label) } dd { (text) } } }
            div.findings { @for finding in self.findings() { p { (finding) } } }
            div.tiles { @for rows in self.tables() { (table(&rows)) } }
            div.tiles { @for plot in self.plots() { (plot.to_figure()) } }
            @if self.window.from_s >= 0.5 { p { "The shaded time is the warm-up." } }
        };
        page(&title, body)
    }

    fn plots(&self) -> [Plot; 4] {
        let line = |value: fn(&Sample) -> Option<f64>| {
            let point = |sample: &Sample| Some((sample.time_s, value(sample)?));
            self.timeline.iter().filter_map(point).collect()
        };
        let curve = |latency: &Option<Latency>| {
            let points = latency.iter().flat_map(|times| &times.curve);
            let in_nines = |&(p, ms): &(f64, f64)| (Axis::nines(p), ms);
            points.map(in_nines).collect()
        };
        let seconds = Axis::Seconds { measured_from: self.window.from_s };
        let latency = &self.window.latency;
        [
            Plot {
                title: "Each second",
                lines: vec![
                    ("grants", line(|s| Some(s.grants_per_s))),
                    ("completions", line(|s| Some(s.completions_per_s))),
                    ("heartbeats", line(|s| Some(s.heartbeats_per_s))),
                ],
                x: seconds,
                logarithmic: false,
            },
            Plot {
                title: "Containers",
                lines: vec![
                    ("held", line(|s| Some(s.containers as f64))),
                    ("asked for", line(|s| Some(s.asked_for as f64))),
                ],
                x: seconds,
                logarithmic: false,
            },
            Plot {
                title: "99th percentile, ms",
                lines: vec![
                    ("ask to grant", line(|s| s.ask_to_grant_p99_ms)),
                    ("allocate", line(|s| s.allocate_p99_ms)),
                    ("heartbeat", line(|s| s.heartbeat_p99_ms)),
                ],
                x: seconds,
                logarithmic: true,
            },
            Plot {
                title: "Latency, ms",
                lines: vec![
                    ("ask to grant", curve(&latency.ask_to_grant)),
                    ("allocate", curve(&latency.allocate)),
                    ("heartbeat", curve(&latency.heartbeat)),
                ],
                x: Axis::Nines,
                logarithmic: true,
            },
        ]
    }
}

/// A page in the same style, for other results. The first row of `rows` is the heading.
pub fn plain_page(title: &str, text: &str, rows: &Table, plots: &[Plot]) -> String {
    let body = html! {
        p { (text) }
        div.tiles { (table(rows)) }
        div.tiles { @for plot in plots { (plot.to_figure()) } }
    };
    page(title, body)
}

/// A whole page around `body`.
pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { h1 { (title) } (body) }
        }
    };
    page.into_string()
}

fn table(rows: &Table) -> Markup {
    html! {
        table {
            tr { @for cell in &rows[0] { th { (cell) } } }
            @for row in &rows[1..] { tr { @for cell in row { td { (cell) } } } }
        }
    }
}

impl Plot {
    /// With its title and its legend, for a [`page`]. Empty if there is nothing to draw.
    pub fn to_figure(&self) -> Markup {
        html! {
            @if let Some(svg) = self.to_svg() {
                figure {
                    figcaption {
                        b { (self.title) }
                        @for ((name, _), c) in self.lines.iter().zip(COLOURS) {
                            span style=(format!("color: rgb({}, {}, {})", c.0, c.1, c.2)) { "━ " (name) }
                        }
                    }
                    (PreEscaped(svg))
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_empty_plots_are_left_out() {
        let mut report = Report::default();
        report.setup.workload = "</title><script>".to_owned();
        report.failures.push("<img src=x>".to_owned());
        let page = report.to_html();
        assert!(page.contains("&lt;img src=x&gt;"));
        assert!(!page.contains("<script") && !page.contains("<svg"));

        report.timeline.push(Sample { allocate_p99_ms: Some(0.0), ..Sample::default() });
        assert_eq!(report.to_html().matches("<svg").count(), 3);
    }
}
