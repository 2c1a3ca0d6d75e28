//! Amounts of resources, written as `2048/2,yarn.io/gpu=1`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

/// Memory, vcores, and whatever else is not zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub memory_mb: i64,
    pub vcores: i64,
    pub others: Vec<Amount>,
}

/// So much of a custom resource type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount {
    pub name: String,
    pub value: i64,
    pub units: String,
}

impl Size {
    /// Drops the amounts of zero and sorts the others, so that equal sizes read alike.
    pub fn new(memory_mb: i64, vcores: i64, others: impl IntoIterator<Item = Amount>) -> Self {
        let mut others: Vec<_> = others.into_iter().filter(|it| it.value != 0).collect();
        others.sort();
        Self { memory_mb, vcores, others }
    }
}

impl FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let mut parts = text.split(',');
            let first = parts.next()?;
            let (memory_mb, vcores) = first.split_once('/').unwrap_or((first, "1"));
            let others = parts.map(amount).collect::<Option<Vec<_>>>()?;
            Some(Self::new(memory_mb.parse().ok()?, vcores.parse().ok()?, others))
        };
        read().with_context(|| format!("{text:?} is not a size such as 2048/2,yarn.io/gpu=1"))
    }
}

fn amount(text: &str) -> Option<Amount> {
    let (name, amount) = text.split_once('=')?;
    let (value, units) = amount.split_at(amount.find(char::is_alphabetic).unwrap_or(amount.len()));
    Some(Amount { name: name.to_owned(), value: value.parse().ok()?, units: units.to_owned() })
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.memory_mb, self.vcores)?;
        self.others.iter().try_for_each(|it| write!(f, ",{}={}{}", it.name, it.value, it.units))
    }
}
