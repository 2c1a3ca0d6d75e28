//! The Fair Scheduler's preemption, for those who have been below a share for too long.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use ryarn_conf::{FairPolicy as Ordering, Resource};

use super::FairPolicy;
use crate::policy::{Case, PreemptionPolicy, Shortfall, Survey};
use crate::preemption::{Draft, Request};
use crate::{AppKey, Calculator, Container, Ground, Ledger, Now, PartitionKey, QueueKey};

/// What the last round found. The maps are only looked up.
#[derive(Default)]
pub(super) struct Findings {
    steady_ms: u64,
    /// Since when each has been below its share, in steady time.
    starved: FxHashMap<Starved, u64>,
    /// The sum of the applications' weights, for the leaves that it looked at.
    weights: FxHashMap<QueueKey, f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Starved {
    /// By its place in the order of attempts, since an application's key passes to another.
    Attempt(u64, PartitionKey),
    Leaf(QueueKey),
}

impl PreemptionPolicy for FairPolicy {
    fn round_interval_ms(&self) -> Option<u64> {
        self.settings.preemption.enabled.then_some(self.settings.update_interval_ms)
    }

    fn survey(&mut self, ledger: &Ledger, now: Now) -> Survey {
        let before = std::mem::take(&mut self.findings).starved;
        self.findings.steady_ms = now.steady_ms;
        let leaves =
            ledger.queues.iter().filter(|(_, it)| it.is_leaf() && it.runnable_attempts > 0);
        let leaves: Vec<_> = leaves.map(|(key, _)| key).collect();
        let mut survey = Survey::default();
        for partition in ledger.partitions.keys() {
            for ground in [Ground::MinimumShare, Ground::FairShare] {
                let shortfalls = leaves
                    .iter()
                    .filter_map(|&leaf| self.shortfall(ledger, leaf, partition, ground, &before));
                let shortfalls: Vec<_> = shortfalls.collect();
                if shortfalls.is_empty() {
                    continue;
                }
                leaves.iter().for_each(|&leaf| self.weigh(ledger, leaf));
                // The threshold is for new claims. The room that open ones hold is not in use.
                if self.is_crowded(ledger, partition) {
                    let (wait_ms, payers) = (
                        self.settings.preemption.kill_wait_ms,
                        self.payers(ledger, &leaves, partition),
                    );
                    survey.cases.push(Case { ground, partition, wait_ms, shortfalls, payers });
                }
            }
        }
        survey
    }

    fn is_due(&self, draft: &Draft<'_>, request: &Request) -> bool {
        let (ledger, partition) = (draft.ledger, request.partition);
        let app = &ledger.apps[request.app];
        let (who, held, share) = match request.ground {
            Ground::MinimumShare => (
                Starved::Leaf(app.queue),
                draft.held_by_queue(app.queue, partition),
                Some(self.rules[app.queue].minimum),
            ),
            _ => (
                Starved::Attempt(app.arrival, partition),
                draft.held_by_app(request.app, partition),
                self.surveyed_share(ledger, request.app, partition)
                    .map(|it| self.starvation_level(app.queue, it)),
            ),
        };
        let measure = |amount| self.measure(ledger, app.queue, partition, amount);
        self.has_starved_too_long(who, app.queue)
            && share.is_some_and(|share| measure(held + request.size) <= measure(share))
    }

    fn can_pay(&self, draft: &Draft<'_>, case: &Case, app: AppKey) -> bool {
        self.surplus(draft.ledger, app, case.partition, draft.held_by_app(app, case.partition))
            > Some(0.0)
    }

    fn may_take(
        &self,
        draft: &Draft<'_>,
        request: &Request,
        victim: &Container,
        _: &Resource,
    ) -> bool {
        let (ledger, partition) = (draft.ledger, request.partition);
        let (leaf, keys) = (ledger.apps[victim.app].queue, &self.settings.preemption);
        let rules = &self.rules[leaf];
        let takes_ams =
            keys.takes_ams_of.get(&rules.settings.path).copied().unwrap_or(keys.takes_ams);
        let measure = |amount| self.measure(ledger, leaf, partition, amount);
        // Otherwise the victim's queue would take the room back for its minimum.
        let suits_leaf = match leaf == ledger.apps[request.app].queue {
            true => request.ground == Ground::FairShare,
            false if partition != PartitionKey::DEFAULT => true,
            false => {
                measure(draft.held_by_queue(leaf, partition) - victim.size)
                    >= measure(rules.minimum)
            }
        };
        let held_after = draft.held_by_app(victim.app, partition) - victim.size;
        rules.settings.preemption.allow_from
            && (takes_ams || !victim.is_am)
            && suits_leaf
            && self.surplus(ledger, victim.app, partition, held_after) >= Some(0.0)
    }
}

impl FairPolicy {
    /// Notes who in a leaf is starved, and gives those for whom that has lasted too long.
    fn shortfall(
        &mut self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
        ground: Ground,
        before: &FxHashMap<Starved, u64>,
    ) -> Option<Shortfall> {
        let (rules, usage) = (&self.rules[leaf], &ledger.queues[leaf].accounts[partition].usage);
        let (timeouts, minimum) = (rules.settings.preemption, rules.minimum);
        let (share, takes_turns) = (rules.fair_share[partition], rules.policy != Ordering::Fifo);
        match ground {
            _ if usage.pending_containers == 0 => None,
            Ground::MinimumShare => {
                timeouts.min_share_timeout_secs.filter(|_| partition == PartitionKey::DEFAULT)
            }
            _ => timeouts.fair_share_timeout_secs,
        }?;
        self.weigh(ledger, leaf);
        let mut apps = ledger.asking_apps(leaf, partition);
        let starves = |policy: &mut Self, who, held, share| {
            let measure = |amount| policy.measure(ledger, leaf, partition, amount);
            if measure(held) < measure(share) {
                let since_ms = before.get(&who).copied().unwrap_or(policy.findings.steady_ms);
                policy.findings.starved.insert(who, since_ms);
            }
            policy.has_starved_too_long(who, leaf)
        };
        match ground {
            Ground::MinimumShare if starves(self, Starved::Leaf(leaf), usage.used, minimum) => {}
            Ground::MinimumShare => apps.clear(),
            _ => apps.retain(|&key| {
                let (app, share) = (&ledger.apps[key], self.surveyed_share(ledger, key, partition));
                let level = self.starvation_level(leaf, share.unwrap_or_default());
                starves(
                    self,
                    Starved::Attempt(app.arrival, partition),
                    app.accounts[partition].usage.used,
                    level,
                )
            }),
        }
        let share = if ground == Ground::MinimumShare { minimum } else { share };
        (!apps.is_empty()).then_some(Shortfall { leaf, share, apps, takes_turns })
    }

    /// The applications above their fair share, those furthest above it first.
    fn payers(&self, ledger: &Ledger, leaves: &[QueueKey], partition: PartitionKey) -> Vec<AppKey> {
        let mut payers = Vec::new();
        for &leaf in leaves {
            for key in ledger
                .started_apps(leaf)
                .filter(|_| self.rules[leaf].settings.preemption.allow_from)
            {
                let app = &ledger.apps[key];
                let surplus =
                    self.surplus(ledger, key, partition, app.accounts[partition].usage.used);
                payers.extend(
                    surplus
                        .filter(|&it| it > 0.0)
                        .map(|it| (Reverse((it.to_bits(), app.arrival)), key)),
                );
            }
        }
        payers.sort_unstable();
        payers.into_iter().map(|(_, app)| app).collect()
    }

    fn has_starved_too_long(&self, who: Starved, leaf: QueueKey) -> bool {
        let timeouts = &self.rules[leaf].settings.preemption;
        let timeout_secs = match who {
            Starved::Leaf(_) => timeouts.min_share_timeout_secs,
            Starved::Attempt(..) => timeouts.fair_share_timeout_secs,
        };
        let both = self.findings.starved.get(&who).zip(timeout_secs);
        both.is_some_and(|(since_ms, secs)| self.findings.steady_ms - since_ms >= secs * 1000)
    }

    /// Whether more of the memory or the vcores is in use than the threshold.
    fn is_crowded(&self, ledger: &Ledger, partition: PartitionKey) -> bool {
        let (total, used) =
            (&ledger.partitions[partition].total, ledger.granted(QueueKey::ROOT, partition));
        Calculator::Dominant { types: 2 }.ratio(&used, total)
            > self.settings.preemption.utilization_threshold
    }

    fn weigh(&mut self, ledger: &Ledger, leaf: QueueKey) {
        if !self.findings.weights.contains_key(&leaf) {
            let weights = self.leaf_weights(ledger, leaf);
            self.findings.weights.insert(leaf, weights);
        }
    }

    /// `None` in a leaf that the last round had no reason to look at.
    fn surveyed_share(
        &self,
        ledger: &Ledger,
        app: AppKey,
        partition: PartitionKey,
    ) -> Option<Resource> {
        let &weights = self.findings.weights.get(&ledger.apps[app].queue)?;
        Some(self.app_share(ledger, app, partition, weights))
    }

    fn starvation_level(&self, leaf: QueueKey, share: Resource) -> Resource {
        let threshold = f64::from(self.rules[leaf].settings.preemption.fair_share_threshold);
        share.map(|amount| (amount as f64 * threshold) as i64)
    }

    /// By how much of the partition `held` is above an application's fair share.
    fn surplus(
        &self,
        ledger: &Ledger,
        app: AppKey,
        partition: PartitionKey,
        held: Resource,
    ) -> Option<f64> {
        let measure = |amount| self.measure(ledger, ledger.apps[app].queue, partition, amount);
        Some(measure(held) - measure(self.surveyed_share(ledger, app, partition)?))
    }

    /// An amount's share of the partition, in what the leaf's policy counts.
    fn measure(
        &self,
        ledger: &Ledger,
        leaf: QueueKey,
        partition: PartitionKey,
        amount: Resource,
    ) -> f64 {
        self.leaf_calculator(ledger, leaf).dominant(&ledger.partitions[partition].total, &amount).1
    }
}
