//! Traces in the JSON format of Hadoop's Scheduler Load Simulator: an object for each job, one
//! after the other, and perhaps one for the cluster.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::apps::names;
use super::values::{MAX_SPAN_MS, Name, Whole};
use super::{Budget, DEFAULT_SIZE, Fault, Flags, Group, Settings, Workload};
use super::{MAX_APPLICATIONS, MAX_JOB_WEIGHT, MAX_MEMORY_MB, MAX_NODES, MAX_VCORES};
use crate::am::{Input, Job, MAP_PRIORITY, MapReduceJob, NodeIndex, Size, Tasks};

type Millis = Whole<0, MAX_SPAN_MS>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object for a job or the cluster")]
struct Entry<'a> {
    #[serde(rename = "num.nodes")]
    nodes: Option<Whole<1, MAX_NODES>>,
    #[serde(rename = "num.racks")]
    racks: Option<Whole<1, MAX_NODES>>,
    #[serde(rename = "am.type")]
    am_type: Option<AmType>,
    #[serde(rename = "am.memory-mb", alias = "am.memory")]
    am_memory_mb: Option<Whole<1, MAX_MEMORY_MB>>,
    #[serde(rename = "am.vcores")]
    am_vcores: Option<Whole<1, MAX_VCORES>>,
    #[serde(rename = "job.start.ms")]
    start_ms: Option<Millis>,
    #[serde(rename = "job.queue.name")]
    queue: Option<Name>,
    #[serde(rename = "job.user")]
    user: Option<Name>,
    #[serde(rename = "job.count")]
    count: Option<Whole<0, MAX_APPLICATIONS>>,
    #[serde(rename = "job.tasks", borrow)]
    tasks: Option<Vec<&'a RawValue>>,
    #[serde(rename = "job.label.expression")]
    label: Option<String>,
    #[serde(rename = "job.id")]
    _id: Option<IgnoredAny>,
    #[serde(rename = "job.end.ms")]
    _end_ms: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object for a task")]
struct Task {
    count: Option<Whole<0, MAX_JOB_WEIGHT>>,
    #[serde(rename = "container.host")]
    host: Option<Name>,
    #[serde(rename = "container.start.ms")]
    start_ms: Option<Millis>,
    #[serde(rename = "container.end.ms")]
    end_ms: Option<Millis>,
    #[serde(rename = "container.duration.ms", alias = "duration.ms")]
    duration_ms: Option<Millis>,
    #[serde(rename = "container.priority")]
    priority: Option<Whole<0, { i32::MAX as u32 }>>,
    #[serde(rename = "container.type")]
    kind: Option<TaskType>,
    #[serde(rename = "container.memory-mb", alias = "container.memory")]
    memory_mb: Option<Whole<1, MAX_MEMORY_MB>>,
    #[serde(rename = "container.vcores")]
    vcores: Option<Whole<1, MAX_VCORES>>,
    #[serde(rename = "container.execution.type")]
    execution_type: Option<Name>,
    #[serde(rename = "container.allocation.id")]
    allocation_id: Option<IgnoredAny>,
    #[serde(rename = "container.request.delay")]
    request_delay: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum AmType {
    Mapreduce,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum TaskType {
    Map,
    Reduce,
}

struct Trace<'a> {
    text: &'a str,
    flags: &'a Flags,
    nodes: u32,
    /// Numbered as they appear.
    hosts: HashMap<String, NodeIndex>,
    groups: Vec<Group>,
    budget: Budget,
    notes: BTreeSet<&'static str>,
}

pub(super) fn parse(text: &str, flags: &Flags) -> Result<Workload, Fault> {
    if !flags.apps.leaves_jobs_alone() {
        return Err(Fault::anywhere(
            "a trace describes its own jobs; of their flags, only --queues, --users and --managed apply",
        ));
    }
    let mut trace = Trace {
        text,
        flags,
        nodes: 0,
        hosts: HashMap::new(),
        groups: Vec::new(),
        budget: Budget::default(),
        notes: BTreeSet::new(),
    };
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.map_err(|error| trace.fault(text, &error))?;
        match value.get().starts_with('[') {
            true => (trace.decode::<Vec<_>>(value)?.into_iter()).try_for_each(|v| trace.add(v))?,
            false => trace.add(value)?,
        }
    }
    if trace.groups.is_empty() {
        return Err(Fault::anywhere("the trace has no job"));
    }
    let mut settings = Settings::default();
    let nodes = trace.nodes.max(trace.hosts.len() as u32).min(MAX_NODES);
    settings.nodes = (nodes > 0).then_some(Whole(nodes));
    let mut workload = settings.into_workload(&flags.settings, trace.groups);
    workload.notes.extend(trace.notes.iter().map(|&n| n.into()));
    Ok(workload)
}

impl<'a> Trace<'a> {
    fn add(&mut self, value: &'a RawValue) -> Result<(), Fault> {
        let entry: Entry = self.decode(value)?;
        self.nodes = self.nodes.max(entry.nodes.map_or(0, |n| n.0));
        let racks = "the trace's racks are not used: the ResourceManager's own mapping decides";
        self.note(entry.racks.is_some_and(|racks| racks.0 > 1), racks);
        let is_job = entry.start_ms.is_some() || entry.tasks.is_some() || entry.am_type.is_some();
        if entry.nodes.is_some() && !is_job {
            return Ok(());
        }
        let offset = self.offset(value.get());
        let group = self.group(entry, offset)?;
        let charged = self.budget.charge(&group);
        charged.map_err(|message| Fault::at(offset, message))?;
        self.groups.push(group);
        Ok(())
    }

    fn group(&mut self, entry: Entry<'a>, offset: usize) -> Result<Group, Fault> {
        let missing = |key| Fault::at(offset, format!("the job has no {key}"));
        let start_ms = entry.start_ms.ok_or_else(|| missing("job.start.ms"))?;
        let tasks = entry.tasks.filter(|tasks| !tasks.is_empty());
        let has_label = entry.label.is_some_and(|label| !label.is_empty());
        self.note(has_label, "job.label.expression is ignored");
        let mut job =
            MapReduceJob { maps: Vec::new(), reduces: Vec::new(), slow_start: 1.0, wave: None };
        for value in tasks.ok_or_else(|| missing("job.tasks"))? {
            match self.tasks(value)? {
                (TaskType::Map, tasks) => job.maps.push(tasks),
                (TaskType::Reduce, tasks) => job.reduces.push(tasks),
            }
        }
        let apps = &self.flags.apps;
        let user = entry.user.map_or("default".to_owned(), |name| name.0);
        Ok(Group {
            job: Arc::new(Job::MapReduce(job)),
            name: None,
            tags: Arc::default(),
            count: entry.count.map_or(1, |n| n.0.max(1)),
            start: Duration::from_millis(start_ms.0.into()),
            spread: Duration::ZERO,
            queues: names(&apps.queues).unwrap_or(Vec::from_iter(entry.queue.map(|name| name.0))),
            users: names(&apps.users).unwrap_or(vec![user]),
            managed: apps.managed.unwrap_or(false),
            am_size: Size {
                memory_mb: entry.am_memory_mb.map_or(DEFAULT_SIZE.memory_mb, |n| n.0),
                vcores: entry.am_vcores.map_or(DEFAULT_SIZE.vcores, |n| n.0),
            },
        })
    }

    fn tasks(&mut self, value: &'a RawValue) -> Result<(TaskType, Tasks), Fault> {
        let task: Task = self.decode(value)?;
        let between = || task.end_ms?.0.checked_sub(task.start_ms?.0);
        let time_ms = task.duration_ms.map(|ms| ms.0).or_else(between);
        let time_ms = time_ms.filter(|&ms| ms > 0).ok_or_else(|| {
            Fault::at(
                self.offset(value.get()),
                "the task needs a container.duration.ms above 0, or a container.end.ms after its container.start.ms",
            )
        })?;
        let is_other = (task.execution_type.as_ref()).is_some_and(|kind| kind.0 != "GUARANTEED");
        self.note(is_other, "every container is asked for as GUARANTEED");
        let (id, delay) = (task.allocation_id.is_some(), task.request_delay.is_some());
        self.note(id, "container.allocation.id is ignored");
        self.note(delay, "container.request.delay is ignored");
        let unused = self.hosts.len() as NodeIndex;
        let node = |host: Name| Input::Node(*self.hosts.entry(host.0).or_insert(unused));
        let tasks = Tasks {
            count: task.count.map_or(1, |n| n.0.max(1)),
            priority: task.priority.map_or(MAP_PRIORITY, |n| n.0 as i32),
            size: Size {
                memory_mb: task.memory_mb.map_or(DEFAULT_SIZE.memory_mb, |n| n.0),
                vcores: task.vcores.map_or(DEFAULT_SIZE.vcores, |n| n.0),
            },
            time: Duration::from_millis(time_ms.into()),
            input: task.host.map_or(Input::Replicas(0), node),
        };
        Ok((task.kind.unwrap_or(TaskType::Map), tasks))
    }

    fn note(&mut self, applies: bool, note: &'static str) {
        self.notes.extend(applies.then_some(note));
    }

    fn decode<T: Deserialize<'a>>(&self, value: &'a RawValue) -> Result<T, Fault> {
        serde_json::from_str(value.get()).map_err(|error| self.fault(value.get(), &error))
    }

    /// `error` comes from parsing `part`, and counts lines from the start of that.
    fn fault(&self, part: &str, error: &serde_json::Error) -> Fault {
        let lines_before = part.split_inclusive('\n').take(error.line().max(1) - 1);
        let offset = self.offset(part) + lines_before.map(str::len).sum::<usize>();
        let message = error.to_string();
        let without_place = message.rsplit_once(" at line ").map(|(text, _)| text);
        Fault::at(offset, without_place.unwrap_or(&message))
    }

    /// Where a slice of the text starts.
    fn offset(&self, part: &str) -> usize {
        part.as_ptr().addr() - self.text.as_ptr().addr()
    }
}
