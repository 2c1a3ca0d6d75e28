//! Each target has `run`, which takes an input, and `seeds`.

pub mod configuration;
pub mod credentials;
pub mod frames;
