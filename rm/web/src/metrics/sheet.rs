//! One scrape's text. Each has a recorder of its own, so a series that is gone is not in the next.

use std::collections::BTreeMap;
use std::fmt::Write;

use hadoop_proto::ipc::server::Timings;
use metrics::{Key, Label, Level, Metadata, Recorder};
use metrics_exporter_prometheus::formatting::{write_help_line, write_type_line};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use ryarn_cluster::Waits;

const METADATA: Metadata<'static> = Metadata::new("ryarn", Level::INFO, None);

/// Names and values. A value may be any text.
pub(super) type Labels<'a> = &'a [(&'static str, &'a str)];

pub(super) struct Sheet {
    recorder: PrometheusRecorder,
    /// The text so far, by metric. What the recorder cannot take is written here at once: fractions
    /// in counters, and samples that are in buckets already.
    families: BTreeMap<String, String>,
}

/// Counts in buckets whose bounds double, starting at one unit. The last has no bound.
pub(super) struct Histogram {
    buckets: Vec<u64>,
    units_per_second: f64,
    total_units: f64,
}

impl Sheet {
    pub fn new() -> Self {
        Self { recorder: recorder(), families: BTreeMap::new() }
    }

    pub fn gauge(&self, name: &str, help: &'static str, labels: Labels<'_>, value: f64) {
        self.recorder.describe_gauge(name.to_owned().into(), None, help.into());
        self.recorder.register_gauge(&key(name, labels), &METADATA).set(value);
    }

    pub fn counter(&self, name: &str, help: &'static str, labels: Labels<'_>, value: u64) {
        self.recorder.describe_counter(name.to_owned().into(), None, help.into());
        self.recorder.register_counter(&key(name, labels), &METADATA).absolute(value);
    }

    /// A counter of seconds.
    pub fn seconds(&mut self, name: &str, help: &str, value: f64) {
        let _ = writeln!(self.family(name, help, "counter"), "{name} {value}");
    }

    /// The labels' values must be our own words.
    pub fn histogram(
        &mut self,
        name: &str,
        help: &str,
        labels: Labels<'_>,
        histogram: impl Into<Histogram>,
    ) {
        let Histogram { buckets, units_per_second, total_units } = histogram.into();
        let labels: String = labels.iter().map(|(name, it)| format!("{name}=\"{it}\",")).collect();
        let (text, mut count) = (self.family(name, help, "histogram"), 0);
        for (i, in_bucket) in buckets.iter().enumerate() {
            count += in_bucket;
            let bound = ((1u64 << i) as f64 / units_per_second).to_string();
            let bound = if i + 1 < buckets.len() { &bound } else { "+Inf" };
            let _ = writeln!(text, "{name}_bucket{{{labels}le=\"{bound}\"}} {count}");
        }
        let labels = labels.strip_suffix(',').map(|it| format!("{{{it}}}")).unwrap_or_default();
        let _ = writeln!(text, "{name}_sum{labels} {}", total_units / units_per_second);
        let _ = writeln!(text, "{name}_count{labels} {count}");
    }

    /// Turns what is recorded into text, which takes a tenth of the memory.
    pub fn flush(&mut self) {
        let recorded = std::mem::replace(&mut self.recorder, recorder()).handle().render();
        for family in recorded.split_terminator("\n\n") {
            let (head, samples): (Vec<_>, _) =
                family.split('\n').partition(|it| it.starts_with('#'));
            let name = head.last().and_then(|line| line.split(' ').nth(2)).unwrap_or_default();
            let text = self.families.entry(name.into()).or_insert_with(|| head.join("\n") + "\n");
            text.extend(samples.into_iter().flat_map(|sample| [sample, "\n"]));
        }
    }

    pub fn finish(mut self) -> String {
        self.flush();
        self.families.into_values().collect()
    }

    fn family(&mut self, name: &str, help: &str, kind: &str) -> &mut String {
        self.families.entry(name.into()).or_insert_with(|| {
            let mut text = String::new();
            write_help_line(&mut text, name, None, None, help);
            write_type_line(&mut text, name, None, None, kind);
            text
        })
    }
}

impl From<&Waits> for Histogram {
    fn from(waits: &Waits) -> Self {
        let total_units = waits.total_ms as f64;
        Self { buckets: waits.buckets.into(), units_per_second: 1e3, total_units }
    }
}

impl From<&Timings> for Histogram {
    fn from(timings: &Timings) -> Self {
        let total_units = timings.total().as_micros() as f64;
        Self { buckets: timings.buckets().into(), units_per_second: 1e6, total_units }
    }
}

fn recorder() -> PrometheusRecorder {
    PrometheusBuilder::new().build_recorder()
}

fn key(name: &str, labels: Labels<'_>) -> Key {
    // The exporter takes a backslash for one that escapes already, which would merge two names.
    let label = |&(name, value): &(_, &str)| Label::new(name, value.replace('\\', r"\\"));
    Key::from_parts(name.to_owned(), labels.iter().map(label).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_within_its_label() {
        let sheet = Sheet::new();
        sheet.gauge("g", "", &[("queue", "a\\\"} 1\nb\\\\\n")], 2.0);
        assert!(sheet.finish().contains(r#"g{queue="a\\\"} 1\nb\\\\\n"} 2"#));
    }

    #[test]
    fn a_metrics_series_stay_together_under_one_head() {
        let mut sheet = Sheet::new();
        for queue in ["a", "b"] {
            sheet.gauge("g", "G", &[("queue", queue)], 1.0);
            sheet.counter("c", "C", &[("queue", queue)], 2);
            sheet.flush();
        }
        let expected = "# HELP c C\n# TYPE c counter\nc{queue=\"a\"} 2\nc{queue=\"b\"} 2\n\
                        # HELP g G\n# TYPE g gauge\ng{queue=\"a\"} 1\ng{queue=\"b\"} 1\n";
        assert_eq!(sheet.finish(), expected);
    }

    #[test]
    fn buckets_add_up() {
        let (mut sheet, mut waits) = (Sheet::new(), Waits::default());
        [1, 3, 4, 100_000_000].into_iter().for_each(|ms| waits.record(ms));
        sheet.histogram("h", "", &[("step", "a")], &waits);
        let text = sheet.finish();
        for line in [
            r#"h_bucket{step="a",le="0.002"} 1"#,
            r#"h_bucket{step="a",le="0.004"} 3"#,
            r#"h_bucket{step="a",le="+Inf"} 4"#,
            r#"h_sum{step="a"} 100000.008"#,
            r#"h_count{step="a"} 4"#,
        ] {
            assert!(text.lines().any(|it| it == line), "{line} is not in {text}");
        }
    }
}
