//! What to run: nodes and jobs, from flags, a preset, a TOML file or a trace.

mod apps;
mod file;
mod plan;
mod settings;
mod sls;
#[cfg(test)]
mod tests;
mod values;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::am::{Job, Size};
pub use apps::Apps;
pub use plan::Plan;
pub use settings::Settings;
pub use values::{Interval, Span};

/// The named workloads, as TOML.
pub const PRESETS: [(&str, &str); 5] = [
    ("steady", include_str!("../../workloads/steady.toml")),
    ("peak", include_str!("../../workloads/peak.toml")),
    ("large", include_str!("../../workloads/large.toml")),
    ("wide", include_str!("../../workloads/wide.toml")),
    ("mixed", include_str!("../../workloads/mixed.toml")),
];

const MAX_TOML_BYTES: usize = 4 << 20;
/// Of a trace or a history.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// Of a workload.
pub const MAX_NODES: u32 = 200_000;
const MAX_APPLICATIONS: u32 = 1_000_000;
/// Of containers and tasks, in one application and in all together.
const MAX_JOB_WEIGHT: u32 = 2_000_000;
const MAX_WEIGHT: u64 = 100_000_000;
const MAX_MEMORY_MB: u32 = 1 << 30;
const MAX_VCORES: u32 = 1 << 20;

/// The size of a container, where nothing else is said.
const DEFAULT_SIZE: Size = Size { memory_mb: 1024, vcores: 1 };

/// A checked workload.
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    /// The preset or the file that it comes from.
    pub name: String,
    pub nodes: u32,
    pub node_size: Size,
    /// By default, what the ResourceManager asks for.
    pub heartbeat: Option<Duration>,
    /// The most connections that the nodes share.
    pub connections: Option<u32>,
    pub groups: Vec<Group>,
    /// The time between an AM's calls.
    pub poll: Duration,
    /// From when the scheduler has all the nodes until measuring starts.
    pub warm_up: Duration,
    /// How long to measure; `None` is until the last job ends.
    pub duration: Option<Duration>,
    pub seed: u64,
    /// What the source asks for that has no effect.
    pub notes: Vec<String>,
}

/// Applications that are alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub job: Arc<Job>,
    /// What the applications are called, before their numbers; by default the job's kind.
    pub name: Option<String>,
    pub tags: Arc<[String]>,
    pub count: u32,
    /// When the first is submitted. The others follow evenly within `spread`.
    pub start: Duration,
    pub spread: Duration,
    /// Taken in turn. If empty, the target's running leaf queues.
    pub queues: Vec<String>,
    /// Taken in turn; at least one.
    pub users: Vec<String>,
    /// Whether the ResourceManager launches the AMs, in containers of `am_size`.
    pub managed: bool,
    pub am_size: Size,
}

/// The keys of a workload file as flags. They override the file.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Flags {
    #[command(flatten, next_help_heading = "Nodes and timing")]
    pub settings: Settings,
    #[command(flatten, next_help_heading = "Applications")]
    pub apps: Apps,
}

/// A fault in a text, with the byte at which it lies.
struct Fault {
    offset: Option<usize>,
    message: String,
}

impl Workload {
    /// Reads a preset or a file, or nothing but the flags.
    pub fn read(source: Option<&Path>, flags: &Flags) -> Result<Self> {
        let Some(path) = source else {
            return Self::parse("flags", "[[apps]]", flags, false);
        };
        let name = path.display().to_string();
        match PRESETS.iter().find(|(preset, _)| *preset == name) {
            Some((_, text)) => Self::parse(&name, text, flags, false),
            None if path.symlink_metadata().is_err() => {
                let presets = PRESETS.map(|(name, _)| name).join(", ");
                bail!("{name} is neither a preset ({presets}) nor a file that can be read")
            }
            None => Self::parse(&name, &read_text(path)?, flags, true),
        }
    }

    /// The number of applications.
    pub fn applications(&self) -> u64 {
        self.groups.iter().map(|group| u64::from(group.count)).sum()
    }

    fn parse(name: &str, text: &str, flags: &Flags, is_file: bool) -> Result<Self> {
        // No TOML starts like an object, or like a list of objects.
        let start = text.trim_start();
        let is_json = start.trim_start_matches(['[', ' ', '\t', '\n']).starts_with('{');
        let parsed = match is_json || name.ends_with(".json") {
            true => sls::parse(text, flags),
            false => file::parse(text, flags),
        };
        let mut workload = parsed.map_err(|Fault { offset, message }| match (is_file, offset) {
            (true, Some(offset)) => anyhow!("{name}:{}: {message}", line_at(text, offset)),
            (true, None) => anyhow!("{name}: {message}"),
            (false, _) => anyhow!(message),
        })?;
        workload.name = name.to_owned();
        Ok(workload)
    }
}

impl Flags {
    /// The nodes and the timing that the flags give, for jobs that come from elsewhere.
    pub fn without_jobs(&self, name: &str) -> Workload {
        Workload {
            name: name.into(),
            ..Settings::default().into_workload(&self.settings, Vec::new())
        }
    }
}

/// Adds up the groups of a workload, and refuses the one that takes it beyond a limit.
#[derive(Default)]
pub struct Budget {
    applications: u64,
    weight: u64,
}

impl Budget {
    /// Counts a group in.
    pub fn charge(&mut self, group: &Group) -> Result<(), String> {
        let weight = group.job.weight();
        if weight > MAX_JOB_WEIGHT.into() {
            return Err(format!("a job has more than {MAX_JOB_WEIGHT} tasks"));
        }
        self.applications += u64::from(group.count);
        self.weight += u64::from(group.count) * weight;
        if self.applications > MAX_APPLICATIONS.into() {
            return Err(format!("more than {MAX_APPLICATIONS} applications in all"));
        }
        if self.weight > MAX_WEIGHT {
            return Err(format!("more than {MAX_WEIGHT} containers and tasks in all"));
        }
        Ok(())
    }
}

impl Fault {
    fn at(offset: usize, message: impl Into<String>) -> Self {
        Self { offset: Some(offset), message: message.into() }
    }

    fn anywhere(message: impl Into<String>) -> Self {
        Self { offset: None, message: message.into() }
    }
}

/// UTF-8, unless a byte-order mark says otherwise.
pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display();
    let mut bytes = Vec::new();
    let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
    if file.metadata()?.len() <= MAX_FILE_BYTES {
        let read = (&file).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes);
        read.with_context(|| format!("cannot read {name}"))?;
    }
    let size = file.metadata()?.len().max(bytes.len() as u64);
    let limit_mb = MAX_FILE_BYTES >> 20;
    ensure!(size <= MAX_FILE_BYTES, "{name} is over {limit_mb} MiB");
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let is_bad = |c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER);
    if let Some(offset) = text.find(is_bad) {
        let (line, encoding) = (line_at(&text, offset), encoding.name());
        bail!("{name}:{line}: the text is not valid {encoding}; save the file as UTF-8");
    }
    Ok(text)
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&b| b == b'\n').count()
}
