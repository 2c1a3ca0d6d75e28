//! Delegation tokens: the ResourceManager's own, and the renewal of applications'.

use std::collections::BTreeMap;

use crate::HostPort;

const HOUR_MS: u64 = 3_600_000;
const NAME_NODE_PORT: u16 = 8020;
/// Before a nameservice's name, in the service of its tokens.
const HA_PREFIX: &str = "ha-hdfs:";
const MEMBERS: &str = "dfs.ha.namenodes.";
const RPC_ADDRESS: &str = "dfs.namenode.rpc-address.";
const PRINCIPAL: &str = "dfs.namenode.kerberos.principal";
const PRINCIPAL_PATTERN: &str = "dfs.namenode.kerberos.principal.pattern";
const MOST_NAME_NODES: usize = 16;

/// The tokens that the ResourceManager issues.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DelegationSettings {
    /// How long one master key signs new tokens.
    pub key_update_ms: u64,
    pub max_lifetime_ms: u64,
    /// How long a token lasts from its issue or its last renewal.
    pub renew_interval_ms: u64,
    pub max_tokens: usize,
    pub max_tokens_per_owner: usize,
    /// The longest `tokens_conf` of a submission.
    pub max_conf_bytes: usize,
    /// `None` without Kerberos.
    pub renewal: Option<RenewalSettings>,
}

/// How the tokens that applications bring are kept alive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RenewalSettings {
    /// Cancel tokens even if their application asks us not to.
    pub always_cancels: bool,
    /// How long tokens outlast their last application, so that its logs can be aggregated.
    pub cancel_delay_ms: u64,
    /// With proxy-user privileges, the file system that new tokens come from.
    pub new_tokens_from: Option<FileSystem>,
    /// A token is replaced once it can be extended by less than this.
    pub replace_within_ms: u64,
    /// The most calls under way to one file system.
    pub max_calls: usize,
    pub timeout_ms: u64,
    pub retry_interval_ms: u64,
    /// How often a submission's renewal may time out.
    pub max_attempts: u32,
    pub hdfs: HdfsKeys,
}

/// The keys of an HDFS client that say how to reach NameNodes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HdfsKeys(BTreeMap<String, String>);

/// The NameNodes of one HDFS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileSystem {
    /// `ha-hdfs:NAMESERVICE` or `host:port`.
    pub service: String,
    pub name_nodes: Vec<HostPort>,
    pub principal: NameNodePrincipal,
}

/// Whom a NameNode must prove to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NameNodePrincipal {
    /// Any principal that this glob matches.
    Pattern(String),
    /// This one. `_HOST` stands for the NameNode's host.
    Named(String),
}

impl Default for DelegationSettings {
    fn default() -> Self {
        Self {
            key_update_ms: 24 * HOUR_MS,
            max_lifetime_ms: 7 * 24 * HOUR_MS,
            renew_interval_ms: 24 * HOUR_MS,
            max_tokens: 1_000_000,
            max_tokens_per_owner: 200_000,
            max_conf_bytes: 12_800,
            renewal: None,
        }
    }
}

impl Default for RenewalSettings {
    fn default() -> Self {
        Self {
            always_cancels: false,
            cancel_delay_ms: 0,
            new_tokens_from: None,
            replace_within_ms: 3 * HOUR_MS,
            max_calls: 50,
            timeout_ms: 60_000,
            retry_interval_ms: 60_000,
            max_attempts: 10,
            hdfs: HdfsKeys::default(),
        }
    }
}

impl HdfsKeys {
    /// Whether `key` is one of those that count.
    pub fn has_use_for(key: &str) -> bool {
        [MEMBERS, RPC_ADDRESS, PRINCIPAL].iter().any(|prefix| key.starts_with(prefix))
    }

    /// Lays `keys` over these. Once a pattern is set, they cannot change who a NameNode must be.
    pub fn with(mut self, keys: impl IntoIterator<Item = (String, String)>) -> Self {
        let is_settled = self.0.contains_key(PRINCIPAL_PATTERN);
        let useful = keys.into_iter().filter(|(key, _)| Self::has_use_for(key));
        let useful = useful.filter(|(key, _)| !(is_settled && key.starts_with(PRINCIPAL)));
        self.0.extend(useful.map(|(key, value)| (key, value.trim().to_owned())));
        self
    }

    /// `dfs.namenode.kerberos.principal`.
    pub fn name_node_principal(&self) -> Option<&str> {
        self.0.get(PRINCIPAL).map(String::as_str)
    }

    /// The file system that a token's service names.
    pub fn of_service(&self, service: &str) -> Result<FileSystem, String> {
        let name_nodes = match service.strip_prefix(HA_PREFIX) {
            Some(nameservice) => self.members(nameservice)?,
            None => vec![address(service).ok_or("its service is not an address")?],
        };
        Ok(FileSystem { service: service.to_owned(), name_nodes, principal: self.principal()? })
    }

    /// The file system that a URI such as `hdfs://name/` names.
    pub fn of_uri(&self, uri: &str) -> Result<FileSystem, String> {
        let (_, rest) = (uri.split_once("://"))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("hdfs"))
            .ok_or("it is not an hdfs:// URI")?;
        let authority = rest.split('/').next().unwrap_or(rest);
        let address = address(authority).ok_or("it names no NameNode")?;
        match self.0.contains_key(&format!("{MEMBERS}{}", address.host)) {
            true => self.of_service(&format!("{HA_PREFIX}{}", address.host)),
            false => self.of_service(&address.to_string()),
        }
    }

    fn members(&self, nameservice: &str) -> Result<Vec<HostPort>, String> {
        let unset = |key: &str| format!("{key:?} is not set in hdfs-site.xml or in tokens_conf");
        let key = format!("{MEMBERS}{nameservice}");
        let ids = self.0.get(&key).into_iter().flat_map(|ids| ids.split([',', '\n']));
        let ids: Vec<_> = ids.map(str::trim).filter(|id| !id.is_empty()).collect();
        if ids.is_empty() {
            return Err(unset(&key));
        }
        if ids.len() > MOST_NAME_NODES {
            return Err(format!("{key:?} has more than {MOST_NAME_NODES} NameNodes"));
        }
        let member = |id| {
            let key = format!("{RPC_ADDRESS}{nameservice}.{id}");
            let text = self.0.get(&key).ok_or_else(|| unset(&key))?;
            address(text.strip_prefix("hdfs://").unwrap_or(text))
                .ok_or_else(|| format!("{key:?} is not an address"))
        };
        ids.into_iter().map(member).collect()
    }

    /// HDFS's default pattern is `*`, so the principal counts only where that is blanked.
    fn principal(&self) -> Result<NameNodePrincipal, String> {
        match (self.0.get(PRINCIPAL_PATTERN).map_or("*", String::as_str), self.0.get(PRINCIPAL)) {
            ("", Some(name)) if !name.is_empty() => Ok(NameNodePrincipal::Named(name.clone())),
            ("", _) => Err(format!("neither {PRINCIPAL} nor its pattern is set")),
            (pattern, _) => Ok(NameNodePrincipal::Pattern(pattern.to_owned())),
        }
    }
}

impl FileSystem {
    /// Whether its tokens name a nameservice, and not an address.
    pub fn is_nameservice(&self) -> bool {
        self.service.starts_with(HA_PREFIX)
    }
}

fn address(text: &str) -> Option<HostPort> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, port.parse().ok()?),
        None => (text, NAME_NODE_PORT),
    };
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_:%".contains(letter);
    ((1..=255).contains(&host.len()) && host.chars().all(is_plain))
        .then(|| HostPort { host: host.to_owned(), port })
}
