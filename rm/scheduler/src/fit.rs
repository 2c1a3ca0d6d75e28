//! Whether one ask goes on one node.

use ryarn_conf::Resource;

use crate::asks::{Ask, Row};
use crate::policy::Policy;
use crate::{Calculator, Locality, Node, Refusal};

/// A node, as one application sees it.
pub(crate) struct Fit<'a> {
    pub policy: &'a dyn Policy,
    pub calculator: Calculator,
    pub node: &'a Node,
    pub nodes: u32,
    pub is_blacklisted: bool,
    /// Whether an ask that has waited may settle for less than the hosts that it names.
    pub may_relax: bool,
}

impl Fit<'_> {
    /// How local the container would be, and its size.
    #[inline]
    pub(crate) fn check(
        &self,
        ask: &Ask,
        room: &Resource,
    ) -> Result<(Locality, Resource), Refusal> {
        if ask.partition != self.node.partition {
            return Err(Refusal::OtherPartition);
        }
        self.check_room(&ask.any.size, room)?;
        if self.is_blacklisted {
            return Err(Refusal::Blacklisted);
        }
        let (locality, row) = self.closest_row(ask)?;
        self.check_room(&row.size, room)?;
        if !self.calculator.fits(&row.size, &self.node.free) {
            return Err(Refusal::NodeRoom { size: row.size });
        }
        Ok((locality, row.size))
    }

    #[inline]
    fn check_room(&self, size: &Resource, room: &Resource) -> Result<(), Refusal> {
        match self.calculator.fits(size, room) {
            true => Ok(()),
            false => Err(Refusal::QueueRoom {
                size: *size,
                room: *room,
            }),
        }
    }

    #[inline]
    fn closest_row<'a>(&self, ask: &'a Ask) -> Result<(Locality, &'a Row), Refusal> {
        let may_settle_for =
            |locality| self.may_relax && self.policy.may_settle_for(locality, ask, self.nodes);
        if let Some(rack) = ask.places.get(&self.node.rack) {
            if let Some(host) = ask.places.get(&self.node.name) {
                return Ok((Locality::NodeLocal, host));
            }
            if !rack.relax_locality {
                return Err(Refusal::StrictLocality);
            }
            if may_settle_for(Locality::RackLocal) {
                return Ok((Locality::RackLocal, rack));
            }
        }
        if !ask.any.relax_locality {
            return Err(Refusal::StrictLocality);
        }
        if ask.places.is_empty() || may_settle_for(Locality::OffSwitch) {
            return Ok((Locality::OffSwitch, &ask.any));
        }
        Err(Refusal::LocalityWait)
    }
}
