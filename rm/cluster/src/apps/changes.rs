//! Changing a live application's queue, priority and lifetime.

use std::sync::Arc;

use ryarn_conf::Principal;
use ryarn_scheduler::AppKey;

use crate::{ApplicationId, CallError, Cluster, Move, SetDeadline, SetPriority};

impl Cluster {
    pub(crate) fn move_application(&mut self, call: &Move) -> Result<(), CallError> {
        let refuse =
            |cause| CallError::InvalidChange(format!("{} cannot be moved: {cause}", call.id));
        let app = self.changeable(call.id)?;
        let app = app.ok_or_else(|| refuse("it has ended".to_owned()))?;
        self.check_move_from_reservation(call.id, &call.queue).map_err(refuse)?;
        let owner = Arc::clone(&self.apps.sessions[app].submission.owner);
        let path = self.scheduler.move_app(app, &call.queue, &owner);
        self.apps.get_mut(call.id).queue = path.map_err(refuse)?;
        self.store_application(call.id);
        Ok(())
    }

    /// The priority ACLs are asked about the caller, who need not be the owner.
    pub(crate) fn set_priority(
        &mut self,
        user: &Principal,
        &SetPriority { id, priority }: &SetPriority,
    ) -> Result<i32, CallError> {
        let Some(app) = self.changeable(id)? else {
            return Ok(self.apps.get_mut(id).priority);
        };
        let in_force = self.scheduler.set_priority(app, user, priority);
        let in_force = in_force.map_err(|cause| {
            CallError::InvalidChange(format!("the priority of {id} cannot be changed: {cause}"))
        })?;
        if std::mem::replace(&mut self.apps.get_mut(id).priority, in_force) != in_force {
            self.store_application(id);
        }
        Ok(in_force)
    }

    pub(crate) fn set_deadline(
        &mut self,
        &SetDeadline { id, deadline_ms }: &SetDeadline,
    ) -> Result<u64, CallError> {
        let Some(app) = self.changeable(id)? else {
            return Ok(deadline_ms);
        };
        if deadline_ms < self.clock.now.wall_ms {
            let fault = format!("the lifetime of {id} cannot end in the past");
            return Err(CallError::InvalidChange(fault));
        }
        let queue = self.scheduler.ledger().apps[app].queue;
        let longest_s = self.scheduler.maximum_lifetime_s(queue);
        let application = self.apps.get_mut(id);
        let lifetime_ms = deadline_ms
            .saturating_sub(application.submit_ms)
            .min(longest_s.map_or(u64::MAX, |seconds| seconds.saturating_mul(1000)));
        let (before_ms, in_force_ms) =
            (application.deadline_ms(), application.submit_ms + lifetime_ms);
        application.lifetime_ms = Some(lifetime_ms);
        if let Some(before_ms) = before_ms {
            self.apps.deadlines.remove(&(before_ms, id));
        }
        self.apps.deadlines.insert((in_force_ms, id));
        self.store_application(id);
        Ok(in_force_ms)
    }

    /// The scheduler's key for an application, or `None` if its outcome is decided.
    fn changeable(&self, id: ApplicationId) -> Result<Option<AppKey>, CallError> {
        if self.apps.find(id)?.outcome.is_some() {
            return Ok(None);
        }
        let too_early = || {
            CallError::InvalidChange(format!("{id} cannot be changed until it has been accepted"))
        };
        self.apps.live.get(&id).map(|&app| Some(app)).ok_or_else(too_early)
    }
}
