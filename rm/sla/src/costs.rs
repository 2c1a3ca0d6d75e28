//! What each user has been charged, and what each node type has cost. Amounts are in millionths.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Agreement, AgreementState};

/// Users beyond this many share one account.
const MOST_ACCOUNTS: usize = 10_000;
const OTHER_USERS: &str = "(others)";

#[derive(Debug, Default)]
pub(crate) struct Costs {
    pub accounts: BTreeMap<String, Account>,
    pub bills: BTreeMap<String, Bill>,
}

/// The sums of one user's agreements that have ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub user: String,
    pub rejected: u64,
    pub succeeded: u64,
    pub failed: u64,
    /// Those of the failed ones whose deadline passed.
    pub violated: u64,
    pub charge_micros: u64,
    pub penalty_micros: u64,
    /// Names its record, which a user's name cannot.
    pub(crate) number: usize,
    /// That of the last agreement that is counted.
    pub(crate) serial: u64,
}

/// What a node type has cost: whole periods if it is rented, else the time that agreements held.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub node_type: String,
    pub nodes_rented: u64,
    pub node_ms: u64,
    pub cost_micros: u64,
    /// The last rental that is counted. Its record may have outlasted a crash.
    pub(crate) last_rental: Option<String>,
    /// That of the last agreement that is counted.
    pub(crate) serial: u64,
}

impl Costs {
    /// Adds an ended agreement to its user's account, unless it is there already.
    pub fn count(&mut self, agreement: &Agreement) -> Option<&Account> {
        let has_own =
            self.accounts.len() < MOST_ACCOUNTS || self.accounts.contains_key(&agreement.user);
        let user = if has_own { &agreement.user } else { OTHER_USERS };
        if !self.accounts.contains_key(user) {
            let number = self.accounts.values().map(|it| it.number + 1).max().unwrap_or(0);
            let account = Account { user: user.to_owned(), number, ..Account::default() };
            self.accounts.insert(user.to_owned(), account);
        }
        let account = self.accounts.get_mut(user).filter(|it| it.serial < agreement.serial)?;
        account.serial = agreement.serial;
        *match agreement.state {
            AgreementState::Rejected => &mut account.rejected,
            AgreementState::Succeeded => &mut account.succeeded,
            _ => &mut account.failed,
        } += 1;
        account.violated += u64::from(agreement.is_violated);
        account.charge_micros = account.charge_micros.saturating_add(agreement.charge_micros);
        account.penalty_micros = account.penalty_micros.saturating_add(agreement.penalty_micros);
        Some(account)
    }

    pub fn bill(&mut self, node_type: &str) -> &mut Bill {
        let new = || Bill { node_type: node_type.to_owned(), ..Bill::default() };
        self.bills.entry(node_type.to_owned()).or_insert_with(new)
    }
}

impl Bill {
    pub(crate) fn add(&mut self, node_ms: u64, micros: u64) -> &mut Self {
        self.node_ms = self.node_ms.saturating_add(node_ms);
        self.cost_micros = self.cost_micros.saturating_add(micros);
        self
    }
}
