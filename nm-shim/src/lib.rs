//! A small NodeManager: thousands of simulated nodes, or one that runs real processes.
