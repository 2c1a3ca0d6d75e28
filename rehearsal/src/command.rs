//! The command line of `ryarn simulate`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use ryarn_bench::command::check_writable;
use ryarn_bench::workload::{Flags, Workload};
use ryarn_conf::{Origin, Settings};

use crate::history::History;
use crate::play::{Calls, play, running_leaves};
use crate::script::Script;
use crate::{Configuration, Report, Run, Setup};

/// The end of `--help`.
pub const EXAMPLES: &str = "\
Examples:
  A preset, on your queues:
    ryarn simulate mixed --conf /etc/hadoop/conf
  What the cluster has run lately, with one queue capped:
    ryarn simulate --history http://rm:8088 --conf /etc/hadoop/conf \\
        --change yarn.scheduler.capacity.root.research.maximum-capacity=40
  A load file under two directories, with plots:
    ryarn simulate jobs.toml --conf capacity/ --against fair/ --html plots.html
  A history that curl has saved, on more nodes than there are:
    ryarn simulate --history apps.json --history-nodes nodes.json --nodes 120";

const SECOND: &str = "The second configuration, B";

/// The arguments of `ryarn simulate`, apart from the first configuration.
#[derive(Debug, clap::Args)]
pub struct RehearsalArgs {
    /// A preset (steady, peak, large, wide, mixed), a TOML file, or a Scheduler Load Simulator trace
    workload: Option<PathBuf>,
    /// Replay what a ResourceManager has run: its http:// address, or a saved /ws/v1/cluster/apps
    #[arg(long, value_name = "URL|FILE", conflicts_with = "workload")]
    history: Option<String>,
    /// A saved /ws/v1/cluster/nodes
    #[arg(long, value_name = "FILE", requires = "history", conflicts_with = "workload")]
    history_nodes: Option<PathBuf>,
    /// Print the report as JSON, in place of the tables
    #[arg(long)]
    json: bool,
    /// Write the report as a page with plots
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Its folder [default: that of --conf]. -D holds for both configurations
    #[arg(long, value_name = "DIR", help_heading = SECOND)]
    against: Option<PathBuf>,
    /// Override a setting in it alone
    #[arg(long, value_name = "KEY=VALUE", help_heading = SECOND)]
    #[arg(value_parser = ryarn_conf::parse_override)]
    change: Vec<(String, String)>,

    #[command(flatten)]
    flags: Flags,
}

/// One of the configurations that are compared.
struct Side {
    about: Configuration,
    settings: Arc<Settings>,
}

impl RehearsalArgs {
    /// Plays the workload, and prints its report.
    pub fn run(&self, conf_dir: Option<&Path>, overrides: &[(String, String)]) -> Result<()> {
        self.html.as_deref().map(check_writable).transpose()?;
        let report = self.rehearse(conf_dir, overrides)?;
        let text = match self.json {
            true => serde_json::to_string(&report)? + "\n",
            false => report.to_string(),
        };
        let printed = std::io::stdout().write_all(text.as_bytes());
        if let Some(path) = &self.html {
            let written = std::fs::write(path, report.to_html());
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        match printed {
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed.context("cannot print the report"),
        }
    }

    /// Plays the workload under each configuration, on a thread for each.
    pub fn rehearse(
        &self,
        conf_dir: Option<&Path>,
        overrides: &[(String, String)],
    ) -> Result<Report> {
        self.rehearse_with(conf_dir, overrides, Calls::Short)
    }

    pub(crate) fn rehearse_with(
        &self,
        conf_dir: Option<&Path>,
        overrides: &[(String, String)],
        calls: Calls,
    ) -> Result<Report> {
        let mut sides = vec![Side::load("A", conf_dir, overrides)?];
        if self.against.is_some() || !self.change.is_empty() {
            let dir = self.against.as_deref().or(conf_dir);
            sides.push(Side::load("B", dir, &[overrides, &self.change].concat())?);
        }
        let script = &self.script(&sides[0].settings)?;
        let mut notes = script.workload.notes.clone();
        if matches!(&sides[..], [a, b] if a.settings == b.settings) {
            notes.push("A and B differ in nothing that decides scheduling".into());
        }
        let runs = std::thread::scope(|scope| {
            let threads: Vec<_> = sides
                .into_iter()
                .map(|side| scope.spawn(move || side.play(script, calls)))
                .collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined
                .map(|run| run.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<_>>()
        })?;
        let (memory_mb, vcores) = script.capacity();
        let setup = Setup {
            workload: script.workload.name.clone(),
            applications: script.applications.len(),
            nodes: script.nodes.len(),
            memory_mb,
            vcores,
            seed: script.workload.seed,
        };
        Ok(Report { setup, notes, runs })
    }

    /// What the source leaves open is settled by the first configuration, for both.
    fn script(&self, first: &Arc<Settings>) -> Result<Script> {
        match &self.history {
            Some(source) => {
                History::read(source, self.history_nodes.as_deref())?.script(&self.flags, first)
            }
            None => {
                let workload = Workload::read(self.workload.as_deref(), &self.flags)?;
                Script::of_workload(workload, &running_leaves(first)?)
            }
        }
    }
}

impl Side {
    fn load(
        name: &'static str,
        dir: Option<&Path>,
        overrides: &[(String, String)],
    ) -> Result<Self> {
        let loaded = ryarn_conf::load_scheduling(dir, overrides)
            .map_err(|errors| anyhow!("configuration {name} is refused:\n{errors}"))?;
        // A key that does nothing here may be anything, such as a password.
        let counts = |key: &str| {
            let mut notices = loaded.notices.iter().filter(|it| it.origin == Origin::Override);
            notices.all(|notice| notice.key.as_deref() != Some(key))
        };
        let overrides = overrides.iter().filter(|(key, _)| counts(key));
        let about = Configuration {
            name,
            directory: dir.map(|dir| dir.display().to_string()),
            scheduler: format!("{:?}", loaded.settings.scheduler.kind).to_lowercase(),
            overrides: overrides.map(|(key, value)| format!("{key}={value}")).collect(),
            notices: loaded.notices.iter().map(ToString::to_string).collect(),
        };
        Ok(Self { about, settings: Arc::new(loaded.settings) })
    }

    fn play(self, script: &Script, calls: Calls) -> Result<Run> {
        let result = play(script, &self.settings, calls);
        let result = result.with_context(|| format!("configuration {}", self.about.name))?;
        Ok(Run { configuration: self.about, result })
    }
}
