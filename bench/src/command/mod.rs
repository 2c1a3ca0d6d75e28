//! The command line of `ryarn load`.

mod progress;

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::load::{self, Options, Reboots, Target};
use crate::report::{Outcome, Report};
use crate::workload::{Flags, Interval, Span, Workload};
pub use progress::Progress;

/// What a shell reports for a command that Ctrl-C has ended.
const INTERRUPTED: u8 = 130;

/// The arguments of `ryarn load`, apart from the configuration.
#[derive(Debug, clap::Args)]
pub struct LoadArgs {
    /// A preset (steady, peak, large, wide, mixed), a TOML file, or a Scheduler Load Simulator trace
    workload: Option<PathBuf>,
    /// Write the report as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write the report as a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The generator's threads
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..))]
    threads: u8,
    /// Reboot a random node this often. It loses its containers
    #[arg(long, value_name = "TIME")]
    reboot_every: Option<Interval>,
    /// The longest that a reboot takes
    #[arg(long, value_name = "TIME", default_value = "30s", requires = "reboot_every")]
    reboot_time: Span,

    /// The ResourceManager's host, with the usual ports. This and the addresses replace --conf
    #[arg(long, help_heading = "Target")]
    host: Option<String>,
    /// Its client port, as in yarn.resourcemanager.address
    #[arg(long, value_name = "HOST:PORT", help_heading = "Target")]
    client_address: Option<String>,
    /// Its port for AMs
    #[arg(long, value_name = "HOST:PORT", help_heading = "Target")]
    scheduler_address: Option<String>,
    /// Its port for nodes
    #[arg(long, value_name = "HOST:PORT", help_heading = "Target")]
    tracker_address: Option<String>,
    /// Run although it has active nodes. Real jobs may then be placed on simulated ones, and fail
    #[arg(long, help_heading = "Target")]
    allow_existing_nodes: bool,
    /// How long it may be silent, and how long each step of cleaning up may take
    #[arg(long, value_name = "TIME", default_value = "15s", help_heading = "Target")]
    patience: Span,
    /// The pause between the tries of a call that finds no active ResourceManager
    #[arg(long, value_name = "TIME", default_value = "200ms", help_heading = "Target")]
    retry_interval: Interval,
    /// Fail if it loses a submission, grants a container id twice, or overfills a node
    #[arg(long, help_heading = "Target")]
    audit: bool,

    #[command(flatten)]
    flags: Flags,
}

impl LoadArgs {
    /// Runs the load and prints its report. The address flags, if any is given, take the place of
    /// `conf_dir`: a port of one ResourceManager must not be mixed with those of another.
    pub fn run(&self, conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<ExitCode> {
        let workload = Workload::read(self.workload.as_deref(), &self.flags)?;
        let target = self.target(conf_dir, overrides)?;
        for path in [&self.json, &self.html].into_iter().flatten() {
            check_writable(path)?;
        }
        let options = Options {
            allow_existing_nodes: self.allow_existing_nodes,
            patience: self.patience.0,
            threads: self.threads.into(),
            retry_interval: self.retry_interval.0,
            audit: self.audit,
            reboots: (self.reboot_every)
                .map(|every| Reboots { every: every.0, longest: self.reboot_time.0 }),
        };
        let mut progress = Progress::new(&workload);
        let report = runtime(options.threads)?.block_on(async {
            load::run(&target, &workload, &options, &mut progress, interrupt()?).await
        });
        drop(progress);
        self.publish(&report?)
    }

    fn target(&self, conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<Target> {
        let flags = [
            ("hostname", &self.host),
            ("address", &self.client_address),
            ("scheduler.address", &self.scheduler_address),
            ("resource-tracker.address", &self.tracker_address),
        ];
        let mut pairs = overrides.to_vec();
        for (key, value) in flags {
            let key = format!("yarn.resourcemanager.{key}");
            pairs.extend(value.clone().map(|value| (key, value)));
        }
        let has_flags = pairs.len() > overrides.len();
        let ports = flags[1..].iter().filter(|(_, flag)| flag.is_some()).count();
        anyhow::ensure!(
            self.host.is_some() || ports == 0 || ports == 3,
            "give all three address flags, or --host for those that have their usual ports"
        );
        Target::configured(conf_dir.filter(|_| !has_flags), &pairs)
    }

    fn publish(&self, report: &Report) -> Result<ExitCode> {
        // A closed pipe is no reason to lose the files.
        let _ = write!(std::io::stdout(), "{report}");
        let json = serde_json::to_string_pretty(report)? + "\n";
        let written = [
            self.json.as_ref().map(|path| write(path, &json)),
            (self.html.as_ref()).map(|path| write(path, &report.to_html())),
        ];
        written.into_iter().flatten().collect::<Result<()>>()?;
        Ok(match report.outcome {
            Outcome::Interrupted => INTERRUPTED.into(),
            _ if report.problems().is_empty() => ExitCode::SUCCESS,
            _ => ExitCode::FAILURE,
        })
    }
}

/// A runtime for [`load::run`]. With one thread, no call is handed from one thread to another.
pub fn runtime(threads: usize) -> Result<Runtime> {
    let mut builder = match threads {
        1 => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    Ok(builder.worker_threads(threads).enable_all().build()?)
}

/// Resolves at the first SIGINT or SIGTERM. A second one ends the process at once.
fn interrupt() -> Result<impl Future<Output = ()>> {
    let mut sigint = signal(SignalKind::interrupt())?;
    let mut sigterm = signal(SignalKind::terminate())?;
    let (first, interrupted) = oneshot::channel();
    tokio::spawn(async move {
        tokio::select! { _ = sigint.recv() => {}, _ = sigterm.recv() => {} }
        let _ = first.send(());
        tokio::select! { _ = sigint.recv() => {}, _ = sigterm.recv() => {} }
        std::process::exit(INTERRUPTED.into());
    });
    Ok(async {
        let _ = interrupted.await;
    })
}

fn write(path: &Path, text: &str) -> Result<()> {
    std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Fails now if `path` could not be written after an hour's run. Leaves it as it is.
pub fn check_writable(path: &Path) -> Result<()> {
    let is_new = path.symlink_metadata().is_err();
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))?;
    if is_new {
        std::fs::remove_file(path)?;
    }
    Ok(())
}
