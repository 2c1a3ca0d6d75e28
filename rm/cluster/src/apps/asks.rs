//! Checking asks, and turning them into the scheduler's rows.

use ryarn_conf::SchedulerKind;
use ryarn_scheduler::{PartitionKey, QueueKey, ResourceRequest};

use crate::{Ask, AskKey, CallError, Cluster, Resource, Submission};

/// What the asks of one application are held to.
pub(super) struct AskRules<'a> {
    submission: &'a Submission,
    /// `None` for a submission to a queue that is not there.
    queue: Option<QueueKey>,
    /// A larger ask is refused.
    pub maximum: Resource,
    /// Rounding goes no higher.
    cap: Resource,
}

impl Cluster {
    pub(super) fn ask_rules<'a>(
        &self,
        submission: &'a Submission,
        queue: Option<QueueKey>,
    ) -> AskRules<'a> {
        let maximum = |queue| self.scheduler.maximum_allocation(queue, self.clock.now.steady_ms);
        let rounds_within_queue = self.settings.scheduler.kind == SchedulerKind::Fair;
        AskRules {
            submission,
            queue,
            maximum: maximum(queue),
            cap: maximum(queue.filter(|_| rounds_within_queue)),
        }
    }

    /// Validates a row, rounds its size and finds its partition.
    #[inline]
    pub(super) fn check_ask(
        &self,
        ask: Ask,
        rules: &AskRules<'_>,
    ) -> Result<ResourceRequest, CallError> {
        let partition = self.partition_of(&ask, rules)?;
        let Ask { key, place, size, count, relax_locality, .. } = ask;
        if key.grown().is_some() {
            return Err(CallError::InvalidAsk(format!(
                "the request id {} at the priority {} is kept for increases of containers",
                key.request_id, key.priority
            )));
        }
        if !(Resource::ZERO.fits_in(size) && size.fits_in(rules.maximum)) {
            let [size, maximum] =
                [size, rules.maximum].map(|amount| self.settings.resource_types.format(amount));
            return Err(CallError::InvalidAsk(format!(
                "{size} is negative, or greater than the maximum allowed allocation {maximum}, \
                 which the configuration and the largest node set"
            )));
        }
        let size = self.scheduler.normalize(&size, &rules.cap);
        Ok(ResourceRequest { key, place, size, count, relax_locality, partition })
    }

    /// The rows for one AM container: all of the `*` row's size, at priority 0.
    pub(super) fn check_am_asks(
        &self,
        submission: &Submission,
        queue: Option<QueueKey>,
    ) -> Result<Vec<ResourceRequest>, CallError> {
        let Some(asks) = &submission.am_asks else {
            return Ok(Vec::new());
        };
        let mut anywhere = asks.iter().filter(|ask| ask.place.is_none());
        let (Some(any), None) = (anywhere.next(), anywhere.next()) else {
            return Err(CallError::InvalidAsk(
                "the AM needs a size, or exactly one request for *".into(),
            ));
        };
        let mut rules = self.ask_rules(submission, queue);
        rules.cap = rules.maximum;
        let key = AskKey { priority: 0, request_id: any.key.request_id };
        let default_label = self.settings.labels.am_default_label.as_ref();
        let check = |ask: &Ask| {
            let label = ask
                .label
                .as_ref()
                .filter(|label| !label.is_empty())
                .or(default_label.filter(|_| ask.place.is_none()));
            self.check_ask(
                Ask { key, size: any.size, count: 1, label: label.cloned(), ..ask.clone() },
                &rules,
            )
        };
        asks.iter().map(check).collect()
    }

    /// Only the `*` row has a label: its own, the application's, or the queue's.
    #[inline]
    fn partition_of(&self, ask: &Ask, rules: &AskRules<'_>) -> Result<PartitionKey, CallError> {
        let (own, applications) = (ask.label.as_deref(), rules.submission.label.as_deref());
        if ask.place.is_some() {
            let fault =
                || CallError::InvalidLabel("only the request for * can have a label".into());
            return own
                .is_none_or(str::is_empty)
                .then_some(PartitionKey::DEFAULT)
                .ok_or_else(fault);
        }
        let labels = &self.settings.labels;
        let is_enforced = |label: Option<&str>| {
            label.is_some_and(|label| labels.exclusive_enforced_partitions.contains(label))
        };
        let label = if is_enforced(applications) || is_enforced(own) {
            applications
        } else {
            own.or(applications)
        };
        if let Some(label) = label.filter(|label| !label.is_empty() && !labels.enabled) {
            return Err(CallError::InvalidLabel(format!(
                "it has the label {label:?}, but node labels are not enabled"
            )));
        }
        self.scheduler.partition_of_ask(rules.queue, label).map_err(CallError::InvalidLabel)
    }
}
