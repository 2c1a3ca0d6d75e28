//! The gRPC port.

use crate::Address;

/// Where and how gRPC is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrpcSettings {
    pub address: Address,
    /// Whether it speaks TLS, with the keystore of `ssl-server.xml`.
    pub tls: bool,
}

impl GrpcSettings {
    /// The key that turns it on.
    pub const ADDRESS: &str = "ryarn.grpc.address";
}
