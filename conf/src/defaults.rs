//! What Hadoop knows before it reads a site's files.

pub(crate) const HOSTNAME: &str = "yarn.resourcemanager.hostname";

/// The defaults that hold a `${}` or that files refer to with one. The others are in the
/// `Default` of each type.
pub(crate) const BUILT_IN: &[(&str, &str)] = &[
    ("fs.defaultFS", "file:///"),
    ("hadoop.tmp.dir", "/tmp/hadoop-${user.name}"),
    ("ryarn.store.dir", "${hadoop.tmp.dir}/yarn/system/ryarn-store"),
    ("yarn.am.liveness-monitor.expiry-interval-ms", "900000"),
    ("yarn.fail-fast", "false"),
    ("yarn.nm.liveness-monitor.expiry-interval-ms", "600000"),
    ("yarn.node-labels.fs-store.root-dir", "file:///tmp/hadoop-yarn-${user.name}/node-labels"),
    ("yarn.nodemanager.hostname", "0.0.0.0"),
    (HOSTNAME, "0.0.0.0"),
    ("yarn.resourcemanager.address", "${yarn.resourcemanager.hostname}:8032"),
    ("yarn.resourcemanager.admin.address", "${yarn.resourcemanager.hostname}:8033"),
    ("yarn.resourcemanager.am.max-attempts", "2"),
    ("yarn.resourcemanager.max-completed-applications", "1000"),
    ("yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "1000"),
    ("yarn.resourcemanager.resource-tracker.address", "${yarn.resourcemanager.hostname}:8031"),
    ("yarn.resourcemanager.scheduler.address", "${yarn.resourcemanager.hostname}:8030"),
    ("yarn.resourcemanager.webapp.address", "${yarn.resourcemanager.hostname}:8088"),
    ("yarn.resourcemanager.webapp.https.address", "${yarn.resourcemanager.hostname}:8090"),
    ("yarn.scheduler.maximum-allocation-mb", "8192"),
    ("yarn.scheduler.maximum-allocation-vcores", "4"),
    ("yarn.scheduler.minimum-allocation-mb", "1024"),
    ("yarn.scheduler.minimum-allocation-vcores", "1"),
    ("yarn.timeline-service.hostname", "0.0.0.0"),
];

/// The key that has replaced a deprecated one; any other key is its own name.
pub(crate) fn current_name(key: &str) -> &str {
    match key {
        "fs.default.name" => "fs.defaultFS",
        "hadoop.configured.node.mapping" => "net.topology.configured.node.mapping",
        "topology.node.switch.mapping.impl" => "net.topology.node.switch.mapping.impl",
        "topology.script.file.name" => "net.topology.script.file.name",
        "topology.script.number.args" => "net.topology.script.number.args",
        "yarn.resourcemanager.display.per-user-apps" => "yarn.webapp.filter-entity-list-by-user",
        "yarn.resourcemanager.system-metrics-publisher.enabled" => {
            "yarn.system-metrics-publisher.enabled"
        }
        "yarn.resourcemanager.zk-acl" => "hadoop.zk.acl",
        "yarn.resourcemanager.zk-address" => "hadoop.zk.address",
        "yarn.resourcemanager.zk-auth" => "hadoop.zk.auth",
        "yarn.resourcemanager.zk-num-retries" => "hadoop.zk.num-retries",
        "yarn.resourcemanager.zk-retry-interval-ms" => "hadoop.zk.retry-interval-ms",
        "yarn.resourcemanager.zk-timeout-ms" => "hadoop.zk.timeout-ms",
        _ => key,
    }
}
