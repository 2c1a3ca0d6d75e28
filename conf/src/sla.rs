//! The settings of deadlines and budgets. `docs/sla.md` has their keys.

use std::collections::BTreeMap;
use std::fmt;

use jiff::tz::TimeZone;

use crate::Acl;

const MICROS_PER_UNIT: u64 = 1_000_000;
/// Thousands of such amounts add up without overflow.
const MOST_UNITS: u64 = 1_000_000_000;

/// What agreements are made from.
#[derive(Clone, Debug, PartialEq)]
pub struct SlaSettings {
    /// Who may make agreements.
    pub acl: Acl,
    pub node_types: Vec<NodeType>,
    pub job_kinds: BTreeMap<String, JobKind>,
    pub data_sets: BTreeMap<String, DataSet>,
    /// How fast a node fetches data from another location.
    pub transfer_mb_per_sec: f64,
    /// What an estimate is multiplied by, to give the time that is booked.
    pub safety_factor: f64,
    /// How many finished runs an estimate goes by. With 0 it stays as declared.
    pub learning_runs: usize,
    /// How long before its start an agreement's nodes are settled and others are warned.
    pub notice_ms: u64,
    /// A broken agreement's penalty, as a multiple of its charge.
    pub penalty_factor: f64,
    pub planner: Planner,
    /// The most branches that the solver visits in one model.
    pub search_nodes: u64,
    pub max_open: usize,
    pub max_ended: usize,
    /// That of deadlines without an offset.
    pub time_zone: TimeZone,
    pub provisioning: Provisioning,
}

/// What places the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Planner {
    /// Each agreement stays where it was put when it was accepted.
    Greedy,
    /// Then the solver looks for a cheaper plan for all that has not started.
    Ilp,
}

/// Nodes of one price and speed.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeType {
    pub name: String,
    /// Empty for the default partition.
    pub label: String,
    pub price_per_hour_micros: u64,
    pub speed: f64,
    pub location: Option<String>,
    /// `None` if its nodes are the cluster's own.
    pub renting: Option<Renting>,
}

/// The terms on which nodes of a type are rented.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Renting {
    pub max_nodes: usize,
    pub billing_period_ms: u64,
    pub boot_ms: u64,
}

/// Jobs that need the same and take about as long.
#[derive(Clone, Debug, PartialEq)]
pub struct JobKind {
    /// How many nodes of one type it holds.
    pub nodes: usize,
    /// On each node type that it can run on, by name.
    pub run_times: BTreeMap<String, RunTime>,
}

/// A run time that grows with the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunTime {
    pub fixed_ms: f64,
    pub per_gb_ms: f64,
}

/// What a job reads.
#[derive(Clone, Debug, PartialEq)]
pub struct DataSet {
    pub size_gb: f64,
    /// `None` if it is as near to every node.
    pub location: Option<String>,
}

/// How nodes are rented and given back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Provisioning {
    /// The program and its first arguments. It is empty only if no type is rented.
    pub command: Vec<String>,
    pub timeout_ms: u64,
    /// How long before the end of its billing period an idle node is drained.
    pub drain_ms: u64,
}

/// Millionths of the currency's unit, written as a decimal number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Money(pub u64);

impl Money {
    /// Reads `5`, `0.175` or `$5`. The error completes the sentence `"text" ...`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let number = text.strip_prefix('$').unwrap_or(text);
        let (units, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits = format!("{units}{fraction:0<6}");
        if units.len() + fraction.len() == 0
            || fraction.len() > 6
            || !digits.bytes().all(|byte| byte.is_ascii_digit())
        {
            return Err("is not an amount such as 5 or 0.175, with at most six decimals".into());
        }
        let micros = digits.parse().ok().filter(|&micros| micros <= MOST_UNITS * MICROS_PER_UNIT);
        micros.map(Self).ok_or_else(|| format!("is more than {MOST_UNITS}"))
    }

    /// In the currency's unit.
    pub fn units(self) -> f64 {
        self.0 as f64 / MICROS_PER_UNIT as f64
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fraction = format!("{:06}", self.0 % MICROS_PER_UNIT);
        write!(f, "{}.{:0<2}", self.0 / MICROS_PER_UNIT, fraction.trim_end_matches('0'))
    }
}

#[cfg(test)]
mod tests {
    use super::Money;

    #[test]
    fn amounts_are_exact() {
        for (text, micros, shown) in [
            ("5", 5_000_000, "5.00"),
            ("$0.175", 175_000, "0.175"),
            (".5", 500_000, "0.50"),
            ("0.000001", 1, "0.000001"),
        ] {
            assert_eq!(Money::parse(text), Ok(Money(micros)));
            assert_eq!(Money(micros).to_string(), shown);
        }
        for text in ["", "$", ".", "-1", "+1", "1e3", "1,5", "0.0000001", "1000000001", "1.2.3"] {
            assert!(Money::parse(text).is_err(), "{text}");
        }
    }
}
