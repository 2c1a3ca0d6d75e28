//! Agreements on deadlines and budgets: what their manager hears of the cluster, and its orders.

mod calls;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use ryarn_conf::Settings;
use ryarn_scheduler::{AppKey, Rejection};
use ryarn_sla::{AgreementId, Ending, Entry, Errand, Manager, Node, Now, Order};
use ryarn_sla::{Problem, Proposal, Terms};

pub use self::calls::*;
use crate::store::AfterStore;
use crate::{
    ApplicationId, Cluster, Effect, FinalStatus, NodeId, NodeState, Notice, Record, Resource,
    Submission,
};

/// Work that is done off the loop. Each is answered by one [`SlaAnswer`].
#[derive(Debug)]
pub enum SlaWork {
    Solve(Problem),
    /// Run the operator's provisioning command.
    Run(Errand),
}

/// What came of [`SlaWork`].
#[derive(Debug)]
pub enum SlaAnswer {
    Solved(Proposal),
    /// The error completes the sentence "the command ...".
    Ran {
        name: String,
        result: Result<String, String>,
    },
}

/// It exists only if agreements are enabled.
pub(crate) struct Sla {
    manager: Manager,
    /// Of the nodes that the manager was last given.
    nodes_digest: u64,
}

impl Sla {
    pub fn new(settings: &Settings, activation_ms: u64) -> Option<Box<Self>> {
        let manager = Manager::new(Arc::new(settings.sla.clone()?), activation_ms);
        Some(Box::new(Self { manager, nodes_digest: 0 }))
    }
}

impl Cluster {
    /// From when to when agreements hold how much of the default partition.
    pub fn booked_by_agreements(&self) -> Vec<(u64, u64, Resource)> {
        self.sla.as_ref().map(|sla| sla.manager.booked_in_default_partition()).unwrap_or_default()
    }

    pub(crate) fn rented_in_default_partition(&self) -> Resource {
        self.sla.as_ref().map_or(Resource::ZERO, |sla| sla.manager.rented_in_default_partition())
    }

    /// Makes the agreement that a submission's tags ask for, if they ask for one.
    pub(crate) fn make_agreement(&mut self, submission: &Submission) -> Result<(), Rejection> {
        if self.sla.is_none() || !submission.tags.iter().any(|tag| Terms::is_tag(tag)) {
            return Ok(());
        }
        self.check_sla_acl(&submission.owner).map_err(Rejection::Refused)?;
        let tags: Vec<_> = submission.tags.iter().map(String::as_str).collect();
        let id = agreement_id(submission.id);
        let with_ams = self.nodes_with_ams();
        let made = self.drive_sla(|manager, now| {
            manager.set_nodes_with_ams(with_ams);
            manager.submit(now, id, &submission.user, &tags)
        });
        made.unwrap_or(Ok(())).map_err(|refusal| Rejection::Refused(refusal.reason))
    }

    /// Ends an application's agreement if its outcome is decided, or it is gone. That may be in
    /// the middle of another change, so the orders wait for the next tick.
    pub(crate) fn end_agreement(&mut self, id: ApplicationId) {
        let Some(sla) = &mut self.sla else { return };
        let (end_ms, ending) = match self.apps.all.get(&id) {
            None => (self.clock.now.wall_ms, Ending::Withdrawn),
            Some(application) if application.outcome.is_none() => return,
            Some(application) => match application.attempts.last() {
                Some(last) if last.final_status == Some(FinalStatus::Succeeded) => {
                    (last.finish_ms, Ending::Succeeded)
                }
                _ => (application.finish_ms, Ending::Failed),
            },
        };
        sla.manager.end(agreement_id(id), end_ms, ending);
    }

    pub(crate) fn advance_agreements(&mut self) {
        // A problem goes out first, so that what the solver may move is not made firm.
        self.drive_sla(|_, _| {});
        self.drive_sla(|manager, now| manager.advance(now));
    }

    pub(crate) fn sla_answered(&mut self, answer: SlaAnswer) {
        self.drive_sla(|manager, now| match answer {
            SlaAnswer::Solved(proposal) => drop(manager.solved(now, &proposal)),
            SlaAnswer::Ran { name, result } => manager.errand_done(now.ms, &name, result),
        });
    }

    /// Comes after the applications are restored.
    pub(crate) fn restore_agreements(&mut self, entries: Vec<Entry>) {
        let Some(sla) = &mut self.sla else {
            let text = "the store has records of agreements, which are left as they are: \
                ryarn.sla.enabled is not true. No rented node will be given back";
            if !entries.is_empty() {
                self.notify(Notice::Sla { is_warning: true, text: text.into() });
            }
            return;
        };
        sla.manager.restore(self.clock.now.wall_ms, entries);
        sla.manager.open_ids().into_iter().for_each(|id| self.end_agreement(application_id(id)));
    }

    pub(crate) fn why_agreement_waits(&self, app: AppKey) -> Option<String> {
        let id = agreement_id(self.apps.sessions[app].attempt.application);
        self.sla.as_ref()?.manager.why_waiting(id, self.clock.now.wall_ms)
    }

    /// Shows the manager the nodes, lets it take a step, and does what it then orders.
    fn drive_sla<T>(&mut self, step: impl FnOnce(&mut Manager, Now<'_>) -> T) -> Option<T> {
        let mut sla = self.sla.take()?;
        self.show_nodes(&mut sla);
        let peak = |from_ms, to_ms| match self.reserved_peak(from_ms, to_ms) {
            peak if self.scheduler.counts_vcores() => peak,
            peak => Resource::new(peak.memory_mb(), 0),
        };
        // The planner asks about the same spans for one machine after another.
        let peaks = RefCell::new(FxHashMap::default());
        let reserved = |from_ms, to_ms| {
            *peaks.borrow_mut().entry((from_ms, to_ms)).or_insert_with(|| peak(from_ms, to_ms))
        };
        let now = Now { ms: self.clock.now.wall_ms, reserved: &reserved };
        let result = step(&mut sla.manager, now);
        let (problem, orders) = (sla.manager.problem(now), sla.manager.orders());
        self.sla = Some(sla);
        orders.into_iter().for_each(|order| self.obey(order));
        self.effects.extend(problem.map(|problem| Effect::Sla(Box::new(SlaWork::Solve(problem)))));
        Some(result)
    }

    /// Looking at them all costs less than a heartbeat of each, and misses no kind of change.
    fn show_nodes(&self, sla: &mut Sla) {
        let nodes = || {
            let nodes = self.nodes.table.iter().map(|(_, node)| node);
            nodes.filter(|node| node.state == NodeState::Running)
        };
        let mut digest = FxHasher::default();
        nodes().for_each(|node| (&node.address.id, &node.label, node.capability).hash(&mut digest));
        if std::mem::replace(&mut sla.nodes_digest, digest.finish()) != digest.finish() {
            let nodes = nodes().map(|node| {
                let label = node.label.as_deref().unwrap_or_default().to_owned();
                (node.address.id.to_string(), Node { label, size: node.capability })
            });
            sla.manager.set_nodes(self.clock.now.wall_ms, nodes.collect());
        }
    }

    fn nodes_with_ams(&self) -> BTreeSet<String> {
        let attempts = self.apps.live.keys().filter_map(|id| self.apps.all[id].attempts.last());
        attempts.filter_map(|attempt| Some(attempt.am.as_ref()?.node.id.to_string())).collect()
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Hold(id) => self.promise_nodes(application_id(id), &[], 0),
            Order::Promise { id, nodes, start_ms } => {
                let nodes: Vec<_> = nodes.iter().filter_map(|node| node_id(node)).collect();
                self.promise_nodes(application_id(id), &nodes, start_ms);
            }
            Order::EndPromise(id) => self.end_promise(application_id(id)),
            Order::Drain { node } => {
                if let Some(&key) = node_id(&node).and_then(|id| self.nodes.by_id.get(&id)) {
                    self.retire_node(key, "it was rented, and is given back");
                }
            }
            Order::EndDrain { node } => {
                if let Some(&key) = node_id(&node).and_then(|id| self.nodes.by_id.get(&id)) {
                    self.end_retirement(key, "its machine is given back");
                }
            }
            Order::Run(errand) => self.writes.then(AfterStore::Errand(Box::new(errand))),
            Order::Store(record) => self.store(Record::Sla(record)),
            Order::Log { is_warning, text } => self.notify(Notice::Sla { is_warning, text }),
        }
    }
}

/// Takes the manager's records out of those that a store had.
pub(crate) fn take_entries(records: &mut [Record]) -> Vec<Entry> {
    let entry = |record: &mut Record| match record {
        Record::Sla(record) => record.entry.take(),
        _ => None,
    };
    records.iter_mut().filter_map(entry).collect()
}

/// The application that an agreement is for.
pub fn application_id(AgreementId { cluster_timestamp, number }: AgreementId) -> ApplicationId {
    ApplicationId { cluster_timestamp, number }
}

fn agreement_id(ApplicationId { cluster_timestamp, number }: ApplicationId) -> AgreementId {
    AgreementId { cluster_timestamp, number }
}

fn node_id(text: &str) -> Option<NodeId> {
    let (host, port) = text.rsplit_once(':')?;
    Some(NodeId { host: host.into(), port: port.parse().ok()? })
}
