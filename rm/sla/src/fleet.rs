//! The machines that agreements can have: the cluster's own nodes, and rented ones.

use std::collections::{BTreeMap, BTreeSet};

use ryarn_conf::{NodeType, Resource};
use serde::{Deserialize, Serialize};

/// A node that can run containers.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Empty for the default partition.
    pub label: String,
    pub size: Resource,
}

/// A run of the operator's command. After a failure or a restart the same one comes again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Errand {
    pub task: Task,
    /// Names one rented machine for all its life.
    pub name: String,
    pub node_type: String,
    pub label: String,
}

/// What the operator's command is to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    /// It answers with the machine's `host`, or its NodeManager's `host:port`.
    Rent,
    Release,
}

/// Where a rented machine stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum RentalState {
    /// Only the plan has it.
    Planned,
    Ordered,
    /// It exists, and its node has not registered.
    Booting,
    Up,
    Draining,
    Releasing,
}

#[derive(Debug, Default)]
pub(crate) struct Fleet {
    /// By `host:port`.
    pub nodes: BTreeMap<String, Node>,
    /// Booked or rented nodes that have yet to register after a restart. They count as there.
    pub awaited: BTreeMap<String, Node>,
    /// Until then, other nodes may be on their way back too.
    pub awaited_until_ms: Option<u64>,
    /// The nodes that ran an AM when the last agreement was asked for.
    pub with_ams: BTreeSet<String>,
    pub rentals: BTreeMap<String, Rental>,
    /// By node type, since a job last succeeded on it.
    pub losses: BTreeMap<String, Losses>,
}

/// Rented nodes that never came, or went by themselves. Each is billed all the same.
#[derive(Debug, Default)]
pub(crate) struct Losses {
    /// Nodes that were ordered before the last loss do not add to this.
    pub in_a_row: u32,
    pub last_ms: u64,
    pub next_order_ms: u64,
}

/// A rented machine. It keeps the terms on which it was ordered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Rental {
    pub name: String,
    pub node_type: String,
    pub label: String,
    pub period_ms: u64,
    pub period_micros: u64,
    pub boot_ms: u64,
    pub state: RentalState,
    /// When it was ordered, from which it is billed.
    pub since_ms: u64,
    /// When the command answered, which may have had to wait for its turn.
    pub rented_ms: Option<u64>,
    /// When it was given back.
    pub until_ms: Option<u64>,
    /// When its node is expected.
    pub ready_ms: u64,
    pub is_late: bool,
    /// What the command answered, and once its node has registered, that node's id.
    pub address: Option<String>,
    /// When the command is to run; `None` while it does, or is not needed.
    pub errand_due_ms: Option<u64>,
    /// Those of the command since it last worked, and the last one's cause.
    pub failures: u32,
    pub fault: Option<String>,
}

impl Fleet {
    /// The cluster's own nodes of a type.
    pub fn owned<'a>(
        &'a self,
        node_type: &'a NodeType,
    ) -> impl Iterator<Item = (&'a str, &'a Node)> {
        let rented: BTreeSet<_> = self.rentals.values().filter_map(|it| self.node_of(it)).collect();
        let all = self.nodes.iter().chain(&self.awaited).map(|(id, node)| (id.as_str(), node));
        all.filter(move |(id, node)| node.label == node_type.label && !rented.contains(id))
    }

    /// The id of a machine's node, if that can run containers.
    pub fn usable_node<'a>(&'a self, machine: &'a str) -> Option<&'a str> {
        match self.rentals.get(machine) {
            Some(rental) => self.node_of(rental).filter(|_| rental.state == RentalState::Up),
            // A rented node passes for an owned one if it registers before the command answers.
            None if self.rentals.values().any(|it| it.address.as_deref() == Some(machine)) => None,
            None => self.find(machine),
        }
    }

    /// A rental's node, if it is there.
    pub fn node_of(&self, rental: &Rental) -> Option<&str> {
        let address = rental.address.as_deref()?;
        self.find(address).or_else(|| {
            let host = format!("{address}:");
            let (id, _) = self.nodes.range(host.clone()..).next()?;
            id.starts_with(&host).then_some(id.as_str())
        })
    }

    /// The size of the default partition, without the rented nodes in it, which come and go.
    pub fn default_partition(&self) -> Resource {
        unlabelled(self.nodes.values()) - self.rented_in_default_partition()
    }

    pub fn rented_in_default_partition(&self) -> Resource {
        unlabelled(self.rentals.values().filter_map(|it| self.nodes.get(self.node_of(it)?)))
    }

    fn find(&self, id: &str) -> Option<&str> {
        let (id, _) = self.nodes.get_key_value(id).or(self.awaited.get_key_value(id))?;
        Some(id)
    }
}

impl Rental {
    /// How many periods are owed if it is kept until `end_ms`.
    pub fn periods(&self, end_ms: u64) -> u64 {
        end_ms.saturating_sub(self.since_ms).div_ceil(self.period_ms.max(1)).max(1)
    }

    /// The end of the last of those.
    pub fn paid_until_ms(&self, end_ms: u64) -> u64 {
        self.since_ms + self.periods(end_ms) * self.period_ms
    }

    /// The time and the money that are owed for it so far. One that never came costs nothing.
    pub fn owed(&self, now_ms: u64) -> Option<(u64, u64)> {
        let periods = self.periods(self.until_ms.unwrap_or(now_ms));
        let owed = (periods * self.period_ms, periods.saturating_mul(self.period_micros));
        self.address.is_some().then_some(owed)
    }
}

impl RentalState {
    /// In capitals, like YARN's states.
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "PLANNED",
            Self::Ordered => "ORDERED",
            Self::Booting => "BOOTING",
            Self::Up => "UP",
            Self::Draining => "DRAINING",
            Self::Releasing => "RELEASING",
        }
    }
}

fn unlabelled<'a>(nodes: impl Iterator<Item = &'a Node>) -> Resource {
    nodes.filter(|node| node.label.is_empty()).map(|node| node.size).sum()
}
