//! An amount of every resource type.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Index, IndexMut, Sub, SubAssign};

/// How many resource types a cluster can have, memory and vcores included.
pub const MAX_RESOURCE_TYPES: usize = 8;
/// The index of memory, in MiB.
pub const MEMORY: usize = 0;
/// The index of virtual cores.
pub const VCORES: usize = 1;
/// The largest amount that can be configured. Millions of them add up without overflow.
pub const MAX_AMOUNT: i64 = 1 << 40;

/// An amount of each type, indexed as [`ResourceTypes`](crate::ResourceTypes) lists them.
///
/// The arithmetic is unchecked, so amounts from outside are held to [`MAX_AMOUNT`] on entry.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Resource(pub [i64; MAX_RESOURCE_TYPES]);

impl Resource {
    /// Nothing of any type.
    pub const ZERO: Self = Self([0; MAX_RESOURCE_TYPES]);

    /// Memory and vcores, and nothing of the other types.
    #[inline]
    pub const fn new(memory_mb: i64, vcores: i64) -> Self {
        let mut amounts = [0; MAX_RESOURCE_TYPES];
        amounts[MEMORY] = memory_mb;
        amounts[VCORES] = vcores;
        Self(amounts)
    }

    /// Memory, in MiB.
    #[inline]
    pub const fn memory_mb(&self) -> i64 {
        self.0[MEMORY]
    }

    /// Virtual cores.
    #[inline]
    pub const fn vcores(&self) -> i64 {
        self.0[VCORES]
    }

    /// Applies `f` to each amount, those of undeclared types included.
    #[inline]
    pub fn map(self, f: impl FnMut(i64) -> i64) -> Self {
        Self(self.0.map(f))
    }

    /// Combines the two amounts of each type with `f`.
    #[inline]
    pub fn zip_with(self, other: Self, mut f: impl FnMut(i64, i64) -> i64) -> Self {
        Self(std::array::from_fn(|i| f(self.0[i], other.0[i])))
    }

    /// The smaller amount of each type.
    #[inline]
    pub fn min_each(self, other: Self) -> Self {
        self.zip_with(other, i64::min)
    }

    /// The larger amount of each type.
    #[inline]
    pub fn max_each(self, other: Self) -> Self {
        self.zip_with(other, i64::max)
    }

    /// Whether `room` has at least as much of every type.
    #[inline]
    pub fn fits_in(self, room: Self) -> bool {
        self.0.iter().zip(room.0).all(|(&need, have)| need <= have)
    }

    /// Whether every amount is 0.
    #[inline]
    pub fn is_zero(self) -> bool {
        self == Self::ZERO
    }

    /// Each amount multiplied by `count`.
    #[inline]
    pub fn times(self, count: i64) -> Self {
        self.map(|amount| amount * count)
    }
}

impl Index<usize> for Resource {
    type Output = i64;

    #[inline]
    fn index(&self, index: usize) -> &i64 {
        &self.0[index]
    }
}

impl IndexMut<usize> for Resource {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut i64 {
        &mut self.0[index]
    }
}

impl Add for Resource {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip_with(other, |a, b| a + b)
    }
}

impl Sub for Resource {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip_with(other, |a, b| a - b)
    }
}

impl AddAssign for Resource {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Resource {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Resource {
    fn sum<I: Iterator<Item = Self>>(resources: I) -> Self {
        resources.fold(Self::ZERO, Add::add)
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.0.iter().rposition(|&amount| amount != 0).unwrap_or(0);
        write!(f, "Resource{:?}", &self.0[..=last.max(VCORES)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_is_per_type() {
        let (a, b) = (Resource::new(2048, 1), Resource::new(1024, 3));
        assert_eq!(a + b, Resource::new(3072, 4));
        assert_eq!(a - b, Resource::new(1024, -2));
        assert_eq!(a.min_each(b), Resource::new(1024, 1));
        assert_eq!(a.max_each(b), Resource::new(2048, 3));
        assert_eq!([a, a, a].into_iter().sum::<Resource>(), a.times(3));
    }

    #[test]
    fn fitting_counts_the_last_type_too() {
        let mut ask = Resource::ZERO;
        ask[MAX_RESOURCE_TYPES - 1] = 1;
        assert!(!ask.is_zero());
        assert!(!ask.fits_in(Resource::new(8192, 8)));
        assert!(ask.fits_in(ask));
    }
}
