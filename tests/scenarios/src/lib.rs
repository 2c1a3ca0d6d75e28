//! Plays scheduling scenarios against ryarn and the stock ResourceManager.
//!
//! A [`Case`] is a [`Scenario`] with what stock made of it. [`play`] takes a scenario's steps
//! through a [`Manager`], which a [`Backend`] starts. `docs/scenarios.md` describes the files.

mod case;
mod conf;
mod corpus;
mod generate;
mod manager;
mod parse;
mod player;
mod rpc;
mod scenario;
mod show;
mod size;
mod suite;

pub use case::{Case, Outcome, Side, preempted};
pub use conf::{Configuration, Policy};
pub use manager::*;
pub use player::play;
pub use rpc::{RpcManager, Ryarn, Stock, address_settings};
pub use scenario::*;
pub use show::Holding;
pub use size::{Amount, Size};
pub use suite::{Family, check_each, is_selected};
