//! Who is served first.

use crate::policy::highest_first;
use crate::ranking::Rank;
use crate::{App, Ledger, PartitionKey, QueueKey};

/// A queue's use, as a fraction of its guarantee.
#[inline]
pub(super) fn used_capacity(ledger: &Ledger, queue: QueueKey, partition: PartitionKey) -> f32 {
    let (calculator, total) = (ledger.calculator, &ledger.partitions[partition].total);
    let account = &ledger.queues[queue].accounts[partition];
    let (guarantee, minimum) = (&account.share.guarantee, &ledger.minimum_allocation);
    let is_tiny = calculator.compare(total, guarantee, minimum).is_lt();
    calculator.divide(total, &account.usage.used, if is_tiny { minimum } else { guarantee })
}

/// Queues with a guarantee come first; then, where priorities count, those below their guarantee
/// and the higher priority; then the least used, the largest, and the first in the file.
#[inline]
pub(super) fn queue_rank(
    ledger: &Ledger,
    queue: QueueKey,
    partition: PartitionKey,
    priority: Option<i32>,
    position: u32,
) -> Rank {
    let account = &ledger.queues[queue].accounts[partition];
    let capacity = account.share.absolute_capacity;
    let used = if capacity > 0.0 {
        used_capacity(ledger, queue, partition)
    } else {
        let total = &ledger.partitions[partition].total;
        ledger.calculator.divide(total, &account.usage.used, total)
    };
    // The bits of a float that is not negative sort as the float does, and number 31.
    let fields = [
        (u32::from(capacity == 0.0), 1),
        (u32::from(priority.is_some() && used >= 1.0), 1),
        (highest_first(priority.unwrap_or(0)), 32),
        (used.to_bits(), 31),
        (i32::MAX as u32 - capacity.to_bits(), 31),
        (position, 32),
    ];
    fields.into_iter().fold(0, |rank, (field, bits)| rank << bits | Rank::from(field))
}

/// The least memory first, then the earlier submission.
#[inline]
pub(super) fn fair_rank(app: &App, size_based_weight: bool) -> Rank {
    let usages = || app.accounts.values().map(|account| &account.usage);
    let mut used = usages().map(|usage| usage.used.memory_mb()).sum::<i64>() as f64;
    if size_based_weight && used > 0.0 {
        let pending: f64 = usages().map(|usage| usage.pending.memory_mb().max(0) as f64).sum();
        used /= (used + pending).ln_1p() / std::f64::consts::LN_2;
    }
    Rank::from(used.to_bits()) << 64 | Rank::from(app.arrival)
}
