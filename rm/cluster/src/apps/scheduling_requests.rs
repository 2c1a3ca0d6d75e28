//! Checking SchedulingRequests, and passing them to the configured handler.

use std::collections::BTreeMap;
use std::sync::Arc;

use ryarn_conf::PlacementHandler;
use ryarn_scheduler::{AppKey, BatchedRequest, ResourceRequest, SchedulerEvent, Wishes};

use super::asks::AskRules;
use crate::{
    Allocate, Ask, AskKey, CallError, Cluster, Constraint, Resource, SchedulingRequest, Tags,
};

/// The most requests that an attempt may have open, with those of one more call.
const MOST_REQUESTS: usize = 50_000;
/// Stock's processor starts an attempt in one call, and learns of its failure in the next.
const CALLS_PER_ATTEMPT: u32 = 2;

/// A call's SchedulingRequests, as their handler takes them.
#[derive(Default)]
pub(super) struct Requests {
    /// Under `scheduler`, where the rows go among the call's asks.
    pub wishes: Vec<(AskKey, Arc<Wishes>)>,
    /// Under `placement-processor`.
    pub batch: Vec<BatchedRequest>,
}

/// What is wanted under a key: the size, and the wishes unless it is a ResourceRequest's.
type Open = Option<(Resource, Option<Arc<Wishes>>)>;

impl Cluster {
    /// Refuses a call that `needs_one` if there is no handler.
    #[inline]
    pub(super) fn check_handler(&self, needs_one: bool) -> Result<(), CallError> {
        if needs_one && self.settings.placement.handler == PlacementHandler::Disabled {
            return Err(invalid(format!(
                "scheduling requests and placement constraints need {} to be scheduler or \
                 placement-processor",
                PlacementHandler::KEY
            )));
        }
        Ok(())
    }

    /// Takes the SchedulingRequests out of a call whose other `asks` have been checked.
    #[inline]
    pub(super) fn check_scheduling_requests(
        &self,
        app: AppKey,
        call: &mut Allocate,
        asks: &mut Vec<ResourceRequest>,
    ) -> Result<Requests, CallError> {
        self.check_handler(!call.requests.is_empty())?;
        if self.settings.placement.handler != PlacementHandler::Disabled {
            self.check_keys_are_free(app, asks)?;
        }
        match call.requests.is_empty() {
            true => Ok(Requests::default()),
            false => self.take_requests(app, std::mem::take(&mut call.requests), asks),
        }
    }

    /// Has the placement processor try what it holds, and what is new.
    #[inline]
    pub(super) fn run_processor(&mut self, app: AppKey, requests: Vec<BatchedRequest>) {
        if !(requests.is_empty() && self.scheduler.ledger().batch_of(app).is_empty()) {
            self.schedule(SchedulerEvent::Batch { app, requests });
        }
    }

    /// For a container that a node has brought back from a restart.
    pub(crate) fn wishes_of_adopted(&self, app: AppKey, tags: &Tags) -> Arc<Wishes> {
        Arc::new(self.wishes(app, Arc::clone(tags), Constraint::NONE))
    }

    fn check_keys_are_free(&self, app: AppKey, asks: &[ResourceRequest]) -> Result<(), CallError> {
        let scheduled = &self.scheduler.ledger().apps[app];
        let is_taken = |key| scheduled.open_ask(key).is_some_and(|(_, wishes)| wishes.is_some());
        asks.iter().find(|ask| is_taken(ask.key)).map_or(Ok(()), |ask| Err(mixed(ask.key)))
    }

    #[cold]
    fn take_requests(
        &self,
        app: AppKey,
        requests: Vec<SchedulingRequest>,
        asks: &mut Vec<ResourceRequest>,
    ) -> Result<Requests, CallError> {
        let (ledger, placement) = (self.scheduler.ledger(), &self.settings.placement);
        let (scheduled, session) = (&ledger.apps[app], &self.apps.sessions[app]);
        // The processor grants one container at a time, which would split a gang.
        let is_batched =
            placement.handler == PlacementHandler::Processor && !self.scheduler.is_gang(app);
        let is_new = |request: &&SchedulingRequest| {
            request.count > 0 && (is_batched || scheduled.open_ask(request.key).is_none())
        };
        let added = requests.iter().filter(is_new).count();
        let held = if is_batched { ledger.batch_of(app).len() } else { scheduled.open_key_count() };
        if added > 0 && held + added > MOST_REQUESTS {
            return Err(invalid(format!("an attempt can have {MOST_REQUESTS} open requests")));
        }
        let rules = self.ask_rules(&session.submission, Some(scheduled.queue));
        // As on stock, the application's label is only for ResourceRequests.
        let default_label = ledger.queues[scheduled.queue].rules.default_label.as_deref();
        let default_label = default_label.filter(|_| self.settings.labels.enabled);
        // What the call has made of each key so far.
        let totals = asks.iter().filter(|ask| ask.place.is_none());
        let mut keys: BTreeMap<_, Open> =
            totals.map(|ask| (ask.key, (ask.count > 0).then_some((ask.size, None)))).collect();
        let (mut taken, mut last) = (Requests::default(), None::<Arc<Wishes>>);
        for request in requests {
            let registered = session.constraints.get(&request.tags).cloned();
            let constraint = [request.constraint.clone()].into_iter().chain(registered);
            let wishes =
                self.wishes(app, Arc::clone(&request.tags), Constraint::all_of(constraint));
            // Offers pass over a run of requests that share their wishes in one step.
            let wishes = last.filter(|last| **last == wishes).unwrap_or_else(|| Arc::new(wishes));
            last = Some(Arc::clone(&wishes));
            let row = self.row_of(&request, &wishes, default_label, &rules)?;
            if row.count > 0 && self.scheduler.rules_out(scheduled.queue, &row.size) {
                return Err(CallError::RuledOut);
            }
            if is_batched {
                let tries_left = placement.retry_attempts.max(1).saturating_mul(CALLS_PER_ATTEMPT);
                let (encoded, refusal) = (request.encoded, None);
                let request = BatchedRequest { row, wishes, encoded, tries_left, refusal };
                taken.batch.extend((request.row.count > 0).then_some(request));
                continue;
            }
            let open = keys.entry(row.key).or_insert_with(|| {
                scheduled.open_ask(row.key).map(|(size, wishes)| (size, wishes.cloned()))
            });
            check_update(open, &request, &row, &wishes)?;
            *open = (row.count > 0).then(|| (row.size, Some(Arc::clone(&wishes))));
            taken.wishes.push((row.key, wishes));
            asks.push(row);
        }
        Ok(taken)
    }

    fn wishes(&self, app: AppKey, tags: Tags, constraint: Constraint) -> Wishes {
        let submission = &self.apps.sessions[app].submission;
        let application_tags = Arc::new(submission.tags.clone());
        Wishes { application: submission.id, application_tags, tags, constraint }
    }

    fn row_of(
        &self,
        request: &SchedulingRequest,
        wishes: &Wishes,
        default_label: Option<&str>,
        rules: &AskRules<'_>,
    ) -> Result<ResourceRequest, CallError> {
        let mut labels = wishes.constraint.partitions();
        let (label, None) = (labels.next().or(default_label), labels.next()) else {
            return Err(invalid("a request can be for only one partition".into()));
        };
        let label = Some(label.unwrap_or_default().to_owned());
        // As on stock, a size that is out of range is brought into it.
        let size = request.size.max_each(Resource::ZERO).min_each(rules.maximum);
        let (key, count) = (request.key, request.count.max(0) as u32);
        self.check_ask(Ask { key, place: None, size, count, relax_locality: true, label }, rules)
    }
}

/// While a key has demand, only its count may change.
fn check_update(
    open: &Open,
    request: &SchedulingRequest,
    row: &ResourceRequest,
    wishes: &Arc<Wishes>,
) -> Result<(), CallError> {
    let fault = match open {
        None => return Ok(()),
        Some((_, None)) => return Err(mixed(row.key)),
        Some((size, Some(before))) if (size, before) != (&row.size, wishes) => {
            "can change only its number of containers; cancel it with 0, or use another id"
        }
        Some(_) if request.count < 0 => "cannot be for a negative number of containers",
        Some(_) => return Ok(()),
    };
    Err(invalid(format!("the SchedulingRequest with {} {fault}", name(row.key))))
}

fn mixed(key: AskKey) -> CallError {
    invalid(format!("a ResourceRequest and a SchedulingRequest cannot both have {}", name(key)))
}

fn name(AskKey { priority, request_id }: AskKey) -> String {
    format!("priority {priority} and id {request_id}")
}

fn invalid(fault: String) -> CallError {
    CallError::InvalidSchedulingRequest(fault)
}
