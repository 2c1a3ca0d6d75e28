//! Dividing an amount by weight, between bounds.

/// The halvings with which YARN looks for the share of one unit of weight.
const SEARCH_STEPS: usize = 25;

/// One queue's stake in one resource type.
#[derive(Clone, Copy)]
pub(super) struct Stake {
    pub weight: f64,
    pub minimum: i64,
    pub maximum: i64,
}

/// Finds the amount per unit of weight at which the stakes, each held between its bounds, use up
/// `amount`. Minimums are met even where they add up to more.
pub(super) fn divide(amount: i64, stakes: &[Stake]) -> impl Iterator<Item = i64> {
    let is_open = |stake: &&Stake| stake.maximum > 0 && stake.weight > 0.0;
    let share = |stake: &Stake, per_weight: f64| {
        ((stake.weight * per_weight) as i64).max(stake.minimum).min(stake.maximum)
    };
    let taken = |per_weight| {
        stakes
            .iter()
            .filter(is_open)
            .map(|stake| share(stake, per_weight))
            .fold(0, i64::saturating_add)
    };
    let fixed: i64 =
        stakes.iter().filter(|stake| !is_open(stake)).map(|stake| share(stake, 0.0)).sum();
    let most: i64 =
        stakes.iter().filter(is_open).map(|stake| stake.maximum).fold(0, i64::saturating_add);
    let amount = (amount - fixed).clamp(0, most);
    let (mut low, mut high) = (0.0, 1.0_f64);
    while taken(high) < amount && high.is_finite() {
        high *= 2.0;
    }
    for _ in 0..SEARCH_STEPS {
        let middle = (low + high) / 2.0;
        match taken(middle).cmp(&amount) {
            std::cmp::Ordering::Less => low = middle,
            std::cmp::Ordering::Greater => high = middle,
            std::cmp::Ordering::Equal => {
                high = middle;
                break;
            }
        }
    }
    stakes.iter().map(move |stake| share(stake, high))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(amount: i64, stakes: &[(f64, i64, i64)]) -> Vec<i64> {
        let stakes: Vec<_> = stakes
            .iter()
            .map(|&(weight, minimum, maximum)| Stake { weight, minimum, maximum })
            .collect();
        divide(amount, &stakes).collect()
    }

    #[test]
    fn shares_follow_weights_within_bounds() {
        assert_eq!(shares(90, &[(1.0, 0, 1000), (2.0, 0, 1000)]), [30, 60]);
        assert_eq!(shares(90, &[(1.0, 50, 1000), (2.0, 0, 1000)]), [50, 40]);
        assert_eq!(shares(90, &[(1.0, 0, 1000), (2.0, 0, 10)]), [80, 10]);
        assert_eq!(shares(90, &[(0.0, 20, 1000), (1.0, 0, 0), (1.0, 0, 1000)]), [20, 0, 70]);
        assert_eq!(shares(90, &[(1.0, 60, 1000), (1.0, 60, 1000)]), [60, 60]);
    }
}
