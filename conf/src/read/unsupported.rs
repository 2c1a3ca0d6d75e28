//! What is said about a key that is set and that nothing has read.
//!
//! A feature that arrives reads its keys, and its line in [`RULES`] goes.

use std::collections::HashSet;

use super::known_keys::{QueueKeys, is_known, misspelt_key, nearest_key};
use super::reader::{Reader, items};
use crate::text::quote;
use crate::{Problem, QueueSettings, SchedulerKind};

/// One line of the table.
struct Rule {
    /// Patterns, apart by white space. `*` is any text; a leading `rm.` stands for
    /// `yarn.resourcemanager.`, and `cs.` for `yarn.scheduler.capacity.`.
    keys: &'static str,
    /// The values, in any case, that ask for what ryarn does anyway.
    harmless: &'static [&'static str],
    verdict: Verdict,
}

enum Verdict {
    /// Running without the feature would be unsafe.
    Stop(&'static str),
    Notice(&'static str),
    /// No more is known than where the key belongs, and it may be a typo. The reason is given
    /// unless Hadoop has the key.
    Unknown(&'static str),
    /// It has no effect on a stock ResourceManager either.
    Silent,
}

const BLANK: &[&str] = &[""];
const OFF: &[&str] = &["", "false"];

/// The keys of one policy, which go before [`RULES`] under another.
#[rustfmt::skip]
const POLICY_RULES: &[(SchedulerKind, Rule)] = &[
    (SchedulerKind::Capacity, notice("cs.* yarn.scheduler.queue-placement-rules* rm.scheduler.monitor.* rm.monitor.capacity.*", OFF, "it is the Capacity Scheduler's")),
    (SchedulerKind::Fair, notice("yarn.scheduler.fair.* yarn.scheduler.increment-allocation-* yarn.resource-types.*.increment-allocation yarn.scheduler.reservation-threshold.*", OFF, "it is the Fair Scheduler's")),
];

/// The first line that matches a key decides. A key that matches none is another daemon's.
#[rustfmt::skip]
const RULES: &[Rule] = &[
    stop("hadoop.security.saslproperties.resolver.class", &["", "org.apache.hadoop.security.SaslPropertiesResolver"], "Java classes cannot be loaded; hadoop.rpc.protection counts for every port and caller"),
    stop("hadoop.security.sasl.mechanism", &["", "DIGEST-MD5"], "DIGEST-MD5 is the only SASL mechanism for tokens"),
    stop("hadoop.security.secret-manager.key-generator.algorithm", &["", "HmacSHA1"], "tokens are signed with HmacSHA1, and NodeManagers would refuse them"),
    stop("rm.application-https.policy", &["", "NONE"], "AMs are given no certificates"),
    stop("yarn.federation.enabled", OFF, "federation is not supported"),

    // The clients' own keys, the ACLs of reservations, and the web address of the other HTTP policy.
    silent("rm.connect.max-wait.ms rm.connect.retry-interval.ms cs.*.acl_*_reservations rm.webapp.address rm.webapp.https.address"),

    // The elector tries again for ever.
    silent("rm.ha.failover-controller.*"),
    notice("hadoop.zk.ssl.*", OFF, "ZooKeeper is reached without TLS"),
    silent("rm.principal.pattern"),
    notice("rm.principal rm.keytab", BLANK, "hadoop.security.authentication is not kerberos"),
    // Tokens are removed and cancelled when their time comes, with no scan.
    silent("rm.delegation.token.remove-scan-interval rm.delayed.delegation-token.removal-interval-ms"),
    notice("rm.delegation-token-renewer.* rm.delegation-token.always-cancel rm.proxy-user-privileges.enabled rm.system-credentials.*", OFF, "applications' tokens are renewed only with Kerberos"),
    notice("rm.max-log-aggregation-diagnostics-in-memory", &["10"], "only each node's status is kept"),
    notice("rm.fail-fast", OFF, "a store that fails is tried again, and submissions are refused meanwhile"),
    notice("rm.fs.state-store.* rm.leveldb-state-store.*", BLANK, "this store is not read; ryarn.store.dir names the folder of ryarn's own"),
    notice("rm.zk-* hadoop.zk.*", OFF, "it counts only with recovery from ZooKeeper, or automatic failover"),
    notice("rm.store.class rm.state-store.* rm.epoch.range cs.application.fail-fast", OFF, "yarn.resourcemanager.recovery.enabled is not true"),
    notice("rm.work-preserving-recovery.enabled", &["true", "false"], "yarn.resourcemanager.recovery.enabled is not true"),
    notice("ryarn.grpc.tls", BLANK, "ryarn.grpc.address is not set"),
    notice("ryarn.store.dir", BLANK, "it counts only with recovery on, and a store class that is not ZooKeeper's"),
    notice("rm.ha.*", OFF, "yarn.resourcemanager.ha.enabled is not true"),
    notice("yarn.node-attribute.fs-store.*", BLANK, "node attributes are kept in the state store, and those in stock's files are not read"),
    // Draining nodes are looked at every second.
    silent("rm.decommissioning-nodes-watcher.poll-interval-secs"),
    notice("yarn.scheduler.fair.waitTimeBeforeNextStarvationCheck", BLANK, "room is held for a starved application, so it is never preempted for twice"),
    notice("yarn.node-labels.fs-store.root-dir", BLANK, "without labels and recovery both enabled, no label outlives a restart"),
    notice("cs.*.auto-create-child-queue.management-policy", &["", "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.queuemanagement.GuaranteedOrZeroCapacityOverTimePolicy"], "Java classes cannot be loaded"),
    notice("rm.application-tag-based-placement.force-lowercase", &["", "true"], "tags are always put in lower case"),
    notice("yarn.scheduler.fair.continuous-scheduling-* yarn.scheduler.fair.locality-delay-* cs.schedule-asynchronously.* cs.*multi-node-*", OFF, "ryarn.scheduler.pace decides when nodes are offered"),
    notice("rm.reservation-system.class rm.reservation-system.plan.follower", OFF, "ryarn has its own reservation system"),
    notice("rm.reservation-system.planfollower.time-step", &["1000"], "reservations are followed once a second"),
    notice("cs.*.show-reservations-as-queues", OFF, "reservations are not queues in ryarn"),
    notice("rm.reservation-system.* yarn.acl.reservation-enable cs.*.reservable cs.*.reservation-* cs.*.average-capacity cs.*.instantaneous-max-capacity cs.*.acl_*_reservations", OFF, "it is for reservable leaves, with yarn.resourcemanager.reservation-system.enable"),
    notice("yarn.nodemanager.distributed-scheduling.enabled", OFF, "distributed scheduling is not served, so the AMs on NodeManagers that have it will fail"),
    notice("rm.opportunistic* rm.nm-container-queuing.*", OFF, "yarn.resourcemanager.opportunistic-container-allocation.enabled is not true, or there is no such setting"),
    notice("rm.placement-constraints.algorithm.class", &["", "org.apache.hadoop.yarn.server.resourcemanager.scheduler.constraint.algorithm.DefaultPlacementAlgorithm"], "requests are placed on the least used nodes that meet their constraints"),
    notice("rm.placement-constraints.algorithm.iterator", &["", "SERIAL"], "requests are tried in the order of their arrival, until no more can be placed"),
    notice("rm.placement-constraints.*.pool-size", &["", "1"], "requests are placed by the loop's own thread"),
    notice("yarn.timeline-service.enabled yarn.timeline-service.generic-application-history.enabled yarn.system-metrics-publisher.enabled yarn.rm.system-metrics-publisher.* rm.system-metrics-publisher.*", OFF, "nothing is published to the timeline service"),
    notice("yarn.scheduler.configuration.store.class", &["", "file"], "it is the Capacity Scheduler's"),
    notice("yarn.scheduler.configuration.mutation.*", BLANK, "it counts only if yarn.scheduler.configuration.store.class makes the queues mutable"),
    notice("yarn.scheduler.configuration.*", BLANK, "mutable queues are kept in the state store, without their history"),
    notice("rm.configuration.provider-class", &["", "org.apache.hadoop.yarn.LocalConfigurationProvider"], "only the local configuration directory is read"),
    notice("hadoop.security.secret-manager.key-length", &["", "64"], "the length of master keys is fixed"),
    notice("hadoop.http.cross-origin.enabled rm.webapp.cross-origin.enabled", OFF, "pages of other sites cannot read REST"),
    notice("rm.webapp.spnego-*", BLANK, "as on stock, SPNEGO goes by hadoop.http.authentication.kerberos.*"),
    notice("hadoop.http.sni.host.check.enabled", OFF, "a request's Host is not compared with the certificate"),
    notice("rm.webapp.proxyuser.*", BLANK, "hadoop.proxyuser.* says who may act for another over HTTP too"),
    notice("rm.*thread-count", BLANK, "ryarn.server.io-threads sets the number of threads"),
    notice("rm.*.class rm.*-class rm.application-master-service.processors hadoop.security.impersonation.provider.class", BLANK, "Java classes cannot be loaded"),
    notice("net.topology.script.* net.topology.table.*", BLANK, "net.topology.node.switch.mapping.impl chooses another mapping"),

    notice("cs.queue-mappings cs.mapping-rule-json cs.mapping-rule-json-file yarn.scheduler.queue-placement-rules.app-name", BLANK, "mapping-rule-format, or mapping-rule-json, chooses other rules"),
    notice("cs.*.enable-size-based-weight", OFF, "it counts only on a leaf queue with the ordering-policy fair"),

    notice("ryarn.sla.node-type.*.billing-period ryarn.sla.node-type.*.boot-time", BLANK, "it counts only for a listed type with max-rented"),
    unknown("ryarn.sla.node-type.* ryarn.sla.job-kind.* ryarn.sla.data-set.*", BLANK, "the name is not listed, or there is no such setting"),
    unknown("ryarn.gang.queue.*", &[], "it takes a queue's path from root, and then enabled or timeout"),
    unknown("ryarn.*", &[], "ryarn has no such key"),
    unknown("cs.root*template.*", BLANK, "no queue gets this template's value, or there is no such setting"),
    unknown("cs.root*.auto-create-child-queue.* cs.root*.auto-queue-creation-v2.*", OFF, "there is no such queue that creates queues, or no such setting for it"),
    unknown("cs.root*.minimum-user-limit-percent cs.root*.user-limit-factor cs.root*.maximum-applications cs.root*.maximum-am-resource-percent cs.root*.default-application-priority", BLANK, "it counts only on a leaf queue, and there is no such leaf"),
    unknown("cs.root.*", BLANK, "there is no such queue, or no such setting for it"),
    unknown("yarn.resource.dynamic.*", BLANK, "yarn.resource.dynamic.nodes lacks this node, or there is no such setting for it"),
    unknown("yarn.resource-types.*", BLANK, "there is no such resource type, or no such setting for it"),
    unknown("rm.* yarn.scheduler.* yarn.node-labels.* yarn.acl.* yarn.admin.* hadoop.proxyuser.*", BLANK, "neither ryarn nor Hadoop 3.4 has this key"),
];

/// Gives an error or a notice for each unread key that calls for one.
/// Without a `kind`, nothing is said of any policy's keys.
pub(super) fn report(reader: &mut Reader<'_>, kind: Option<SchedulerKind>, root: &QueueSettings) {
    let others = POLICY_RULES
        .iter()
        .filter(|(owner, _)| Some(*owner) != kind)
        .map(|(_, rule)| (rule, kind.is_some()));
    let patterns: Vec<_> = others
        .chain(RULES.iter().map(|rule| (rule, true)))
        .flat_map(|(rule, applies)| {
            rule.keys
                .split_whitespace()
                .map(move |pattern| (Pattern::new(pattern), applies.then_some(rule)))
        })
        .collect();
    let queue_keys = QueueKeys::new(root);
    let mut keys = reader.unread_keys();
    keys.sort_unstable();
    let ha_ids = reader
        .configuration
        .get("yarn.resourcemanager.ha.rm-ids")
        .ok()
        .flatten()
        .unwrap_or_default();
    let ha_ids: HashSet<_> = items(&ha_ids).collect();
    let is_ha = reader.flag(super::ha::ENABLED) == Some(true);
    for key in keys {
        if is_ha && key.ends_with(".address") && is_known(key) && key.contains(".resourcemanager.")
        {
            reader.notice(key, "ignored: under high availability the key with an rm-id counts");
            continue;
        }
        if key.rsplit_once('.').is_some_and(|(stem, id)| ha_ids.contains(id) && is_known(stem)) {
            if !is_ha {
                reader.notice(key, "ignored: yarn.resourcemanager.ha.enabled is not true");
            } else if !key.contains(".webapp.") {
                reader.notice(key, "ignored: only host names and addresses take an rm-id");
            }
            continue;
        }
        match patterns.iter().find(|(pattern, _)| pattern.matches(key)) {
            Some((_, Some(rule))) => rule.apply(reader, key, &queue_keys),
            Some((_, None)) => {}
            None => report_if_misspelt(reader, key),
        }
    }
}

/// A slip in a key's first parts makes it look like another daemon's.
fn report_if_misspelt(reader: &mut Reader<'_>, key: &str) {
    let foreign = [
        "yarn.nodemanager.",
        "yarn.timeline-service.",
        "yarn.client.",
        "yarn.app.mapreduce.",
        "yarn.sharedcache.",
        "yarn.router.",
    ];
    let may_be_ours = (key.starts_with('y') || key.starts_with("hadoop.security."))
        && !foreign.iter().any(|prefix| key.starts_with(prefix));
    if may_be_ours
        && !is_known(key)
        && reader.may_suggest()
        && let Some(meant) = misspelt_key(key)
    {
        report_unknown(
            reader,
            key,
            "neither ryarn nor Hadoop 3.4 has this key",
            Some(meant.to_owned()),
        );
    }
}

fn report_unknown(reader: &mut Reader<'_>, key: &str, reason: &str, nearest_key: Option<String>) {
    let notice = Problem::new(reader.origin(key), format!("ignored: {reason}")).with_key(key);
    reader.push_notice(Problem { nearest_key, ..notice });
}

impl Rule {
    fn apply(&self, reader: &mut Reader<'_>, key: &str, queue_keys: &QueueKeys<'_>) {
        let mut harmful_value = || {
            let value = reader.text(key)?;
            let is_harmless =
                self.harmless.iter().any(|harmless| harmless.eq_ignore_ascii_case(&value));
            (!is_harmless).then_some(value)
        };
        match self.verdict {
            Verdict::Stop(reason) => {
                if let Some(value) = harmful_value() {
                    reader.error(key, format!("{} cannot be honoured: {reason}", quote(&value)));
                }
            }
            // The value is not shown: it may be a secret, as `hadoop.zk.auth` is.
            Verdict::Notice(reason) => {
                if harmful_value().is_some() {
                    reader.notice(key, format!("ignored: {reason}"));
                }
            }
            Verdict::Unknown(reason) => match harmful_value() {
                None => {}
                Some(value) if is_known(key) && value.eq_ignore_ascii_case("false") => {}
                Some(_) if is_known(key) => reader
                    .notice(key, "ignored: Hadoop has this key, and ryarn does not support it"),
                Some(_) => {
                    let nearest = || match queue_keys.nearest(key) {
                        None if !key.contains(".capacity.root.") => {
                            nearest_key(key).map(str::to_owned)
                        }
                        found => found,
                    };
                    let nearest = reader.may_suggest().then(nearest).flatten();
                    report_unknown(reader, key, reason, nearest);
                }
            },
            Verdict::Silent => {}
        }
    }
}

const fn stop(keys: &'static str, harmless: &'static [&'static str], reason: &'static str) -> Rule {
    Rule { keys, harmless, verdict: Verdict::Stop(reason) }
}

const fn notice(
    keys: &'static str,
    harmless: &'static [&'static str],
    reason: &'static str,
) -> Rule {
    Rule { keys, harmless, verdict: Verdict::Notice(reason) }
}

const fn unknown(
    keys: &'static str,
    harmless: &'static [&'static str],
    reason: &'static str,
) -> Rule {
    Rule { keys, harmless, verdict: Verdict::Unknown(reason) }
}

const fn silent(keys: &'static str) -> Rule {
    Rule { keys, harmless: &[], verdict: Verdict::Silent }
}

/// The pieces of text between a pattern's stars.
struct Pattern(Vec<String>);

impl Pattern {
    fn new(short: &str) -> Self {
        let full = match short.split_once('.') {
            Some(("rm", rest)) => format!("yarn.resourcemanager.{rest}"),
            Some(("cs", rest)) => format!("yarn.scheduler.capacity.{rest}"),
            _ => short.to_owned(),
        };
        Self(full.split('*').map(str::to_owned).collect())
    }

    fn matches(&self, key: &str) -> bool {
        let [first, middle @ .., last] = &self.0[..] else {
            return self.0 == [key];
        };
        let inside = key.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
        let after_middle = |inside| {
            middle.iter().try_fold(inside, |rest: &str, piece| Some(rest.split_once(piece)?.1))
        };
        inside.and_then(after_middle).is_some()
    }
}
