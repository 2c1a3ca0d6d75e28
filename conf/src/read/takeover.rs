//! What would be lost if ryarn took over from a stock ResourceManager with jobs running.

use super::reader::Reader;
use super::recovery::{self, ENABLED, LABEL_DIR, STORE_CLASS, WORK_PRESERVING, ZOOKEEPER_STORE};
use crate::{Configuration, Problem};

/// A key, its values that do no harm (unset is one), and what another value leads to.
#[rustfmt::skip]
const FEATURES: &[(&str, &[&str], &str)] = &[
    (WORK_PRESERVING, &["true"], "every running container would be killed"),
    ("yarn.scheduler.configuration.store.class", &["file"], "the queues in this store are not read, and applications whose queue is not in capacity-scheduler.xml would be killed"),
    ("yarn.resourcemanager.configuration.provider-class", &["org.apache.hadoop.yarn.LocalConfigurationProvider"], "the provider's files are not read, and applications whose queue is not in the local ones would be killed"),
    ("yarn.nodemanager.distributed-scheduling.enabled", &["false"], "the AMs on NodeManagers that have it could no longer allocate"),
    ("yarn.node-labels.configuration-type", &["centralized", "distributed"], "nodes would lose the labels that the provider gives them"),
    ("hadoop.security.secret-manager.key-length", &["64"], "keys of another length are replaced, which locks running AMs out"),
];

pub(crate) fn recovers(configuration: &Configuration) -> bool {
    Reader::new(configuration).flag(ENABLED) == Some(true)
}

pub(crate) fn blockers(configuration: &Configuration) -> Vec<Problem> {
    let reader = &mut Reader::new(configuration);
    let mut found = Vec::new();
    if reader.flag(ENABLED) != Some(true) {
        found.push((ENABLED, "recovery is off, so no application would survive"));
    } else if reader.string(STORE_CLASS).as_deref() != Some(ZOOKEEPER_STORE) {
        found.push((STORE_CLASS, "only the state of ZKRMStateStore is read"));
    }
    if reader.flag("yarn.node-labels.enabled") == Some(true)
        && recovery::label_dir(reader).is_none()
    {
        found.push((LABEL_DIR, "labels are read from local files only, so nodes would lose them"));
    }
    for &(key, harmless, harm) in FEATURES {
        let is_harmless = |value: &str| harmless.iter().any(|it| it.eq_ignore_ascii_case(value));
        if reader.string(key).is_some_and(|value| !is_harmless(&value)) {
            found.push((key, harm));
        }
    }
    let problem = |(key, harm)| Problem::new(reader.origin(key), harm).with_key(key);
    found.into_iter().map(problem).collect()
}
