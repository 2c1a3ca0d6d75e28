//! What every case starts from: its loads, its files and its times.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow};
use ryarn_bench::command::runtime;
use ryarn_bench::load::Options;
use ryarn_bench::workload::Workload;
use ryarn_rig::{Implementation, Sandbox, Setup, quick_jvm_flags};

use crate::args::{Args, Scheduler, Side};
use crate::files::{self, Files};
use crate::results::Section;

/// Long enough for a JVM that is short of memory to be measured rather than given up.
const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// So much that the collector is no burden.
const AMPLE_HEAP_MB: u32 = 4096;

#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub args: &'a Args,
    pub scheduler: Scheduler,
    pub ryarn: &'a Path,
}

impl Bench<'_> {
    /// Runs `work` for each side that is not left out. A failure is noted in `section`.
    pub fn both<T>(
        &self,
        section: &mut Section,
        work: impl Fn(Side) -> Result<T>,
    ) -> [Option<T>; 2] {
        Side::BOTH.map(|side| {
            if !self.runs(side) {
                return None;
            }
            eprintln!("{}: {side}", section.title);
            let outcome = surviving_panics(|| work(side));
            outcome.map_err(|error| section.problems.push(format!("{side}: {error:#}"))).ok()
        })
    }

    pub fn runs(&self, side: Side) -> bool {
        self.args.only.is_none_or(|only| only == side)
    }

    /// A preset or a file, with the flags applied, spread over the leaf queues.
    pub fn workload(&self, name: &str) -> Result<Workload> {
        let mut workload = Workload::read(Some(name.as_ref()), &self.args.flags)?;
        for group in workload.groups.iter_mut().filter(|group| group.queues.is_empty()) {
            group.queues = files::leaves(self.args.leaf_queues);
        }
        Ok(workload)
    }

    pub fn files(&self) -> Files<'_> {
        let (args, scheduler) = (self.args, self.scheduler);
        Files { args, scheduler, leaves: args.leaf_queues, preemption: false }
    }

    /// One side on `files`, in a sandbox of its own.
    pub fn setup(&self, side: Side, files: Files) -> Setup {
        let sandbox = match side {
            Side::Stock => Sandbox::exclusive("compare"),
            Side::Ryarn => Sandbox::new("compare"),
        };
        self.setup_in(&sandbox, side, files)
    }

    pub fn setup_in(&self, sandbox: &Sandbox, side: Side, files: Files) -> Setup {
        let mut setup = Setup::new(sandbox, self.implementation(side));
        files.write(&mut setup.conf);
        setup.stock_jvm_flags = self.jvm_flags(sandbox, self.heap_mb());
        setup.env.push(("RYARN_LOG".into(), self.args.ryarn_log.clone()));
        setup
    }

    pub fn implementation(&self, side: Side) -> Implementation {
        match side {
            Side::Stock => Implementation::Stock,
            Side::Ryarn => Implementation::Ryarn(self.ryarn.to_owned()),
        }
    }

    pub fn heap_mb(&self) -> u32 {
        self.args.stock_heap_mb.last().copied().unwrap_or(AMPLE_HEAP_MB)
    }

    pub fn jvm_flags(&self, sandbox: &Sandbox, heap_mb: u32) -> Vec<String> {
        // The rig's properties keep the JVM in the sandbox; its -XX flags would slow it down.
        let mut flags = quick_jvm_flags(sandbox);
        flags.retain(|flag| flag.starts_with("-D"));
        flags.push(format!("-XX:+Use{}GC", self.args.stock_collector));
        flags.extend([format!("-Xms{heap_mb}m"), format!("-Xmx{heap_mb}m")]);
        flags
    }

    pub fn options(&self) -> Options {
        Options {
            allow_existing_nodes: false,
            patience: PATIENCE,
            threads: self.args.threads.into(),
            retry_interval: RETRY_INTERVAL,
            audit: false,
            reboots: None,
        }
    }

    /// Runs the generator. Its nodes and AMs end when `work` does.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        runtime(self.args.threads.into())?.block_on(work)
    }

    /// One of a case's own times.
    pub fn seconds(&self, seconds: u64) -> Duration {
        self.shrunk(Duration::from_secs(seconds))
    }

    pub fn shrunk(&self, time: Duration) -> Duration {
        (time / self.args.shrink).max(time.min(Duration::from_secs(3)))
    }
}

/// The rig reports its failures as panics.
pub fn surviving_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
        Err(anyhow!("{}", text.lines().next().unwrap_or_default()))
    })
}
