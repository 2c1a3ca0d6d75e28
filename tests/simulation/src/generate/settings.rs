//! Random configurations, each with what it means for the auditor.

use std::fmt::Write;

use fastrand::Rng;
use ryarn_conf::{SchedulerKind, Settings};

use super::{LABEL, pick};
use crate::{Configuration, QueueLimits, RESERVABLE};

const SCHEDULERS: &str = "org.apache.hadoop.yarn.server.resourcemanager.scheduler";
/// Two leaves share their short name.
const LEAVES: [&str; 3] = ["root.default", "root.a.etl", "root.b.etl"];
/// Only the first configuration has it.
const SPARE: &str = "root.spare";
const PROTECTED: &str = "root.a";
const ON_DEMAND: [&str; 2] = ["root.made.x", "root.made.y.etl"];

/// What stays the same when the files change.
pub(super) struct Site {
    kind: SchedulerKind,
    is_dominant: bool,
    pub preempts: bool,
    /// Whether nothing may be preempted from [`PROTECTED`].
    protects: bool,
    pub has_label: bool,
    /// Whether [`RESERVABLE`] is so.
    pub reserves: bool,
    /// Whether agreements are enabled.
    pub agrees: bool,
    pub has_gangs: bool,
    keys: Keys,
}

#[derive(Clone, Default)]
struct Keys(Vec<(String, String)>);

impl Site {
    pub fn new(rng: &mut Rng) -> Self {
        use SchedulerKind::*;
        let kind = pick(rng, &[Capacity, Capacity, Capacity, Fair, Fair, Fifo]);
        let mut site = Self {
            kind,
            is_dominant: rng.bool(),
            preempts: kind != Fifo && rng.bool(),
            protects: rng.u8(..3) == 0,
            has_label: rng.u8(..4) == 0,
            reserves: kind != Fifo && rng.u8(..4) == 0,
            agrees: rng.u8(..4) == 0,
            has_gangs: rng.u8(..3) == 0,
            keys: Keys::common(rng),
        };
        site.keys.set("yarn.node-labels.enabled", site.has_label);
        site.keys.rm("reservation-system.enable", site.reserves);
        site.keys.set("ryarn.scheduler.promise-grace-ms", pick(rng, &[0, 3000]));
        site.keys.set("ryarn.gang.hold-time", pick(rng, &["5s", "5m"]));
        if site.agrees {
            site.keys.set_agreement_keys(rng);
        }
        match kind {
            Capacity => site.set_capacity_keys(rng),
            Fair => site.set_fair_keys(rng),
            Fifo => site.keys.rm("scheduler.class", format!("{SCHEDULERS}.fifo.FifoScheduler")),
        }
        site
    }

    /// A declared leaf that every configuration has.
    pub fn lasting_queue(&self, rng: &mut Rng) -> String {
        pick(rng, &LEAVES).into()
    }

    pub fn any_queue(&self, rng: &mut Rng) -> String {
        match rng.u8(..10) {
            0 => SPARE.into(),
            1 | 2 => pick(rng, &ON_DEMAND).into(),
            _ => self.lasting_queue(rng),
        }
    }

    pub fn configuration(&self, rng: &mut Rng, has_spare: bool) -> Configuration {
        let (mut keys, mut limits, mut allocations) =
            (self.keys.clone(), Vec::new(), String::new());
        match self.kind {
            SchedulerKind::Capacity => limits = self.capacity_queues(rng, &mut keys, has_spare),
            SchedulerKind::Fair => limits = self.fair_queues(rng, &mut allocations, has_spare),
            SchedulerKind::Fifo => {}
        }
        let file = tempfile::NamedTempFile::new().expect("a temporary file can be made");
        let mut source = keys.0.clone();
        if self.kind == SchedulerKind::Fair {
            std::fs::write(&file, &allocations).expect("a temporary file can be written");
            keys.set("yarn.scheduler.fair.allocation.file", file.path().display());
            source.push(("the allocation file".into(), allocations));
        }
        let settings = Settings::from_pairs(keys.0).unwrap_or_else(|errors| panic!("{errors}"));
        Configuration {
            settings: settings.into(),
            source,
            limits,
            counts_vcores: match self.kind {
                SchedulerKind::Capacity => self.is_dominant,
                kind => kind == SchedulerKind::Fair,
            },
            preempts: self.preempts,
            protected: self.protects.then(|| PROTECTED.into()),
        }
    }

    fn set_capacity_keys(&mut self, rng: &mut Rng) {
        let keys = &mut self.keys;
        if self.is_dominant {
            let class = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator";
            keys.capacity("resource-calculator", class);
        }
        keys.capacity("maximum-am-resource-percent", pick(rng, &[0.1, 0.5, 1.0]));
        keys.capacity(&format!("{RESERVABLE}.reservable"), self.reserves);
        keys.capacity("node-locality-delay", pick(rng, &[-1, 2, 40]));
        keys.capacity("reservations-continue-look-all-nodes", rng.u8(..4) > 0);
        keys.capacity("per-node-heartbeat.maximum-offswitch-assignments", pick(rng, &[1, 4]));
        if self.preempts {
            keys.rm("scheduler.monitor.enable", true);
            let mut set =
                |name, value: &str| keys.rm(&format!("monitor.capacity.preemption.{name}"), value);
            set("monitoring_interval", "1000");
            set("max_wait_before_kill", pick(rng, &["0", "3000"]));
            set("total_preemption_per_round", pick(rng, &["0.1", "1"]));
            set("natural_termination_factor", pick(rng, &["0.2", "1"]));
            set("intra-queue-preemption.enabled", pick(rng, &["true", "false"]));
            set(
                "preemption-to-balance-queue-after-satisfied.enabled",
                pick(rng, &["true", "false"]),
            );
            set("preemption-to-balance-queue-after-satisfied.max-wait-before-kill", "5000");
            for name in ["disable_preemption", "intra-queue-preemption.disable_preemption"] {
                keys.capacity(&format!("{PROTECTED}.{name}"), self.protects);
            }
            if rng.u8(..3) == 0 {
                let by_priority = "ordering-policy.priority-utilization.underutilized-preemption";
                keys.capacity("root.ordering-policy", "priority-utilization");
                keys.capacity("root.b.priority", 1);
                keys.capacity(&format!("{by_priority}.enabled"), true);
                keys.capacity(&format!("{by_priority}.reserved-container-delay-ms"), 2000);
                keys.capacity(&format!("{by_priority}.allow-move-reservation"), rng.bool());
            }
        }
    }

    fn capacity_queues(&self, rng: &mut Rng, keys: &mut Keys, has_spare: bool) -> Vec<QueueLimits> {
        let tops = &["default", "a", "b", "made", "spare"][..4 + usize::from(has_spare)];
        keys.capacity("root.queues", tops.join(","));
        keys.capacity("root.made.auto-queue-creation-v2.enabled", true);
        let weights: Vec<_> = tops.iter().map(|_| rng.u32(1..=4)).collect();
        let mut limits = Vec::new();
        for (top, &weight) in tops.iter().zip(&weights) {
            let (top, guarantee) =
                (format!("root.{top}"), f64::from(weight) / f64::from(weights.iter().sum::<u32>()));
            let percent = pick(rng, &[60, 75, 100, 100]);
            keys.capacity(&format!("{top}.capacity"), format!("{weight}w"));
            keys.capacity(&format!("{top}.maximum-capacity"), percent);
            let maximum = f64::from(percent) / 100.0;
            let mut own =
                QueueLimits { path: top.clone(), maximum, user_maximum: None, most_running: None };
            if top != "root.made" {
                let leaf = LEAVES.into_iter().find(|leaf| leaf.starts_with(&top)).unwrap_or(SPARE);
                if leaf != top {
                    keys.capacity(&format!("{top}.queues"), "etl");
                    keys.capacity(&format!("{leaf}.capacity"), "1w");
                }
                self.capacity_leaf(rng, keys, leaf, guarantee, &mut own);
            }
            limits.push(own);
        }
        if self.has_label {
            let paths = ["root", "root.a", "root.b", "root.made"].into_iter().chain(LEAVES);
            for path in paths.chain(has_spare.then_some(SPARE)) {
                keys.capacity(&format!("{path}.accessible-node-labels"), "*");
                keys.capacity(&format!("{path}.accessible-node-labels.{LABEL}.capacity"), "1w");
            }
        }
        limits
    }

    fn capacity_leaf(
        &self,
        rng: &mut Rng,
        keys: &mut Keys,
        leaf: &str,
        guarantee: f64,
        limits: &mut QueueLimits,
    ) {
        let mut set = |name, value: String| keys.capacity(&format!("{leaf}.{name}"), value);
        let factor = (pick(rng, &[0.35, 0.6, 1.0]) / guarantee).ceil();
        set("user-limit-factor", factor.to_string());
        limits.user_maximum = (!self.is_dominant).then_some(guarantee * factor);
        set("minimum-user-limit-percent", pick(rng, &[100, 100, 50, 25]).to_string());
        set("ordering-policy", pick(rng, &["fifo", "fair"]).into());
        limits.most_running = pick(rng, &[None, None, Some(1), Some(2)]);
        limits.most_running.inspect(|most| set("max-parallel-apps", most.to_string()));
    }

    fn set_fair_keys(&mut self, rng: &mut Rng) {
        self.keys.rm("scheduler.class", format!("{SCHEDULERS}.fair.FairScheduler"));
        let mut set =
            |name, value: &str| self.keys.set(&format!("yarn.scheduler.fair.{name}"), value);
        set("assignmultiple", pick(rng, &["true", "false"]));
        let threshold = pick(rng, &["-1", "0.5"]);
        set("locality.threshold.node", threshold);
        set("locality.threshold.rack", threshold);
        if self.preempts {
            set("preemption", "true");
            set("preemption.cluster-utilization-threshold", pick(rng, &["0", "0.8"]));
            set("waitTimeBeforeKill", pick(rng, &["0", "3000"]));
        }
    }

    fn fair_queues(&self, rng: &mut Rng, file: &mut String, has_spare: bool) -> Vec<QueueLimits> {
        let policy = if self.is_dominant { "drf" } else { "fair" };
        *file = format!(
            "<allocations><defaultQueueSchedulingPolicy>{policy}</defaultQueueSchedulingPolicy>"
        );
        if self.preempts {
            *file += "<defaultFairSharePreemptionTimeout>2</defaultFairSharePreemptionTimeout>\
                      <defaultMinSharePreemptionTimeout>1</defaultMinSharePreemptionTimeout>";
        }
        let mut limits = Vec::new();
        for top in &["default", "a", "b", "spare"][..3 + usize::from(has_spare)] {
            let (percent, weight) = (pick(rng, &[60, 75, 100, 100]), rng.u8(1..=3));
            let _ = write!(
                file,
                "<queue name='{top}'><weight>{weight}</weight><maxResources>{percent}%</maxResources>"
            );
            if rng.u8(..3) == 0 {
                *file += "<minResources>6144 mb, 4 vcores</minResources>";
            }
            let most_running = pick(rng, &[None, None, Some(1), Some(2)]);
            most_running
                .inspect(|most| _ = write!(file, "<maxRunningApps>{most}</maxRunningApps>"));
            if self.protects && PROTECTED.ends_with(&format!(".{top}")) {
                *file += "<allowPreemptionFrom>false</allowPreemptionFrom>";
            }
            if self.reserves && RESERVABLE.ends_with(&format!(".{top}")) {
                *file += "<reservation/>";
            }
            if ["a", "b"].contains(top) {
                let policy = pick(rng, &[policy, "fifo"]);
                let _ = write!(
                    file,
                    "<queue name='etl'><schedulingPolicy>{policy}</schedulingPolicy></queue>"
                );
            }
            *file += "</queue>";
            let (path, maximum) = (format!("root.{top}"), f64::from(percent) / 100.0);
            limits.push(QueueLimits { path, maximum, user_maximum: None, most_running });
        }
        *file += "</allocations>";
        limits
    }
}

impl Keys {
    /// Short timers, so that a run sees nodes, AMs and containers expire and keys roll.
    fn common(rng: &mut Rng) -> Self {
        let mut keys = Self::default();
        keys.set("yarn.nm.liveness-monitor.expiry-interval-ms", 10_000);
        keys.set("yarn.am.liveness-monitor.expiry-interval-ms", 12_000);
        keys.rm("rm.container-allocation.expiry-interval-ms", 9000);
        keys.rm("work-preserving-recovery.scheduling-wait-ms", pick(rng, &[4000, 10_000]));
        for tokens in ["am-rm-tokens", "nm-tokens", "container-tokens"] {
            keys.rm(&format!("{tokens}.master-key-rolling-interval-secs"), 37);
        }
        keys.rm("placement-constraints.handler", "scheduler");
        keys.rm("am.global.max-attempts", 4);
        keys.rm("am-scheduling.node-blacklisting-enabled", rng.bool());
        keys.set("yarn.cluster.max-application-priority", 2);
        keys.set("yarn.log-aggregation-enable", rng.bool());
        keys.set("ryarn.scheduler.pace", pick(rng, &["early", "early", "heartbeat"]));
        keys
    }

    /// The nodes without a label are booked for 30 s at a time, for 0.033 each.
    fn set_agreement_keys(&mut self, rng: &mut Rng) {
        for (key, value) in [
            ("enabled", "true"),
            ("time-zone", "UTC"),
            ("planner", pick(rng, &["ilp", "greedy"])),
            ("learning-runs", pick(rng, &["0", "20"])),
            ("node-types", "own"),
            ("node-type.own.price-per-hour", "3.6"),
            ("job-kinds", "narrow,wide"),
            ("job-kind.narrow.run-time", "30s"),
            ("job-kind.wide.run-time", "30s"),
            ("job-kind.wide.nodes", "2"),
        ] {
            self.set(&format!("ryarn.sla.{key}"), value);
        }
    }

    fn set(&mut self, key: &str, value: impl ToString) {
        self.0.push((key.into(), value.to_string()));
    }

    fn rm(&mut self, key: &str, value: impl ToString) {
        self.set(&format!("yarn.resourcemanager.{key}"), value);
    }

    fn capacity(&mut self, key: &str, value: impl ToString) {
        self.set(&format!("yarn.scheduler.capacity.{key}"), value);
    }
}
