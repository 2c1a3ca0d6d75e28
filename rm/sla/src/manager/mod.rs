//! The state machine of agreements.

mod admission;
mod draft;
mod ending;
mod planning;
mod progress;
mod recovery;
mod renting;
mod report;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use ryarn_conf::{Resource, SlaSettings};

pub use self::admission::{Offer, Quote, Refusal};
pub use self::ending::Ending;
pub use self::report::{AgreementReport, MachineReport, NodeTypeReport};
use crate::costs::Costs;
use crate::estimates::Registry;
use crate::fleet::Fleet;
use crate::record::Item;
use crate::{Agreement, AgreementId, Errand, Record};

/// Makes agreements, plans them, rents nodes for them and keeps their accounts.
///
/// To drive it: tell it of [submissions](Self::submit), [ends](Self::end) and
/// [nodes](Self::set_nodes). Those change only the plan. Have each [problem](Self::problem)
/// [solved](Self::solved), call [`advance`](Self::advance) about once a second to put the plan into
/// effect, and carry out the [orders](Self::orders).
#[derive(Debug)]
pub struct Manager {
    settings: Arc<SlaSettings>,
    open: BTreeMap<AgreementId, Agreement>,
    /// Oldest first.
    ended: VecDeque<Agreement>,
    last_serial: u64,
    registry: Registry,
    costs: Costs,
    fleet: Fleet,
    /// With a count, it makes names for rented machines that no earlier activation has used.
    activation_ms: u64,
    last_rental: u64,
    /// Counts the changes to what a problem is made from.
    version: u64,
    needs_repair: bool,
    needs_solving: bool,
    /// The version that the solver is working on.
    solving: Option<u64>,
    orders: Vec<Order>,
}

/// The most of the default partition that advance reservations hold between two times.
pub type Reserved<'a> = &'a dyn Fn(u64, u64) -> Resource;

/// The time, in milliseconds since 1970, and the calendar as it then is.
#[derive(Clone, Copy)]
pub struct Now<'a> {
    pub ms: u64,
    pub reserved: Reserved<'a>,
}

/// Something that the manager wants done.
#[derive(Clone, Debug, PartialEq)]
pub enum Order {
    /// The application gets nothing until it is promised nodes.
    Hold(AgreementId),
    /// From `start_ms` these nodes are the application's alone.
    Promise {
        id: AgreementId,
        nodes: Vec<String>,
        start_ms: u64,
    },
    /// The application is an ordinary one from now on.
    EndPromise(AgreementId),
    /// Give this node no more containers.
    Drain {
        node: String,
    },
    /// Its machine is gone, so the next one at its address must not inherit the drain.
    EndDrain {
        node: String,
    },
    /// Once the records before it are durable, run it and call [`Manager::errand_done`].
    Run(Errand),
    Store(Record),
    /// For the operator's log.
    Log {
        is_warning: bool,
        text: String,
    },
}

impl Now<'static> {
    /// With nothing reserved.
    pub fn at(ms: u64) -> Self {
        Self { ms, reserved: &|_, _| Resource::ZERO }
    }
}

impl Manager {
    /// One with no agreements and no nodes.
    pub fn new(settings: Arc<SlaSettings>, activation_ms: u64) -> Self {
        Self {
            settings,
            open: BTreeMap::new(),
            ended: VecDeque::new(),
            last_serial: 0,
            registry: Registry::default(),
            costs: Costs::default(),
            fleet: Fleet::default(),
            activation_ms,
            last_rental: 0,
            version: 0,
            needs_repair: false,
            needs_solving: false,
            solving: None,
            orders: Vec::new(),
        }
    }

    /// Takes the orders so far.
    pub fn orders(&mut self) -> Vec<Order> {
        std::mem::take(&mut self.orders)
    }

    /// The plan may no longer hold, or a better one be possible.
    fn upset_plan(&mut self) {
        self.needs_repair = true;
        self.version += 1;
    }

    fn store(&mut self, item: Item) {
        self.orders.push(Order::Store(item.put()));
    }

    fn store_agreement(&mut self, id: AgreementId) {
        self.store(Item::Agreement(self.open[&id].clone()));
    }

    fn agreement_mut(&mut self, id: AgreementId) -> &mut Agreement {
        self.open.get_mut(&id).expect("the caller has just seen it")
    }

    fn log(&mut self, text: String) {
        self.orders.push(Order::Log { is_warning: false, text });
    }

    fn warn(&mut self, text: String) {
        self.orders.push(Order::Log { is_warning: true, text });
    }
}
