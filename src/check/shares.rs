//! Each queue's share, as far as it follows from the files alone, without the cluster's size.

use ryarn_conf::{
    AutoCreate, Capacity, FairAmount, FairPolicy, FairQueue, FairResources, MAX_AMOUNT,
    MaximumCapacity, Portion, QueueSettings, QueueState, ResourceTypes, SchedulerKind, Settings,
};
use serde_json::{Map, Value};

const CAPACITY_COLUMNS: &[&str] =
    &["capacity", "absolute_capacity", "maximum", "absolute_maximum", "notes"];
const FAIR_COLUMNS: &[&str] = &["weight", "steady_share", "minimum", "maximum", "policy", "notes"];

/// The queues as a table: each before its children, one partition after another.
pub struct Tree {
    pub columns: &'static [&'static str],
    pub rows: Vec<Row>,
}

/// One queue in one partition.
pub struct Row {
    pub path: String,
    /// Empty for the default partition.
    pub label: String,
    pub is_leaf: bool,
    pub cells: Vec<Cell>,
}

pub enum Cell {
    Text(String),
    Number(f64),
    /// Of the partition; `None` if it depends on the partition's size.
    Fraction(Option<f64>),
}

impl Tree {
    pub fn new(settings: &Settings) -> Self {
        let (scheduler, types) = (&settings.scheduler, &settings.resource_types);
        let mut rows = Vec::new();
        if scheduler.kind == SchedulerKind::Fair {
            add_fair(&mut rows, types, &scheduler.fair.root, 1.0);
            return Self { columns: FAIR_COLUMNS, rows };
        }
        // Under FIFO these are the defaults: one queue, `default`, that has everything.
        let root = &scheduler.capacity.root;
        for label in std::iter::once("").chain(root.labels.keys().map(String::as_str)) {
            let is_legacy = scheduler.capacity.legacy_queue_mode;
            let mut partition = Partition { rows: &mut rows, types, label, is_legacy };
            partition.add(root, Some(1.0), Some(1.0));
        }
        Self { columns: CAPACITY_COLUMNS, rows }
    }

    pub fn json(&self) -> Value {
        let row_json = |row: &Row| {
            let cells = row.cells.iter().map(|cell| match cell {
                Cell::Text(text) => text.as_str().into(),
                Cell::Number(number) => (*number).into(),
                Cell::Fraction(fraction) => {
                    fraction.map(|fraction| (fraction * 1e9).round() / 1e9).into()
                }
            });
            let head = [
                ("path", row.path.as_str().into()),
                ("label", row.label.as_str().into()),
                ("is_leaf", row.is_leaf.into()),
            ];
            let fields = head.into_iter().chain(self.columns.iter().copied().zip(cells));
            fields.map(|(name, value)| (name.to_owned(), value)).collect::<Map<_, _>>()
        };
        self.rows.iter().map(row_json).collect()
    }
}

/// Adds the Capacity Scheduler's rows for one label.
struct Partition<'a> {
    rows: &'a mut Vec<Row>,
    types: &'a ResourceTypes,
    label: &'a str,
    is_legacy: bool,
}

impl Partition<'_> {
    fn add(&mut self, queue: &QueueSettings, share: Option<f64>, parents_maximum: Option<f64>) {
        let own = queue.label(self.label);
        let (maximum, maximum_text) = match own.maximum_capacity {
            MaximumCapacity::Percent(0.0) if !self.is_legacy => {
                (parents_maximum, "100%".to_owned())
            }
            MaximumCapacity::Percent(percent) => (
                parents_maximum.map(|above| above * decimal(percent) / 100.0),
                format!("{percent}%"),
            ),
            other => (None, self.amounts(&other.vector().0)),
        };
        let share = match (share, maximum) {
            (Some(share), Some(maximum)) if !self.is_legacy => Some(share.min(maximum)),
            _ => share,
        };
        let capacity = match own.capacity {
            Capacity::Percent(percent) => format!("{percent}%"),
            Capacity::Weight(weight) => format!("{weight}w"),
            other => self.amounts(&other.vector().0),
        };
        self.rows.push(Row {
            path: queue.path.clone(),
            label: self.label.to_owned(),
            is_leaf: queue.is_leaf(),
            cells: vec![
                Cell::Text(capacity),
                Cell::Fraction(share),
                Cell::Text(maximum_text),
                Cell::Fraction(maximum),
                Cell::Text(capacity_notes(queue)),
            ],
        });
        for (child, part) in queue.children.iter().zip(self.parts(queue)) {
            let labels = &child.accessible_labels;
            if self.label.is_empty() || labels.contains("*") || labels.contains(self.label) {
                self.add(child, share.zip(part).map(|(share, part)| share * part), maximum);
            }
        }
    }

    /// Each child's fraction of `parent`. Percentages are served in order, and weights split the rest.
    fn parts(&self, parent: &QueueSettings) -> Vec<Option<f64>> {
        let capacities = || parent.children.iter().map(|child| child.label(self.label).capacity);
        let (mut percents, mut weights) = (0.0, 0.0);
        for capacity in capacities() {
            match capacity {
                Capacity::Percent(percent) => percents += decimal(percent) / 100.0,
                Capacity::Weight(weight) => weights += decimal(weight),
                Capacity::Absolute(_) | Capacity::Vector(_) => {
                    return vec![None; parent.children.len()];
                }
            }
        }
        let mut left = 1.0;
        let part = |capacity| match capacity {
            Capacity::Percent(percent) if self.is_legacy => decimal(percent) / 100.0,
            Capacity::Percent(percent) => {
                let part = f64::min(decimal(percent) / 100.0, left);
                left -= part;
                part
            }
            Capacity::Weight(weight) if weights > 0.0 => {
                f64::max(1.0 - percents, 0.0) * decimal(weight) / weights
            }
            _ => 0.0,
        };
        capacities().map(part).map(Some).collect()
    }

    fn amounts(&self, portions: &[Portion]) -> String {
        let entries = self.types.types.iter().zip(portions).map(|(kind, portion)| match portion {
            Portion::Absolute(amount) => format!("{}={amount}", kind.name),
            Portion::Percent(percent) => format!("{}={percent}%", kind.name),
            Portion::Weight(weight) => format!("{}={weight}w", kind.name),
        });
        format!("[{}]", entries.collect::<Vec<_>>().join(","))
    }
}

fn capacity_notes(queue: &QueueSettings) -> String {
    let creates = match queue.auto_create {
        AutoCreate::No => None,
        AutoCreate::V1 { .. } => Some("creates leaves"),
        AutoCreate::V2 { .. } => Some("creates queues"),
    };
    let notes =
        (queue.state == QueueState::Stopped).then_some("stopped").into_iter().chain(creates);
    notes.collect::<Vec<_>>().join(", ")
}

/// `share` follows from the weights alone.
fn add_fair(rows: &mut Vec<Row>, types: &ResourceTypes, queue: &FairQueue, share: f64) {
    let policy = match queue.policy {
        FairPolicy::Fair => "fair",
        FairPolicy::Drf => "drf",
        FairPolicy::Fifo => "fifo",
    };
    let notes = queue.max_running_apps.map(|limit| format!("runs {limit} at most"));
    rows.push(Row {
        path: queue.path.clone(),
        label: String::new(),
        is_leaf: queue.is_leaf(),
        cells: vec![
            Cell::Number(decimal(queue.weight)),
            Cell::Fraction(Some(share)),
            Cell::Text(fair_amounts(types, &queue.min_resources, 0)),
            Cell::Text(fair_amounts(types, &queue.max_resources, MAX_AMOUNT)),
            Cell::Text(policy.to_owned()),
            Cell::Text(notes.unwrap_or_default()),
        ],
    });
    let weights: f64 = queue.children.iter().map(|child| decimal(child.weight)).sum();
    for child in &queue.children {
        let part = if weights > 0.0 { decimal(child.weight) / weights } else { 0.0 };
        add_fair(rows, types, child, share * part);
    }
}

/// Leaves out the types whose amount is `unset`.
fn fair_amounts(types: &ResourceTypes, resources: &FairResources, unset: i64) -> String {
    let entries = types.types.iter().zip(resources.0).filter_map(|(kind, amount)| match amount {
        FairAmount::Absolute(amount) => {
            (amount != unset).then(|| format!("{}={amount}", kind.name))
        }
        FairAmount::Percent(percent) => Some(format!("{}={percent}%", kind.name)),
    });
    entries.collect::<Vec<_>>().join(",")
}

/// The number as it was written: 0.1, where a cast gives 0.10000000149.
fn decimal(number: f32) -> f64 {
    number.to_string().parse().unwrap_or(number.into())
}
