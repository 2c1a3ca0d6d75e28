//! Whether one ask may go on one node, given that there is or will be room.

use ryarn_conf::Resource;

use crate::asks::{Ask, Row, Wait};
use crate::{App, AskKey, Locality, Node, PartitionKey, Refusal, Scheduler};

/// A node, as one application sees it.
pub(crate) struct Fit<'a> {
    pub scheduler: &'a Scheduler,
    pub node: &'a Node,
    pub is_blacklisted: bool,
    /// Whether the node is on loan to asks for the default partition.
    pub is_loan: bool,
    /// Whether an ask settles for less than the places that it names. With `None` the policy says.
    pub settles: Option<bool>,
}

impl<'a> Fit<'a> {
    #[inline]
    pub(crate) fn new(scheduler: &'a Scheduler, node: &'a Node, app: &App) -> Self {
        Self { scheduler, node, is_blacklisted: app.refuses(node), is_loan: false, settles: None }
    }

    /// How local the container would be, and its size. `room` is what its queue may still take.
    #[inline]
    pub(crate) fn check(
        &self,
        key: AskKey,
        ask: &Ask,
        wait: Wait,
        room: &Resource,
    ) -> Result<(Locality, Resource), Refusal> {
        let ledger = &self.scheduler.ledger;
        if ask.partition != if self.is_loan { PartitionKey::DEFAULT } else { self.node.partition } {
            return Err(Refusal::OtherPartition);
        }
        if let Some(container) = key.grown() {
            return self.check_growth(container, ask, room);
        }
        if let Some(wishes) = &ask.wishes {
            ledger.check_wishes(wishes, self.node)?;
        }
        self.check_room(&ask.any.size, room)?;
        // An ask borrows only when every node has had its chance to serve it.
        if self.is_loan && self.settles.is_none() && wait.unlabelled_offers < ledger.node_count {
            return Err(Refusal::LoanWait);
        }
        if self.is_blacklisted {
            return Err(Refusal::Blacklisted);
        }
        let (locality, row) = self.closest_row(ask, wait)?;
        self.check_room(&row.size, room)?;
        if !ledger.calculator.fits(&row.size, &self.node.total) {
            return Err(Refusal::NodeTooSmall);
        }
        Ok((locality, row.size))
    }

    #[inline]
    pub(crate) fn check_room(&self, size: &Resource, room: &Resource) -> Result<(), Refusal> {
        match self.scheduler.ledger.calculator.fits(size, room) {
            true => Ok(()),
            false => Err(Refusal::QueueRoom { size: *size, room: *room }),
        }
    }

    #[inline]
    pub(crate) fn closest_row<'ask>(
        &self,
        ask: &'ask Ask,
        wait: Wait,
    ) -> Result<(Locality, &'ask Row), Refusal> {
        let Scheduler { ledger, policy, .. } = self.scheduler;
        let relaxes = |row: &Row| row.relax_locality || !ledger.traits.heeds_strict_locality;
        let settles_for = |locality| {
            self.settles
                .unwrap_or_else(|| policy.may_settle_for(locality, ask, wait, ledger.node_count))
        };
        if let Some(rack) = ask.places.get(&self.node.rack) {
            if let Some(host) = ask.places.get(&self.node.name) {
                return Ok((Locality::NodeLocal, host));
            }
            if !relaxes(rack) {
                return Err(Refusal::StrictLocality);
            }
            if settles_for(Locality::RackLocal) {
                return Ok((Locality::RackLocal, rack));
            }
            if !relaxes(&ask.any) {
                return Err(Refusal::LocalityWait { is_strict: true });
            }
        }
        if !relaxes(&ask.any) {
            return Err(Refusal::StrictLocality);
        }
        if ask.places.is_empty() || settles_for(Locality::OffSwitch) {
            return Ok((Locality::OffSwitch, &ask.any));
        }
        Err(Refusal::LocalityWait { is_strict: false })
    }
}
