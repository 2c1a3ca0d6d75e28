//! Mutable queues: the keys in force, who may change them, and storing them.

use std::sync::Arc;

use ryarn_conf::{Principal, Settings};
use ryarn_scheduler::Right;

use crate::{CallError, ChangeQueues, CheckQueueChange, Cluster, QueueConf, Record};

impl QueueConf {
    /// What an activation has until the store says otherwise.
    pub(crate) fn first(settings: &Settings) -> Option<Self> {
        let mutable = settings.scheduler.mutable.as_ref()?;
        Some(Self { version: 1, properties: Arc::clone(&mutable.properties) })
    }
}

impl Cluster {
    pub(crate) fn change_queues(&mut self, call: ChangeQueues) -> Result<(), CallError> {
        if self.queue_conf.is_none() {
            return Err(CallError::InvalidChange("the queues are not mutable".into()));
        }
        self.replace_queues(&call.settings)?;
        self.queue_conf = Some(call.conf);
        self.store_queue_conf();
        Ok(())
    }

    /// The settings were read from `stored`. With nothing stored, the files count for the last time.
    pub(crate) fn restore_queue_conf(&mut self, stored: Option<QueueConf>) {
        match stored.filter(|_| self.stores_queue_conf()) {
            Some(stored) => self.queue_conf = Some(stored),
            None => self.store_queue_conf(),
        }
    }

    /// As in YARN, anyone may read the keys while ACLs are off.
    pub(crate) fn check_queue_conf_access(&self, user: &Principal) -> Result<(), CallError> {
        if self.settings.security.acls_enabled { self.check_admin(user) } else { Ok(()) }
    }

    pub(crate) fn check_queue_change(
        &self,
        user: &Principal,
        change: &CheckQueueChange,
    ) -> Result<(), CallError> {
        self.check_queue_conf_access(user)?;
        let mutable = self.settings.scheduler.mutable.as_ref();
        let by_queue_admins = mutable.is_some_and(|mutable| mutable.by_queue_admins);
        if change.is_global || change.paths.is_empty() || !by_queue_admins {
            self.check_admin(user)?;
        }
        match change.paths.iter().find(|path| by_queue_admins && !self.administers_path(user, path))
        {
            None => Ok(()),
            Some(path) => Err(CallError::AccessDenied(format!(
                "user {:?} does not administer the queue {path:?}",
                user.name
            ))),
        }
    }

    /// The nearest queue that exists decides.
    fn administers_path(&self, user: &Principal, path: &str) -> bool {
        let mut paths = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        let queue = paths.find_map(|path| self.scheduler.ledger().find_queue(path).ok());
        queue.is_some_and(|queue| self.scheduler.has_right(queue, user, Right::Administer))
    }

    fn stores_queue_conf(&self) -> bool {
        self.settings.scheduler.mutable.as_ref().is_some_and(|mutable| mutable.is_durable)
    }

    fn store_queue_conf(&mut self) {
        if let Some(conf) = self.queue_conf.clone().filter(|_| self.stores_queue_conf()) {
            self.store(Record::QueueConf(conf));
        }
    }
}
