//! Readings as Markdown tables.

use ryarn_bench::report::{Latency, figure};

use crate::results::Section;
use crate::trial::{Climb, Reading};
use Better::{Higher, Lower, Neither};

/// A row: its label, and its value, unless it means nothing under a load.
pub struct Measure(pub &'static str, pub Better, pub fn(&Reading) -> Option<f64>);

#[derive(Clone, Copy)]
pub enum Better {
    Higher,
    Lower,
    Neither,
}

pub const CORES: Measure = Measure("ResourceManager CPU, cores", Lower, |r| Some(r.cores));
pub const TURNOVER_PER_CPU: Measure =
    Measure("Containers granted and completed per CPU-second", Higher, |r| {
        nonzero(r.turnover_per_cpu_s())
    });
pub const CPU_PER_HEARTBEAT: Measure = Measure("All CPU per heartbeat, µs", Lower, |r| {
    nonzero(1e6 * r.cores / r.window.heartbeats_per_s)
});
pub const RESIDENT: Measure = Measure("Resident memory, MB", Lower, |r| Some(r.resident_mb));
pub const GRANT_MEDIAN: Measure =
    Measure("Ask to grant, median, ms", Lower, |r| Some(grant(r)?.median_ms));
pub const GRANT_P99: Measure =
    Measure("Ask to grant, 99th percentile, ms", Lower, |r| Some(grant(r)?.p99_ms));
pub const LONGEST_HEARTBEAT: Measure =
    Measure("Heartbeat, longest, ms", Lower, |r| Some(heartbeat(r)?.max_ms));

#[rustfmt::skip]
const MEASURES: &[Measure] = &[
    CORES,
    Measure("Of that, the JVM's compiler", Neither, |r| nonzero(r.compiler_cores)),
    Measure("Of that, the JVM's collector", Neither, |r| nonzero(r.collector_cores)),
    Measure("Grants a second", Higher, |r| nonzero(r.window.grants_per_s)),
    TURNOVER_PER_CPU,
    CPU_PER_HEARTBEAT,
    RESIDENT,
    GRANT_MEDIAN,
    GRANT_P99,
    Measure("Heartbeat, median, ms", Lower, |r| Some(heartbeat(r)?.median_ms)),
    Measure("Heartbeat, 99th percentile, ms", Lower, |r| Some(heartbeat(r)?.p99_ms)),
    LONGEST_HEARTBEAT,
    Measure("Containers held, mean", Neither, |r| Some(r.window.mean_containers)),
    Measure("Occupancy, %", Neither, |r| Some(100.0 * r.window.occupancy)),
    Measure("Surplus among the grants, %", Neither, |r| nonzero(100.0 * r.window.counts.surplus as f64 / r.window.counts.grants as f64)),
    Measure("Containers taken away", Neither, |r| nonzero(r.window.counts.lost as f64)),
    Measure("Nodes told to register again", Neither, |r| nonzero(r.window.node_resyncs as f64)),
    Measure("Generator CPU, cores", Neither, |r| Some(r.window.generator_cores)),
    Measure("Measured from, s", Neither, |r| Some(r.window.from_s)),
    Measure("Measured for, s", Neither, |r| Some(r.window.seconds)),
];

impl Section {
    /// Stock's reading beside ryarn's.
    pub fn compare(&mut self, readings: [Option<&Reading>; 2]) {
        let rows = MEASURES.iter().map(|measure| {
            let values = measure.values(readings);
            (measure.0, vec![values[0], values[1], measure.1.times(values)])
        });
        self.figures(&["Measure", "Stock", "ryarn", "Times better"], rows);
        self.troubles(["Stock", "ryarn"].into_iter().zip(readings));
    }

    /// Any readings, side by side.
    pub fn columns(&mut self, columns: &[(&str, &Reading)]) {
        let names = columns.iter().map(|(name, _)| *name);
        let head: Vec<_> = ["Measure"].into_iter().chain(names).collect();
        let row = |Measure(label, _, value): &Measure| {
            (*label, columns.iter().map(|(_, reading)| value(reading)).collect())
        };
        self.figures(&head, MEASURES.iter().map(row));
        self.troubles(columns.iter().map(|&(name, reading)| (name, Some(reading))));
    }

    /// The steps of a rising load, and why they ended.
    pub fn climb(&mut self, name: &str, climb: &Climb) {
        let head = [
            &format!("{name}: containers of each AM"),
            "Granted and completed a second",
            "Cores",
            "Per CPU-second",
            "Ask to grant, 99th percentile, ms",
            "Heartbeat, 99th percentile, ms",
            "Resident MB",
            "Generator's cores",
        ];
        let rows = climb.steps.iter().map(|step| {
            let reading = &step.reading;
            let values = vec![
                Some(reading.turnover_per_s()),
                Some(reading.cores),
                nonzero(reading.turnover_per_cpu_s()),
                grant(reading).map(|times| times.p99_ms),
                heartbeat(reading).map(|times| times.p99_ms),
                Some(reading.resident_mb),
                Some(reading.window.generator_cores),
            ];
            let remark = if reading.is_sustained() { "" } else { " (not sustained)" };
            (format!("{}{remark}", step.containers), values)
        });
        self.figures(&head, rows);
        self.say(format!("{name}: {}.", climb.ending()));
    }

    /// A table of labelled rows. Those without any value are left out.
    pub fn figures(
        &mut self,
        head: &[&str],
        rows: impl IntoIterator<Item = (impl AsRef<str>, Vec<Option<f64>>)>,
    ) {
        let mut text = format!("| {} |\n|---|{}", head.join(" | "), "--:|".repeat(head.len() - 1));
        for (label, values) in rows {
            if values.iter().any(Option::is_some) {
                let cells: Vec<_> = values.into_iter().map(cell).collect();
                text += &format!("\n| {} | {} |", label.as_ref(), cells.join(" | "));
            }
        }
        self.say(text);
    }

    fn troubles<'a>(&mut self, readings: impl Iterator<Item = (&'a str, Option<&'a Reading>)>) {
        for (name, reading) in readings {
            if let Some(trouble) = reading.and_then(Reading::trouble) {
                self.say(format!("{name}: {trouble}."));
            }
        }
    }
}

impl Measure {
    pub fn values(&self, readings: [Option<&Reading>; 2]) -> [Option<f64>; 2] {
        readings.map(|reading| reading.and_then(self.2))
    }
}

impl Better {
    /// How many times better the second value is than the first.
    pub fn times(self, [first, second]: [Option<f64>; 2]) -> Option<f64> {
        match self {
            Higher => nonzero(second? / first?),
            Lower => nonzero(first? / second?),
            Neither => None,
        }
    }
}

pub fn cell(value: Option<f64>) -> String {
    value.map(figure).unwrap_or_default()
}

fn grant(reading: &Reading) -> Option<&Latency> {
    reading.window.latency.ask_to_grant.as_ref()
}

fn heartbeat(reading: &Reading) -> Option<&Latency> {
    reading.window.latency.heartbeat.as_ref()
}

/// Also leaves out what came of dividing by zero.
fn nonzero(value: f64) -> Option<f64> {
    value.is_normal().then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::args::Scheduler;

    fn reading(cores: f64, grants_per_s: f64) -> Reading {
        let mut reading = Reading { cores, ..Reading::default() };
        reading.window.grants_per_s = grants_per_s;
        reading.window.completions_per_s = grants_per_s;
        reading
    }

    #[test]
    fn a_ratio_above_one_favours_ryarn() {
        let mut stock = reading(1.5, 3000.0);
        stock.verdict.fell_behind.push("a sign".to_owned());
        let mut section = Section::new("peak", Scheduler::Fair);
        section.compare([Some(&stock), Some(&reading(0.25, 6000.0))]);
        let text = section.to_string();
        for line in [
            "| ResourceManager CPU, cores | 1.50 | 0.250 | 6.00 |",
            " per CPU-second | 2,000 | 24,000 | 12.0 |",
            "Stock: the ResourceManager fell behind: a sign",
        ] {
            assert!(text.contains(line), "{text}");
        }
        assert!(!text.contains("per heartbeat"), "{text}");
    }
}
