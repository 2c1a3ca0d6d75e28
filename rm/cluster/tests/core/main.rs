//! The core's behaviour, in virtual time. Each file is a topic; `harness` drives the core.

mod advance_reservations;
mod asks;
mod attempts;
mod clean_up;
mod decommission;
mod early_offers;
mod harness;
mod interventions;
mod keys;
mod labels;
mod lifecycle;
mod limits;
mod listings;
mod metrics;
mod node_traits;
mod nodes;
mod pages;
mod preemption;
mod promised_nodes;
mod random;
mod recovered_queues;
mod recovery;
mod reservations;
mod resizing;
mod storing;
mod why;
