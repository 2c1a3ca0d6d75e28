//! What a policy decides about queues, and about the applications that enter them.

use std::collections::BTreeSet;

use ryarn_conf::{Principal, Resource, Settings};

use super::{QueueDetails, Traits};
use crate::placement::PlacementRequest;
use crate::{
    App, AppKey, Calculator, Ledger, PartitionKey, QueueKey, QueueLimits, Refusal, Rejection,
};

/// Which queues there are, what they are due, and who is let in.
pub(crate) trait QueuePolicy {
    fn traits(&self) -> Traits;

    /// Makes the ledger's queues those of `settings`. After an error nothing has changed.
    fn configure(&mut self, ledger: &mut Ledger, settings: &Settings) -> Result<(), String>;

    /// Whether [`configure`](Self::configure) would take `settings`. Only mutable queues need it.
    fn check_queues(&self, _: &Ledger, _: &Settings) -> Result<(), String> {
        Ok(())
    }

    /// Sets every queue's share, after the partitions or the queues have changed.
    fn compute_shares(&mut self, ledger: &mut Ledger);

    /// Follows a leaf's getting its first running application, or losing its last.
    fn follow_activity(&mut self, _ledger: &Ledger, _leaf: QueueKey) {}

    /// Does the periodic work, such as removing unused queues. Says whether anything changed.
    fn tick(&mut self, _ledger: &mut Ledger, _steady_ms: u64) -> bool {
        false
    }

    /// What reports say about a queue, beyond the ledger.
    fn details(&self, ledger: &Ledger, queue: QueueKey) -> QueueDetails;

    /// How reports measure use in a queue, and against what.
    fn yardstick(&self, ledger: &Ledger, queue: QueueKey) -> (Calculator, Resource) {
        (ledger.calculator, ledger.queues[queue].accounts[PartitionKey::DEFAULT].share.guarantee)
    }

    /// What a queue is held to, for the fullest reports.
    fn limits(&self, _ledger: &Ledger, _queue: QueueKey) -> QueueLimits {
        QueueLimits::None
    }

    /// The size of the container that an ask of `size` gets.
    fn normalize(&self, ledger: &Ledger, size: &Resource, maximum: &Resource) -> Resource {
        let minimum = &ledger.minimum_allocation;
        ledger.calculator.normalize(size, minimum, minimum, maximum)
    }

    /// Whether the queue's maximum has none at all of a type that a container needs.
    fn rules_out(&self, _queue: QueueKey, _size: &Resource) -> bool {
        false
    }

    /// The leaf for an application, which is created if the rules allow.
    fn place(
        &mut self,
        ledger: &mut Ledger,
        applicant: &Applicant<'_>,
    ) -> Result<QueueKey, Rejection>;

    /// The queue that a stored application was in, created again if it was made on demand.
    fn restore_leaf(&mut self, ledger: &mut Ledger, path: &str) -> Result<QueueKey, Rejection> {
        ledger.find_queue(path)
    }

    /// The priority that an application gets.
    fn priority(
        &self,
        _ledger: &Ledger,
        _queue: QueueKey,
        _applicant: &Applicant<'_>,
    ) -> Result<i32, String> {
        Ok(0)
    }

    fn user_weight(&self, _queue: QueueKey, _user: &str) -> f32 {
        1.0
    }

    /// The most applications that a user may run at once, in the whole cluster.
    fn user_run_limit(&self, _user: &str) -> Option<u32> {
        None
    }

    /// Whether the leaf takes another application from a user who has `user_apps` there.
    fn admit(&self, _ledger: &Ledger, _leaf: QueueKey, _user_apps: u32) -> Result<(), Rejection> {
        Ok(())
    }

    /// Whether an application may move to `target`, with all that it holds.
    fn check_move(
        &self,
        ledger: &Ledger,
        app: AppKey,
        target: QueueKey,
        owner: &Principal,
    ) -> Result<(), String>;

    /// Whether an attempt may start asking for containers.
    fn check_activation(&self, _ledger: &Ledger, _app: AppKey) -> Result<(), Refusal> {
        Ok(())
    }

    /// The setting that would lift a limit.
    fn setting_behind(&self, _ledger: &Ledger, _app: &App, _refusal: &Refusal) -> Option<String> {
        None
    }
}

/// An application that is being submitted.
#[derive(Clone, Copy, Debug)]
pub struct Applicant<'a> {
    pub user: &'a Principal,
    /// As submitted.
    pub queue: &'a str,
    pub name: &'a str,
    pub tags: &'a BTreeSet<String>,
    pub priority: Option<i32>,
}

impl Applicant<'_> {
    pub(super) fn placement_request(&self) -> PlacementRequest<'_> {
        PlacementRequest { user: self.user, queue: self.queue, application_name: self.name }
    }
}
