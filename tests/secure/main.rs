//! Secure clusters, with a real KDC. `docs/testing.md` says how to run them.

mod jobs;
mod login;
mod ports;
mod protection;
mod support;
mod tokens;
mod zookeeper;
