//! The figures of both sides and their ratios, as Markdown and as JSON.

use anyhow::Result;
use procfs::{CpuInfo, Current, Meminfo};
use ryarn_bench::report::{Latencies, Window, figure};
use serde_json::{Value, json};

use crate::case::Comparison;
use crate::side::Side;
use crate::{Args, files};
use Better::{Higher, Lower, Neither};

/// A row: its key in JSON, its label, and its value, unless it means nothing under a load.
struct Measure(&'static str, &'static str, Better, fn(&Side) -> Option<f64>);

enum Better {
    Higher,
    Lower,
    Neither,
}

#[rustfmt::skip]
const MEASURES: &[Measure] = &[
    Measure("cores", "ResourceManager CPU, cores", Lower, |s| Some(s.cores)),
    Measure("grants_per_s", "Grants a second", Higher, |s| nonzero(window(s).grants_per_s)),
    Measure("completions_per_s", "Completions a second", Higher, |s| nonzero(window(s).completions_per_s)),
    Measure("grants_per_cpu_s", "Grants per CPU-second", Higher, |s| nonzero(window(s).grants_per_s / s.cores)),
    Measure("completions_per_cpu_s", "Completions per CPU-second", Higher, |s| nonzero(window(s).completions_per_s / s.cores)),
    Measure("cpu_us_per_heartbeat", "All CPU per heartbeat, µs", Lower, |s| nonzero(1e6 * s.cores / window(s).heartbeats_per_s)),
    Measure("resident_mb", "Resident memory, MB", Lower, |s| Some(s.resident_mb)),
    Measure("ask_to_grant_median_ms", "Ask to grant, median, ms", Lower, |s| Some(latency(s).ask_to_grant.as_ref()?.median_ms)),
    Measure("ask_to_grant_p99_ms", "Ask to grant, 99th percentile, ms", Lower, |s| Some(latency(s).ask_to_grant.as_ref()?.p99_ms)),
    Measure("heartbeat_median_ms", "Heartbeat, median, ms", Lower, |s| Some(latency(s).heartbeat.as_ref()?.median_ms)),
    Measure("heartbeat_p99_ms", "Heartbeat, 99th percentile, ms", Lower, |s| Some(latency(s).heartbeat.as_ref()?.p99_ms)),
    Measure("heartbeat_max_ms", "Heartbeat, longest, ms", Lower, |s| Some(latency(s).heartbeat.as_ref()?.max_ms)),
    Measure("start_ms", "Start to first accepted registration, ms", Lower, |s| Some(s.start_ms)),
    Measure("containers", "Containers held, mean", Neither, |s| Some(window(s).mean_containers)),
    Measure("occupancy_percent", "Occupancy, %", Neither, |s| Some(100.0 * window(s).occupancy)),
    Measure("surplus_percent", "Surplus among the grants, %", Neither, |s| nonzero(100.0 * window(s).counts.surplus as f64 / window(s).counts.grants as f64)),
    Measure("node_resyncs", "Nodes told to register again", Neither, |s| nonzero(window(s).node_resyncs as f64)),
    Measure("generator_cores", "Generator CPU, cores", Neither, |s| Some(window(s).generator_cores)),
];

pub fn markdown(comparison: &Comparison) -> String {
    let mut text = format!("{}\n\n", heading(comparison));
    text += "| Measure | Stock | ryarn | Times better |\n|---|--:|--:|--:|\n";
    for measure in MEASURES {
        let values = measure.values(comparison);
        if values.iter().any(Option::is_some) {
            let cells = values.map(|value| value.map(figure).unwrap_or_default());
            text += &format!("| {} | {} |\n", measure.1, cells.join(" | "));
        }
    }
    let sides = [("stock", &comparison.stock), ("ryarn", &comparison.ryarn)];
    let mut remarks = comparison.problems.clone();
    for (row, label) in ["Fell behind", "Generator was the bottleneck"].iter().enumerate() {
        let cells = sides.map(|(name, side)| {
            let Some(side) = side else { return "" };
            let verdict = &side.report.verdict;
            let signs = [&verdict.fell_behind, &verdict.generator_was_bottleneck][row];
            if signs.is_empty() {
                return "no";
            }
            remarks.push(format!("{name}: {}: {}", label.to_lowercase(), signs.join("; ")));
            "**yes**"
        });
        text += &format!("| {label} | {} | |\n", cells.join(" | "));
    }
    for (name, side) in sides {
        let notes = side.iter().flat_map(|side| &side.report.notes);
        remarks.extend(notes.map(|note| format!("{name}: {note}")));
    }
    text.extend(remarks.iter().map(|remark| format!("\n- {remark}")));
    text + if remarks.is_empty() { "" } else { "\n" }
}

pub fn json(comparison: &Comparison) -> Value {
    let row = |measure: &Measure| {
        let [stock, ryarn, times_better] = measure.values(comparison);
        let values = json!({ "stock": stock, "ryarn": ryarn, "times_better": times_better });
        (measure.0.to_owned(), values)
    };
    json!({
        "load": comparison.case.workload.name,
        "stock_heap_mb": comparison.case.stock_heap_mb,
        "measures": Value::Object(MEASURES.iter().map(row).collect()),
        "problems": comparison.problems,
        "stock": comparison.stock,
        "ryarn": comparison.ryarn,
    })
}

pub fn hardware() -> Result<String> {
    let cpus = CpuInfo::current()?;
    Ok(format!(
        "{} cores ({}) and {:.0} GB, under Linux {}, shared by the ResourceManager and the generator.",
        std::thread::available_parallelism()?,
        cpus.model_name(0).unwrap_or(std::env::consts::ARCH),
        Meminfo::current()?.mem_total as f64 / f64::from(1 << 30),
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
    ))
}

pub fn method(args: &Args) -> String {
    let settings = files::settings(args).into_iter();
    let settings: Vec<_> = settings.map(|(k, v)| format!("`{k}={v}`")).collect();
    let caveat = match cfg!(debug_assertions) {
        true => " The generator is a debug build: do not quote these figures.",
        false => "",
    };
    format!(
        "Hadoop {} and ryarn run in turn on loopback, each in a new process, on the same files: \
         the {:?} Scheduler, {} leaf queues on two levels, and {}. Stock logs at WARN and ryarn \
         at {}. Stock warms up until its JVM has compiled it; ryarn needs only the time to fill \
         the cluster. CPU and memory come from /proc, over the measured time and at its end. \
         Latencies count from when a call was due, and include up to a millisecond of timer \
         rounding.{caveat}",
        ryarn_rig::REFERENCE_VERSION,
        args.scheduler,
        args.leaf_queues,
        settings.join(", "),
        args.ryarn_log.to_uppercase(),
    )
}

fn heading(comparison: &Comparison) -> String {
    let (case, workload) = (&comparison.case, &comparison.case.workload);
    let weights = workload.groups.iter();
    let weight: u64 = weights.map(|g| u64::from(g.count) * g.job.weight()).sum();
    let measured = workload.duration.map(|time| format!("for {time:?}"));
    format!(
        "### {}\n\n{} nodes of {} MB; {} applications that call every {:?}, with {weight} \
         containers or tasks. Measured {}, after a warm-up of {:?} (stock, on a heap of {} MB) \
         and {:?} (ryarn).",
        workload.name,
        workload.nodes,
        workload.node_size.memory_mb,
        workload.applications(),
        workload.poll,
        measured.as_deref().unwrap_or("to the end"),
        case.stock_warm_up,
        case.stock_heap_mb,
        workload.warm_up,
    )
}

impl Measure {
    /// That of stock, that of ryarn, and how many times better ryarn's is.
    fn values(&self, comparison: &Comparison) -> [Option<f64>; 3] {
        let value = |side: &Option<Side>| side.as_ref().and_then(self.3);
        let (stock, ryarn) = (value(&comparison.stock), value(&comparison.ryarn));
        let ratio = stock.zip(ryarn).and_then(|(stock, ryarn)| match self.2 {
            Higher => nonzero(ryarn / stock),
            Lower => nonzero(stock / ryarn),
            Neither => None,
        });
        [stock, ryarn, ratio]
    }
}

fn window(side: &Side) -> &Window {
    &side.report.window
}

fn latency(side: &Side) -> &Latencies {
    &side.report.window.latency
}

/// Also leaves out what came of dividing by zero.
fn nonzero(value: f64) -> Option<f64> {
    value.is_normal().then_some(value)
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use ryarn_bench::report::Report;

    use super::*;
    use crate::case::Case;

    fn side(cores: f64, grants_per_s: f64) -> Side {
        let mut report = Report::default();
        report.window.grants_per_s = grants_per_s;
        Side { start_ms: 1.0, cores, resident_mb: 1.0, log_lines: 0, report }
    }

    #[test]
    fn a_ratio_above_one_favours_ryarn() {
        let mut stock = side(1.5, 3000.0);
        stock.report.verdict.fell_behind.push("a sign".to_owned());
        let comparison = Comparison {
            case: Case::new("peak".as_ref(), &Args::parse_from(["compare"])).unwrap(),
            stock: Some(stock),
            ryarn: Some(side(0.25, 6000.0)),
            problems: Vec::new(),
        };
        let text = markdown(&comparison);
        for line in [
            "| ResourceManager CPU, cores | 1.50 | 0.250 | 6.00 |",
            "| Grants per CPU-second | 2,000 | 24,000 | 12.0 |",
            "| Fell behind | **yes** | no | |",
            "- stock: fell behind: a sign",
        ] {
            assert!(text.contains(line), "{text}");
        }
        assert!(!text.contains("per heartbeat"), "{text}");
        assert_eq!(json(&comparison)["measures"]["cores"]["times_better"], 6.0);
    }
}
