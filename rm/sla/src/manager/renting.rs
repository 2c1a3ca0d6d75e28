//! Nodes coming and going, and the life of a rented one.

use std::collections::{BTreeMap, BTreeSet};

use super::{Manager, Order};
use crate::fleet::Rental;
use crate::record::Item;
use crate::{Agreement, AgreementState, Errand, Node, RentalState, Task};

/// The pause after a failure of the command doubles from the first to the longest.
const FIRST_PAUSE_MS: u64 = 2000;
const LONGEST_PAUSE_MS: u64 = 300_000;
/// The same before the next order, once a node's replacement is lost too.
const FIRST_LOSS_PAUSE_MS: u64 = 120_000;
const LONGEST_LOSS_PAUSE_MS: u64 = 3_600_000;
/// A late node is expected after this part of its boot time, and at least a notice.
const LATENESS_DIVISOR: u64 = 10;

impl Manager {
    /// Gives all the nodes that can run containers, by `host:port`.
    pub fn set_nodes(&mut self, now_ms: u64, nodes: BTreeMap<String, Node>) {
        self.fleet.awaited.retain(|id, _| !nodes.contains_key(id));
        self.fleet.nodes = nodes;
        self.nodes_changed(now_ms);
    }

    /// Names the nodes that run AMs. Others are booked first, since an AM takes its job with it.
    pub fn set_nodes_with_ams(&mut self, nodes: BTreeSet<String>) {
        if self.fleet.with_ams != nodes {
            self.fleet.with_ams = nodes;
            self.version += 1;
        }
    }

    /// The command's answer, or why it failed.
    pub fn errand_done(&mut self, now_ms: u64, name: &str, result: Result<String, String>) {
        let Some(state) = self.fleet.rentals.get(name).map(|rental| rental.state) else { return };
        match (state, result) {
            (RentalState::Ordered, Ok(address)) => {
                self.log(format!("{name} is rented, as {address}"));
                self.change_rental(name, |rental| {
                    (rental.state, rental.address) = (RentalState::Booting, Some(address));
                    (rental.failures, rental.fault, rental.rented_ms) = (0, None, Some(now_ms));
                });
                self.nodes_changed(now_ms);
            }
            (RentalState::Releasing, Ok(_)) => self.close_rental(now_ms, name),
            (RentalState::Ordered | RentalState::Releasing, Err(fault)) => {
                self.retry_later(now_ms, name, fault)
            }
            _ => {}
        }
    }

    /// Looks for nodes that should be there by now.
    pub(super) fn watch_nodes(&mut self, now_ms: u64) {
        if self.fleet.awaited_until_ms.take_if(|until_ms| now_ms >= *until_ms).is_some() {
            self.fleet.awaited.clear();
            self.nodes_changed(now_ms);
        }
        let (notice_ms, timeout_ms) =
            (self.settings.notice_ms, self.settings.provisioning.timeout_ms);
        for name in self.rentals_where(|it| it.state < RentalState::Up && it.ready_ms < now_ms) {
            let rental = &self.fleet.rentals[&name];
            let is_overdue = |rented_ms| now_ms > rented_ms + rental.boot_ms + timeout_ms;
            if rental.rented_ms.is_some_and(is_overdue) && self.fleet.awaited_until_ms.is_none() {
                self.warn(format!("the node of {name} has not registered, and is given up"));
                self.write_off(now_ms, &name);
            } else {
                self.change_rental(&name, |rental| {
                    rental.ready_ms = now_ms + notice_ms.max(rental.boot_ms / LATENESS_DIVISOR);
                    rental.is_late = true;
                });
            }
        }
    }

    /// Orders what the plan needs, and gives back what it does not before another period begins.
    pub(super) fn rent_and_give_back(&mut self, now_ms: u64, patience_ms: u64) {
        let booked: BTreeSet<_> = self.booked().into_keys().map(str::to_owned).collect();
        let drain_ms = self.settings.provisioning.drain_ms;
        for name in self.rentals_where(|_| true) {
            let (rental, is_idle) = (&self.fleet.rentals[&name], !booked.contains(&name));
            let paid_until_ms = rental.paid_until_ms(now_ms);
            match rental.state {
                RentalState::Planned if rental.since_ms + patience_ms <= now_ms => {
                    self.change_rental(&name, |rental| {
                        (rental.state, rental.errand_due_ms) = (RentalState::Ordered, Some(now_ms));
                        rental.since_ms = now_ms;
                    });
                }
                // An order that failed may have left something behind.
                RentalState::Ordered if is_idle && rental.errand_due_ms.is_some() => {
                    self.release(now_ms, &name)
                }
                RentalState::Booting | RentalState::Up
                    if is_idle && now_ms + drain_ms >= paid_until_ms =>
                {
                    self.drain(&name, paid_until_ms.saturating_sub(drain_ms / 2))
                }
                _ => {}
            }
            self.run_errand_if_due(now_ms, &name);
        }
    }

    /// When something may be due for a rental.
    pub(super) fn rental_times_ms(&self, now_ms: u64) -> impl Iterator<Item = u64> {
        let drain_ms = self.settings.provisioning.drain_ms;
        self.fleet.rentals.values().flat_map(move |rental| {
            let drain_at_ms = rental.paid_until_ms(now_ms + drain_ms + 1) - drain_ms;
            let late_ms = (rental.state < RentalState::Up).then_some(rental.ready_ms + 1);
            [rental.since_ms, drain_at_ms].into_iter().chain(late_ms).chain(rental.errand_due_ms)
        })
    }

    pub(super) fn nodes_changed(&mut self, now_ms: u64) {
        self.upset_plan();
        for name in
            self.rentals_where(|it| matches!(it.state, RentalState::Booting | RentalState::Up))
        {
            let rental = &self.fleet.rentals[&name];
            match (rental.state, self.fleet.node_of(rental).map(str::to_owned)) {
                (RentalState::Booting, node @ Some(_)) => self.change_rental(&name, |rental| {
                    (rental.state, rental.address) = (RentalState::Up, node)
                }),
                (RentalState::Up, None) => {
                    self.warn(format!("the node of {name} is lost"));
                    self.write_off(now_ms, &name);
                }
                _ => {}
            }
        }
        let has_lost_node = |agreement: &Agreement| {
            agreement.firm_booking().is_some_and(|it| self.promise(agreement.id, it).is_none())
        };
        for id in self.ids_where(has_lost_node) {
            self.warn(format!("{id} has lost a node, and is planned anew"));
            // The scheduler may have begun to serve it since the last tick.
            self.start_if_due(id, now_ms);
            self.take_nodes_from(id, now_ms);
            let agreement = self.agreement_mut(id);
            agreement.was_interrupted |= agreement.state == AgreementState::Running;
            agreement.state = AgreementState::Waiting;
            self.store_agreement(id);
            self.orders.push(Order::Hold(id));
        }
    }

    fn drain(&mut self, name: &str, release_ms: u64) {
        let node = self.fleet.usable_node(name).map(str::to_owned);
        self.orders.extend(node.map(|node| Order::Drain { node }));
        self.change_rental(name, |rental| {
            (rental.state, rental.errand_due_ms) = (RentalState::Draining, Some(release_ms))
        });
    }

    /// Releases a machine that is of no use. A bad image must not be rented again and again.
    fn write_off(&mut self, now_ms: u64, name: &str) {
        self.release(now_ms, name);
        let Rental { node_type, since_ms, .. } = self.fleet.rentals[name].clone();
        let losses = self.fleet.losses.entry(node_type.clone()).or_default();
        if since_ms < losses.last_ms {
            return;
        }
        (losses.in_a_row, losses.last_ms) = (losses.in_a_row + 1, now_ms);
        if let Some(doublings) = losses.in_a_row.checked_sub(2) {
            let pause_ms = LONGEST_LOSS_PAUSE_MS.min(FIRST_LOSS_PAUSE_MS << doublings.min(16));
            losses.next_order_ms = now_ms + pause_ms;
            let minutes = pause_ms / 60_000;
            self.warn(format!(
                "nodes of {node_type} keep failing; none is rented for {minutes} min"
            ));
        }
    }

    fn release(&mut self, now_ms: u64, name: &str) {
        self.change_rental(name, |rental| {
            (rental.state, rental.errand_due_ms) = (RentalState::Releasing, Some(now_ms))
        });
    }

    fn run_errand_if_due(&mut self, now_ms: u64, name: &str) {
        let rental = self.fleet.rentals.get_mut(name).expect("the caller has just seen it");
        if rental.errand_due_ms.take_if(|due_ms| *due_ms <= now_ms).is_none() {
            return;
        }
        let task = if rental.state == RentalState::Ordered { Task::Rent } else { Task::Release };
        if task == Task::Release {
            (rental.state, rental.until_ms) = (RentalState::Releasing, Some(now_ms));
        }
        let rental = rental.clone();
        let (node_type, label) = (rental.node_type.clone(), rental.label.clone());
        self.store(Item::Rental(rental));
        self.orders.push(Order::Run(Errand { task, name: name.to_owned(), node_type, label }));
    }

    fn retry_later(&mut self, now_ms: u64, name: &str, fault: String) {
        self.warn(format!("the provisioning command for {name} {fault}"));
        self.change_rental(name, |rental| {
            let due_ms = now_ms + LONGEST_PAUSE_MS.min(FIRST_PAUSE_MS << rental.failures.min(16));
            rental.failures = rental.failures.saturating_add(1);
            (rental.errand_due_ms, rental.fault) = (Some(due_ms), Some(fault));
            if rental.state == RentalState::Ordered {
                rental.since_ms = due_ms;
                rental.ready_ms = rental.ready_ms.max(due_ms + rental.boot_ms);
                rental.is_late = true;
            }
        });
    }

    fn close_rental(&mut self, now_ms: u64, name: &str) {
        let rental = self.fleet.rentals.remove(name).expect("the caller has just seen it");
        if let Some((node_ms, micros)) = rental.owed(now_ms) {
            let bill = self.costs.bill(&rental.node_type).add(node_ms, micros);
            bill.nodes_rented += 1;
            bill.last_rental = Some(name.to_owned());
            let bill = bill.clone();
            self.store(Item::Bill(bill));
        }
        // A node that came after it was given up must not pass for one of the cluster's own.
        if let Some(node) = self.fleet.node_of(&rental).map(str::to_owned) {
            self.fleet.nodes.remove(&node);
            self.orders.push(Order::Drain { node });
        } else if let Some(node) = rental.address.clone() {
            self.orders.push(Order::EndDrain { node });
        }
        self.orders.push(Order::Store(Item::Rental(rental).removal()));
        self.log(format!("{name} is given back"));
        self.upset_plan();
    }

    fn change_rental(&mut self, name: &str, change: impl FnOnce(&mut Rental)) {
        let rental = self.fleet.rentals.get_mut(name).expect("the caller has just seen it");
        change(rental);
        let rental = rental.clone();
        self.store(Item::Rental(rental));
        self.upset_plan();
    }

    fn rentals_where(&self, test: impl Fn(&Rental) -> bool) -> Vec<String> {
        self.fleet.rentals.values().filter(|it| test(it)).map(|it| it.name.clone()).collect()
    }
}
