//! What a ResourceManager's REST API says it has run, as a script.

mod fetch;
mod shape;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ryarn_bench::am::Size;
use ryarn_bench::workload::{Apps, Budget, Flags, Group, MAX_NODES, Workload, read_text};
use ryarn_conf::Settings;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use self::fetch::Address;
use self::shape::{Shape, Sizes, Usage};
use crate::script::{DEFAULT_RACK, Entry, Machine, Script};

const LONGEST_DAYS: i64 = 60;
const DAY_MS: i64 = 86_400_000;

/// The answers of `/ws/v1/cluster/apps` and `/ws/v1/cluster/nodes`.
pub struct History {
    name: String,
    apps: Vec<App>,
    nodes: Vec<Node>,
}

/// An empty list comes as `null`, as `{}` or with its key.
#[derive(Deserialize)]
struct AppsAnswer {
    #[serde(deserialize_with = "Option::deserialize")]
    apps: Option<AppList>,
}

#[derive(Deserialize)]
struct AppList {
    #[serde(default)]
    app: Vec<App>,
}

#[derive(Deserialize)]
struct NodesAnswer {
    #[serde(deserialize_with = "Option::deserialize")]
    nodes: Option<NodeList>,
}

#[derive(Deserialize)]
struct NodeList {
    #[serde(default)]
    node: Vec<Node>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct App {
    id: String,
    user: String,
    name: String,
    queue: String,
    started_time: i64,
    finished_time: i64,
    elapsed_time: i64,
    memory_seconds: i64,
    vcore_seconds: i64,
    #[serde(default)]
    launch_time: i64,
    #[serde(default)]
    preempted_memory_seconds: i64,
    #[serde(default)]
    unmanaged_application: bool,
    priority: Option<i32>,
    application_type: Option<String>,
    application_tags: Option<String>,
    app_node_label_expression: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    id: String,
    state: String,
    rack: Option<String>,
    #[serde(default)]
    node_labels: Vec<String>,
    total_resource: NodeResource,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeResource {
    memory: u32,
    v_cores: u32,
}

impl History {
    /// `source` is a ResourceManager's address, or a file with its applications.
    pub fn read(source: &str, nodes_file: Option<&Path>) -> Result<Self> {
        let address = Address::parse(source)?;
        let saved = |path: &Path| Ok((path.display().to_string(), read_text(path)?));
        let apps = match &address {
            Some(address) => address.get("apps")?,
            None => saved(Path::new(source))?,
        };
        let nodes: Option<Result<_>> = match nodes_file {
            Some(path) => Some(saved(path)),
            None => address.as_ref().map(|address| address.get("nodes")),
        };
        let nodes = nodes.map(|nodes| decode::<NodesAnswer>(&nodes?, "nodes")).transpose()?;
        Ok(Self {
            name: address.map_or_else(|| source.to_owned(), |address| address.base),
            apps: decode::<AppsAnswer>(&apps, "apps")?.apps.map_or_else(Vec::new, |list| list.app),
            nodes: nodes.and_then(|answer| answer.nodes).map_or_else(Vec::new, |list| list.node),
        })
    }

    /// Containers get sizes that `settings` grant as they are.
    pub fn script(mut self, flags: &Flags, settings: &Settings) -> Result<Script> {
        ensure!(
            flags.apps == Apps::default(),
            "a history describes its own jobs, so the flags of applications do not apply"
        );
        let mut workload = flags.without_jobs(&self.name);
        let nodes = self.machines(flags, &workload)?;
        let listed = self.apps.len();
        self.apps.retain(|app| app.started_time > 0);
        let hidden = listed - self.apps.len();
        self.apps.sort_by(|a, b| (a.started_time, &a.id).cmp(&(b.started_time, &b.id)));
        const HIDDEN: &str = "may not be viewed by the user who asked; ask as an administrator";
        let (Some(first), Some(last)) = (self.apps.first(), self.apps.last()) else {
            ensure!(hidden == 0, "{}: the applications {HIDDEN}", self.name);
            bail!("{}: the history has no application", self.name);
        };
        let first_ms = first.started_time;
        ensure!(
            last.started_time - first_ms <= LONGEST_DAYS * DAY_MS,
            "{}: the submissions span more than {LONGEST_DAYS} days; ask for the later ones with ?startedTimeBegin=",
            self.name
        );
        let largest_mb = nodes.iter().map(|node| node.size.memory_mb).max().unwrap_or(0);
        let (sizes, mut budget) = (Sizes::new(settings, largest_mb), Budget::default());
        let mut start_ups = Vec::new();
        for app in &self.apps {
            let fault = |message| anyhow!("{}: {:?}: {message}", self.name, app.id);
            let shape = Shape::estimate(&app.usage().map_err(fault)?, &sizes);
            start_ups.push(shape.start_up);
            let group = app.group(shape, first_ms);
            budget.charge(&group).map_err(fault)?;
            workload.groups.push(group);
        }
        let entry = |mut plan: ryarn_bench::workload::Plan| {
            let (app, start_up) = (&self.apps[plan.number], start_ups[plan.number]);
            plan.name.clone_from(&app.name);
            let label = app.app_node_label_expression.clone().filter(|it| is_label(it));
            Entry { plan, priority: app.priority, label, start_up }
        };
        let applications = workload.plans(&[]).into_iter().map(entry).collect();
        workload.groups.clear();

        let count = |is: fn(&App) -> bool| self.apps.iter().filter(|app| is(app)).count();
        let remarks = [
            (hidden, format!("are left out, since they {HIDDEN}")),
            (
                count(|app| app.finished_time <= 0),
                "had not ended, and do only what they had done".into(),
            ),
            (
                count(|app| app.memory_seconds <= 0),
                "had used nothing, and are submitted without work".into(),
            ),
        ];
        workload
            .notes
            .push("the jobs' containers and tasks are estimated from their totals".into());
        for (count, remark) in remarks.into_iter().filter(|(count, _)| *count > 0) {
            workload.notes.push(format!("of the history's applications, {count} {remark}"));
        }
        Ok(Script { workload, nodes, applications })
    }

    /// The running nodes, as far as the flags leave them. More than there are repeat the list.
    fn machines(&self, flags: &Flags, workload: &Workload) -> Result<Vec<Machine>> {
        let [count, memory_mb, vcores] = flags.settings.node_flags();
        let running = self.nodes.iter().filter(|node| node.state == "RUNNING");
        // Stock lists them in no fixed order.
        let running: BTreeMap<_, _> = running.map(|node| (&node.id, node)).collect();
        let machine = |node: &&Node| Machine {
            size: Size {
                memory_mb: memory_mb.unwrap_or(node.total_resource.memory),
                vcores: vcores.unwrap_or(node.total_resource.v_cores),
            },
            rack: node.rack.clone().unwrap_or_else(|| DEFAULT_RACK.into()),
            label: node.node_labels.first().cloned().filter(|it| is_label(it)),
        };
        let mut machines: Vec<_> = running.values().map(machine).collect();
        // A node that has been resized to nothing takes no containers.
        machines.retain(|it| it.size.memory_mb > 0 && it.size.vcores > 0);
        ensure!(machines.len() <= MAX_NODES as usize, "the history has over {MAX_NODES} nodes");
        if machines.is_empty() {
            count.context(
                "the history has no running node; give --history-nodes, or --nodes with --node-memory-mb and --node-vcores",
            )?;
            machines.push(Machine::plain(workload.node_size));
        }
        let count = count.map_or(machines.len(), |count| count as usize);
        Ok(machines.into_iter().cycle().take(count).collect())
    }
}

impl App {
    fn usage(&self) -> Result<Usage, String> {
        let end_ms = match self.finished_time > 0 {
            true => self.finished_time,
            false => self.started_time.saturating_add(self.elapsed_time),
        };
        let run_ms = end_ms.saturating_sub(self.launch_time.max(self.started_time)).max(0);
        if run_ms > LONGEST_DAYS * DAY_MS {
            return Err(format!(
                "it ran for more than {LONGEST_DAYS} days; ask for the later ones with ?startedTimeBegin="
            ));
        }
        let lost = self.preempted_memory_seconds.max(0);
        let kind = self.application_type.as_deref().unwrap_or_default();
        Ok(Usage {
            run: Duration::from_millis(run_ms as u64),
            mb_seconds: self.memory_seconds.saturating_sub(lost).max(0) as f64,
            mb_per_vcore: self.memory_seconds.max(0) as f64 / self.vcore_seconds.max(1) as f64,
            is_managed: !self.unmanaged_application,
            is_mapreduce: kind.eq_ignore_ascii_case("mapreduce"),
        })
    }

    fn group(&self, shape: Shape, first_ms: i64) -> Group {
        let tags = self.application_tags.as_deref().unwrap_or_default().split(',');
        Group {
            job: Arc::new(shape.job),
            name: None,
            tags: tags.filter(|tag| !tag.is_empty()).map(String::from).collect(),
            count: 1,
            start: Duration::from_millis((self.started_time - first_ms) as u64),
            spread: Duration::ZERO,
            queues: vec![self.queue.clone()],
            users: vec![self.user.clone()],
            managed: !self.unmanaged_application,
            am_size: shape.size,
        }
    }
}

/// Stock has words in angle brackets for no label and for the default partition.
fn is_label(text: &str) -> bool {
    !text.is_empty() && !text.starts_with('<')
}

fn decode<T: DeserializeOwned>((name, text): &(String, String), route: &str) -> Result<T> {
    ensure!(
        !text.trim_start().starts_with('<'),
        "{name} is XML or HTML; ask for /ws/v1/cluster/{route} with `Accept: application/json`"
    );
    serde_json::from_str(text)
        .with_context(|| format!("{name} is not an answer of /ws/v1/cluster/{route}"))
}
