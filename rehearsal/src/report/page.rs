//! A report as one page that needs no other file and runs no script.

use maud::{Markup, html};
use ryarn_bench::report::{Axis, Plot, page};

use super::tables::Table;
use super::words::unit_for;
use super::{Figures, Report, Timeline, Times};

/// The most queues that have plots of their own.
const MOST_PLOTTED: usize = 24;

impl Report {
    /// The page.
    pub fn to_html(&self) -> String {
        let (findings, leaves) = (self.findings(), self.busiest_leaves());
        let body = html! {
            dl { @for (label, text) in self.summary() { dt { (label) } dd { (text) } } }
            @if !findings.is_empty() {
                div.findings { @for finding in findings { p { (finding) } } }
            }
            @if self.runs.len() > 1 { p { "A figure of B is in colour where it differs from A's." } }
            div.tiles { @for table in self.tables() { (self.table(&table)) } }
            h2 { "In all" }
            div.tiles {
                (self.queue_plots(None))
                @if self.runs.iter().any(|run| run.result.all.preempted_containers > 0) {
                    (self.over_time("Containers preempted so far", None, |it| {
                        it.preempted.iter().map(|&count| count as f64).collect()
                    }))
                }
                (self.by_percentile("Wait for a container, s", |it| &it.container_wait))
                (self.by_percentile("From submission to start, s", |it| &it.start_wait))
                (self.by_percentile("From submission to finish, s", |it| &it.run_time))
            }
            @for path in leaves.iter().take(MOST_PLOTTED) {
                h2 { (path) }
                div.tiles { (self.queue_plots(Some(path))) }
            }
            @if leaves.len() > MOST_PLOTTED {
                p { "The " (leaves.len() - MOST_PLOTTED) " least used queues have no plots." }
            }
        };
        page(&format!("ryarn simulate: {}", self.setup.workload), body)
    }

    /// Those that held or wanted anything, the most used first.
    fn busiest_leaves(&self) -> Vec<&str> {
        let paths = self.paths();
        let is_parent = |index: usize| {
            let below = paths.get(index + 1).and_then(|next| next.strip_prefix(paths[index]));
            below.is_some_and(|rest| rest.starts_with('.'))
        };
        let figures = |path| self.runs.iter().filter_map(move |run| run.figures(Some(path)));
        let share = |path| figures(path).map(|it| it.mean_share).sum::<f64>();
        let mut leaves: Vec<_> = (0..paths.len())
            .filter(|&index| !is_parent(index))
            .map(|index| paths[index])
            .filter(|&path| figures(path).any(|it| it.peak_share > 0.0 || it.still_waiting > 0))
            .collect();
        leaves.sort_by(|&a, &b| share(b).total_cmp(&share(a)));
        leaves
    }

    fn table(&self, table: &Table<'_>) -> Markup {
        let runs = self.runs.len();
        html! {
            div.scrolls { table.paired {
                tr {
                    th { (table.title) }
                    @for measure in &table.measures { th.first colspan=(runs) { (measure) } }
                }
                @if runs > 1 {
                    tr {
                        td {}
                        @for _ in &table.measures {
                            @for (index, run) in self.runs.iter().enumerate() {
                                th.first[index == 0] { (run.configuration.name) }
                            }
                        }
                    }
                }
                @for (label, measures) in &table.rows {
                    tr {
                        td { (label) }
                        @for cells in measures {
                            @for (index, cell) in cells.iter().enumerate() {
                                td.first[index == 0].differs[*cell != cells[0]] { (cell) }
                            }
                        }
                    }
                }
            } }
        }
    }

    fn queue_plots(&self, path: Option<&str>) -> Markup {
        html! {
            (self.over_time("Share of the memory, %", path, |it| {
                it.share.iter().map(|share| 100.0 * share).collect()
            }))
            (self.over_time("Containers waited for", path, |it| it.waiting.clone()))
        }
    }

    fn over_time(
        &self,
        title: &'static str,
        path: Option<&str>,
        values: fn(&Timeline) -> Vec<f64>,
    ) -> Markup {
        let longest = self.runs.iter().map(|run| run.result.seconds).fold(0.0, f64::max);
        let (unit, length) = unit_for(longest);
        let lines = self.runs.iter().map(|run| {
            let times = run.result.timeline_s.iter().map(|seconds| seconds / length);
            let values = run.figures(path).map(|it| values(&it.timeline)).unwrap_or_default();
            (run.configuration.name, times.zip(values).collect())
        });
        Plot { title, lines: lines.collect(), x: Axis::Named(unit), logarithmic: false }.to_figure()
    }

    fn by_percentile(&self, title: &'static str, times: fn(&Figures) -> &Option<Times>) -> Markup {
        let lines = self.runs.iter().map(|run| {
            let points = times(&run.result.all).iter().flat_map(|times| &times.curve);
            (run.configuration.name, points.map(|&(p, s)| (Axis::nines(p), s)).collect())
        });
        Plot { title, lines: lines.collect(), x: Axis::Nines, logarithmic: false }.to_figure()
    }
}
