//! The sums that every account keeps.

use ryarn_conf::Resource;

use crate::asks::Demand;

/// What is held and what is asked for, in one partition.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub containers: u64,
    pub pending_containers: u64,
    pub reserved_containers: u64,
    /// For a queue, this has `reserved` in it if the policy counts reservations as use.
    pub used: Resource,
    /// Asks can be for any number of containers, so this wraps instead of overflowing. It is right
    /// again when the absurd asks are gone.
    pub pending: Resource,
    pub reserved: Resource,
}

impl Usage {
    /// The two together. What is pending stops at the largest number.
    pub fn plus(&self, other: &Self) -> Self {
        let pending = self.pending.zip_with(other.pending, i64::saturating_add);
        let mut sum = self.clone();
        sum.add(other, 1);
        Self { pending, ..sum }
    }

    pub(crate) fn add_reserved(&mut self, amount: &Resource, containers: i64) {
        self.reserved += *amount;
        self.reserved_containers = self.reserved_containers.wrapping_add_signed(containers);
    }

    /// Adds all of another usage (`sign` 1), or takes it away (-1).
    pub(crate) fn add(&mut self, other: &Self, sign: i64) {
        self.containers = self.containers.wrapping_add_signed(other.containers as i64 * sign);
        self.used += other.used.times(sign);
        self.add_pending(
            &other.pending.map(|amount| amount.wrapping_mul(sign)),
            other.pending_containers as i64 * sign,
        );
        self.add_reserved(&other.reserved.times(sign), other.reserved_containers as i64 * sign);
    }

    #[inline]
    pub(crate) fn charge(&mut self, size: &Resource) {
        self.containers += 1;
        self.used += *size;
    }

    #[inline]
    pub(crate) fn credit(&mut self, size: &Resource) {
        self.containers -= 1;
        self.used -= *size;
    }

    #[inline]
    pub(crate) fn add_pending(&mut self, amount: &Resource, containers: i64) {
        self.pending = self.pending.zip_with(*amount, i64::wrapping_add);
        self.pending_containers = self.pending_containers.wrapping_add_signed(containers);
    }
}

impl Demand {
    /// The resources of `containers` such containers.
    #[inline]
    pub(crate) fn amount(&self, containers: i64) -> Resource {
        self.size.map(|amount| amount.wrapping_mul(containers))
    }
}
