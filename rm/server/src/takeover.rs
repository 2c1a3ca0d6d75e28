//! What the state in ZooKeeper holds that would not come through a takeover.

use std::sync::Arc;

use ryarn_cluster::Record;
use ryarn_conf::{Principal, Settings, StoreSettings};
use ryarn_store::zookeeper::{Inspection, inspect};
use ryarn_store::{Key, label_files};

use crate::wire::Wire;

/// What a look at the store has found.
#[derive(Debug, Default)]
pub struct StoredState {
    /// The applications that can be read.
    pub applications: usize,
    /// Those of them that have not ended.
    pub running: usize,
    pub blockers: Vec<String>,
}

/// Reads ZooKeeper and the label files as an activation would, and changes nothing.
pub async fn stored_state(settings: &Settings) -> StoredState {
    let blocked = |cause| StoredState { blockers: vec![cause], ..Default::default() };
    let StoreSettings::ZooKeeper(own) = &settings.recovery.store else {
        return blocked("this configuration has no store in ZooKeeper".to_owned());
    };
    let inspection = match inspect(settings, own).await {
        Ok(inspection) => inspection,
        Err(error) => return blocked(error.to_string()),
    };
    let mut blockers = blockers(settings, &inspection);
    let wire = Wire::new(Arc::new(settings.clone()), 0);
    let (records, bad) =
        wire.stored_records(inspection.entries, |user| Arc::new(Principal::new(user, &[])));
    blockers.extend(bad.iter().map(|record| format!("{record}; it would be set aside")));
    let have_ended = records.iter().filter_map(|record| match record {
        Record::Application(application) => Some(application.final_state.is_some()),
        _ => None,
    });
    let running = have_ended.clone().filter(|has_ended| !has_ended).count();
    StoredState { applications: have_ended.count(), running, blockers }
}

fn blockers(settings: &Settings, inspection: &Inspection) -> Vec<String> {
    let election = settings.ha.as_ref().and_then(|ha| ha.election.as_ref());
    let is_mixed = |own| inspection.electors.iter().any(|&other| other != own);
    let findings = [
        (
            !inspection.exists,
            "no ResourceManager has used this store; see yarn.resourcemanager.zk-state-store.parent-path",
        ),
        (
            election.is_some_and(|election| is_mixed(election.elector)),
            "a running member uses the other elector; see yarn.resourcemanager.ha.curator-leader-elector.enabled",
        ),
    ];
    let mut blockers: Vec<_> =
        findings.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).collect();
    let most_bytes = settings.recovery.max_record_bytes.unwrap_or(usize::MAX);
    for (key, value) in &inspection.entries {
        if matches!(key, Key::Application { .. }) && value.len() > most_bytes {
            blockers.push(format!("the record of {key} is too large to be written again"));
        }
    }
    if let Some(dir) = &settings.recovery.label_dir
        && let Err(error) = label_files::read(dir)
    {
        blockers.push(format!("the labels in {dir:?} cannot be read: {error}"));
    }
    blockers
}
