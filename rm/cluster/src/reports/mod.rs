//! Reports. Each is read from the state when it is asked for; there is no second copy.

mod applications;
mod cluster;
mod details;
mod metrics;
mod pages;
mod scheduler;

pub(crate) use self::metrics::Tally;
pub(crate) use self::scheduler::LastDecisions;

/// The most applications, nodes or containers that one turn of the loop reports on.
pub(crate) const PAGE_ROWS: usize = 256;
