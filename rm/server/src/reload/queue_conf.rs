//! Changing mutable queues: the new keys are read and validated here, and the core takes them.

use std::sync::Arc;

use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::{
    Caller, ChangeQueues, CheckQueueChange, GetQueueConf, QueueConf, ValidateQueues,
};
use ryarn_conf::{Loaded, QueueChange, QueueProperties};
use tracing::{info, warn};

use super::Reloader;
use crate::logs::audit;

impl Reloader {
    /// The keys in force.
    pub async fn queue_conf(&self, caller: Caller) -> Result<QueueConf, RemoteError> {
        self.core.call(caller, GetQueueConf).await?.ok_or_else(not_mutable)
    }

    /// The keys as they would be after `change`, if it would be taken. Nothing changes.
    pub async fn validate_queues(
        &self,
        caller: Caller,
        change: QueueChange,
    ) -> Result<Arc<QueueProperties>, RemoteError> {
        let _turn = self.fair_file.lock().await;
        let (conf, Loaded { settings, .. }) = self.changed(&caller, change).await?;
        self.core.call(caller, ValidateQueues { settings: settings.into() }).await?;
        Ok(conf.properties)
    }

    /// Applies and stores `change`, whole or not at all.
    pub async fn change_queues(
        &self,
        caller: Caller,
        change: QueueChange,
    ) -> Result<(), RemoteError> {
        let (_turn, scope) = (self.fair_file.lock().await, scope_of(&change));
        let result = async {
            let (conf, loaded) = self.changed(&caller, change).await?;
            self.install(&caller, scope, conf, loaded).await
        };
        logged(&caller, "updateSchedulerConfiguration", result.await)
    }

    /// Drops every change, and goes back to the files.
    pub async fn format_queues(&self, caller: Caller) -> Result<(), RemoteError> {
        let _turn = self.fair_file.lock().await;
        let scope = CheckQueueChange { paths: Vec::new(), is_global: true };
        let result = async {
            self.queue_conf(caller.clone()).await?;
            self.core.call(caller.clone(), scope.clone()).await?;
            let loaded = self.load(None).await?;
            let mutable = loaded.settings.scheduler.mutable.as_ref().ok_or_else(not_mutable)?;
            let conf = QueueConf { version: 1, properties: Arc::clone(&mutable.properties) };
            self.install(&caller, scope, conf, loaded).await
        };
        logged(&caller, "formatSchedulerConfiguration", result.await)
    }

    async fn changed(
        &self,
        caller: &Caller,
        change: QueueChange,
    ) -> Result<(QueueConf, Loaded), RemoteError> {
        let QueueConf { version, properties } = self.queue_conf(caller.clone()).await?;
        // First, so that nobody else has files read, or sees their text in an error.
        self.core.call(caller.clone(), scope_of(&change)).await?;
        let applied =
            tokio::task::spawn_blocking(move || change.apply((*properties).clone())).await;
        let applied = applied.unwrap_or_else(|error| Err(error.to_string()));
        let properties = Arc::new(applied.map_err(|fault| Exception::Yarn.with(fault))?);
        let loaded = self.load(Some(Arc::clone(&properties))).await?;
        Ok((QueueConf { version: version.saturating_add(1), properties }, loaded))
    }

    async fn install(
        &self,
        caller: &Caller,
        change: CheckQueueChange,
        conf: QueueConf,
        Loaded { settings, notices, .. }: Loaded,
    ) -> Result<(), RemoteError> {
        self.users.expect_queues(&settings);
        let call = ChangeQueues { change, conf, settings: settings.into() };
        self.core.call(caller.clone(), call).await?;
        notices.iter().for_each(|notice| warn!("{notice}"));
        Ok(())
    }
}

fn scope_of(change: &QueueChange) -> CheckQueueChange {
    CheckQueueChange {
        paths: change.paths().cloned().collect(),
        is_global: !change.global.is_empty(),
    }
}

fn not_mutable() -> RemoteError {
    Exception::Yarn.with(
        "the queues are not mutable: that takes the Capacity Scheduler, and a \
         yarn.scheduler.configuration.store.class other than file",
    )
}

fn logged(
    caller: &Caller,
    operation: &str,
    result: Result<(), RemoteError>,
) -> Result<(), RemoteError> {
    if let Caller::User { user, address } = caller {
        let (user, failure) = (&*user.name, result.as_ref().err().map(|error| &*error.message));
        audit::administration(user, *address, operation, failure);
        match failure {
            None => info!(?user, "{operation} is done"),
            Some(cause) => warn!(?user, ?cause, "{operation} is refused"),
        }
    }
    result
}
