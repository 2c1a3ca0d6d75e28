//! The client, the server and raw sockets against each other, on loopback.

mod bad_input;
mod calls;
mod client_faults;
mod limits;
mod raw;
mod support;
