//! A server on loopback, called through our own client. Real Hadoop judges the rest, in `tests/`.

mod calls;
mod launch;
mod support;
