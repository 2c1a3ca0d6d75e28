//! The keys under `ryarn.sla`.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::tz::TimeZone;

use super::reader::{Reader, within};
use super::security::read_acl;
use crate::text::quote;
use crate::{
    Acl, DataSet, JobKind, Money, NodeType, Planner, Provisioning, Renting, RunTime, Settings,
    SlaSettings,
};

const NODE_TYPES: &str = "ryarn.sla.node-types";
const JOB_KINDS: &str = "ryarn.sla.job-kinds";
const DATA_SETS: &str = "ryarn.sla.data-sets";
const COMMAND: &str = "ryarn.sla.provision.command";
const DRAIN_TIME: &str = "ryarn.sla.provision.drain-time";

const MOST_NODE_TYPES: usize = 64;
const MOST_JOB_KINDS: usize = 1000;
const MOST_DATA_SETS: usize = 10_000;
const MOST_NODES: i64 = 1000;
/// With `sla.data=` it fits a tag of the default length.
const LONGEST_NAME: usize = 64;
/// The plan is looked at once a second, and must be seen more than once in a notice or a drain.
const LEAST_SPAN_MS: u64 = 3000;

/// `None` unless they are enabled.
pub(super) fn read(reader: &mut Reader<'_>, settings: &Settings) -> Option<SlaSettings> {
    if reader.flag("ryarn.sla.enabled") != Some(true) {
        for key in reader.unread_keys().into_iter().filter(|key| key.starts_with("ryarn.sla.")) {
            reader.text(key);
            reader.notice(key, "ignored: ryarn.sla.enabled is not true");
        }
        return None;
    }
    let node_types = node_types(reader, settings.labels.enabled);
    let planners = [("ilp", Planner::Ilp), ("greedy", Planner::Greedy)];
    let zone = |name: &str| TimeZone::get(name).map_err(|_| "is not a known time zone".to_owned());
    Some(SlaSettings {
        acl: read_acl(reader, "ryarn.sla.acl", true).unwrap_or_else(Acl::everyone),
        job_kinds: required_names(reader, JOB_KINDS, MOST_JOB_KINDS)
            .into_iter()
            .map(|name| (name.clone(), job_kind(reader, &name, &node_types)))
            .collect(),
        data_sets: names(reader, DATA_SETS, MOST_DATA_SETS)
            .into_iter()
            .map(|name| (name.clone(), data_set(reader, &name)))
            .collect(),
        transfer_mb_per_sec: number(reader, "ryarn.sla.transfer-mb-per-second", 0.001..=1e9)
            .unwrap_or(100.0),
        safety_factor: number(reader, "ryarn.sla.safety-factor", 1.0..=100.0).unwrap_or(1.1),
        learning_runs: reader.integer("ryarn.sla.learning-runs", 0..=1000).unwrap_or(20),
        notice_ms: settings.ryarn.promise_grace_ms.max(LEAST_SPAN_MS),
        penalty_factor: number(reader, "ryarn.sla.penalty-factor", 0.0..=1000.0).unwrap_or(1.0),
        planner: reader.choice("ryarn.sla.planner", &planners).unwrap_or(Planner::Ilp),
        search_nodes: reader.integer("ryarn.sla.search-nodes", 1..=1_000_000).unwrap_or(200),
        max_open: reader.integer("ryarn.sla.max-open", 1..=10_000).unwrap_or(500),
        max_ended: reader.integer("ryarn.sla.max-ended", 1..=100_000).unwrap_or(1000),
        time_zone: reader.parse("ryarn.sla.time-zone", zone).unwrap_or_else(TimeZone::system),
        provisioning: provisioning(reader, &node_types),
        node_types,
    })
}

fn node_types(reader: &mut Reader<'_>, has_labels: bool) -> Vec<NodeType> {
    let names = required_names(reader, NODE_TYPES, MOST_NODE_TYPES);
    let types: Vec<_> = names.into_iter().map(|name| node_type(reader, name)).collect();
    let mut owners = BTreeMap::new();
    for owned in types.iter().filter(|node_type| node_type.renting.is_none()) {
        let key = format!("ryarn.sla.node-type.{}.label", owned.name);
        if let Some(other) = owners.insert(&owned.label, &owned.name) {
            let fault = format!("{other} and {} would be the same nodes", owned.name);
            reader.error(reader.culprit(&key, NODE_TYPES), format!("{fault}: give each a label"));
        } else if !owned.label.is_empty() && !has_labels {
            reader.error(&key, "no node can have a label: yarn.node-labels.enabled is not true");
        }
    }
    types
}

fn node_type(reader: &mut Reader<'_>, name: String) -> NodeType {
    let key = |setting| format!("ryarn.sla.node-type.{name}.{setting}");
    require(reader, NODE_TYPES, &key("price-per-hour"));
    let max_nodes = reader.integer(&key("max-rented"), 0..=MOST_NODES).unwrap_or(0);
    let renting = (max_nodes > 0).then(|| Renting {
        max_nodes,
        billing_period_ms: reader.duration_ms(&key("billing-period")).unwrap_or(3_600_000),
        boot_ms: reader.duration_ms(&key("boot-time")).unwrap_or(120_000),
    });
    let price = reader.parse(&key("price-per-hour"), Money::parse);
    NodeType {
        label: reader.string(&key("label")).unwrap_or_default(),
        price_per_hour_micros: price.map_or(0, |price| price.0),
        speed: number(reader, &key("speed"), 0.001..=1000.0).unwrap_or(1.0),
        location: reader.string(&key("location")),
        renting,
        name,
    }
}

fn job_kind(reader: &mut Reader<'_>, name: &str, types: &[NodeType]) -> JobKind {
    let key = |setting: &str| format!("ryarn.sla.job-kind.{name}.{setting}");
    let allowed = reader.list(&key("node-types")).filter(|names| !names.is_empty());
    for unknown in allowed.iter().flatten().filter(|name| types.iter().all(|it| it.name != **name))
    {
        reader.error(&key("node-types"), format!("{} is not in {NODE_TYPES}", quote(unknown)));
    }
    let mut run_times = BTreeMap::new();
    let errors = reader.error_count();
    let general = ["run-time", "run-time-per-gb"].map(|it| (it, reader.duration_ms(&key(it))));
    for NodeType { name, speed, .. } in types {
        if allowed.as_ref().is_some_and(|allowed| !allowed.contains(name)) {
            continue;
        }
        let [fixed_ms, per_gb_ms] = general.map(|(setting, general_ms)| {
            let own_ms = reader.duration_ms(&key(&format!("{setting}.{name}")));
            own_ms.map_or(general_ms.unwrap_or(0) as f64 / speed, |ms| ms as f64)
        });
        if fixed_ms + per_gb_ms == 0.0 && reader.error_count() == errors {
            reader.error(JOB_KINDS, format!("{} is not set", key("run-time")));
        }
        run_times.insert(name.clone(), RunTime { fixed_ms, per_gb_ms });
    }
    JobKind { nodes: reader.integer(&key("nodes"), 1..=MOST_NODES).unwrap_or(1), run_times }
}

fn data_set(reader: &mut Reader<'_>, name: &str) -> DataSet {
    let key = |setting| format!("ryarn.sla.data-set.{name}.{setting}");
    require(reader, DATA_SETS, &key("size-gb"));
    DataSet {
        size_gb: number(reader, &key("size-gb"), 0.0..=1e9).unwrap_or(0.0),
        location: reader.string(&key("location")),
    }
}

fn provisioning(reader: &mut Reader<'_>, types: &[NodeType]) -> Provisioning {
    let command = reader.list(COMMAND).unwrap_or_default();
    if let Some(rented) = types.iter().find(|it| it.renting.is_some() && command.is_empty()) {
        let key = format!("ryarn.sla.node-type.{}.max-rented", rented.name);
        reader.error(&key, format!("nodes cannot be rented without {COMMAND}"));
    }
    let drain_ms = reader.duration_ms(DRAIN_TIME).unwrap_or(60_000);
    if drain_ms < LEAST_SPAN_MS {
        reader.error(DRAIN_TIME, format!("it must be at least {}s", LEAST_SPAN_MS / 1000));
    }
    let timeout_ms = reader.duration_ms("ryarn.sla.provision.timeout").unwrap_or(300_000);
    Provisioning { command, timeout_ms, drain_ms }
}

fn required_names(reader: &mut Reader<'_>, key: &str, most: usize) -> BTreeSet<String> {
    require(reader, "ryarn.sla.enabled", key);
    names(reader, key, most)
}

/// Names are in lower case because Java clients put tags so.
fn names(reader: &mut Reader<'_>, key: &str, most: usize) -> BTreeSet<String> {
    let mut names = BTreeSet::from_iter(reader.list(key).unwrap_or_default());
    if names.len() > most {
        reader.error(key, format!("it can have {most} names"));
        names.clear();
    }
    names.retain(|name| {
        let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '_' | '-');
        let is_name = name.len() <= LONGEST_NAME && name.chars().all(is_allowed);
        if !is_name {
            let rule = format!("at most {LONGEST_NAME} of a to z, 0 to 9, '.', '_' and '-'");
            reader.error(key, format!("{} is not a name: {rule}", quote(name)));
        }
        is_name
    });
    names
}

/// The error is shown at `cause`, which has a file and a line.
fn require(reader: &mut Reader<'_>, cause: &str, key: &str) {
    if reader.text(key).is_none_or(|text| text.is_empty()) {
        reader.error(cause, format!("{key} is not set"));
    }
}

fn number(reader: &mut Reader<'_>, key: &str, range: RangeInclusive<f64>) -> Option<f64> {
    reader.parse(key, |text| within(text.parse().map_err(|_| "is not a number")?, range))
}
