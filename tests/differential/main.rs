//! The same requests go to ryarn and to the stock ResourceManager, and the answers must agree.
//! Nodes and AMs are pretended, so the only JVM is stock's. `docs/testing.md` has more.

mod admin;
mod am_errors;
mod client_errors;
mod compare;
mod delegation;
mod frames;
mod heartbeats;
mod placement;
mod tokens;
mod updates;
mod wire;
