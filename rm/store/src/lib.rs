//! The ResourceManager's state store.
