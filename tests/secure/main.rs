//! Secure clusters, with a real KDC. `docs/testing.md` says how to run them.

mod flood;
mod grpc;
mod jobs;
mod login;
mod ports;
mod protection;
mod refusals;
mod scene;
mod secrets;
mod support;
mod tokens;
mod web;
mod zookeeper;
