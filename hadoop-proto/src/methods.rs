//! A constant for each protocol and a type for each method, generated from the services in `proto/`.

use prost::Message;

/// A set of methods that a port serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Protocol {
    /// The name on the wire, which is that of a Java interface.
    pub name: &'static str,
    /// The version that calls must state.
    pub version: u64,
    /// The names of its methods.
    pub methods: &'static [&'static str],
    /// Java's hash of each method's signature.
    pub(crate) fingerprints: &'static [u32],
}

/// Ties a method's name to its messages. `NAME` can be used as a pattern in a `match`.
pub trait Method {
    /// The protocol that declares the method.
    const PROTOCOL: Protocol;
    /// The name on the wire.
    const NAME: &'static str;
    /// What the caller sends.
    type Request: Message + Default + 'static;
    /// What the caller gets back.
    type Response: Message + Default + 'static;
}

/// The methods of [`ADMINISTRATION`] that only a federation's router serves.
pub(crate) const FOR_ROUTERS: [&str; 7] = [
    "deregisterSubCluster",
    "getFederationSubClusters",
    "saveFederationQueuePolicy",
    "batchSaveFederationQueuePolicies",
    "listFederationQueuePolicies",
    "deleteFederationPoliciesByQueues",
    "deleteFederationApplication",
];

macro_rules! protocol {
    ($constant:ident, $name:literal, $methods:expr, $fingerprints:expr) => {
        #[doc = concat!("`", $name, "`.")]
        pub const $constant: Protocol =
            Protocol { name: $name, version: 1, methods: &$methods, fingerprints: &$fingerprints };
    };
}

macro_rules! method {
    ($marker:ident, $protocol:ident, $name:literal, $request:ty, $response:ty) => {
        #[doc = concat!("`", $name, "` of [`", stringify!($protocol), "`].")]
        #[derive(Clone, Copy, Debug)]
        pub struct $marker;

        impl Method for $marker {
            const PROTOCOL: Protocol = $protocol;
            const NAME: &'static str = $name;
            type Request = $request;
            type Response = $response;
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/methods.rs"));
