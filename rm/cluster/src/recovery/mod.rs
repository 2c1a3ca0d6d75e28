//! Starting from what an earlier ResourceManager stored.
//!
//! The store has applications and attempts, but no container other than the AMs' and no ask. Nodes
//! bring the containers when they register again, and AMs the asks. Until the nodes are back the
//! queues' use is not known, so nothing is granted.

mod containers;
mod known_nodes;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use ryarn_conf::Settings;
use ryarn_scheduler::AppKey;

pub(crate) use self::containers::NEVER_STARTED;
use self::known_nodes::KnownNodes;
use crate::apps::StoredApplication;
use crate::{Activation, ApplicationId, AttemptId, Cluster, ContainerId, NodeId, Notice, Record};

/// What a ResourceManager with a durable store starts from.
#[derive(Clone, Debug)]
pub struct Recovery {
    /// This activation's, which no earlier one had. It replaces the configured epoch.
    pub epoch: u64,
    /// All that the store has, in any order.
    pub records: Vec<Record>,
    /// Whether AMs and containers carry on. If not, each application starts a new attempt.
    pub is_work_preserving: bool,
    /// Whether an application whose queue is gone fails the recovery, rather than being killed.
    pub fails_fast: bool,
    /// The most that the encoded record of an application or an attempt may take.
    pub most_record_bytes: Option<usize>,
}

/// Why the ResourceManager cannot become active. Nothing has been written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecoveryError {
    #[error(
        "{id} cannot return to the queue {queue:?}: {cause}. Restore the queue, or have the \
         application killed by unsetting yarn.scheduler.capacity.application.fail-fast"
    )]
    QueueGone { id: ApplicationId, queue: Arc<str>, cause: String },
    #[error("the stored node labels cannot be used: {0}")]
    Labels(String),
}

/// What is still to be settled about the time before the restart.
#[derive(Debug, Default)]
pub(crate) struct Inheritance {
    /// Set if AMs and containers do not carry on.
    discards_work: bool,
    /// The live applications that had an attempt.
    apps: FxHashMap<ApplicationId, Inherited>,
    /// The stored AMs, until their node registers.
    ams_on: HashMap<NodeId, Vec<ContainerId>>,
    /// While nothing is granted, the steady time at which that ends at the latest.
    wait_ends_ms: Option<u64>,
    pub known_nodes: KnownNodes,
}

/// An application's containers from before the restart.
#[derive(Debug, Default)]
struct Inherited {
    /// The number of its last stored attempt.
    last_attempt: i32,
    /// Those that were adopted, or whose end has been passed on. Their AM hears of each end once.
    reported: FxHashSet<ContainerId>,
    /// Those that their AM released before their node reported them.
    released: FxHashSet<ContainerId>,
}

impl Cluster {
    /// A core with what was stored. It has effects to carry out at once.
    pub fn recover(
        mut settings: Arc<Settings>,
        activation: Activation,
        mut recovery: Recovery,
    ) -> Result<Self, RecoveryError> {
        Arc::make_mut(&mut settings).applications.epoch = recovery.epoch;
        let mut cluster = Self::empty(settings, activation);
        cluster.writes.most_record_bytes = recovery.most_record_bytes;
        cluster.inheritance.discards_work = !recovery.is_work_preserving;
        cluster.inheritance.known_nodes = KnownNodes::kept();
        let agreements = crate::sla::take_entries(&mut recovery.records);
        let applications = cluster.take_records(recovery.records)?;
        cluster.restore_applications(applications, recovery.fails_fast)?;
        cluster.list_excluded_hosts();
        cluster.restore_agreements(agreements);
        cluster.begin_wait();
        cluster.tick();
        cluster.resume_stored();
        Ok(cluster)
    }

    /// Takes up the keys, labels and nodes, and gives the applications in id order.
    fn take_records(
        &mut self,
        records: Vec<Record>,
    ) -> Result<Vec<StoredApplication>, RecoveryError> {
        let (mut applications, mut attempts, mut has_keys) = (BTreeMap::new(), Vec::new(), false);
        let mut queue_conf = None;
        for record in records {
            match record {
                Record::Application(record) => {
                    let id = record.submission.id;
                    applications.insert(id, StoredApplication { record, attempts: Vec::new() });
                }
                Record::Attempt(attempt) => attempts.push(attempt),
                Record::AmRmKeys { current, next } => {
                    self.keys.restore_am_keys(current, next);
                    has_keys = true;
                }
                Record::Delegation(record) => self.tokens.apply(record),
                Record::Labels(labels) => {
                    self.restore_labels(labels).map_err(RecoveryError::Labels)?
                }
                Record::Attributes(hosts) => self.nodes.attributes.restore(hosts),
                Record::QueueConf(conf) => queue_conf = Some(conf),
                Record::KnownNodes(nodes) => self.restore_known_nodes(nodes),
                Record::Reservation(reservation) => self.restore_reservation(reservation),
                Record::RemoveReservation { .. }
                | Record::Sla(_)
                | Record::RemoveAttempt(_)
                | Record::RemoveApplication(_) => {}
            }
        }
        self.restore_queue_conf(queue_conf);
        if !has_keys {
            self.store_am_keys(None);
        }
        attempts.sort_by_key(|attempt| attempt.id);
        for attempt in attempts {
            // One whose application's record could not be read is left in the store with that.
            if let Some(application) = applications.get_mut(&attempt.id.application) {
                application.attempts.push(attempt);
            }
        }
        Ok(applications.into_values().collect())
    }

    /// There is nothing to wait for unless some application may have containers.
    fn begin_wait(&mut self) {
        self.scheduler.hold_grants();
        let inheritance = &mut self.inheritance;
        if inheritance.discards_work
            || inheritance.apps.is_empty()
            || inheritance.known_nodes.missing() == Some(0)
        {
            return self.scheduler.resume_grants();
        }
        inheritance.wait_ends_ms = Some(self.settings.scheduler.scheduling_wait_ms);
    }

    #[inline]
    pub(crate) fn end_wait_if_due(&mut self) {
        if self.inheritance.wait_ends_ms.is_some_and(|ms| ms <= self.clock.now.steady_ms) {
            self.end_wait();
        }
    }

    fn end_wait(&mut self) {
        if self.inheritance.wait_ends_ms.take().is_some() {
            self.scheduler.resume_grants();
            self.notify(Notice::SchedulingResumed {
                waited_ms: self.clock.now.steady_ms,
                missing_nodes: self.inheritance.known_nodes.missing(),
            });
        }
    }

    /// Why an application waits while nothing is granted, if it asks for anything.
    pub(crate) fn why_held(&self, app: AppKey) -> Option<String> {
        let app = &self.scheduler.ledger().apps[app];
        (app.open_keys().next().is_some() || app.wants_opportunistic()).then_some(())?;
        Some(
            "The application waits: the ResourceManager has restarted, and grants nothing until \
             the nodes are back. \
             See yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms."
                .into(),
        )
    }
}

impl Inheritance {
    /// Notes a live application's last stored attempt, with the AM that it may be running.
    pub fn expect(&mut self, attempt: AttemptId, am: Option<(NodeId, ContainerId)>) {
        let inherited = Inherited { last_attempt: attempt.number, ..Inherited::default() };
        self.apps.insert(attempt.application, inherited);
        if let Some((node, container)) = am {
            self.ams_on.entry(node).or_default().push(container);
        }
    }

    /// Whether the attempt's AM is from before a restart that preserves no work.
    pub fn shuts_out(&self, attempt: AttemptId) -> bool {
        self.discards_work
            && self
                .apps
                .get(&attempt.application)
                .is_some_and(|app| app.last_attempt == attempt.number)
    }

    pub fn forget(&mut self, id: ApplicationId) {
        self.apps.remove(&id);
    }
}
