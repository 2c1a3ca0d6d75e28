//! Queues, asks, limits and placement.
