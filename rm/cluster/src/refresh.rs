//! Settings that change while the ResourceManager runs.

use std::sync::Arc;

use ryarn_conf::{ResourceTypes, Settings};

use crate::{CallError, Cluster, RefreshQueues, SetMaxPriority};

impl Cluster {
    pub(crate) fn refresh_queues(&mut self, call: &RefreshQueues) -> Result<(), CallError> {
        if self.queue_conf.is_some() {
            return Err(CallError::InvalidChange(
                "the queues are mutable (yarn.scheduler.configuration.store.class), so they are \
                 changed with yarn schedulerconf, not from their file"
                    .into(),
            ));
        }
        self.replace_queues(&call.settings)
    }

    pub(crate) fn replace_queues(&mut self, read: &Settings) -> Result<(), CallError> {
        check_fixed_settings(&self.settings, read).map_err(CallError::InvalidChange)?;
        // Only the scheduler reads the queues and the maximum allocation, so `settings` stays.
        self.scheduler.refresh(read).map_err(CallError::InvalidChange)
    }

    pub(crate) fn validate_queues(&self, read: &Settings) -> Result<(), CallError> {
        let checked = check_fixed_settings(&self.settings, read);
        checked.and_then(|()| self.scheduler.check_queues(read)).map_err(CallError::InvalidChange)
    }

    pub(crate) fn set_max_priority(&mut self, call: &SetMaxPriority) -> Result<(), CallError> {
        Arc::make_mut(&mut self.settings).applications.cluster_max_priority = call.priority;
        self.scheduler.set_highest_priority(call.priority);
        Ok(())
    }
}

/// New queues were validated together with settings that only a restart would bring into force.
fn check_fixed_settings(current: &Settings, read: &Settings) -> Result<(), String> {
    fn names(types: &ResourceTypes) -> impl Iterator<Item = (&str, &str)> {
        types.types.iter().map(|kind| (&*kind.name, &*kind.units))
    }
    let minimum = current.scheduler.minimum_allocation;
    if read.scheduler.kind != current.scheduler.kind {
        Err("yarn.resourcemanager.scheduler.class has changed, which takes a restart".into())
    } else if !names(&read.resource_types).eq(names(&current.resource_types)) {
        Err("yarn.resource-types or their units have changed, which takes a restart".into())
    } else if !minimum.fits_in(read.scheduler.maximum_allocation) {
        Err(format!(
            "the maximum allocation is below the minimum allocation in force, {}, \
             and changing that takes a restart",
            current.resource_types.format(minimum)
        ))
    } else {
        Ok(())
    }
}
