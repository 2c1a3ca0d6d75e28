//! One application's agreement.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Terms;

/// The id of the agreement's application.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgreementId {
    pub cluster_timestamp: i64,
    pub number: i32,
}

/// Where an agreement stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AgreementState {
    /// Being decided on.
    #[default]
    Submitted,
    Rejected,
    /// Promised a moment ago.
    Accepted,
    Waiting,
    Running,
    Succeeded,
    /// Its job failed or was killed, or its deadline passed.
    Failed,
}

/// What was asked for and promised, and what came of it. Amounts are millionths of the currency.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agreement {
    pub id: AgreementId,
    pub user: String,
    pub state: AgreementState,
    /// `None` if they could not be read.
    pub terms: Option<Terms>,
    pub submit_ms: u64,
    /// The most that it will be charged.
    pub price_micros: u64,
    pub booking: Option<Booking>,
    /// When it last got its nodes.
    pub start_ms: Option<u64>,
    pub end_ms: Option<u64>,
    /// For the time that it has held nodes, up to its price.
    pub charge_micros: u64,
    /// What its user is owed.
    pub penalty_micros: u64,
    /// Whether its deadline passed before its job ended.
    pub is_violated: bool,
    /// Why it was rejected, or failed.
    pub reason: String,
    pub(crate) nodes: usize,
    /// The node types within its budget, as estimated when it was accepted.
    pub(crate) choices: Vec<Choice>,
    /// The one that it last started on.
    pub(crate) taken: Option<Choice>,
    /// By owned node type, the node time that it has held and what that cost.
    pub(crate) owned_use: BTreeMap<String, (u64, u64)>,
    /// Whether it has lost a node, so that its run time says nothing about its kind.
    pub(crate) was_interrupted: bool,
    /// Its place in the order of ending, from 1.
    pub(crate) serial: u64,
    /// As last logged.
    #[serde(skip)]
    pub(crate) known_risk: Option<Risk>,
}

/// A job on one node type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Choice {
    pub node_type: String,
    /// By the configuration alone.
    pub declared_ms: u64,
    /// The time to book.
    pub run_ms: u64,
    pub price_micros: u64,
}

/// The machines that an agreement has, and when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Booking {
    pub node_type: String,
    /// An owned node goes by its id, and a rented one by the name that it was ordered under.
    pub machines: Vec<String>,
    pub start_ms: u64,
    pub end_ms: u64,
    /// Whether the scheduler has been told. The planner no longer moves it.
    pub is_firm: bool,
}

/// Why an agreement may be broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Risk {
    NoNodes,
    PlannedLate,
    NodeLate,
    Overrun,
    Displaced,
}

impl Agreement {
    pub(crate) fn deadline_ms(&self) -> u64 {
        self.terms.as_ref().map_or(0, |terms| terms.deadline_ms)
    }

    /// Whether the planner decides where it goes.
    pub(crate) fn is_movable(&self) -> bool {
        self.state != AgreementState::Running && self.firm_booking().is_none()
    }

    pub(crate) fn firm_booking(&self) -> Option<&Booking> {
        self.booking.as_ref().filter(|booking| booking.is_firm)
    }
}

impl AgreementState {
    /// In capitals, like YARN's states.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submitted => "SUBMITTED",
            Self::Rejected => "REJECTED",
            Self::Accepted => "ACCEPTED",
            Self::Waiting => "WAITING",
            Self::Running => "RUNNING",
            Self::Succeeded => "SUCCEEDED",
            Self::Failed => "FAILED",
        }
    }
}

impl fmt::Display for AgreementId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_timestamp, self.number)
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoNodes => "there are no nodes for it",
            Self::PlannedLate => "its booked time ends after its deadline",
            Self::NodeLate => "a node that was ordered for it is late",
            Self::Overrun => "it runs longer than was booked",
            Self::Displaced => "it outran its booking, and others have been promised its nodes",
        })
    }
}
