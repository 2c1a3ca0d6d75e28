//! Who may view and change what. `Cluster::call` applies these rules.

use ryarn_conf::{Principal, SchedulerKind};
use ryarn_scheduler::{QueueKey, Rejection, Right};

use crate::apps::Application;
use crate::{ApplicationId, CallError, Cluster};

/// What a user wants with an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    View,
    Modify,
}

impl Cluster {
    /// `yarn.admin.acl` guards the admin port whether ACLs are enabled or not.
    pub(crate) fn check_admin(&self, user: &Principal) -> Result<(), CallError> {
        if self.settings.security.admin_acl.allows(user) {
            return Ok(());
        }
        Err(CallError::AccessDenied(format!(
            "user {:?} is not an administrator (yarn.admin.acl)",
            user.name
        )))
    }

    pub(crate) fn check_access(
        &self,
        user: &Principal,
        id: ApplicationId,
        access: Access,
    ) -> Result<(), CallError> {
        if self.has_access(user, self.apps.find(id)?, access) {
            return Ok(());
        }
        let verb = match access {
            Access::View => "view",
            Access::Modify => "modify",
        };
        Err(CallError::AccessDenied(format!(
            "user {:?} may not {verb} {id}: that is for its owner, those in its {verb} ACL, \
             and the administrators of its queue or of the cluster",
            user.name
        )))
    }

    pub(crate) fn has_access(
        &self,
        user: &Principal,
        application: &Application,
        access: Access,
    ) -> bool {
        let (security, submission) = (&self.settings.security, &application.submission);
        let own_acl = match access {
            Access::View => &submission.view_acl,
            Access::Modify => &submission.modify_acl,
        };
        !security.acls_enabled
            || submission.user == user.name
            || security.admin_acl.allows(user)
            || own_acl.as_ref().is_some_and(|own| own.acl.allows(user))
            || self.administers(user, &application.queue)
    }

    pub(crate) fn check_move_target(&self, user: &Principal, name: &str) -> Result<(), CallError> {
        if !self.settings.security.acls_enabled {
            return Ok(());
        }
        let queue = self.queue_named(name).map_err(|_| {
            CallError::AccessDenied(format!("{name:?} names no queue, or more than one"))
        })?;
        let has = |right| self.scheduler.has_right(queue, user, right);
        if has(Right::Submit) || has(Right::Administer) {
            return Ok(());
        }
        Err(CallError::AccessDenied(format!(
            "user {:?} may not submit applications to the queue {name:?}",
            user.name
        )))
    }

    /// As in YARN, it counts whether ACLs are enabled or not.
    pub(crate) fn check_queue_admin(&self, user: &Principal, name: &str) -> Result<(), CallError> {
        let queue = self.queue_named(name);
        if queue.is_ok_and(|queue| self.scheduler.has_right(queue, user, Right::Administer)) {
            return Ok(());
        }
        Err(CallError::AccessDenied(format!(
            "user {:?} does not administer the queue {name:?}, or there is no such queue",
            user.name
        )))
    }

    /// The queue that a client means by `name`. The FIFO Scheduler shows no root.
    pub(crate) fn queue_named(&self, name: &str) -> Result<QueueKey, Rejection> {
        let is_fifo = self.settings.scheduler.kind == SchedulerKind::Fifo;
        let name = if is_fifo { "default" } else { name };
        self.scheduler.ledger().find_queue(name)
    }

    fn administers(&self, user: &Principal, queue: &str) -> bool {
        match self.queue_named(queue) {
            Ok(queue) => self.scheduler.has_right(queue, user, Right::Administer),
            // As in YARN, the Capacity Scheduler does not guard an application whose queue is gone.
            Err(Rejection::UnknownQueue) => self.settings.scheduler.kind == SchedulerKind::Capacity,
            Err(_) => false,
        }
    }
}
