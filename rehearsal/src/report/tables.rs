//! A report's tables. Each has a row for each queue, and under each measure a column for each run.

use std::collections::BTreeSet;
use std::fmt;

use ryarn_bench::report::figure;
use ryarn_bench::report::whole;
use ryarn_conf::text::printable;

use super::{Figures, Report, Run, Times};

/// The name of the row for the whole cluster.
const ALL: &str = "In all";
const ABSENT: &str = "-";

type Measure = (&'static str, fn(&Figures) -> Option<String>);

#[rustfmt::skip]
const TABLES: [(&str, &[Measure]); 5] = [
    ("Wait for a container, s", &[
        ("mean", |it| time(&it.container_wait, |times| times.mean_s)),
        ("95%", |it| time(&it.container_wait, |times| times.p95_s)),
        ("longest", |it| time(&it.container_wait, |times| times.max_s)),
        ("left waiting", |it| Some(whole(it.still_waiting))),
    ]),
    ("From submission, s", &[
        ("to start, mean", |it| time(&it.start_wait, |times| times.mean_s)),
        ("to start, 95%", |it| time(&it.start_wait, |times| times.p95_s)),
        ("to finish, mean", |it| time(&it.run_time, |times| times.mean_s)),
        ("to finish, 95%", |it| time(&it.run_time, |times| times.p95_s)),
    ]),
    ("Share of the memory, %", &[
        ("guarantee", |it| it.guarantee.map(percent)),
        ("maximum", |it| it.maximum.map(percent)),
        ("held, mean", |it| Some(percent(it.mean_share))),
        ("held, peak", |it| Some(percent(it.peak_share))),
    ]),
    ("Containers", &[
        ("granted", |it| Some(whole(it.container_wait.as_ref().map_or(0, |times| times.count)))),
        ("waiting, mean", |it| Some(figure(it.mean_waiting))),
        ("preempted", |it| Some(whole(it.preempted_containers))),
        ("GB-hours lost", |it| Some(figure(it.preempted_gb_hours))),
    ]),
    ("Applications", &[
        ("finished", |it| Some(whole(it.applications.finished))),
        ("unfinished", |it| Some(whole(it.applications.unfinished))),
        ("failed", |it| Some(whole(it.applications.failed))),
        ("rejected", |it| Some(whole(it.applications.rejected))),
    ]),
];

pub(super) struct Table<'a> {
    pub title: &'static str,
    pub measures: Vec<&'static str>,
    /// A queue, and its cells by measure and run.
    pub rows: Vec<(&'a str, Vec<Vec<String>>)>,
}

fn time(times: &Option<Times>, of: fn(&Times) -> f64) -> Option<String> {
    times.as_ref().map(|times| figure(of(times)))
}

fn percent(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

impl Run {
    /// Without a path, the whole cluster's.
    pub(super) fn figures(&self, path: Option<&str>) -> Option<&Figures> {
        path.map_or(Some(&self.result.all), |path| self.result.queues.get(path))
    }
}

impl Report {
    /// The queues of any run, each before those below it.
    pub(super) fn paths(&self) -> Vec<&str> {
        let paths = self.runs.iter().flat_map(|run| run.result.queues.keys());
        let mut paths = Vec::from_iter(paths.map(String::as_str).collect::<BTreeSet<_>>());
        paths.sort_by(|a, b| a.split('.').cmp(b.split('.')));
        paths
    }

    pub(super) fn tables(&self) -> [Table<'_>; TABLES.len()] {
        let paths = self.paths();
        TABLES.map(|(title, measures)| {
            let cells = |path| {
                let of_runs = |(_, value): &Measure| {
                    let values = self.runs.iter().map(|run| run.figures(path).and_then(value));
                    values.map(|value| value.unwrap_or_else(|| ABSENT.into())).collect()
                };
                measures.iter().map(of_runs).collect()
            };
            let rows = paths.iter().map(|&path| (path, cells(Some(path))));
            Table {
                title,
                measures: measures.iter().map(|&(name, _)| name).collect(),
                rows: rows.chain([(ALL, cells(None))]).collect(),
            }
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, text) in self.summary() {
            writeln!(f, "{label:<10}{}", printable(&text))?;
        }
        let tables = self.tables();
        let rows = || tables.iter().flat_map(|table| &table.rows);
        let labels = rows().map(|row| row.0).chain(tables.iter().map(|table| table.title));
        let label_width = labels.map(|label| label.chars().count()).fold(0, usize::max).min(60);
        let longest_cell = rows().flat_map(|row| row.1.iter().flatten()).map(String::len);
        let names: Vec<_> = self.runs.iter().map(|run| run.configuration.name.to_owned()).collect();
        let cell_width = longest_cell.fold(15 / names.len(), usize::max);
        let join = |cells: &Vec<String>| {
            Vec::from_iter(cells.iter().map(|cell| format!("{cell:>cell_width$}"))).join(" ")
        };
        let width = join(&names).len();
        let line = |f: &mut fmt::Formatter<'_>, label: &str, columns: Vec<String>| {
            write!(f, "{:<label_width$}", printable(label))?;
            columns.iter().try_for_each(|column| write!(f, "   {column:>width$}"))?;
            writeln!(f)
        };
        for table in &tables {
            writeln!(f)?;
            line(f, table.title, table.measures.iter().map(ToString::to_string).collect())?;
            if names.len() > 1 {
                line(f, "", vec![join(&names); table.measures.len()])?;
            }
            for (label, cells) in &table.rows {
                line(f, label, cells.iter().map(join).collect())?;
            }
        }
        let findings = self.findings();
        if !findings.is_empty() {
            writeln!(f)?;
        }
        findings.iter().try_for_each(|finding| writeln!(f, "{}", printable(finding)))
    }
}
