//! Hadoop's XML configuration as typed, validated settings.
