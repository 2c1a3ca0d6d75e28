//! Following the aggregation of an application's logs, which each of its nodes does on its own.

use std::collections::BTreeMap;

use ryarn_conf::LogAggregationSettings;
use ryarn_scheduler::{Key, NodeKey};

use crate::{ApplicationId, Cluster, LogStatus};

#[derive(Debug, Default)]
pub(crate) struct LogAggregation {
    by_node: BTreeMap<NodeKey, LogStatus>,
    /// How many nodes have each status, so that a report need not visit them.
    counts: [u32; 7],
    /// When the application ended, in steady time.
    ended_ms: Option<u64>,
    /// Set for good once every node is done. The nodes are then dropped.
    result: Option<LogStatus>,
}

impl Cluster {
    /// A container of the application has been seen on the node.
    pub(crate) fn expect_logs_from(&mut self, node: NodeKey, id: ApplicationId) {
        let Some(&app) = self.apps.live.get(&id) else {
            return;
        };
        let logs_on = &mut self.apps.sessions[app].logs_on;
        if !logs_on.contains(node.index()) {
            logs_on.grow_and_insert(node.index());
            let logs = &mut self.apps.get_mut(id).logs;
            if !logs.by_node.contains_key(&node) {
                logs.report(node, LogStatus::NotStarted);
            }
        }
    }

    #[inline]
    pub(crate) fn note_log_reports(
        &mut self,
        node: NodeKey,
        reports: &[(ApplicationId, LogStatus)],
    ) {
        for (id, status) in
            reports.iter().filter(|_| self.settings.applications.log_aggregation.enabled)
        {
            if let Some(application) = self.apps.all.get_mut(id) {
                application.logs.report(node, *status);
            }
        }
    }
}

impl LogAggregation {
    /// What the nodes' reports add up to.
    pub fn status(&self, settings: &LogAggregationSettings, steady_ms: u64) -> LogStatus {
        let is_late =
            self.ended_ms.is_some_and(|ended_ms| steady_ms > ended_ms + settings.status_timeout_ms);
        match self.result {
            _ if !settings.enabled => LogStatus::Disabled,
            Some(result) => result,
            None if self.by_node.is_empty() => LogStatus::NotStarted,
            None if is_late && self.count(LogStatus::Failed) > 0 => LogStatus::Failed,
            None if is_late => LogStatus::TimedOut,
            None if self.count(LogStatus::NotStarted) == self.by_node.len() => {
                LogStatus::NotStarted
            }
            None if self.count(LogStatus::RunningWithFailure) > 0 => LogStatus::RunningWithFailure,
            None => LogStatus::Running,
        }
    }

    pub(super) fn application_ended(&mut self, steady_ms: u64) {
        self.ended_ms = Some(steady_ms);
        self.conclude();
    }

    fn report(&mut self, node: NodeKey, status: LogStatus) {
        let before = self.by_node.get(&node).copied();
        // A round that goes well does not make up for one that failed.
        let hides_failure =
            before == Some(LogStatus::RunningWithFailure) && status == LogStatus::Running;
        if self.result.is_some() || hides_failure {
            return;
        }
        before.inspect(|&before| self.counts[before as usize] -= 1);
        self.counts[status as usize] += 1;
        self.by_node.insert(node, status);
        self.conclude();
    }

    fn conclude(&mut self) {
        let failed = self.count(LogStatus::Failed);
        let done = failed + self.count(LogStatus::Succeeded);
        if self.ended_ms.is_some() && done > 0 && done == self.by_node.len() {
            self.result = Some(if failed > 0 { LogStatus::Failed } else { LogStatus::Succeeded });
            (self.by_node, self.counts) = Default::default();
        }
    }

    fn count(&self, status: LogStatus) -> usize {
        self.counts[status as usize] as usize
    }
}
