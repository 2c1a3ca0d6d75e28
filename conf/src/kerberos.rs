//! Kerberos, and the protection of RPC.

use std::path::PathBuf;

/// The ResourceManager's place in a secure cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KerberosSettings {
    /// Its own, which may hold `_HOST`.
    pub principal: String,
    pub keytab: PathBuf,
    /// That of the NodeManagers, which may hold `_HOST`.
    pub node_principal: Option<String>,
    /// Whether we may call a server that does not authenticate.
    pub allows_simple_fallback: bool,
}

/// A level of `hadoop.rpc.protection`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RpcProtection {
    Authentication,
    Integrity,
    Privacy,
}

/// What a client of the ResourceManager needs to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientSecurity {
    pub uses_kerberos: bool,
    /// The ResourceManager's principal, which may hold `_HOST`.
    pub principal: Option<String>,
    /// A glob for it, which goes first.
    pub principal_pattern: Option<String>,
    pub protection: Vec<RpcProtection>,
    pub allows_simple_fallback: bool,
}

/// How we authenticate to ZooKeeper.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZooKeeperKerberos {
    /// The key that asks for it.
    pub wanted_by: &'static str,
    pub principal: String,
    /// What `_HOST` stands for. Empty is this machine.
    pub host: String,
    pub keytab: PathBuf,
    /// The first part of the servers' principals.
    pub service: String,
}
