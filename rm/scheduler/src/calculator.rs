//! How resources are compared and rounded: by memory alone, or by dominant share.
//!
//! The mix of `f32` and `f64` is YARN's. It shows in the limits that come out.

use std::cmp::Ordering;

use ryarn_conf::{MAX_RESOURCE_TYPES, Resource};

/// Arithmetic on the resource types that a policy counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calculator {
    /// Counts memory alone.
    Default,
    /// Counts the first `types` resource types, which are all that the cluster has.
    Dominant { types: usize },
}

impl Calculator {
    /// Whether `room` has enough of each counted type.
    #[inline]
    pub fn fits(self, size: &Resource, room: &Resource) -> bool {
        match self {
            Self::Default => size.memory_mb() <= room.memory_mb(),
            Self::Dominant { types } => (0..types).all(|i| size[i] <= room[i]),
        }
    }

    /// Orders two amounts by their shares of `total`, the largest share first.
    #[inline]
    pub fn compare(self, total: &Resource, a: &Resource, b: &Resource) -> Ordering {
        match self {
            Self::Default => a.memory_mb().cmp(&b.memory_mb()),
            Self::Dominant { types } => compare_shares(types, total, a, b),
        }
    }

    /// The larger operand, whole.
    #[inline]
    pub fn max(self, total: &Resource, a: Resource, b: Resource) -> Resource {
        if self.compare(total, &a, &b).is_ge() { a } else { b }
    }

    /// The smaller operand, whole.
    #[inline]
    pub fn min(self, total: &Resource, a: Resource, b: Resource) -> Resource {
        if self.compare(total, &a, &b).is_le() { a } else { b }
    }

    /// The type of which `amount` has the largest share of `total`, and that share.
    #[inline]
    pub fn dominant(self, total: &Resource, amount: &Resource) -> (usize, f64) {
        let shares = (0..self.types()).map(|i| (i, share(total, amount, i)));
        shares.fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
    }

    /// How much of `total` is gone when `free` is left, in the type of which most is.
    #[inline]
    pub fn used_fraction(self, total: &Resource, free: &Resource) -> f64 {
        let used = |i: usize| (total[i] - free[i]) as f64 / total[i].max(1) as f64;
        (1..self.types()).map(used).fold(used(0), f64::max)
    }

    /// `a / b`, and 0 where that has no value.
    #[inline]
    pub fn divide(self, total: &Resource, a: &Resource, b: &Resource) -> f32 {
        let ratio = match self {
            Self::Default => a.memory_mb() as f32 / b.memory_mb() as f32,
            Self::Dominant { .. } => (self.dominant(total, a).1 / self.dominant(total, b).1) as f32,
        };
        if ratio.is_finite() { ratio } else { 0.0 }
    }

    /// Rounds up to a multiple of `step`.
    #[inline]
    pub fn round_up(self, amount: &Resource, step: &Resource) -> Resource {
        self.each(|i| round_up(amount[i], step[i]))
    }

    /// Rounds down to a multiple of `step`.
    #[inline]
    pub fn round_down(self, amount: &Resource, step: &Resource) -> Resource {
        self.each(|i| round_down(amount[i], step[i]))
    }

    /// Multiplies, then rounds up to a multiple of `step`.
    #[inline]
    pub fn scale_up(self, amount: &Resource, by: f64, step: &Resource) -> Resource {
        self.each(|i| {
            let product = amount[i] as f64 * by;
            let whole = match self {
                Self::Default => product + 0.5,
                Self::Dominant { .. } => f64::from((product as f32).ceil()),
            };
            round_up(bounded(whole), step[i])
        })
    }

    /// Multiplies, and drops the fraction.
    #[inline]
    pub fn scale(self, amount: &Resource, by: f64) -> Resource {
        self.each(|i| bounded(amount[i] as f64 * by))
    }

    /// Divides, rounding up. Division by zero gives zero.
    #[inline]
    pub fn divide_up(self, amount: &Resource, by: f32) -> Resource {
        if by == 0.0 {
            return Resource::ZERO;
        }
        self.each(|i| bounded(f64::from((amount[i] as f32 / by).ceil())))
    }

    /// The smaller amount of each counted type.
    #[inline]
    pub fn min_each(self, a: &Resource, b: &Resource) -> Resource {
        self.each(|i| a[i].min(b[i]))
    }

    /// The size of the container that an ask of `size` gets.
    pub fn normalize(
        self,
        size: &Resource,
        minimum: &Resource,
        step: &Resource,
        maximum: &Resource,
    ) -> Resource {
        self.each(|i| round_up(size[i].max(minimum[i]), step[i]).min(maximum[i]))
    }

    /// The largest quotient among the counted types that `b` has.
    #[inline]
    pub fn ratio(self, a: &Resource, b: &Resource) -> f32 {
        let quotient = |i: usize| {
            if b[i] == 0 { 0.0 } else { a[i] as f32 / b[i] as f32 }
        };
        (0..self.types()).map(quotient).fold(0.0, f32::max)
    }

    /// Lowers each counted amount to its bound.
    #[inline]
    pub fn lower(self, amounts: &mut Resource, bound: impl Fn(usize) -> i64) {
        (0..self.types()).for_each(|i| amounts[i] = amounts[i].min(bound(i)));
    }

    /// A resource from its counted amounts. Memory alone comes with one vcore, as in YARN.
    #[inline]
    pub fn each(self, amount: impl Fn(usize) -> i64) -> Resource {
        match self {
            Self::Default => {
                let memory_mb = amount(0);
                Resource::new(memory_mb, i64::from(memory_mb > 0))
            }
            Self::Dominant { types } => {
                let mut resource = Resource::ZERO;
                (0..types).for_each(|i| resource[i] = amount(i));
                resource
            }
        }
    }

    #[inline]
    pub(crate) fn types(self) -> usize {
        match self {
            Self::Default => 1,
            Self::Dominant { types } => types,
        }
    }
}

/// A huge factor must not make a limit that overflows when something is added to it.
#[inline]
fn bounded(amount: f64) -> i64 {
    (amount as i64).min(i64::MAX / 4)
}

#[inline]
fn round_up(amount: i64, step: i64) -> i64 {
    round_down(amount + (step - 1).max(0), step)
}

#[inline]
fn round_down(amount: i64, step: i64) -> i64 {
    if step <= 1 { amount } else { amount / step * step }
}

/// A type that the cluster lacks has no share.
#[inline]
fn share(total: &Resource, amount: &Resource, index: usize) -> f64 {
    if total[index] == 0 { 0.0 } else { amount[index] as f64 / total[index] as f64 }
}

fn compare_shares(types: usize, total: &Resource, a: &Resource, b: &Resource) -> Ordering {
    let (any_less, any_more) = (0..types)
        .fold((false, false), |(less, more), i| (less || a[i] < b[i], more || a[i] > b[i]));
    // No division is needed where the types agree, and none is possible on an empty cluster.
    if !(any_less && any_more) && (0..types).all(|i| total[i] != 0) || total.is_zero() {
        return any_more.cmp(&any_less);
    }
    let largest_first = |amount| {
        let mut shares = [0.0; MAX_RESOURCE_TYPES];
        (0..types).for_each(|i| shares[i] = share(total, amount, i));
        shares[..types].sort_unstable_by(|x, y| y.total_cmp(x));
        shares
    };
    largest_first(a).partial_cmp(&largest_first(b)).unwrap_or(Ordering::Equal)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOMINANT: Calculator = Calculator::Dominant { types: 2 };
    const MINIMUM: Resource = Resource::new(1024, 1);

    #[test]
    fn only_the_dominant_calculator_keeps_vcores() {
        let (ask, maximum) = (Resource::new(1500, 3), Resource::new(8000, 4));
        let default = Calculator::Default;
        assert_eq!(default.normalize(&ask, &MINIMUM, &MINIMUM, &maximum), Resource::new(2048, 1));
        assert_eq!(DOMINANT.normalize(&ask, &MINIMUM, &MINIMUM, &maximum), Resource::new(2048, 3));
        assert_eq!(DOMINANT.normalize(&Resource::ZERO, &MINIMUM, &MINIMUM, &maximum), MINIMUM);
        assert_eq!(
            DOMINANT.normalize(&Resource::new(7999, 4), &MINIMUM, &MINIMUM, &maximum),
            maximum
        );
    }

    #[test]
    fn the_dominant_share_decides_and_then_the_next() {
        let total = Resource::new(1000, 10);
        let compare = |a, b| DOMINANT.compare(&total, &a, &b);
        assert!(compare(Resource::new(100, 5), Resource::new(400, 1)).is_gt());
        assert!(compare(Resource::new(100, 5), Resource::new(500, 2)).is_lt());
        assert!(compare(Resource::new(100, 5), Resource::new(500, 1)).is_eq());
        assert!(compare(Resource::new(100, 1), Resource::new(100, 2)).is_lt());
    }

    #[test]
    fn division_by_nothing_is_zero() {
        for calculator in [Calculator::Default, DOMINANT] {
            assert_eq!(calculator.divide(&Resource::ZERO, &MINIMUM, &Resource::ZERO), 0.0);
            assert_eq!(calculator.divide_up(&MINIMUM, 0.0), Resource::ZERO);
        }
    }
}
