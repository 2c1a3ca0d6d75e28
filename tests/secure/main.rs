//! Secure clusters, with a real KDC. `docs/testing.md` says how to run them.

mod flood;
mod grpc;
#[allow(dead_code, reason = "shared with the real_hadoop suite")]
#[path = "../grpc/peer.rs"]
mod grpc_peer;
#[allow(dead_code, reason = "it is shared with the web suite")]
#[path = "../web/http.rs"]
mod http;
mod jobs;
mod login;
mod ports;
#[allow(dead_code, reason = "it is shared with the differential suite")]
#[path = "../differential/pretend.rs"]
mod pretend;
mod protection;
mod refusals;
mod scene;
mod secrets;
mod support;
mod tokens;
mod web;
mod zookeeper;
