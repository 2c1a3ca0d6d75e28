//! Hadoop's XML configuration as typed, validated settings.

mod capacity;
mod resource;
mod resource_types;
mod settings;

pub use capacity::*;
pub use resource::*;
pub use resource_types::*;
pub use settings::*;
