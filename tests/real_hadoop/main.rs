//! Real NodeManagers, clients and jobs against ryarn. `docs/testing.md` says how to run them.

mod am_retry;
mod cli;
mod descriptors;
mod engines;
mod gangs;
mod grpc;
#[allow(dead_code, reason = "shared with the secure suite")]
#[path = "../grpc/peer.rs"]
mod grpc_peer;
#[allow(dead_code, reason = "it is shared with the web suite")]
#[path = "../web/http.rs"]
mod http;
mod jobs;
mod key_rolling;
mod methods;
mod nodes;
mod placement;
mod preemption;
#[allow(dead_code, reason = "shared with the differential suite")]
#[path = "../differential/pretend.rs"]
mod pretend;
mod recovery;
mod reservations;
mod sla;
mod support;
mod updates;
