//! Simulated nodes, `ryarn node` and `ryarn demo`. Only `stock` needs Java.

mod demo;
mod orders;
mod ryarn;
mod scenarios;
mod scripted;
mod stock;
mod support;
mod tokens;
