//! Configuration. An input's first byte says whether the rest is a site file, an allocation file
//! or lines of `key=value`. A core must start on whatever is accepted.

use std::fs;
use std::sync::Arc;

use ryarn_cluster::Cluster;
use ryarn_conf::{Configuration, Settings};
use tempfile::TempDir;

use crate::driver::{FAIR, activation};

const KNOWN_KEYS: &str = include_str!("../../../../conf/src/read/known_keys.txt");
const CAPACITY: &str = include_str!("../../../../conf/examples/queues/capacity-scheduler.xml");
const SLA: &str = include_str!("../../../../conf/examples/sla/yarn-site.xml");
const ALLOCATIONS: &str = include_str!("../../../../conf/examples/fair/fair-scheduler.xml");

/// Judging a key with one of these words can look up a name, which a fuzzer must not choose.
const LOOKED_UP: [&str; 3] = ["hosts", "keytab", "ha.enabled"];

thread_local! {
    static DIR: TempDir = tempfile::tempdir().unwrap();
}

pub fn run(input: &[u8]) {
    let Some((kind, text)) = input.split_first() else { return };
    let dir = DIR.with(|dir| dir.path().to_owned());
    let pairs: Vec<(String, String)> = match kind {
        b'S' => {
            fs::write(dir.join("yarn-site.xml"), text).unwrap();
            let Ok(configuration) = Configuration::read(Some(&dir), &[]) else { return };
            let expanded = |key: &str| Some((key.to_owned(), configuration.get(key).ok()??));
            configuration.site_properties().filter_map(|(key, _)| expanded(key)).collect()
        }
        b'A' => {
            let file = dir.join("allocations.xml");
            fs::write(&file, text).unwrap();
            vec![
                ("yarn.resourcemanager.scheduler.class".into(), FAIR.into()),
                ("yarn.scheduler.fair.allocation.file".into(), file.display().to_string()),
            ]
        }
        _ => (String::from_utf8_lossy(text).lines().filter_map(|line| line.split_once('=')))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect(),
    };
    let is_safe = |(key, _): &(String, String)| !LOOKED_UP.iter().any(|word| key.contains(word));
    match Settings::from_pairs(pairs.into_iter().filter(is_safe)) {
        Ok(settings) => Cluster::new(Arc::new(settings), activation()).audit().unwrap(),
        Err(errors) => assert!(!errors.to_string().is_empty()),
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    const QUEUES: &str = "root.queues=a,b\nroot.a.capacity=[memory=50%,vcores=2w]\n\
        root.b.capacity=3w\nlegacy-queue-mode.enabled=false\nroot.b.accessible-node-labels=x\n\
        root.a.acl_application_max_priority=[user=u max_priority=2 default_priority=1]\n\
        root.auto-queue-creation-v2.enabled=true\nqueue-mappings=u:%user:%primary_group.%user,g:g:a";
    const VALUES: &str = "yarn.resource-types=gpu\nyarn.resource-types.gpu.units=Ki\n\
        yarn.am.liveness-monitor.expiry-interval-ms=15m\nyarn.resourcemanager.address=[::1]:80\n\
        hadoop.rpc.protection=integrity,privacy\nyarn.admin.acl=a,b c\n\
        hadoop.security.auth_to_local=RULE:[2:$1@$0](.*@R)s/@.*//g/L DEFAULT";
    const ENTITIES: &str = "<?xml version='1.0' encoding='ISO-8859-1'?><!DOCTYPE configuration \
        [<!ENTITY a 'b&#65;'>]><configuration><property name='k' value='${j:-1}&a;'/></configuration>";
    let queues: String =
        QUEUES.lines().map(|line| format!("yarn.scheduler.capacity.{line}\n")).collect();
    let whole = [('S', CAPACITY), ('S', SLA), ('S', ENTITIES), ('A', ALLOCATIONS)];
    let whole = whole.into_iter().chain([('V', &*queues), ('V', VALUES)]);
    let keys =
        KNOWN_KEYS.lines().filter(|line| !line.starts_with('#')).map(|key| format!("V{key}=1"));
    whole.map(|(kind, text)| format!("{kind}{text}")).chain(keys).map(Vec::from).collect()
}
