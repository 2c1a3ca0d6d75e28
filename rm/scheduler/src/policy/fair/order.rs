//! Who is served first, under each of a queue's three policies.

use ryarn_conf::{FairPolicy as Ordering, Resource};

use super::FairPolicy;
use crate::ranking::Rank;
use crate::{App, Ledger, PartitionKey, QueueKey};

/// The bits that break a tie between queues. They number more than a ledger has queues.
const POSITION_BITS: u32 = 20;
/// The bits that break a tie between applications.
const ARRIVAL_BITS: u32 = 34;

impl FairPolicy {
    /// Queues below their minimum come first, then the least use per weight, then the name.
    #[inline]
    pub(super) fn rank_queue(
        &self,
        ledger: &Ledger,
        key: QueueKey,
        partition: PartitionKey,
    ) -> Rank {
        let (rules, total) = (&self.rules[key], &ledger.partitions[partition].total);
        let used = &ledger.queues[key].accounts[partition].usage.used;
        let minimum =
            if partition == PartitionKey::DEFAULT { &rules.minimum } else { &Resource::ZERO };
        let per_weight = |amount: f64| {
            if rules.weight > 0.0 { amount / f64::from(rules.weight) } else { f64::INFINITY }
        };
        let (is_needy, measures) = if rules.parent_policy == Ordering::Drf {
            let types = self.two_largest(total, used);
            let is_needy = used[types[0]] < minimum[types[0]];
            let measure = |i: usize| {
                if is_needy {
                    ratio(used[i], minimum[i])
                } else {
                    per_weight(ratio(used[i], total[i]))
                }
            };
            (is_needy, types.map(measure))
        } else {
            let (used_mb, owed_mb) = (used.memory_mb(), minimum.memory_mb().min(rules.demand_mb));
            match used_mb < owed_mb {
                true => (true, [ratio(used_mb, owed_mb), 0.0]),
                false => (
                    false,
                    [
                        per_weight(used_mb as f64),
                        if rules.weight > 0.0 { 0.0 } else { used_mb as f64 },
                    ],
                ),
            }
        };
        Rank::from(!is_needy) << 127 | pack(measures, rules.position.into(), POSITION_BITS)
    }

    /// The least use first, unless the leaf is FIFO; then the earlier attempt.
    #[inline]
    pub(super) fn rank_app(&self, app: &App, cluster: &Resource) -> Rank {
        let used = app.used();
        let weight = self.app_weight(app);
        let measures = match self.rules[app.queue].policy {
            Ordering::Fifo => [0.0; 2],
            Ordering::Fair => [used.memory_mb() as f64 / weight, 0.0],
            Ordering::Drf => {
                self.two_largest(cluster, &used).map(|i| ratio(used[i], cluster[i]) / weight)
            }
        };
        pack(measures, app.arrival, ARRIVAL_BITS)
    }

    #[inline]
    pub(super) fn app_weight(&self, app: &App) -> f64 {
        if !self.settings.size_based_weight {
            return 1.0;
        }
        let usages = app.accounts.values().map(|account| &account.usage);
        let demand_mb: f64 = usages
            .map(|usage| usage.used.memory_mb() as f64 + usage.pending.memory_mb().max(0) as f64)
            .sum();
        f64::from((demand_mb.ln_1p() / std::f64::consts::LN_2) as f32).max(f64::MIN_POSITIVE)
    }

    /// The types of which `used` has the largest share of `total`, and the next largest.
    #[inline]
    fn two_largest(&self, total: &Resource, used: &Resource) -> [usize; 2] {
        let share = |i: usize| {
            if total[i] > 0 { ratio(used[i], total[i]) } else { 0.0 }
        };
        let mut best = if share(1) > share(0) { [1, 0] } else { [0, 1] };
        for i in 2..self.types {
            if share(i) > share(best[0]) {
                best = [i, best[0]];
            } else if share(i) > share(best[1]) {
                best[1] = i;
            }
        }
        best
    }
}

#[inline]
fn ratio(part: i64, whole: i64) -> f64 {
    if part == 0 { 0.0 } else { part as f64 / whole as f64 }
}

/// Two measures and a tie-break in 127 bits. The bits of a float that is not negative sort as the
/// float does; the second measure loses its last ones to the tie-break.
#[inline]
fn pack([first, second]: [f64; 2], tie: u64, tie_bits: u32) -> Rank {
    let tie_mask = (1 << tie_bits) - 1;
    let low = second.abs().to_bits() << 1 & !tie_mask | tie & tie_mask;
    Rank::from(first.abs().to_bits()) << 64 | Rank::from(low)
}
