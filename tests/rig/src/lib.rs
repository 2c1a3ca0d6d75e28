//! Runs real Hadoop and Spark against ryarn or the stock ResourceManager.
