//! Taking back the applications of an earlier ResourceManager.
//!
//! The caller restores the queues, then the applications and their attempts, and ends with
//! [`Scheduler::hold_grants`]. Containers come later, with their nodes.

use ryarn_conf::Resource;

use crate::ledger::Stage;
use crate::policy::{Applicant, Naming};
use crate::{
    AmRequest, AppKey, AppSpec, AskKey, NodeKey, PartitionKey, QueueKey, Rejection,
    ResourceRequest, Scheduler,
};

/// How far a restart has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restart {
    /// Applications are let in whatever the limits say. Shares and activations wait, since
    /// bringing them up to date for each application would be quadratic.
    Restoring,
    /// Nodes have yet to report what they run, so the limits cannot be tested.
    Holding,
    Over,
}

/// An attempt whose AM may be running.
#[derive(Clone, Copy, Debug)]
pub struct RestoredAttempt {
    pub number: i32,
    /// The size and the partition of its AM, unless that is unmanaged.
    pub am: Option<(Resource, PartitionKey)>,
    /// How many containers it had been granted.
    pub granted: i64,
}

impl Scheduler {
    /// The leaf that a stored application was in, created again if it was made on demand. No ACL
    /// or limit applies.
    pub fn restore_queue(&mut self, applicant: &Applicant<'_>) -> Result<QueueKey, Rejection> {
        self.shares_are_stale = true;
        let name = applicant.queue;
        let is_short = self.ledger.traits.naming == Naming::ShortNames && !name.contains('.');
        let leaf = match is_short.then(|| self.leaf_called(applicant)).flatten() {
            Some(leaf) => leaf,
            None => self.policy.restore_leaf(&mut self.ledger, name)?,
        };
        self.ledger.queues[leaf].is_leaf().then_some(leaf).ok_or(Rejection::NotALeaf)
    }

    /// The partition for a stored AM's label. If the label is gone, the ask waits for its return.
    pub fn restore_partition(&mut self, label: &str) -> PartitionKey {
        if let Some(partition) = self.ledger.find_partition(label) {
            return partition;
        }
        let partition =
            self.add_label(label, true).ok().and_then(|()| self.ledger.find_partition(label));
        self.remove_label(label);
        partition.unwrap_or(PartitionKey::DEFAULT)
    }

    /// Adds an application to its [restored queue](Self::restore_queue), with what it has used.
    pub fn restore_app(&mut self, key: AppKey, spec: &AppSpec<'_>, resource_seconds: Resource) {
        self.settle();
        self.restart = Restart::Restoring;
        self.add_app(key, spec);
        self.ledger.apps[key].resource_ms = resource_seconds.map(|sum| sum.saturating_mul(1000));
    }

    /// Adds an attempt that asks for no AM. One that has an AM's container is past the limits on
    /// starting; an unmanaged one is, once it turns out to have a container.
    pub fn restore_attempt(&mut self, key: AppKey, restored: RestoredAttempt) {
        let asks = Vec::from_iter(restored.am.map(|(size, partition)| ResourceRequest {
            key: AskKey { priority: 0, request_id: 0 },
            place: None,
            size,
            count: 0,
            relax_locality: true,
            partition,
        }));
        let am = restored.am.map(|_| AmRequest { asks: &asks, avoid: &[] });
        self.add_attempt(key, restored.number, am);
        // Container numbers go on from this count, and must stay below the epoch's bits.
        let granted = restored.granted.clamp(am.is_some().into(), i32::MAX.into());
        self.change_attempt(key, |attempt| {
            (attempt.awaits_am, attempt.granted) = (false, granted);
            if attempt.is_managed {
                attempt.stage = Stage::Active;
            }
        });
        if granted > am.is_some().into() {
            self.gangs.restore_start(key);
        }
        let leaf = self.ledger.apps[key].queue;
        self.ledger.count_apps(leaf, |counts| counts.running += u32::from(granted > 0));
    }

    /// Ends the restoring. Nothing is granted, reserved or preempted until
    /// [`resume_grants`](Self::resume_grants).
    pub fn hold_grants(&mut self) {
        self.restart = Restart::Holding;
        self.shares_are_stale = true;
    }

    /// Lets offers be made again.
    pub fn resume_grants(&mut self) {
        self.restart = Restart::Over;
    }

    /// Whether nodes are offered to applications.
    #[inline]
    pub fn is_granting(&self) -> bool {
        self.restart == Restart::Over
    }

    /// Keeps the room of containers that a new node runs and nobody holds. Its next heartbeat
    /// carries the order to kill them, and frees the room.
    pub fn withhold(&mut self, node: NodeKey, size: Resource) {
        self.ledger.nodes[node].free -= size;
        self.ledger.file_node(node);
    }

    /// An unmanaged attempt that has a container was past the limits before the restart.
    pub(crate) fn note_adoption(&mut self, key: AppKey) {
        let app = &self.ledger.apps[key];
        if app.attempt.as_ref().is_some_and(|attempt| !attempt.is_managed) && !app.is_active() {
            self.change_attempt(key, |attempt| attempt.stage = Stage::Active);
        }
    }

    /// Hadoop stores a short name if the application was submitted with one, and the mapping
    /// rules led to a leaf of that name. If several have it by now, the declared one came first.
    fn leaf_called(&mut self, applicant: &Applicant<'_>) -> Option<QueueKey> {
        let placed = self.policy.place(&mut self.ledger, applicant).ok();
        let (ledger, name) = (&self.ledger, applicant.queue);
        placed.filter(|&leaf| ledger.queues[leaf].name() == name).or_else(|| {
            let mut declared = ledger.queues_called(name).iter().copied().filter(|&key| {
                ledger.queues[key].is_leaf() && !ledger.queues[key].rules.is_dynamic
            });
            declared.next().filter(|_| declared.next().is_none())
        })
    }
}
