//! The part of `allocate` that is about container updates and opportunistic containers.

use ryarn_scheduler::{AppKey, ResourceRequest, SchedulerEvent};

use super::grant_of;
use crate::{
    Allocate, Allocation, CallError, Cluster, UpdateError, UpdateRequest, UpdatedContainer,
};

impl Cluster {
    /// Takes a call's opportunistic asks out, checked. While such containers are not enabled, they
    /// join the other asks, as in YARN.
    #[inline]
    pub(super) fn check_opportunistic_asks(
        &self,
        app: AppKey,
        call: &mut Allocate,
    ) -> Result<Vec<ResourceRequest>, CallError> {
        if call.opportunistic.is_empty() || !self.scheduler.grants_opportunistic() {
            call.asks.append(&mut call.opportunistic);
            return Ok(Vec::new());
        }
        let queue = Some(self.scheduler.ledger().apps[app].queue);
        let rules = self.ask_rules(&self.apps.sessions[app].submission, queue);
        let maximum = self.scheduler.maximum_allocation(queue, self.clock.now.steady_ms);
        let check = |ask: crate::Ask| {
            let size = ask.size;
            let row = self.check_ask(ask, &rules)?;
            Ok(ResourceRequest {
                size: self.scheduler.normalize_opportunistic(&size, &maximum),
                ..row
            })
        };
        call.opportunistic.drain(..).map(check).collect()
    }

    /// Gives the scheduler new opportunistic rows, and has it try those that still wait.
    #[inline]
    pub(super) fn allocate_opportunistic(&mut self, app: AppKey, asks: &[ResourceRequest]) {
        if !asks.is_empty() || self.scheduler.ledger().apps[app].wants_opportunistic() {
            self.schedule(SchedulerEvent::AllocateOpportunistic { app, asks });
        }
    }

    /// Carries out the requests that are sound, and gives the errors of the others.
    #[inline]
    pub(super) fn update_containers(
        &mut self,
        app: AppKey,
        requests: Vec<UpdateRequest>,
    ) -> Vec<UpdateError> {
        if requests.is_empty() {
            return Vec::new();
        }
        let (updates, errors) =
            self.scheduler.check_updates(app, requests, self.clock.now.steady_ms);
        self.schedule(SchedulerEvent::ContainerUpdates { app, updates: &updates });
        errors
    }

    /// Adds to a reply the updates that have been made since the last, and the call's errors.
    #[inline]
    pub(super) fn pull_updates(
        &mut self,
        app: AppKey,
        errors: Vec<UpdateError>,
        reply: &mut Allocation,
    ) {
        let told = self.scheduler.tell_updates(app, self.clock.now.steady_ms);
        if told.is_empty() && errors.is_empty() {
            return;
        }
        let answers = reply.updates.get_or_insert_default();
        answers.errors = errors;
        for (kind, key) in told {
            let held = &self.scheduler.ledger().containers[key];
            let container = grant_of(held, &self.nodes);
            self.apps.sessions[app].introduce(held.node, &container.node, &mut reply.grants);
            answers.updated.push(UpdatedContainer { kind, container, is_am: held.is_am });
        }
    }
}
