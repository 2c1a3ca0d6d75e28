//! One load, and its run on both sides.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use ryarn_bench::am::Job;
use ryarn_bench::workload::Workload;
use ryarn_rig::{Implementation, Sandbox, Setup, quick_jvm_flags};

use crate::side::Side;
use crate::{Args, Which, files};

/// After 45 s the stock ResourceManager still costs nearly twice what it does when compiled.
const STOCK_WARM_UP: Duration = Duration::from_secs(100);

pub struct Case {
    /// With ryarn's warm-up.
    pub workload: Workload,
    pub stock_heap_mb: u32,
    pub stock_warm_up: Duration,
}

pub struct Comparison {
    pub case: Case,
    /// `None` if it was left out, or did not get through the load.
    pub stock: Option<Side>,
    pub ryarn: Option<Side>,
    pub problems: Vec<String>,
}

impl Case {
    pub fn new(load: &Path, args: &Args) -> Result<Self> {
        let mut workload = Workload::read(Some(load), &args.flags)?;
        scale(&mut workload, args.scale)?;
        for group in &mut workload.groups {
            if group.queues.is_empty() {
                group.queues = files::leaves(args.leaf_queues);
            }
        }
        // Jobs that end by themselves would be over before a long warm-up is.
        let usual_warm_up = match workload.groups.iter().all(|group| group.job.ends()) {
            true => workload.warm_up,
            false => workload.warm_up.max(STOCK_WARM_UP),
        };
        let usual_heap_mb = match workload.name.as_str() {
            "peak" => 4096,
            "large" => 2048,
            _ => 1024,
        };
        Ok(Self {
            workload,
            stock_heap_mb: args.stock_heap_mb.unwrap_or(usual_heap_mb),
            stock_warm_up: args.stock_warm_up.map_or(usual_warm_up, |time| time.0),
        })
    }

    pub fn run(self, args: &Args, ryarn: Option<&Path>) -> Comparison {
        let setup = self.setup(args);
        let mut problems = Vec::new();
        let mut run = |name: &str, implementation, warm_up| {
            eprintln!("{} on {name}", self.workload.name);
            let setup = Setup { name: name.to_owned(), implementation, ..setup.clone() };
            let workload = Workload { warm_up, ..self.workload.clone() };
            let side = Side::run(&setup, &workload, args.threads.into());
            side.map_err(|error| problems.push(format!("{name}: {error:#}"))).ok()
        };
        let stock = (args.only != Some(Which::Ryarn)).then_some(Implementation::Stock);
        let stock = stock.and_then(|it| run("stock", it, self.stock_warm_up));
        let ryarn = ryarn.map(|binary| Implementation::Ryarn(binary.to_owned()));
        let ryarn = ryarn.and_then(|it| run("ryarn", it, self.workload.warm_up));
        Comparison { case: self, stock, ryarn, problems }
    }

    /// One setup serves both sides, so that their files are the same to the byte.
    fn setup(&self, args: &Args) -> Setup {
        let sandbox = Sandbox::exclusive("compare");
        let mut setup = Setup::new(&sandbox, Implementation::Stock);
        files::write(&mut setup.conf, args);
        // The rig's properties keep the JVM in the sandbox; its -XX flags would slow it down.
        setup.stock_jvm_flags = quick_jvm_flags(&sandbox);
        setup.stock_jvm_flags.retain(|flag| flag.starts_with("-D"));
        let heap = format!("-Xmx{}m", self.stock_heap_mb);
        setup.stock_jvm_flags.push(heap);
        setup.env.push(("RYARN_LOG".into(), args.ryarn_log.clone()));
        setup
    }
}

/// Nodes grow with the containers, so that the occupancy stays.
fn scale(workload: &mut Workload, factor: f64) -> Result<()> {
    ensure!((0.01..=100.0).contains(&factor), "--scale must be from 0.01 to 100");
    let grow = |count: &mut u32| {
        *count = (f64::from(*count) * factor).clamp(1.0, 1e9).round() as u32;
    };
    grow(&mut workload.node_size.memory_mb);
    grow(&mut workload.node_size.vcores);
    for group in &mut workload.groups {
        if let Job::Churn(job) = Arc::make_mut(&mut group.job) {
            grow(&mut job.containers);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    fn case(line: &str) -> (u64, u32, u32, u64, u64) {
        let args = Args::parse_from(line.split(' '));
        let case = Case::new(&args.loads[0], &args).unwrap();
        (
            case.workload.groups[0].job.weight(),
            case.workload.node_size.memory_mb >> 10,
            case.stock_heap_mb,
            case.stock_warm_up.as_secs(),
            case.workload.warm_up.as_secs(),
        )
    }

    #[test]
    fn each_load_has_its_heap_and_warm_up_unless_flags_say_otherwise() {
        assert_eq!(case("compare steady"), (40, 64, 1024, 100, 20));
        assert_eq!(case("compare peak --scale 2.5"), (300, 160, 4096, 100, 20));
        let line = "compare large --stock-heap-mb 768 --stock-warm-up 9s --warm-up 3s";
        assert_eq!(case(line), (200, 64, 768, 9, 3));
    }
}
