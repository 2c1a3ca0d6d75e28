//! The `placement-processor` handler. Its requests wait for no heartbeat and take no turn: each of
//! the AM's calls tries them on all nodes, within the limits, until they have run out of tries.

use std::sync::Arc;

use super::Wishes;
use crate::asks::{Demand, Row};
use crate::offer::Placement;
use crate::policy::Action;
use crate::{AppKey, Ledger, Locality, NodeKey, Refusal, ResourceRequest, Scheduler};

/// About the most tags and values that one call tests. What is left waits for the next.
const MOST_STEPS: usize = 400_000;
/// What a grant counts as, which makes about 4,000 for one call.
const GRANT_STEPS: usize = 100;

/// A request that the processor holds.
#[derive(Clone, Debug)]
pub struct BatchedRequest {
    /// Its count is what is still wanted.
    pub row: ResourceRequest,
    pub wishes: Arc<Wishes>,
    /// The request as it was sent, for its rejection.
    pub encoded: Arc<[u8]>,
    /// How many more calls may try it.
    pub tries_left: u32,
    /// Why the last try fell short.
    pub refusal: Option<Refusal>,
}

impl BatchedRequest {
    /// Whether a node was found for it, and a limit of its queue or user was in the way.
    pub fn is_held_by_limit(&self) -> bool {
        use Refusal::{Constraint, GroupRoom, NodeRoom};
        !matches!(self.refusal, Some(Constraint | GroupRoom | NodeRoom { .. }))
    }

    pub(crate) fn demand(&self) -> Demand {
        Demand { partition: self.row.partition, size: self.row.size, count: self.row.count }
    }
}

impl Ledger {
    /// The requests that the processor holds for an application, oldest first.
    pub fn batch_of(&self, app: AppKey) -> &[BatchedRequest] {
        self.constraints.batches.get(&app).map_or(&[], Vec::as_slice)
    }
}

impl Scheduler {
    /// Takes out the requests that have run out of tries.
    pub fn take_rejected(&mut self, app: AppKey) -> Vec<BatchedRequest> {
        let Some(batch) = self.ledger.constraints.batches.get_mut(&app) else {
            return Vec::new();
        };
        batch.extract_if(.., |request| request.tries_left == 0).collect()
    }

    #[cold]
    pub(crate) fn place_batch(&mut self, app: AppKey, new: Vec<BatchedRequest>) {
        self.settle();
        self.ledger.constraints.batches.entry(app).or_default().extend(new);
        if !self.is_granting() {
            return;
        }
        let (mut steps, mut tried) = (0, 0);
        // A request may want to be near the containers of a later one.
        loop {
            let before = self.decisions.len();
            for index in 0..self.ledger.batch_of(app).len() {
                if steps < MOST_STEPS && self.try_batched(app, index, &mut steps) {
                    tried = tried.max(index + 1);
                }
            }
            if self.decisions.len() == before {
                break;
            }
        }
        let batch = self.ledger.constraints.batches.entry(app).or_default();
        batch[..tried].iter_mut().for_each(|it| it.tries_left = it.tries_left.saturating_sub(1));
        batch.retain(|request| request.row.count > 0);
        self.reorder(app);
    }

    /// Grants what can be had of one request. False if the steps ran out first.
    fn try_batched(&mut self, app: AppKey, index: usize, steps: &mut usize) -> bool {
        let BatchedRequest { row, wishes, .. } = self.ledger.batch_of(app)[index].clone();
        *steps += 1;
        if row.count == 0 {
            return true;
        }
        if self.ledger.unstarted(&wishes).is_some() {
            *steps += self.ledger.node_count as usize * wishes.constraint.weight();
            *steps += self.ledger.batch_of(app).len();
            self.survey_groups(app);
        }
        // It is the only ask for a moment, since the AM may use its key for others too.
        let others = std::mem::take(&mut self.ledger.apps[app].asks);
        let any = Row { size: row.size, count: row.count, relax_locality: true };
        self.set_demand(app, row.key, any, row.partition);
        self.ledger.apps[app].asks.set_wishes(row.key, &wishes);
        let refusal = self.grant_batched(app, &row, &wishes, steps).err();
        let left = self.ledger.apps[app].asks.count(row.key, None);
        self.set_demand(app, row.key, Row { count: 0, ..any }, row.partition);
        self.ledger.apps[app].asks = others;
        let is_done = left == 0 || refusal.is_some();
        let request = &mut self.ledger.constraints.batches.entry(app).or_default()[index];
        (request.row.count, request.refusal) = (left, refusal);
        is_done
    }

    fn grant_batched(
        &mut self,
        app: AppKey,
        row: &ResourceRequest,
        wishes: &Wishes,
        steps: &mut usize,
    ) -> Result<(), Refusal> {
        let &ResourceRequest { key, size, count, .. } = row;
        if self.ledger.apps[app].is_confined {
            self.offer_promised_nodes(app);
            return Err(self.promise_holdup(app, &size).unwrap_or(Refusal::AwaitsTurn));
        }
        for _ in 0..count {
            let node = self.least_used_for(app, row, wishes, steps)?;
            let (locality, action) = (Locality::OffSwitch, Action::Grant { instead_of: None });
            let placement = Placement { app, node, key, locality, size, action };
            self.check_limits(&placement)?;
            self.commit(&placement);
            *steps += GRANT_STEPS;
            if *steps >= MOST_STEPS {
                break;
            }
        }
        Ok(())
    }

    fn least_used_for(
        &self,
        app: AppKey,
        row: &ResourceRequest,
        wishes: &Wishes,
        steps: &mut usize,
    ) -> Result<NodeKey, Refusal> {
        let (ledger, weight) = (&self.ledger, wishes.constraint.weight());
        let mut refusal = Refusal::NodeRoom { size: row.size };
        for key in ledger.partitions[row.partition].idle.least_used() {
            *steps += weight;
            let node = &ledger.nodes[key];
            if self.is_live(key)
                && ledger.calculator.fits(&row.size, &node.free)
                && !ledger.apps[app].refuses(node)
            {
                match ledger.check_wishes(wishes, node) {
                    Ok(()) => return Ok(key),
                    Err(_) if refusal == Refusal::GroupRoom => {}
                    Err(other) => refusal = other,
                }
            }
        }
        Err(refusal)
    }

    fn check_limits(&self, placement: &Placement) -> Result<(), Refusal> {
        let (ledger, size) = (&self.ledger, placement.size);
        let (app, partition) =
            (&ledger.apps[placement.app], ledger.nodes[placement.node].partition);
        if !app.is_active() {
            self.check_run_limits(placement.app)?;
            return Err(Refusal::AwaitsActivation);
        }
        let room = self.room_of(app.queue, partition)?;
        let room = self.room_beside_gangs(placement.app, partition, &room).unwrap_or_default();
        self.policy.check_user(ledger, app.user, partition, false)?;
        let fits = ledger.calculator.fits(&size, &room) && self.policy.confirms(ledger, placement);
        fits.then_some(()).ok_or(Refusal::QueueRoom { size, room })
    }
}
