//! Starting from what was stored.

use ryarn_conf::Resource;

use super::{Manager, Order};
use crate::fleet::Rental;
use crate::record::Item;
use crate::{Agreement, AgreementId, AgreementState, Entry, Node, RentalState};

/// How long booked and rented nodes have to register again. A NodeManager tries every 30 s.
const RETURN_MS: u64 = 90_000;

impl Manager {
    /// Takes up stored entries, in any order, before all else. Afterwards each
    /// [open](Self::open_ids) agreement whose application is over or gone must be ended.
    pub fn restore(&mut self, now_ms: u64, entries: Vec<Entry>) {
        let (mut ended, mut rentals) = (Vec::new(), Vec::new());
        for Entry(item) in entries {
            match *item {
                Item::Agreement(agreement) if agreement.end_ms.is_some() => ended.push(agreement),
                Item::Agreement(agreement) => self.restore_agreement(now_ms, agreement),
                Item::Rental(rental) => rentals.push(rental),
                Item::Account(it) => drop(self.costs.accounts.insert(it.user.clone(), it)),
                Item::Bill(bill) => drop(self.costs.bills.insert(bill.node_type.clone(), bill)),
                Item::Runs(runs) => self.registry.restore(runs),
            }
        }
        ended.sort_by_key(|agreement| agreement.serial);
        ended.into_iter().for_each(|agreement| self.remember(agreement));
        self.last_serial = self.costs.accounts.values().map(|it| it.serial).max().unwrap_or(0);
        rentals.into_iter().for_each(|rental| self.restore_rental(now_ms, rental));
        self.fleet.awaited_until_ms = Some(now_ms + RETURN_MS);
        for agreement in self.open.values() {
            let promise = agreement.firm_booking().and_then(|it| self.promise(agreement.id, it));
            let is_displaced =
                agreement.state == AgreementState::Running && agreement.booking.is_none();
            self.orders.extend(promise.or((!is_displaced).then_some(Order::Hold(agreement.id))));
        }
        self.nodes_changed(now_ms);
    }

    /// The agreements that have not ended.
    pub fn open_ids(&self) -> Vec<AgreementId> {
        self.ids_where(|_| true)
    }

    fn restore_agreement(&mut self, now_ms: u64, mut agreement: Agreement) {
        if let Some(booking) = &mut agreement.booking {
            // Nothing could start while no ResourceManager was active.
            booking.is_firm &=
                agreement.state == AgreementState::Running || booking.start_ms > now_ms;
            let mut types = self.settings.node_types.iter();
            if let Some(owned) =
                types.find(|it| it.name == booking.node_type && it.renting.is_none())
            {
                let node = |id: &String| (id.clone(), awaited(&owned.label));
                self.fleet.awaited.extend(booking.machines.iter().map(node));
            }
        }
        self.open.insert(agreement.id, agreement);
    }

    fn restore_rental(&mut self, now_ms: u64, mut rental: Rental) {
        let bill = self.costs.bills.get(&rental.node_type);
        if bill.is_some_and(|bill| bill.last_rental.as_ref() == Some(&rental.name)) {
            return self.orders.push(Order::Store(Item::Rental(rental).removal()));
        }
        match (rental.state, &rental.address) {
            // The command may or may not have run.
            (RentalState::Ordered | RentalState::Releasing, _) => {
                rental.errand_due_ms = Some(now_ms)
            }
            (RentalState::Up, Some(node)) => {
                self.fleet.awaited.insert(node.clone(), awaited(&rental.label));
            }
            _ => {}
        }
        self.fleet.rentals.insert(rental.name.clone(), rental);
    }
}

fn awaited(label: &str) -> Node {
    Node { label: label.to_owned(), size: Resource::ZERO }
}
