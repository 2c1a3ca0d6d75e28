//! The executors, their free slots, and the tasks that run in the others.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::dag::StageId;
use crate::am::{Assigned, ContainerId, NodeIndex};

pub(super) type ExecutorId = usize;

pub(super) struct SchedulerBackend {
    slots: u32,
    executors: BTreeMap<ExecutorId, Executor>,
    /// By their ends.
    pub running: BTreeSet<(Duration, Running)>,
}

/// A task on an executor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Running {
    pub stage: StageId,
    pub partition: u32,
    pub executor: ExecutorId,
}

/// An executor and its free slots, of which there may be none.
pub(super) struct Offer {
    pub executor: ExecutorId,
    pub node: NodeIndex,
    pub slots: u32,
}

struct Executor {
    container: ContainerId,
    node: NodeIndex,
    free_slots: u32,
}

impl SchedulerBackend {
    pub fn new(slots: u32) -> Self {
        Self { slots, executors: BTreeMap::new(), running: BTreeSet::new() }
    }

    pub fn add(&mut self, assigned: Assigned) {
        let executor =
            Executor { container: assigned.container, node: assigned.node, free_slots: self.slots };
        self.executors.insert(assigned.task, executor);
    }

    /// Forgets an executor, and returns the tasks that were running on it.
    pub fn remove(&mut self, executor: ExecutorId) -> Vec<Running> {
        self.executors.remove(&executor);
        let lost = self.running.extract_if(.., |(_, task)| task.executor == executor);
        lost.map(|(_, task)| task).collect()
    }

    /// Forgets every executor, and returns their containers.
    pub fn stop(&mut self) -> impl Iterator<Item = ContainerId> {
        let executors = std::mem::take(&mut self.executors);
        executors.into_values().map(|executor| executor.container)
    }

    pub fn is_empty(&self) -> bool {
        self.executors.is_empty()
    }

    pub fn node(&self, executor: ExecutorId) -> Option<NodeIndex> {
        Some(self.executors.get(&executor)?.node)
    }

    pub fn offers(&self) -> impl Iterator<Item = Offer> {
        self.executors.iter().map(|(&id, executor)| Offer {
            executor: id,
            node: executor.node,
            slots: executor.free_slots,
        })
    }

    pub fn launch(&mut self, task: Running, end: Duration) {
        self.executor(task).free_slots -= 1;
        self.running.insert((end, task));
    }

    pub fn next_task_end(&self) -> Option<Duration> {
        Some(self.running.first()?.0)
    }

    /// Frees the slot of a task that has ended by `now`.
    pub fn take_ended(&mut self, now: Duration) -> Option<Running> {
        self.next_task_end().filter(|&end| end <= now)?;
        let (_, task) = self.running.pop_first()?;
        self.executor(task).free_slots += 1;
        Some(task)
    }

    fn executor(&mut self, task: Running) -> &mut Executor {
        let executor = self.executors.get_mut(&task.executor);
        executor.expect("tasks leave with their executor")
    }
}
