//! What is stored.

use serde::{Deserialize, Serialize};

use crate::estimates::Runs;
use crate::fleet::Rental;
use crate::{Account, Agreement, Bill};

/// One write. Writes must become durable in their order.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Of letters, digits and `._-+`.
    pub name: String,
    /// `None` removes it.
    pub entry: Option<Entry>,
}

/// A stored value. Its serialised form is a format: a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry(pub(crate) Box<Item>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Item {
    Agreement(Agreement),
    Rental(Rental),
    Account(Account),
    Bill(Bill),
    Runs(Runs),
}

impl Entry {
    /// That of its record.
    pub fn name(&self) -> String {
        self.0.name()
    }
}

impl Item {
    pub fn put(self) -> Record {
        Record { name: self.name(), entry: Some(Entry(Box::new(self))) }
    }

    pub fn removal(self) -> Record {
        Record { name: self.name(), entry: None }
    }

    fn name(&self) -> String {
        match self {
            Self::Agreement(agreement) => format!("agreement-{}", agreement.id),
            Self::Rental(rental) => format!("rental-{}", rental.name),
            Self::Account(account) => format!("account-{}", account.number),
            Self::Bill(bill) => format!("bill-{}", bill.node_type),
            Self::Runs(runs) => format!("runs-{}+{}", runs.kind, runs.node_type),
        }
    }
}
