//! The gRPC port.

use crate::{Address, TlsSettings};

/// Where and how gRPC is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GrpcSettings {
    pub address: Address,
    pub tls: Option<TlsSettings>,
}

impl GrpcSettings {
    /// The key that turns it on.
    pub const ADDRESS: &str = "ryarn.grpc.address";
}
