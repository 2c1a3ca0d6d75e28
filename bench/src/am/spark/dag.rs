//! Cuts a job into stages at its shuffles, and lets each start when its parents have ended.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Dataset;

/// The dataset that a stage produces.
pub(super) type StageId = usize;

pub(super) struct DagScheduler {
    stages: BTreeMap<StageId, Stage>,
    ready: BTreeSet<StageId>,
    tasks: u64,
    tasks_ended: u64,
}

pub(super) struct Stage {
    /// The datasets that each task computes, last first.
    pub pipeline: Vec<usize>,
    pub partitions: u32,
    pub task_time: Duration,
    /// Those that have not ended.
    parents: BTreeSet<StageId>,
    tasks_left: u32,
}

impl DagScheduler {
    /// Works back from the result, so datasets that it does not need get no stage.
    pub fn new(datasets: &[Dataset]) -> Self {
        let mut stages = BTreeMap::new();
        let mut needed = BTreeSet::from([datasets.len() - 1]);
        while let Some(output) = needed.pop_last() {
            let stage = Stage::producing(output, datasets);
            needed.extend(&stage.parents);
            stages.insert(output, stage);
        }
        let roots = stages.iter().filter(|(_, stage)| stage.parents.is_empty());
        Self {
            ready: roots.map(|(&id, _)| id).collect(),
            tasks: stages.values().map(|s| u64::from(s.partitions)).sum(),
            tasks_ended: 0,
            stages,
        }
    }

    pub fn stage(&self, id: StageId) -> &Stage {
        &self.stages[&id]
    }

    /// A stage whose parents have all ended. Each is given once.
    pub fn take_ready(&mut self) -> Option<StageId> {
        self.ready.pop_first()
    }

    /// Returns whether that ended the stage.
    pub fn task_ended(&mut self, id: StageId) -> bool {
        self.tasks_ended += 1;
        let stage = self.stages.get_mut(&id).expect("tasks come from stages");
        stage.tasks_left -= 1;
        if stage.tasks_left > 0 {
            return false;
        }
        for (&child, stage) in &mut self.stages {
            if stage.parents.remove(&id) && stage.parents.is_empty() {
                self.ready.insert(child);
            }
        }
        true
    }

    pub fn progress(&self) -> f32 {
        self.tasks_ended as f32 / self.tasks as f32
    }

    pub fn is_finished(&self) -> bool {
        self.tasks_ended == self.tasks
    }
}

impl Stage {
    fn producing(output: usize, datasets: &[Dataset]) -> Self {
        let (mut pipeline, mut parents) = (Vec::new(), BTreeSet::new());
        let mut reached = BTreeSet::from([output]);
        while let Some(dataset) = reached.pop_last() {
            pipeline.push(dataset);
            reached.extend(&datasets[dataset].narrow);
            parents.extend(&datasets[dataset].shuffle);
        }
        Self {
            task_time: pipeline.iter().map(|&dataset| datasets[dataset].time).sum(),
            pipeline,
            partitions: datasets[output].partitions,
            parents,
            tasks_left: datasets[output].partitions,
        }
    }
}
