//! Secure clusters, with a real KDC. `docs/testing.md` says how to run them.

mod jobs;
mod support;
mod tokens;
