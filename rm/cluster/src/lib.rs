//! The ResourceManager's core: nodes, applications and attempts.
