//! Delegation tokens and client-to-AM tokens, and the renewal of applications' tokens.

mod client;
mod hdfs;
mod issued;
mod mock_name_node;
mod renewal;
