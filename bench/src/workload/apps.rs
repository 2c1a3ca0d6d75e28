//! The keys of an `[[apps]]` table.

use std::sync::Arc;
use std::time::Duration;

use ryarn_conf::text::quote;

use super::values::{Lifetime, Name, Share, Span, Whole, overlay};
use super::{DEFAULT_SIZE, Group, MAX_APPLICATIONS, MAX_JOB_WEIGHT, MAX_MEMORY_MB, MAX_VCORES};
use crate::am::spark::Dataset;
use crate::am::{ChurnJob, Input, Job, MAP_PRIORITY, MapReduceJob, REDUCE_PRIORITY};
use crate::am::{Size, SparkJob, Tasks};

pub(super) const DEFAULT_USER: &str = "load";
const MAX_DATASETS: usize = 1000;

type Count = Whole<1, MAX_JOB_WEIGHT>;

/// Applications that are alike.
#[derive(Clone, Debug, Default, PartialEq, clap::Args, serde::Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Apps {
    /// What the AMs do [default: churn]
    #[arg(long)]
    kind: Option<Kind>,
    #[arg(skip)]
    name: Option<Name>,
    #[arg(skip)]
    tags: Option<Vec<Name>>,
    /// Applications [default: 1]
    #[arg(long, value_name = "N")]
    count: Option<Whole<1, MAX_APPLICATIONS>>,
    /// When the first is submitted [default: 0s]
    #[arg(long, value_name = "TIME")]
    start: Option<Span>,
    /// Time over which they are submitted [default: 0s]
    #[arg(long, value_name = "TIME")]
    spread: Option<Span>,
    /// Queues, taken in turn [default: every running leaf queue]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) queues: Option<Vec<Name>>,
    /// Users, taken in turn [default: load]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(super) users: Option<Vec<Name>>,
    /// Have the ResourceManager launch the AMs on simulated nodes
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub(super) managed: Option<bool>,
    /// Each container's memory [default: 1024]
    #[arg(long, value_name = "MB")]
    memory_mb: Option<Whole<1, MAX_MEMORY_MB>>,
    /// Each container's vcores [default: 1]
    #[arg(long, value_name = "N")]
    vcores: Option<Whole<1, MAX_VCORES>>,

    /// churn: containers that each AM keeps [default: 40]
    #[arg(long, value_name = "N")]
    containers: Option<Count>,
    /// churn: how long each runs, or `forever` [default: 10s]
    #[arg(long, value_name = "TIME")]
    lifetime: Option<Lifetime>,
    /// churn: allocation request ids to ask under [default: 2]
    #[arg(long, value_name = "N")]
    request_ids: Option<Whole<1, 16>>,

    /// mapreduce: maps [default: 100]
    #[arg(long, value_name = "N")]
    maps: Option<Count>,
    /// mapreduce: reduces [default: 10]
    #[arg(long, value_name = "N")]
    reduces: Option<Whole<0, MAX_JOB_WEIGHT>>,
    /// mapreduce: the most maps at once [default: all]
    #[arg(long, value_name = "N")]
    wave: Option<Count>,
    /// mapreduce: share of the maps that end before reduces are asked for [default: 0.05]
    #[arg(long, value_name = "SHARE")]
    slow_start: Option<Share>,
    /// mapreduce, spark: how long a task runs [default: 1s]
    #[arg(long, value_name = "TIME")]
    task_time: Option<Span>,
    /// mapreduce, spark: nodes that hold each block of input [default: 3]
    #[arg(long, value_name = "N")]
    replicas: Option<Whole<0, 16>>,

    /// spark: executors [default: 4]
    #[arg(long, value_name = "N")]
    executors: Option<Whole<1, 5000>>,
    /// spark: tasks that an executor runs at once [default: 4]
    #[arg(long, value_name = "N")]
    slots: Option<Whole<1, 1000>>,
    /// spark: how long a stage holds out at each level of locality [default: 3s]
    #[arg(long, value_name = "TIME")]
    locality_wait: Option<Span>,
    /// spark: partitions of the input [default: 100]
    #[arg(long, value_name = "N")]
    tasks: Option<Count>,
    /// spark: rounds over the cached input [default: 2]
    #[arg(long, value_name = "N")]
    rounds: Option<Whole<1, 400>>,
    #[arg(skip)]
    datasets: Option<Vec<DatasetKeys>>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Churn,
    Mapreduce,
    Spark,
}

#[derive(Clone, Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct DatasetKeys {
    name: Name,
    partitions: Option<Count>,
    time: Option<Span>,
    #[serde(default)]
    narrow: Vec<Name>,
    #[serde(default)]
    shuffle: Vec<Name>,
    #[serde(default)]
    cached: bool,
}

/// A key that does not go with the others.
pub(super) struct Misfit {
    pub key: &'static str,
    /// The place in the key's list.
    pub item: Option<usize>,
    pub message: String,
}

impl Apps {
    pub(super) fn into_group(mut self, flags: &Self) -> Result<Group, Misfit> {
        overlay!(self, flags; kind count start spread queues users managed memory_mb vcores);
        overlay!(self, flags; containers lifetime request_ids maps reduces wave slow_start);
        overlay!(self, flags; task_time replicas executors slots locality_wait tasks rounds);
        let kind = self.kind.unwrap_or(Kind::Churn);
        self.check_keys(kind)?;
        let job = match kind {
            Kind::Churn => Job::Churn(self.churn()),
            Kind::Mapreduce => Job::MapReduce(self.mapreduce()),
            Kind::Spark => Job::Spark(self.spark()?),
        };
        Ok(Group {
            job: Arc::new(job),
            name: self.name.as_ref().map(|name| name.0.clone()),
            tags: names(&self.tags).unwrap_or_default().into(),
            count: self.count.map_or(1, |n| n.0),
            start: self.start.map_or(Duration::ZERO, |time| time.0),
            spread: self.spread.map_or(Duration::ZERO, |time| time.0),
            queues: names(&self.queues).unwrap_or_default(),
            users: names(&self.users).unwrap_or_else(|| vec![DEFAULT_USER.to_owned()]),
            managed: self.managed.unwrap_or(false),
            am_size: DEFAULT_SIZE,
        })
    }

    /// Whether nothing is set but who submits the jobs, where to, and how.
    pub(super) fn leaves_jobs_alone(&self) -> bool {
        let mut rest = self.clone();
        (rest.queues, rest.users, rest.managed) = (None, None, None);
        rest == Self::default()
    }

    fn check_keys(&self, kind: Kind) -> Result<(), Misfit> {
        use Kind::{Churn, Mapreduce, Spark};
        let keys: [(_, _, &[Kind]); 15] = [
            ("containers", self.containers.is_some(), &[Churn]),
            ("lifetime", self.lifetime.is_some(), &[Churn]),
            ("request-ids", self.request_ids.is_some(), &[Churn]),
            ("maps", self.maps.is_some(), &[Mapreduce]),
            ("reduces", self.reduces.is_some(), &[Mapreduce]),
            ("wave", self.wave.is_some(), &[Mapreduce]),
            ("slow-start", self.slow_start.is_some(), &[Mapreduce]),
            ("task-time", self.task_time.is_some(), &[Mapreduce, Spark]),
            ("replicas", self.replicas.is_some(), &[Mapreduce, Spark]),
            ("executors", self.executors.is_some(), &[Spark]),
            ("slots", self.slots.is_some(), &[Spark]),
            ("locality-wait", self.locality_wait.is_some(), &[Spark]),
            ("tasks", self.tasks.is_some(), &[Spark]),
            ("rounds", self.rounds.is_some(), &[Spark]),
            ("datasets", self.datasets.is_some(), &[Spark]),
        ];
        for (key, is_set, kinds) in keys {
            let shapes_graph = matches!(key, "tasks" | "rounds" | "task-time");
            let message = if is_set && !kinds.contains(&kind) {
                format!("has no meaning for kind {kind:?}").to_lowercase()
            } else if is_set && shapes_graph && self.datasets.is_some() {
                "has no meaning beside `datasets`".to_owned()
            } else {
                continue;
            };
            let item = None;
            return Err(Misfit { key, item, message });
        }
        Ok(())
    }

    fn churn(&self) -> ChurnJob {
        ChurnJob {
            containers: self.containers.map_or(40, |n| n.0),
            lifetime: self.lifetime.map_or(Some(Duration::from_secs(10)), |l| l.0),
            size: self.size(),
            request_ids: self.request_ids.map_or(2, |n| n.0),
        }
    }

    fn mapreduce(&self) -> MapReduceJob {
        let tasks = |count, priority, replicas| Tasks {
            count,
            priority,
            size: self.size(),
            time: self.task_time(),
            input: Input::Replicas(replicas),
        };
        let maps = self.maps.map_or(100, |n| n.0);
        MapReduceJob {
            maps: vec![tasks(maps, MAP_PRIORITY, self.replicas())],
            reduces: vec![tasks(self.reduces.map_or(10, |n| n.0), REDUCE_PRIORITY, 0)],
            slow_start: self.slow_start.map_or(0.05, |share| share.0),
            wave: self.wave.map(|n| n.0),
        }
    }

    fn spark(&self) -> Result<SparkJob, Misfit> {
        let datasets = match &self.datasets {
            Some(keys) => graph(keys)?,
            None => Dataset::iterative(
                self.tasks.map_or(100, |n| n.0),
                self.task_time(),
                self.rounds.map_or(2, |n| n.0),
            ),
        };
        Ok(SparkJob {
            datasets,
            executors: self.executors.map_or(4, |n| n.0),
            slots: self.slots.map_or(4, |n| n.0),
            size: self.size(),
            replicas: self.replicas(),
            locality_wait: self.locality_wait.map_or(Duration::from_secs(3), |t| t.0),
        })
    }

    fn size(&self) -> Size {
        Size {
            memory_mb: self.memory_mb.map_or(DEFAULT_SIZE.memory_mb, |n| n.0),
            vcores: self.vcores.map_or(DEFAULT_SIZE.vcores, |n| n.0),
        }
    }

    fn task_time(&self) -> Duration {
        self.task_time.map_or(Duration::from_secs(1), |time| time.0)
    }

    fn replicas(&self) -> u32 {
        self.replicas.map_or(3, |n| n.0)
    }
}

/// An empty list counts as none.
pub(super) fn names(list: &Option<Vec<Name>>) -> Option<Vec<String>> {
    let list = list.as_ref().filter(|list| !list.is_empty())?;
    Some(list.iter().map(|name| name.0.clone()).collect())
}

fn graph(keys: &[DatasetKeys]) -> Result<Vec<Dataset>, Misfit> {
    let misfit = |item, message| Misfit { key: "datasets", item, message };
    if !(1..=MAX_DATASETS).contains(&keys.len()) {
        return Err(misfit(None, format!("needs 1 to {MAX_DATASETS} items")));
    }
    let mut datasets = Vec::new();
    for (item, own) in keys.iter().enumerate() {
        let dataset = own.resolve(&keys[..item], &datasets);
        let name = quote(&own.name.0);
        datasets.push(dataset.map_err(|fault| misfit(Some(item), format!("{name} {fault}")))?);
    }
    Ok(datasets)
}

impl DatasetKeys {
    /// Parents are looked up among the datasets `above`, which rules out cycles.
    fn resolve(&self, above: &[Self], resolved: &[Dataset]) -> Result<Dataset, String> {
        let position = |name: &Name| above.iter().position(|other| other.name == *name);
        if position(&self.name).is_some() {
            return Err("is defined twice".to_owned());
        }
        let parents = |names: &[Name]| -> Result<Vec<usize>, String> {
            let unknown = |name: &Name| format!("needs {} to be defined above it", quote(&name.0));
            let find = |name| position(name).ok_or_else(|| unknown(name));
            names.iter().map(find).collect()
        };
        let (narrow, shuffle) = (parents(&self.narrow)?, parents(&self.shuffle)?);
        let mut inherited = narrow.iter().map(|&parent| resolved[parent].partitions);
        let partitions = self.partitions.map(|n| n.0).or_else(|| inherited.next());
        let partitions = partitions.ok_or("needs `partitions`")?;
        if inherited.any(|theirs| theirs != partitions) {
            return Err("must have as many partitions as each narrow parent".to_owned());
        }
        Ok(Dataset {
            partitions,
            time: self.time.map_or(Duration::ZERO, |time| time.0),
            narrow,
            shuffle,
            cached: self.cached,
        })
    }
}
