//! The beans of queues and of their users. As on stock, they are about the default partition.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ryarn_cluster::{AppMetrics, ListAppMetrics, QueueDetails, QueueMetrics, Resource, Usage};
use ryarn_conf::{MAX_AMOUNT, SchedulerKind};

use super::pattern::Name;
use super::{Bean, Pattern};
use crate::{Visit, WebError, scrape};

const SOURCE: &str = "QueueMetrics";
/// The ages, in minutes, at which `running_N` begins.
const AGES: [u64; 4] = [0, 60, 300, 1440];

/// The queues that a pattern may select.
pub(super) struct Queues {
    queues: Vec<QueueMetrics>,
    /// By path.
    apps: BTreeMap<Arc<str>, QueueApps>,
}

#[derive(Default)]
struct QueueApps {
    all: Apps,
    /// Empty unless users have beans.
    by_user: BTreeMap<Arc<str>, Apps>,
}

/// A sum over live applications.
#[derive(Default)]
struct Apps {
    usage: Usage,
    pending: u64,
    asking: u64,
    asking_users: BTreeSet<Arc<str>>,
    /// By age.
    running: [u64; AGES.len()],
}

impl Queues {
    pub async fn gather(visit: &Visit, pattern: &Pattern) -> Result<Self, WebError> {
        let settings = &visit.serving.wire.settings;
        let kind = settings.scheduler.kind;
        let mut found = Self { queues: Vec::new(), apps: BTreeMap::new() };
        if !pattern.may_match_below(&Name::hadoop(SOURCE)) {
            return Ok(found);
        }
        let is_wanted = |queue: &QueueMetrics| {
            (queue.is_leaf || kind != SchedulerKind::Fifo)
                && pattern.may_match_below(&name_of(shown_path(queue)))
        };
        (found.queues, _) = scrape::queues(visit, is_wanted).await?;
        let paths = found.queues.iter().map(|queue| Arc::clone(&queue.report.path));
        found.apps = paths.map(|path| (path, QueueApps::default())).collect();
        let by_user = kind == SchedulerKind::Fair || settings.http.user_metrics;
        scrape::each(visit, |from| ListAppMetrics { from }, |app| found.add(&app, by_user)).await?;
        Ok(found)
    }

    pub fn beans(&self) -> impl Iterator<Item = Bean> {
        self.queues.iter().flat_map(|queue| {
            let (path, apps) = (shown_path(queue), &self.apps[&queue.report.path]);
            let users = apps.by_user.iter().map(|(user, apps)| user_bean(path, user, apps));
            std::iter::once(queue_bean(queue, &apps.all)).chain(users)
        })
    }

    /// Counts an application in its queue and in those above.
    fn add(&mut self, app: &AppMetrics, by_user: bool) {
        for path in std::iter::successors(Some(&*app.queue), |it| Some(it.rsplit_once('.')?.0)) {
            let Some(apps) = self.apps.get_mut(path) else { continue };
            apps.all.add(app);
            if by_user {
                apps.by_user.entry(Arc::clone(&app.user)).or_default().add(app);
            }
        }
    }
}

impl Apps {
    fn add(&mut self, app: &AppMetrics) {
        self.usage = self.usage.plus(&app.usage);
        if app.is_asking {
            self.asking += 1;
            self.asking_users.insert(Arc::clone(&app.user));
        }
        match app.running_ms {
            Some(ms) => self.running[AGES.partition_point(|&age| age <= ms / 60_000) - 1] += 1,
            None => self.pending += 1,
        }
    }

    fn write_ages(&self, bean: &mut Bean) {
        for (age, count) in AGES.into_iter().zip(self.running) {
            bean.set(&format!("running_{age}"), count);
        }
    }
}

/// The FIFO Scheduler shows no root.
fn shown_path(queue: &QueueMetrics) -> &str {
    match queue.report.details {
        QueueDetails::Fifo { .. } => "default",
        _ => &queue.report.path,
    }
}

fn name_of(path: &str) -> Name {
    let levels = path.split('.').enumerate();
    levels.fold(Name::hadoop(SOURCE), |name, (i, part)| name.with(&format!("q{i}"), part))
}

fn queue_bean(queue: &QueueMetrics, apps: &Apps) -> Bean {
    let QueueMetrics { report, partitions, .. } = queue;
    let (own, counts) = (&partitions[0], &report.apps);
    // The Capacity Scheduler counts them in leaves alone.
    let has_users = queue.is_leaf || !matches!(report.details, QueueDetails::Capacity(_));
    let mut bean = Bean::source(name_of(shown_path(queue)), "yarn");
    bean.set("tag.Queue", shown_path(queue));
    apps.write_ages(&mut bean);
    bean.set("AppsSubmitted", counts.submitted)
        .set("AppsRunning", counts.running)
        .set("AppsPending", counts.live - counts.running)
        .set("AppsCompleted", counts.completed)
        .set("AppsKilled", counts.killed)
        .set("AppsFailed", counts.failed)
        .set("AggregateContainersAllocated", own.arrivals)
        .set("AggregateContainersReleased", own.departures())
        .set("AggregateContainersPreempted", queue.preempted_containers)
        .set("ActiveUsers", if has_users { apps.asking_users.len() } else { 0 })
        .set("ActiveApplications", apps.asking)
        .resource("Available", queue.available);
    write_usage(&mut bean, &own.usage);
    write_policy(&mut bean, queue);
    bean
}

/// Nothing is kept of a user once their applications have ended, so there are only gauges.
fn user_bean(path: &str, user: &str, apps: &Apps) -> Bean {
    let mut bean = Bean::source(name_of(path).with("user", user), "yarn");
    bean.set("tag.Queue", path).set("tag.User", user);
    apps.write_ages(&mut bean);
    bean.set("AppsRunning", apps.running.iter().sum::<u64>())
        .set("AppsPending", apps.pending)
        .set("ActiveApplications", apps.asking);
    write_usage(&mut bean, &apps.usage);
    bean
}

fn write_usage(bean: &mut Bean, usage: &Usage) {
    bean.resource("Allocated", usage.used)
        .set("AllocatedContainers", usage.containers)
        .resource("Pending", usage.pending)
        .set("PendingContainers", usage.pending_containers)
        .resource("Reserved", usage.reserved)
        .set("ReservedContainers", usage.reserved_containers);
}

fn write_policy(bean: &mut Bean, queue: &QueueMetrics) {
    let share = &queue.report.share;
    match &queue.report.details {
        QueueDetails::Capacity(details) => bean
            .float("UsedCapacity", details.used_capacity)
            .float("AbsoluteUsedCapacity", queue.absolute_used_capacity)
            .float("GuaranteedCapacity", share.capacity)
            .float("GuaranteedAbsoluteCapacity", share.absolute_capacity)
            .float("MaxCapacity", share.maximum_capacity)
            .float("MaxAbsoluteCapacity", share.absolute_maximum_capacity)
            .resource("AMResourceLimit", queue.am_limit)
            .resource("UsedAMResource", queue.am_used)
            .resource("Guaranteed", queue.rounded_shares[0])
            .resource("MaxCapacity", queue.rounded_shares[1]),
        QueueDetails::Fair(details) => bean
            .resource("FairShare", details.fair_share)
            .resource("SteadyFairShare", details.steady_share)
            .resource("MinShare", details.minimum)
            .resource("MaxShare", java_limit(share.maximum))
            .set("MaxApps", details.max_running_apps)
            .resource("MaxAMShare", queue.am_limit)
            .resource("AmResourceUsage", queue.am_used),
        QueueDetails::Fifo { .. } => bean,
    };
}

/// No limit is written as Java's largest numbers.
fn java_limit(limit: Resource) -> Resource {
    let largest = Resource::new(i64::MAX, i32::MAX.into());
    limit.zip_with(largest, |own, largest| if own >= MAX_AMOUNT { largest } else { own })
}
