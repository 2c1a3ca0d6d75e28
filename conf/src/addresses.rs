//! Where the ResourceManager listens, and what it tells its peers.

use std::fmt;

/// A host name or IP address (IPv6 without brackets) and a port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostPort {
    pub host: String,
    /// To bind to, 0 is any free port.
    pub port: u16,
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(f, "[{}]:{}", self.host, self.port)
        } else {
            write!(f, "{}:{}", self.host, self.port)
        }
    }
}

/// Where one service listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// As configured. Hadoop tells peers the machine's name in place of `0.0.0.0`.
    pub advertised: HostPort,
    /// The same, but on the `bind-host` if there is one.
    pub bind: HostPort,
}

/// The ResourceManager's ports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addresses {
    pub client: Address,
    pub scheduler: Address,
    pub tracker: Address,
    pub admin: Address,
    /// The HTTPS address if `https` is set, else the HTTP one.
    pub webapp: Address,
    /// A stand-alone web proxy. Tracking URLs point to it, and without one to `webapp`.
    pub web_proxy: Option<HostPort>,
    /// Whether URLs start with `https://`.
    pub https: bool,
}

impl Addresses {
    /// Hadoop's default ports on `host`.
    pub fn on_host(host: &str) -> Self {
        let address = |port| {
            let host = host.to_owned();
            let bind = HostPort { host, port };
            let advertised = bind.clone();
            Address { advertised, bind }
        };
        Self {
            client: address(8032),
            scheduler: address(8030),
            tracker: address(8031),
            admin: address(8033),
            webapp: address(8088),
            web_proxy: None,
            https: false,
        }
    }

    /// `http://` or `https://`.
    pub fn scheme(&self) -> &'static str {
        if self.https { "https://" } else { "http://" }
    }
}

/// Loopback, where Hadoop has `0.0.0.0`: settings made by hand expose nothing.
impl Default for Addresses {
    fn default() -> Self {
        Self::on_host("127.0.0.1")
    }
}
