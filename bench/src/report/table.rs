//! A report as rows of text, for the terminal and for the page.

use std::fmt;

use ryarn_conf::text::printable;

use super::{Latency, Report};

/// Rows of cells. The first row is the heading, and the first cell of each its label.
pub(super) type Table = Vec<Vec<String>>;

/// A number with three significant digits or as a whole one, with commas between thousands.
pub fn figure(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if size < 0.9995 => format!("{value:.3}"),
        size if size < 9.995 => format!("{value:.2}"),
        size if size < 99.95 => format!("{value:.1}"),
        size if value < 0.0 => format!("-{}", figure(size)),
        _ => whole(value.round() as u64),
    }
}

/// A count, with commas between thousands.
pub fn whole(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

impl Report {
    /// What was run, as labels and texts.
    pub(super) fn summary(&self) -> [(&'static str, String); 5] {
        let (setup, totals, window) = (&self.setup, &self.totals, &self.window);
        let nodes =
            format!("{} (racks: {}, connections: {})", setup.nodes, setup.racks, setup.connections);
        let applications = format!(
            "{} submitted, {} finished, {} failed (queues: {})",
            totals.applications_submitted,
            totals.applications_finished,
            totals.applications_failed,
            setup.queues
        );
        let measured = format!(
            "{:.1} s, from second {:.0}; {:.0} containers held on average, {:.0}% of the memory",
            window.seconds,
            window.from_s,
            window.mean_containers,
            100.0 * window.occupancy
        );
        let generator = format!("{:.2} cores (threads: {})", window.generator_cores, setup.threads);
        [
            ("Load", format!("{} on {}", setup.workload, setup.target)),
            ("Nodes", nodes),
            ("Applications", applications),
            ("Measured", measured),
            ("Generator", generator),
        ]
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = Table> {
        let tables = [self.throughput(), self.latencies(), self.locality()];
        tables.into_iter().filter(|table| table.len() > 1)
    }

    /// The verdict, the notes and the problems, as sentences.
    pub(super) fn findings(&self) -> Vec<String> {
        let generator = self.verdict.generator_was_bottleneck.join("; ");
        let behind = self.verdict.fell_behind.join("; ");
        let mut verdict = Vec::new();
        if !generator.is_empty() {
            verdict.push(format!(
                "The generator was the bottleneck, so the figures may understate the \
                 ResourceManager: {generator}."
            ));
        }
        if !behind.is_empty() {
            verdict.push(format!("The ResourceManager fell behind: {behind}."));
        }
        if verdict.is_empty() && self.problems().is_empty() {
            verdict.push("The ResourceManager kept up, and so did the generator.".to_owned());
        }
        let notes = self.notes.iter().map(|note| format!("Note: {note}."));
        let problems = self.problems().into_iter();
        let problems = problems.map(|problem| format!("Problem: {problem}."));
        verdict.into_iter().chain(notes).chain(problems).collect()
    }

    fn throughput(&self) -> Table {
        let (window, counts) = (&self.window, &self.window.counts);
        let rows = [
            ("Containers granted", counts.grants),
            ("  of which surplus", counts.surplus),
            ("Containers completed", counts.completions),
            ("Containers lost", counts.lost),
            ("Heartbeats", window.heartbeats),
            ("Allocate calls", counts.allocates),
        ];
        let rows = rows.map(|(label, count)| {
            let rate = count as f64 / window.seconds.max(f64::MIN_POSITIVE);
            vec![label.to_owned(), whole(count), figure(rate)]
        });
        table(&["Throughput", "count", "a second"], rows)
    }

    fn latencies(&self) -> Table {
        let latency = &self.window.latency;
        let row = |(label, times): (&str, &Option<Latency>)| {
            let t = times.as_ref()?;
            let times = [t.median_ms, t.p90_ms, t.p99_ms, t.p999_ms, t.max_ms].map(figure);
            Some([label.to_owned()].into_iter().chain(times).collect())
        };
        let rows = [
            ("Heartbeat", &latency.heartbeat),
            ("Allocate", &latency.allocate),
            ("Submit to registration", &latency.submit_to_register),
            ("Ask to grant", &latency.ask_to_grant),
            ("End until the AM hears", &latency.end_to_news),
            ("Generator's lateness", &latency.send_lateness),
        ];
        let heading = ["Latency in ms", "median", "90%", "99%", "99.9%", "most"];
        table(&heading, rows.into_iter().filter_map(row))
    }

    fn locality(&self) -> Table {
        let kinds = [("MapReduce", self.mapreduce_locality), ("Spark", self.spark_locality)];
        let rows = kinds.iter().filter(|(_, tasks)| tasks.total() > 0);
        let rows = rows.map(|(label, t)| {
            let near = [t.process_local, t.node_local, t.rack_local];
            let counts = near.into_iter().chain([t.any, t.no_preference]).map(whole);
            [label.to_string()].into_iter().chain(counts).collect()
        });
        let heading = ["Tasks", "process", "node", "rack", "any", "no wish"];
        table(&heading, rows)
    }
}

fn table(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Table {
    let heading = heading.iter().map(ToString::to_string).collect();
    [heading].into_iter().chain(rows).collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (label, text) in self.summary() {
            writeln!(f, "{label:<14}{}", printable(&text))?;
        }
        for table in self.tables() {
            writeln!(f)?;
            for row in table {
                write!(f, "{:<23}", row[0])?;
                row[1..].iter().try_for_each(|cell| write!(f, " {cell:>9}"))?;
                writeln!(f)?;
            }
        }
        writeln!(f)?;
        let findings = self.findings();
        (findings.iter()).try_for_each(|line| writeln!(f, "{}", printable(line)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn figures_keep_three_digits() {
        let values = [0.0, 0.0456, 0.9999, 1.234, 12.34, 99.99, 12_345.6, -1234.0];
        let texts = ["0", "0.046", "1.00", "1.23", "12.3", "100", "12,346", "-1,234"];
        assert_eq!(values.map(super::figure), texts);
    }
}
