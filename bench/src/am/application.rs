//! A master with its ask table and its containers: the part of an AM that `AMRMClient` plays.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use super::asks::AskTable;
use super::{Action, AskKey, Assigned, ContainerId, Level, LocalityCounts, Master};
use super::{NodeIndex, Row, TaskId, Topology};

/// One application's AM.
pub struct Application {
    master: Box<dyn Master>,
    topology: Arc<Topology>,
    asks: AskTable,
    held: HashMap<ContainerId, Held>,
    held_memory_mb: u64,
    to_release: Vec<ContainerId>,
    /// Released, and not yet reported as ended.
    releasing: BTreeSet<ContainerId>,
}

/// The content of an `allocate` call.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub asks: Vec<Row>,
    pub releases: Vec<ContainerId>,
    pub progress: f32,
}

/// A container from the ResourceManager.
#[derive(Clone, Copy, Debug)]
pub struct Grant {
    pub container: ContainerId,
    pub key: AskKey,
    /// `None` is a node outside the topology.
    pub node: Option<NodeIndex>,
    pub memory_mb: u64,
}

/// The order to start a granted container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    /// After this it exits with success. `None` is never.
    pub run_for: Option<Duration>,
    /// The time since its ask was sent.
    pub waited: Duration,
}

/// What the end of a container meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    /// It ran for its time, which was over `ago`.
    Completed { ago: Duration },
    /// It failed, or was taken away.
    Lost,
    /// The AM had no more use for it.
    Released,
}

struct Held {
    task: TaskId,
    memory_mb: u64,
    ends_at: Option<Duration>,
}

impl Application {
    /// An application that has asked for nothing yet.
    pub fn new(master: Box<dyn Master>, topology: Arc<Topology>) -> Self {
        Self {
            master,
            topology,
            asks: AskTable::default(),
            held: HashMap::new(),
            held_memory_mb: 0,
            to_release: Vec::new(),
            releasing: BTreeSet::new(),
        }
    }

    /// The call to send at `now`.
    pub fn poll(&mut self, now: Duration) -> Call {
        let mut actions = Vec::new();
        self.master.advance(now, &mut actions);
        for action in actions {
            match action {
                Action::Ask(request) => self.asks.add(request, &self.topology),
                Action::Release(container) => self.release(container),
            }
        }
        self.call(now)
    }

    /// A last call, which withdraws every ask. Its reply holds all that was still granted.
    pub fn withdraw(&mut self, now: Duration) -> Call {
        self.asks.withdraw();
        self.call(now)
    }

    /// Takes a container. `None` means that it is surplus, and goes back with the next call.
    pub fn grant(&mut self, now: Duration, grant: Grant) -> Option<Start> {
        let meet = |node| Some((node, self.asks.meet(grant.key, node, &self.topology)?));
        let Some((node, met)) = grant.node.and_then(meet) else {
            if grant.node.is_none() {
                // The ResourceManager has crossed off a request that is still open here.
                self.asks.resend();
            }
            self.release(grant.container);
            return None;
        };
        let assigned =
            Assigned { task: met.task, container: grant.container, node, locality: met.locality };
        let run_for = self.master.granted(now, assigned);
        let held = Held {
            task: met.task,
            memory_mb: grant.memory_mb,
            ends_at: run_for.map(|time| now + time),
        };
        self.held_memory_mb += held.memory_mb;
        self.held.insert(grant.container, held);
        Some(Start { run_for, waited: now.saturating_sub(met.sent_at.unwrap_or(now)) })
    }

    /// Takes the news that a container has ended.
    pub fn complete(&mut self, now: Duration, container: ContainerId, succeeded: bool) -> Ended {
        let Some(held) = self.forget(container) else {
            self.releasing.remove(&container);
            return Ended::Released;
        };
        self.master.ended(now, held.task, succeeded);
        match held.ends_at.filter(|_| succeeded) {
            Some(end) => Ended::Completed { ago: now.saturating_sub(end) },
            None => Ended::Lost,
        }
    }

    /// Gives back a container that its node would not start.
    pub fn abandon(&mut self, now: Duration, container: ContainerId) {
        self.complete(now, container, false);
        self.release(container);
    }

    /// After registering again: the next call repeats every ask and unconfirmed release.
    pub fn resync(&mut self) {
        self.asks.resend();
        self.to_release = self.releasing.iter().copied().collect();
    }

    /// Changes how hard a churning master works.
    pub fn set_level(&mut self, level: Level) {
        self.master.set_level(level);
    }

    /// Whether the job is done.
    pub fn is_finished(&self) -> bool {
        self.master.is_finished()
    }

    /// How near to their data the tasks have run since the last call.
    pub fn take_locality(&mut self) -> LocalityCounts {
        self.master.take_locality()
    }

    /// The number of containers in use.
    pub fn containers(&self) -> usize {
        self.held.len()
    }

    /// The memory of the containers in use.
    pub fn memory_mb(&self) -> u64 {
        self.held_memory_mb
    }

    /// The number of containers that are asked for.
    pub fn open_requests(&self) -> usize {
        self.asks.open_requests()
    }

    /// When the oldest open request was sent.
    pub fn waiting_since(&self) -> Option<Duration> {
        self.asks.waiting_since()
    }

    fn call(&mut self, now: Duration) -> Call {
        Call {
            asks: self.asks.take_changes(now),
            releases: take(&mut self.to_release),
            progress: self.master.progress(),
        }
    }

    fn release(&mut self, container: ContainerId) {
        self.forget(container);
        self.to_release.push(container);
        self.releasing.insert(container);
    }

    fn forget(&mut self, container: ContainerId) -> Option<Held> {
        let held = self.held.remove(&container)?;
        self.held_memory_mb -= held.memory_mb;
        Some(held)
    }
}

#[cfg(test)]
mod tests {
    use super::super::testing::{SIZE, seconds, topology};
    use super::super::{ChurnJob, Job};
    use super::*;

    /// An application that has sent its ask for two containers at second 1.
    fn asking() -> (Application, impl Fn(ContainerId, Option<NodeIndex>) -> Grant) {
        let job =
            Job::Churn(ChurnJob { containers: 2, lifetime: None, size: SIZE, request_ids: 1 });
        let topology = topology(2, 1);
        let mut application = Application::new(job.master(&topology, seconds(1), 1), topology);
        let key = application.poll(seconds(1)).asks[0].key;
        let grant = move |container, node| Grant { container, key, node, memory_mb: 1024 };
        (application, grant)
    }

    #[test]
    fn a_surplus_container_is_released_until_that_is_confirmed() {
        let (mut application, grant) = asking();
        let waits = [1, 2, 3].map(|id| {
            let start = application.grant(seconds(4), grant(id, Some(0)));
            start.map(|start| start.waited)
        });
        assert_eq!(waits, [Some(seconds(3)), Some(seconds(3)), None]);
        assert_eq!(application.poll(seconds(5)).releases, [3]);
        assert!(application.poll(seconds(6)).releases.is_empty());
        application.resync();
        assert_eq!(application.poll(seconds(7)).releases, [3]);
        assert_eq!(application.complete(seconds(7), 3, false), Ended::Released);
        application.resync();
        assert!(application.poll(seconds(8)).releases.is_empty());
        assert_eq!(application.memory_mb(), 2048);
    }

    #[test]
    fn a_container_on_a_foreign_node_is_given_back_and_asked_for_again() {
        let (mut application, grant) = asking();
        assert_eq!(application.grant(seconds(2), grant(1, None)), None);
        let call = application.poll(seconds(3));
        assert_eq!((call.releases, call.asks[0].count), (vec![1], 2));
        assert_eq!(application.waiting_since(), Some(seconds(1)));
    }
}
