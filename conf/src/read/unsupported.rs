//! What is said about a key that is set and that nothing has read.
//!
//! A feature that arrives reads its keys, and its line in [`RULES`] goes.

use super::reader::Reader;
use crate::problem::quote;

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
    /// It has no effect on a stock ResourceManager either.
    Silent,
}

const BLANK: &[&str] = &[""];
const OFF: &[&str] = &["", "false"];
const CAPACITY_SCHEDULER: &str =
    "org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler";

/// The first line that matches a key decides. A key that matches none is another daemon's.
#[rustfmt::skip]
const RULES: &[Rule] = &[
    stop("hadoop.security.authentication", &["", "simple"], "Kerberos is not supported, so callers would not be authenticated"),
    stop("hadoop.http.authentication.type", &["", "simple"], "web authentication is not supported, so callers would not be authenticated"),
    stop("hadoop.security.authorization", OFF, "hadoop-policy.xml is not enforced, so anyone could call any service"),
    stop("hadoop.rpc.protection", &["", "authentication"], "RPC would be neither signed nor encrypted"),
    stop("hadoop.security.saslproperties.resolver.class", &["", "org.apache.hadoop.security.SaslPropertiesResolver"], "RPC would be neither signed nor encrypted"),
    stop("hadoop.security.sasl.mechanism", &["", "DIGEST-MD5"], "DIGEST-MD5 is the only SASL mechanism for tokens"),
    stop("hadoop.security.secret-manager.key-generator.algorithm", &["", "HmacSHA1"], "tokens are signed with HmacSHA1, and NodeManagers would refuse them"),
    stop("yarn.acl.enable", OFF, "ACLs are not enforced, so anyone could use any queue and kill any application"),
    stop("rm.application-https.policy", &["", "NONE"], "AMs are given no certificates"),
    stop("rm.ha.enabled", OFF, "there is no leader election, so two ResourceManagers could be active at once"),
    stop("yarn.federation.enabled", OFF, "federation is not supported"),
    stop("rm.scheduler.class", &["", CAPACITY_SCHEDULER], "only the Capacity Scheduler is supported, and queues would not get their shares"),
    stop("cs.legacy-queue-mode.enabled", &["", "true"], "only legacy queue mode is supported, and queues would not get their shares"),

    // The clients' own keys, ACLs (which are off), and the web address of the other HTTP policy.
    silent("rm.connect.max-wait.ms rm.connect.retry-interval.ms cs.*.acl_* rm.webapp.address rm.webapp.https.address"),

    notice("rm.recovery.enabled rm.store.class rm.*state-store.* hadoop.zk.* rm.fail-fast cs.application.fail-fast", OFF, "applications are not recovered after a restart"),
    notice("rm.work-preserving-recovery.enabled", &["true", "false"], "applications are not recovered after a restart"),
    notice("rm.ha.* rm.cluster-id", OFF, "high availability is not supported"),
    notice("yarn.node-labels.* rm.node-labels.* cs.*.accessible-node-labels.*", OFF, "node labels play no part in scheduling"),
    notice("cs.*disable_preemption", &["true", "false"], "nothing is preempted"),
    notice("rm.scheduler.monitor.* rm.monitor.* cs.*preemption*", OFF, "there are no scheduler monitors, and nothing is preempted"),
    notice("yarn.scheduler.queue-placement-rules", &["", "user-group"], "applications go to the queue that they name"),
    notice("cs.queue-mappings* cs.mapping-rule-* yarn.scheduler.queue-placement-rules.* rm.application-tag-based-placement.*", OFF, "applications go to the queue that they name"),
    notice("cs.workflow-priority-mappings*", OFF, "applications keep the priority that they ask for"),
    notice("cs.*auto-create-child-queue.* cs.*auto-queue-creation-v2.* cs.*.leaf-queue-template.*", OFF, "queues are not created on demand; one without children is a leaf"),
    notice("cs.*-application-lifetime", &["", "-1", "0"], "applications have no time limit"),
    notice("cs.*max-parallel-apps", &["", "2147483647"], "the applications that run at once are not counted"),
    notice("cs.schedule-asynchronously.* cs.*multi-node-*", OFF, "ryarn.scheduler.pace decides when nodes are offered"),
    notice("cs.reservations-continue-look-all-nodes", &["", "true"], "it cannot be turned off"),
    notice("rm.reservation-system.* cs.*.reservable", OFF, "the reservation system is not supported"),
    notice("rm.opportunistic* rm.nm-container-queuing.*", OFF, "opportunistic containers are not supported"),
    notice("rm.placement-constraints.*", &["", "disabled"], "placement constraints are not supported"),
    notice("yarn.timeline-service.enabled yarn.timeline-service.generic-application-history.enabled yarn.system-metrics-publisher.enabled yarn.rm.system-metrics-publisher.* rm.system-metrics-publisher.*", OFF, "nothing is published to the timeline service"),
    notice("yarn.scheduler.configuration.store.class", &["", "file"], "queues are read from capacity-scheduler.xml alone"),
    notice("rm.configuration.provider-class", &["", "org.apache.hadoop.yarn.LocalConfigurationProvider"], "only the local configuration directory is read"),
    notice("yarn.scheduler.fair.* yarn.scheduler.increment-allocation-* yarn.resource-types.*.increment-allocation", OFF, "it is the Fair Scheduler's"),
    notice("yarn.admin.acl", &["*"], "there are no administrators' calls to guard"),
    notice("hadoop.proxyuser.* rm.proxyuser.*", BLANK, "the rules on who may act for whom are not enforced"),
    notice("hadoop.security.secret-manager.key-length", &["", "64"], "the length of master keys is fixed"),
    notice("rm.*thread-count", BLANK, "ryarn.server.io-threads sets the number of threads"),
    notice("yarn.authorization-provider rm.*.class rm.*-class rm.application-master-service.processors", BLANK, "Java classes cannot be loaded"),
    notice("net.topology.script.* net.topology.table.*", BLANK, "net.topology.node.switch.mapping.impl chooses another mapping"),

    notice("ryarn.*", &[], "ryarn has no such key"),
    notice("rm.*enable rm.*enabled yarn.scheduler.*enable yarn.scheduler.*enabled cs.*.enable-size-based-weight", OFF, "ryarn does not know or support this switch"),
    notice("cs.root*.minimum-user-limit-percent cs.root*.user-limit-factor cs.root*.maximum-applications cs.root*.maximum-am-resource-percent cs.root*.default-application-priority", BLANK, "it counts only on a leaf queue, and there is no such leaf"),
    notice("cs.root.*", BLANK, "there is no such queue, or no such setting for it"),
    notice("yarn.resource-types.*", BLANK, "there is no such resource type, or no such setting for it"),
    notice("rm.* yarn.scheduler.*", BLANK, "ryarn does not know or support this key"),
];

/// Gives an error or a notice for each unread key that calls for one.
pub(super) fn report(reader: &mut Reader<'_>) {
    let patterns: Vec<_> = RULES
        .iter()
        .flat_map(|rule| {
            rule.keys
                .split_whitespace()
                .map(move |pattern| (Pattern::new(pattern), rule))
        })
        .collect();
    for key in reader.unread_keys() {
        if let Some((_, rule)) = patterns.iter().find(|(pattern, _)| pattern.matches(key)) {
            rule.apply(reader, key);
        }
    }
}

impl Rule {
    fn apply(&self, reader: &mut Reader<'_>, key: &str) {
        let mut harmful_value = || {
            let value = reader.text(key)?;
            let is_harmless = self
                .harmless
                .iter()
                .any(|harmless| harmless.eq_ignore_ascii_case(&value));
            (!is_harmless).then_some(value)
        };
        match self.verdict {
            Verdict::Stop(reason) => {
                if let Some(value) = harmful_value() {
                    reader.error(
                        key,
                        format!("{} cannot be honoured: {reason}", quote(&value)),
                    );
                }
            }
            // The value is not shown: it may be a secret, as `hadoop.zk.auth` is.
            Verdict::Notice(reason) => {
                if harmful_value().is_some() {
                    reader.notice(key, format!("ignored: {reason}"));
                }
            }
            Verdict::Silent => {}
        }
    }
}

const fn stop(keys: &'static str, harmless: &'static [&'static str], reason: &'static str) -> Rule {
    Rule {
        keys,
        harmless,
        verdict: Verdict::Stop(reason),
    }
}

const fn notice(
    keys: &'static str,
    harmless: &'static [&'static str],
    reason: &'static str,
) -> Rule {
    Rule {
        keys,
        harmless,
        verdict: Verdict::Notice(reason),
    }
}

const fn silent(keys: &'static str) -> Rule {
    Rule {
        keys,
        harmless: &[],
        verdict: Verdict::Silent,
    }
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
        let inside = key
            .strip_prefix(first)
            .and_then(|rest| rest.strip_suffix(last));
        let after_middle = |inside| {
            middle
                .iter()
                .try_fold(inside, |rest: &str, piece| Some(rest.split_once(piece)?.1))
        };
        inside.and_then(after_middle).is_some()
    }
}
