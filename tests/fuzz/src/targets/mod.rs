//! Each target has `run`, which takes an input, and `seeds`.

pub mod calls;
pub mod configuration;
pub mod credentials;
pub mod frames;
pub mod records;
pub mod sasl;
