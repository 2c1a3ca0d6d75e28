//! The small clients that several suites use.

pub mod grpc;
pub mod http;
pub mod pretend;
