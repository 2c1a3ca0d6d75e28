//! What is promised ahead of time: agreements on deadlines and budgets, and advance reservations.
//!
//! Like the rest of the core, it has no socket, file, clock or randomness of its own.

pub mod reservations;
