//! What the manager shows.

use std::collections::BTreeMap;

use ryarn_conf::{NodeType, Resource};

use super::Manager;
use crate::terms::instant;
use crate::{Account, Agreement, AgreementId, AgreementState, Bill, Booking, RentalState, Risk};

/// An agreement, and why it may be broken.
#[derive(Clone, Debug, PartialEq)]
pub struct AgreementReport {
    pub agreement: Agreement,
    pub risk: Option<Risk>,
}

/// A machine that is rented or booked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MachineReport {
    /// As [`Booking::machines`] has it.
    pub name: String,
    pub node_type: String,
    /// Its `host:port`, once that is known.
    pub node: Option<String>,
    /// `None` for one of the cluster's own.
    pub rental: Option<RentalState>,
    /// The end of a rented one's billing period.
    pub paid_until_ms: Option<u64>,
    /// Why the provisioning command last failed, until it works.
    pub fault: Option<String>,
    /// In the order of starting.
    pub bookings: Vec<(AgreementId, Booking)>,
}

/// An entry of the catalogue.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeTypeReport {
    pub node_type: NodeType,
    /// How many are owned or rented now.
    pub nodes: usize,
    /// With the periods that have begun for the nodes that are still rented.
    pub bill: Bill,
}

impl Manager {
    /// The open agreements by id, then the ended ones, latest first.
    pub fn agreements(
        &self,
        now_ms: u64,
        wants: impl Fn(&Agreement) -> bool,
    ) -> Vec<AgreementReport> {
        let report = |agreement: &Agreement| AgreementReport {
            risk: self.risk(agreement, now_ms).filter(|_| agreement.end_ms.is_none()),
            agreement: agreement.clone(),
        };
        self.open
            .values()
            .chain(self.ended.iter().rev())
            .filter(|it| wants(it))
            .map(report)
            .collect()
    }

    /// The plan, machine by machine.
    pub fn plan(&self, now_ms: u64) -> Vec<MachineReport> {
        let mut machines = BTreeMap::new();
        for (name, rental) in &self.fleet.rentals {
            let machine = MachineReport {
                name: name.clone(),
                node_type: rental.node_type.clone(),
                node: rental.address.clone(),
                rental: Some(rental.state),
                paid_until_ms: rental.owed(now_ms).map(|(ms, _)| rental.since_ms + ms),
                fault: rental.fault.clone(),
                bookings: Vec::new(),
            };
            machines.insert(name, machine);
        }
        let bookings = self.open.values().filter_map(|it| Some((it.id, it.booking.as_ref()?)));
        let mut bookings: Vec<_> = bookings.collect();
        bookings.sort_by_key(|(_, booking)| booking.start_ms);
        for (id, booking) in bookings {
            for name in &booking.machines {
                let machine = machines.entry(name).or_insert_with(|| MachineReport {
                    name: name.clone(),
                    node_type: booking.node_type.clone(),
                    node: Some(name.clone()),
                    ..MachineReport::default()
                });
                let (node_type, machines) = (booking.node_type.clone(), vec![name.clone()]);
                machine.bookings.push((id, Booking { node_type, machines, ..*booking }));
            }
        }
        machines.into_values().collect()
    }

    /// Each user's account, by name.
    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.costs.accounts.values()
    }

    /// The catalogue, with what each type has cost.
    pub fn node_types(&self, now_ms: u64) -> Vec<NodeTypeReport> {
        let report = |node_type: &NodeType| {
            let name = &node_type.name;
            let empty = || Bill { node_type: name.clone(), ..Bill::default() };
            let mut bill = self.costs.bills.get(name).cloned().unwrap_or_else(empty);
            let rentals = self.fleet.rentals.values().filter(|it| it.node_type == *name);
            let owed: Vec<_> = rentals.filter_map(|rental| rental.owed(now_ms)).collect();
            for &(ms, micros) in &owed {
                bill.add(ms, micros).nodes_rented += 1;
            }
            let is_owned = node_type.renting.is_none();
            let nodes = if is_owned { self.fleet.owned(node_type).count() } else { owed.len() };
            NodeTypeReport { node_type: node_type.clone(), nodes, bill }
        };
        self.settings.node_types.iter().map(report).collect()
    }

    /// From when to when how much of the default partition is booked.
    pub fn booked_in_default_partition(&self) -> Vec<(u64, u64, Resource)> {
        let size = |machine: &String| {
            // A rented machine goes by a name that is no node's.
            let node = self.fleet.nodes.get(machine)?;
            node.label.is_empty().then_some(node.size)
        };
        let bookings = self.open.values().filter_map(|agreement| agreement.booking.as_ref());
        let spans =
            bookings.map(|it| (it.start_ms, it.end_ms, it.machines.iter().filter_map(size).sum()));
        spans.filter(|&(_, _, size)| size != Resource::ZERO).collect()
    }

    /// The part of the default partition that is rented, and so cannot be reserved.
    pub fn rented_in_default_partition(&self) -> Resource {
        self.fleet.rented_in_default_partition()
    }

    /// For its diagnostics, why an application gets nothing yet.
    pub fn why_waiting(&self, id: AgreementId, now_ms: u64) -> Option<String> {
        let agreement = self.open.get(&id).filter(|it| it.state != AgreementState::Running)?;
        let at = |ms| instant(ms, &self.settings.time_zone);
        let mut text = format!(
            "The application waits for the nodes of its agreement, which is due by {}.",
            at(agreement.deadline_ms())
        );
        if let Some(Booking { node_type, machines, start_ms, .. }) = &agreement.booking {
            let (start, count) = (at(*start_ms), machines.len());
            text += &format!(" It is planned to start at {start}, on {count} x {node_type}.");
        }
        text.extend(self.risk(agreement, now_ms).map(|risk| format!(" It is at risk: {risk}.")));
        Some(text)
    }
}
