//! Settings that change while the ResourceManager runs.

use std::sync::Arc;

use ryarn_conf::{FairSettings, ResourceTypes, Settings};

use crate::{CallError, Cluster, RefreshQueues, SetMaxPriority};

impl Cluster {
    pub(crate) fn refresh_queues(&mut self, call: &RefreshQueues) -> Result<(), CallError> {
        check_fixed_settings(&self.settings, &call.settings).map_err(CallError::InvalidChange)?;
        let (mut next, read) = (Settings::clone(&self.settings), &call.settings.scheduler);
        next.scheduler.maximum_allocation = read.maximum_allocation;
        next.scheduler.capacity = read.capacity.clone();
        // The `yarn.scheduler.fair.*` keys hold until a restart, as in YARN.
        next.scheduler.fair = FairSettings {
            allocation_file: read.fair.allocation_file.clone(),
            user_max_apps: read.fair.user_max_apps.clone(),
            defaults: read.fair.defaults.clone(),
            placement_rules: read.fair.placement_rules.clone(),
            root: read.fair.root.clone(),
            ..next.scheduler.fair
        };
        self.adopt(next)
    }

    pub(crate) fn set_max_priority(&mut self, call: &SetMaxPriority) -> Result<(), CallError> {
        let mut next = Settings::clone(&self.settings);
        next.applications.cluster_max_priority = call.priority;
        self.adopt(next)
    }

    fn adopt(&mut self, settings: Settings) -> Result<(), CallError> {
        self.scheduler.refresh(&settings).map_err(CallError::InvalidChange)?;
        self.settings = Arc::new(settings);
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
