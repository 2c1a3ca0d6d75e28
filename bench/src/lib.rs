//! Synthetic AMs, the load generator and comparisons with the stock ResourceManager.
