//! The keys of the RPC servers, nodes, applications and tokens, and ryarn's own.

use std::collections::BTreeSet;

use super::reader::{MAX_INT, Reader, parse_integer, within};
use super::{hosts, node_sizes};
use crate::{
    ApplicationSettings, AuditScope, IpcSettings, LauncherSettings, LogAggregationSettings,
    LogSettings, MAX_AMOUNT, MAX_EPOCH, MinimumVersion, NodeSettings, Pace, RyarnSettings,
    TokenSettings,
};

const AM_EXPIRY: &str = "yarn.am.liveness-monitor.expiry-interval-ms";
const NM_EXPIRY: &str = "yarn.nm.liveness-monitor.expiry-interval-ms";
const DECOMMISSION_TIMEOUT: &str =
    "yarn.resourcemanager.nodemanager-graceful-decommission-timeout-secs";
const NM_HEARTBEAT: &str = "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms";

pub(super) fn ipc(reader: &mut Reader<'_>) -> IpcSettings {
    let default = IpcSettings::default();
    IpcSettings {
        max_request_bytes: reader
            .integer("ipc.maximum.data.length", 1..=MAX_INT)
            .unwrap_or(default.max_request_bytes),
        max_idle_ms: reader
            .millis("ipc.client.connection.maxidletime", 0)
            .map_or(default.max_idle_ms, |ms| 2 * ms),
        idle_threshold: reader
            .integer("ipc.client.idlethreshold", 0..=MAX_INT)
            .unwrap_or(default.idle_threshold),
        max_connections: reader
            .integer("ipc.server.max.connections", 0..=MAX_INT)
            .filter(|&limit| limit > 0),
        max_buffered_bytes: reader
            .integer("ryarn.server.max-buffered-bytes", 1 << 20..=MAX_AMOUNT)
            .unwrap_or(default.max_buffered_bytes),
    }
}

pub(super) fn nodes(reader: &mut Reader<'_>) -> NodeSettings {
    let default = NodeSettings::default();
    let errors = reader.error_count();
    let expiry_ms = reader.millis(NM_EXPIRY, 1).unwrap_or(default.expiry_ms);
    let heartbeat_interval_ms = heartbeat_interval_ms(reader);
    if expiry_ms < heartbeat_interval_ms && reader.error_count() == errors {
        let message = format!(
            "nodes would expire between heartbeats: {NM_EXPIRY} is {expiry_ms} and {NM_HEARTBEAT} is {heartbeat_interval_ms}"
        );
        reader.error(reader.culprit(NM_EXPIRY, NM_HEARTBEAT), message);
    }
    let (exclude, missing_exclude_file) = hosts::excluded(reader);
    NodeSettings {
        expiry_ms,
        heartbeat_interval_ms,
        minimum_version: match reader
            .string("yarn.resourcemanager.nodemanager.minimum.version")
            .as_deref()
        {
            None | Some("NONE") => MinimumVersion::None,
            Some("EqualToRM") => MinimumVersion::EqualToRm,
            Some(version) => MinimumVersion::Version(version.to_owned()),
        },
        ip_hostname_check: reader
            .flag("yarn.resourcemanager.resource-tracker.nm.ip-hostname-check")
            .unwrap_or(default.ip_hostname_check),
        include: hosts::included(reader),
        exclude,
        missing_exclude_file,
        decommission_timeout_s: reader
            .integer(DECOMMISSION_TIMEOUT, -MAX_INT..=MAX_INT)
            .unwrap_or(default.decommission_timeout_s),
        untracked_timeout_ms: reader
            .millis("yarn.resourcemanager.node-removal-untracked.timeout-ms", 0)
            .unwrap_or(default.untracked_timeout_ms),
        untracked_without_include: reader
            .flag("yarn.resourcemanager.enable-node-untracked-without-include-path")
            .unwrap_or(default.untracked_without_include),
        sizes: node_sizes::read(reader),
    }
}

pub(super) fn heartbeat_interval_ms(reader: &mut Reader<'_>) -> u64 {
    reader.millis(NM_HEARTBEAT, 1).unwrap_or(NodeSettings::default().heartbeat_interval_ms)
}

pub(super) fn applications(reader: &mut Reader<'_>) -> ApplicationSettings {
    let default = ApplicationSettings::default();
    let key = |name| format!("yarn.resourcemanager.{name}");
    let max_attempts =
        reader.integer(&key("am.max-attempts"), 1..=MAX_INT).unwrap_or(default.max_attempts);
    ApplicationSettings {
        am_expiry_ms: reader.duration_ms(AM_EXPIRY).unwrap_or(default.am_expiry_ms),
        container_expiry_ms: reader
            .millis(&key("rm.container-allocation.expiry-interval-ms"), 1)
            .unwrap_or(default.container_expiry_ms),
        max_attempts,
        global_max_attempts: reader
            .integer(&key("am.global.max-attempts"), 1..=MAX_INT)
            .unwrap_or(max_attempts),
        max_completed: reader
            .integer(&key("max-completed-applications"), 0..=MAX_INT)
            .unwrap_or(default.max_completed),
        diagnostics_limit_chars: reader
            .integer("yarn.app.attempt.diagnostics.limit.kc", 1..=MAX_INT / 1024)
            .map_or(default.diagnostics_limit_chars, |kilochars: usize| kilochars * 1024),
        max_tags: reader
            .integer(&key("application.max-tags"), 0..=MAX_INT)
            .unwrap_or(default.max_tags),
        max_tag_length: reader
            .integer(&key("application.max-tag.length"), 0..=MAX_INT)
            .unwrap_or(default.max_tag_length),
        am_blacklisting: reader
            .flag(&key("am-scheduling.node-blacklisting-enabled"))
            .unwrap_or(default.am_blacklisting),
        am_blacklisting_disable_threshold: reader
            .float(&key("am-scheduling.node-blacklisting-disable-threshold"), 0.0..=1.0)
            .unwrap_or(default.am_blacklisting_disable_threshold),
        cluster_max_priority: reader
            .integer("yarn.cluster.max-application-priority", 0..=MAX_INT)
            .unwrap_or(default.cluster_max_priority),
        epoch: reader.integer(&key("epoch"), 0..=MAX_EPOCH as i64).unwrap_or(default.epoch),
        log_aggregation: log_aggregation(reader),
        launcher: launcher(reader),
        tag_placement_users: tag_placement_users(reader),
        workflow_tag_prefix: reader
            .string("yarn.workflow-id.tag-prefix")
            .unwrap_or(default.workflow_tag_prefix),
    }
}

fn tag_placement_users(reader: &mut Reader<'_>) -> BTreeSet<String> {
    let key = |name| format!("yarn.resourcemanager.application-tag-based-placement.{name}");
    let users = reader.list(&key("username.whitelist"));
    let is_enabled = reader.flag(&key("enable")).unwrap_or(false);
    users.filter(|_| is_enabled).into_iter().flatten().collect()
}

fn log_aggregation(reader: &mut Reader<'_>) -> LogAggregationSettings {
    let default = LogAggregationSettings::default();
    LogAggregationSettings {
        enabled: reader.flag("yarn.log-aggregation-enable").unwrap_or(default.enabled),
        // Hadoop takes the default for a time-out that is not positive.
        status_timeout_ms: reader
            .integer("yarn.log-aggregation-status.time-out.ms", -MAX_AMOUNT..=MAX_AMOUNT)
            .filter(|&ms: &i64| ms > 0)
            .map_or(default.status_timeout_ms, i64::unsigned_abs),
    }
}

fn launcher(reader: &mut Reader<'_>) -> LauncherSettings {
    let default = LauncherSettings::default();
    let max_wait_ms = |text: &str| match parse_integer(text)? {
        -1 => Ok(None),
        ms => {
            within(ms, 1..=MAX_AMOUNT).map(|ms| Some(ms as u64)).map_err(|fault| fault + ", nor -1")
        }
    };
    LauncherSettings {
        thread_count: reader
            .integer("yarn.resourcemanager.amlauncher.thread-count", 1..=1_000_000)
            .unwrap_or(default.thread_count),
        connect_max_wait_ms: reader
            .parse("yarn.client.nodemanager-connect.max-wait-ms", max_wait_ms)
            .unwrap_or(default.connect_max_wait_ms),
        connect_retry_interval_ms: reader
            .millis("yarn.client.nodemanager-connect.retry-interval-ms", 1)
            .unwrap_or(default.connect_retry_interval_ms),
        connect_timeout_ms: reader
            .millis("ipc.client.connect.timeout", 1)
            .unwrap_or(default.connect_timeout_ms),
        call_timeout_ms: reader
            .millis("yarn.rpc.nm-command-timeout", 1)
            .unwrap_or(default.call_timeout_ms),
    }
}

pub(super) fn tokens(
    reader: &mut Reader<'_>,
    nodes: &NodeSettings,
    applications: &ApplicationSettings,
) -> TokenSettings {
    let default = TokenSettings::default();
    let am_expiry = (AM_EXPIRY, applications.am_expiry_ms);
    let nm_expiry = (NM_EXPIRY, nodes.expiry_ms);
    TokenSettings {
        am_rm_key_rolling_ms: rolling_ms(reader, "am-rm", default.am_rm_key_rolling_ms, am_expiry),
        container_key_rolling_ms: rolling_ms(
            reader,
            "container",
            default.container_key_rolling_ms,
            nm_expiry,
        ),
        nm_key_rolling_ms: rolling_ms(reader, "nm", default.nm_key_rolling_ms, nm_expiry),
        service_use_ip: reader
            .flag("hadoop.security.token.service.use_ip")
            .unwrap_or(default.service_use_ip),
    }
}

/// A key must last longer than two activation delays, of 1.5 expiries each.
fn rolling_ms(
    reader: &mut Reader<'_>,
    kind: &str,
    default_ms: u64,
    (expiry_key, expiry_ms): (&str, u64),
) -> u64 {
    let key = format!("yarn.resourcemanager.{kind}-tokens.master-key-rolling-interval-secs");
    let errors = reader.error_count();
    let rolling_ms =
        reader.integer(&key, 1..=MAX_AMOUNT).map_or(default_ms, |secs: u64| secs * 1000);
    if rolling_ms <= expiry_ms * 3 / 2 * 2 && reader.error_count() == errors {
        let message = format!(
            "{key} ({} s) must be more than three times {expiry_key} ({expiry_ms} ms)",
            rolling_ms / 1000
        );
        reader.error(reader.culprit(&key, expiry_key), message);
    }
    rolling_ms
}

pub(super) fn ryarn(reader: &mut Reader<'_>) -> RyarnSettings {
    RyarnSettings {
        pace: pace(reader),
        io_threads: reader.integer("ryarn.server.io-threads", 0..=1024).unwrap_or_default(),
        log: log(reader),
        // They are read after the queues.
        gangs: Default::default(),
        promise_grace_ms: reader
            .millis("ryarn.scheduler.promise-grace-ms", 0)
            .unwrap_or(RyarnSettings::default().promise_grace_ms),
    }
}

pub(super) fn pace(reader: &mut Reader<'_>) -> Pace {
    let paces = [("early", Pace::Early), ("heartbeat", Pace::Heartbeat)];
    reader.choice("ryarn.scheduler.pace", &paces).unwrap_or_default()
}

fn log(reader: &mut Reader<'_>) -> LogSettings {
    use AuditScope::*;
    let scopes = [("off", Off), ("calls", Calls), ("containers", Containers)];
    let audit_file = reader.string("ryarn.log.audit.file").map(Into::into);
    let implied = if audit_file.is_some() { Calls } else { Off };
    LogSettings {
        audit: reader.choice("ryarn.log.audit", &scopes).unwrap_or(implied),
        audit_file,
        summary_file: reader.string("ryarn.log.summary.file").map(Into::into),
    }
}
