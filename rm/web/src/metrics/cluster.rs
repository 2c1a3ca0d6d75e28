//! The figures of the cluster, its queues and its held nodes.

use std::sync::Arc;

use ryarn_cluster::{
    AppCounts, GetTotals, HoldMetrics, ListHolds, MeasuredUse, NodeState, PartitionMetrics,
    QueueMetrics, Resource, Totals,
};
use ryarn_conf::Settings;
use ryarn_server::Rules;

use super::sheet::{Labels, Sheet};
use crate::scrape::{self, MOST_ROWS};
use crate::{Visit, WebError};

const QUEUES_PER_FLUSH: usize = 100;
const NODE_STATES: [(&str, NodeState); 7] = [
    ("running", NodeState::Running),
    ("unhealthy", NodeState::Unhealthy),
    ("decommissioning", NodeState::Decommissioning),
    ("decommissioned", NodeState::Decommissioned),
    ("lost", NodeState::Lost),
    ("rebooted", NodeState::Rebooted),
    ("shutdown", NodeState::Shutdown),
];

pub(super) struct Figures {
    settings: Arc<Settings>,
    totals: Box<Totals>,
    measured: MeasuredUse,
    queues: Vec<QueueMetrics>,
    omitted_queues: usize,
    /// Oldest first.
    holds: Vec<HoldMetrics>,
}

/// The cluster, or one queue: the start of its metrics' names, and its labels.
#[derive(Clone, Copy)]
struct Scope<'a>(&'a str, Labels<'a>);

impl Figures {
    pub async fn gather(visit: &Visit) -> Result<Self, WebError> {
        let totals = visit.ask(Rules::None, GetTotals).await?;
        let measured = scrape::measured_use(visit).await?;
        let (queues, omitted_queues) = scrape::queues(visit, |_| true).await?;
        let mut holds = Vec::new();
        scrape::each(visit, |from| ListHolds { from }, |held| holds.push(held)).await?;
        holds.sort_by_key(|held| std::cmp::Reverse(held.hold.age_ms));
        let settings = Arc::clone(&visit.serving.wire.settings);
        Ok(Self { settings, totals, measured, queues, omitted_queues, holds })
    }

    pub fn write(&self, sheet: &mut Sheet) {
        self.write_cluster(sheet);
        self.write_waits(sheet);
        self.write_updates(sheet);
        for queues in self.queues.chunks(QUEUES_PER_FLUSH) {
            queues.iter().for_each(|queue| self.write_queue(sheet, queue));
            sheet.flush();
        }
        let help = "Queues that are beyond the limit of a scrape";
        sheet.gauge("ryarn_omitted_queues", help, &[], self.omitted_queues as f64);
        let help = "Nodes whose free room is kept for a container that does not fit yet";
        sheet.gauge("ryarn_held_nodes", help, &[], self.holds.len() as f64);
        self.holds.iter().take(MOST_ROWS).for_each(|held| write_hold(sheet, held));
    }

    fn write_cluster(&self, sheet: &Sheet) {
        let Totals { nodes, apps, partitions, preempted_containers, .. } = &*self.totals;
        for (name, state) in NODE_STATES {
            sheet.gauge("ryarn_nodes", "Nodes", &[("state", name)], nodes.of(state).into());
        }
        write_counts(sheet, Scope("ryarn", &[]), apps, *preempted_containers);
        for partition in partitions {
            let scope = Scope("ryarn", &[("partition", &partition.label)]);
            self.write_resource(sheet, scope, "capacity", "What nodes have", partition.guarantee);
            self.write_usage(sheet, scope, partition);
        }
        let MeasuredUse { memory_mb, vcores } = self.measured;
        for (resource, amount) in [("memory-mb", memory_mb), ("vcores", vcores)] {
            let (help, labels) = ("The use that nodes measure", [("resource", resource)]);
            sheet.gauge("ryarn_resource_utilized", help, &labels, amount as f64);
        }
    }

    fn write_updates(&self, sheet: &Sheet) {
        let Totals { updates, opportunistic, .. } = &*self.totals;
        for (kind, count) in [
            ("increase", updates.increases),
            ("decrease", updates.decreases),
            ("promotion", updates.promotions),
            ("demotion", updates.demotions),
            ("rollback", updates.rollbacks),
        ] {
            let help = "Changes to the size or the execution type of a live container";
            sheet.counter("ryarn_container_updates_total", help, &[("kind", kind)], count);
        }
        let help = "Containers that count against no node and no queue";
        sheet.gauge("ryarn_opportunistic_containers", help, &[], opportunistic.live() as f64);
    }

    fn write_waits(&self, sheet: &mut Sheet) {
        let Totals { grant_waits, am_waits, .. } = &*self.totals;
        let help = "From a container's ask to its grant";
        sheet.histogram("ryarn_grant_wait_seconds", help, &[], grant_waits);
        for (step, waits) in [
            ("allocation", &am_waits.allocation),
            ("launch", &am_waits.launch),
            ("registration", &am_waits.registration),
        ] {
            let help = "How long each step of an AM's start takes";
            sheet.histogram("ryarn_am_start_seconds", help, &[("step", step)], waits);
        }
    }

    fn write_queue(&self, sheet: &Sheet, queue: &QueueMetrics) {
        let [path, leaf] = [
            ("queue", &*queue.report.path),
            ("leaf", if queue.is_leaf { "true" } else { "false" }),
        ];
        let scope = Scope("ryarn_queue", &[path, leaf]);
        write_counts(sheet, scope, &queue.report.apps, queue.preempted_containers);
        for partition in &queue.partitions {
            let scope = Scope("ryarn_queue", &[path, leaf, ("partition", &partition.label)]);
            let help = "The guarantee, or the steady share";
            self.write_resource(sheet, scope, "guaranteed", help, partition.guarantee);
            self.write_resource(sheet, scope, "maximum", "The most it may hold", partition.maximum);
            self.write_usage(sheet, scope, partition);
        }
    }

    fn write_usage(&self, sheet: &Sheet, scope: Scope<'_>, partition: &PartitionMetrics) {
        let usage = &partition.usage;
        self.write_resource(sheet, scope, "used", "What containers hold", usage.used);
        self.write_resource(sheet, scope, "pending", "What is asked for", usage.pending);
        self.write_resource(sheet, scope, "reserved", "What is reserved", usage.reserved);
        for (state, count) in [
            ("allocated", usage.containers),
            ("pending", usage.pending_containers),
            ("reserved", usage.reserved_containers),
        ] {
            scope.gauge(sheet, "containers", "Containers", ("state", state), count as f64);
        }
        let help = "Containers that were granted, adopted or moved here";
        scope.counter(sheet, "containers_allocated_total", help, &[], partition.arrivals);
        let help = "Containers that have ended, or were moved away";
        scope.counter(sheet, "containers_released_total", help, &[], partition.departures());
    }

    fn write_resource(
        &self,
        sheet: &Sheet,
        scope: Scope<'_>,
        what: &str,
        help: &'static str,
        resource: Resource,
    ) {
        let name = format!("resource_{what}");
        for (kind, amount) in self.settings.resource_types.types.iter().zip(resource.0) {
            scope.gauge(sheet, &name, help, ("resource", &kind.name), amount as f64);
        }
    }
}

impl Scope<'_> {
    fn gauge(
        self,
        sheet: &Sheet,
        name: &str,
        help: &'static str,
        label: (&'static str, &str),
        value: f64,
    ) {
        sheet.gauge(&format!("{}_{name}", self.0), help, &[self.1, &[label]].concat(), value);
    }

    fn counter(self, sheet: &Sheet, name: &str, help: &'static str, more: Labels<'_>, value: u64) {
        sheet.counter(&format!("{}_{name}", self.0), help, &[self.1, more].concat(), value);
    }
}

fn write_counts(sheet: &Sheet, scope: Scope<'_>, apps: &AppCounts, preempted: u64) {
    for (state, count) in [("pending", apps.live - apps.running), ("running", apps.running)] {
        let help = "Live applications; one runs once it has been granted a container";
        scope.gauge(sheet, "applications", help, ("state", state), count.into());
    }
    let help = "Applications that were admitted";
    scope.counter(sheet, "applications_submitted_total", help, &[], apps.submitted);
    for (state, count) in
        [("finished", apps.completed), ("failed", apps.failed), ("killed", apps.killed)]
    {
        let help = "Applications that have ended";
        scope.counter(sheet, "applications_ended_total", help, &[("state", state)], count);
    }
    let help = "Containers that were killed to make room for others";
    scope.counter(sheet, "containers_preempted_total", help, &[], preempted);
}

fn write_hold(sheet: &Sheet, HoldMetrics { node, hold, queue }: &HoldMetrics) {
    let owner = hold.owner.to_string();
    let labels = [("node", &*node.address), ("application", &owner), ("queue", queue)];
    let help = "How long a node has been held for an application's container";
    sheet.gauge("ryarn_node_hold_age_seconds", help, &labels, hold.age_ms as f64 / 1e3);
    let (help, memory_mb) = ("The size of that container", hold.size.memory_mb());
    sheet.gauge("ryarn_node_hold_memory_mb", help, &labels, memory_mb as f64);
}
