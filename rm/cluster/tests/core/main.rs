//! The core's behaviour, in virtual time. Each file is a topic; `harness` drives the core.

mod asks;
mod attempts;
mod clean_up;
mod early_offers;
mod harness;
mod keys;
mod labels;
mod lifecycle;
mod limits;
mod listings;
mod metrics;
mod nodes;
mod preemption;
mod promised_nodes;
mod random;
mod recovered_queues;
mod recovery;
mod reservations;
mod storing;
mod why;
