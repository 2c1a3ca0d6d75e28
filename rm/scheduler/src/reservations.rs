//! Holding a node for a container that does not fit yet, so that small ones cannot starve it.

use ryarn_conf::Resource;

use crate::fit::Fit;
use crate::ledger::Reservation;
use crate::offer::Placement;
use crate::policy::Action;
use crate::{AppKey, Ledger, NodeKey, Refusal, Scheduler};

impl Scheduler {
    /// The caller reorders the application.
    pub(crate) fn reserve(&mut self, placement: &Placement) {
        let &Placement { app, node, key, size, .. } = placement;
        let held = self.ledger.apps[app].reservations.entry(key).or_default();
        held.nodes.insert(node);
        held.retries = 0;
        self.ledger.nodes[node].reservation =
            Some(Box::new(Reservation { app, key, size, since_ms: self.now.wall_ms }));
        self.ledger.reserved_nodes.insert(node);
        self.ledger.count_reservation(app, node, &size, 1);
    }

    /// Ends a node's reservation, if it has one.
    pub(crate) fn unreserve(&mut self, node: NodeKey) {
        let Some(reservation) = self.ledger.nodes[node].reservation.take() else {
            return;
        };
        let Reservation { app, key, size, .. } = *reservation;
        let reservations = &mut self.ledger.apps[app].reservations;
        if let Some(held) = reservations.get_mut(&key) {
            held.nodes.remove(&node);
            held.retries = 0;
            if held.nodes.is_empty() {
                reservations.remove(&key);
            }
        }
        self.ledger.reserved_nodes.remove(&node);
        self.ledger.count_reservation(app, node, &size, -1);
        self.reorder(app);
    }

    /// Ends whatever holds a node.
    pub(crate) fn release_node(&mut self, node: NodeKey) {
        self.unreserve(node);
        self.ledger.drop_claims_on(node);
    }

    /// Ends all of an application's reservations.
    pub(crate) fn unreserve_all(&mut self, app: AppKey) {
        let held = self.ledger.apps[app].reservations.values();
        for node in held.flat_map(|held| &held.nodes).copied().collect::<Vec<_>>() {
            self.unreserve(node);
        }
    }

    /// Gives a held node's heartbeat to those who hold it. Says whether others may have it too.
    #[cold]
    pub(crate) fn serve_holders(&mut self, node: NodeKey) -> bool {
        if self.ledger.nodes[node].is_promised {
            self.serve_promised_node(node);
            return false;
        }
        self.serve_claims(node) && self.serve_reservation(node)
    }

    fn serve_reservation(&mut self, node: NodeKey) -> bool {
        let Some(&Reservation { app, key, .. }) = self.ledger.reservation_on(node) else {
            return true;
        };
        // A gang takes its room in its round.
        if self.gangs.is_waiting(app) {
            return false;
        }
        match self.check_reservation(node) {
            Ok(Some(placement)) => {
                self.unreserve(node);
                self.commit(&placement);
                self.reorder(app);
                false
            }
            Ok(None) => {
                if let Some(held) = self.ledger.apps[app].reservations.get_mut(&key) {
                    held.retries = held.retries.saturating_add(1);
                }
                false
            }
            Err(()) => {
                self.unreserve(node);
                self.policy.rechecks_reservations()
            }
        }
    }

    /// The container if it fits by now, and an error if the reservation is no longer of use.
    fn check_reservation(&self, key: NodeKey) -> Result<Option<Placement>, ()> {
        let (ledger, node) = (&self.ledger, &self.ledger.nodes[key]);
        let reservation = ledger.reservation_on(key).ok_or(())?;
        let app = &ledger.apps[reservation.app];
        let ask = app.asks.get(reservation.key).ok_or(())?;
        let mut room = Resource::ZERO.map(|_| ryarn_conf::MAX_AMOUNT);
        if self.policy.rechecks_reservations() {
            room = self.room_of(app.queue, node.partition).map_err(drop)?;
            self.check_am_turn(app).map_err(drop)?;
        }
        let is_loan =
            ask.partition != node.partition && ledger.lends(node.partition, ask.partition);
        // It had waited long enough for this node when it reserved it.
        let fit = Fit { is_loan, settles: Some(true), ..Fit::new(self, node, app) };
        let (locality, size) =
            fit.check(reservation.key, ask, ask.wait, &room).map_err(|_: Refusal| ())?;
        let action = Action::Grant { instead_of: None };
        let placement = Placement {
            app: reservation.app,
            node: key,
            key: reservation.key,
            locality,
            size,
            action,
        };
        Ok(ledger.calculator.fits(&size, &node.free).then_some(placement))
    }
}

impl Ledger {
    /// Adds a reservation to the accounts (`sign` 1), or takes it away (-1).
    fn count_reservation(&mut self, app: AppKey, node: NodeKey, size: &Resource, sign: i64) {
        let (partition, amount) = (self.nodes[node].partition, size.times(sign));
        let used = if self.traits.reservations_count_as_use { amount } else { Resource::ZERO };
        let app = &mut self.apps[app];
        app.accounts[partition].usage.add_reserved(&amount, sign);
        let (user, leaf) = (app.user, app.queue);
        self.update_path(leaf, |queue| {
            let usage = &mut queue.accounts[partition].usage;
            usage.add_reserved(&amount, sign);
            usage.used += used;
        });
        self.users[user].accounts[partition].reservations += sign;
        self.update_user(user, partition, &used);
        self.file_node(node);
    }
}
