//! The loop's thread, the RPC services and the AM launcher.
