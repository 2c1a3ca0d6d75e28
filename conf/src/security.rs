//! Who a caller is, and what they may do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use crate::{AuthToLocal, KerberosSettings, RpcProtection};

/// A caller, with their groups already looked up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Principal {
    /// The short name.
    pub name: Arc<str>,
    /// Who acts for them, if they are a proxy user.
    pub real_user: Option<Arc<str>>,
    /// The primary group comes first.
    pub groups: Vec<Arc<str>>,
}

impl Principal {
    /// A user who acts for themselves.
    pub fn new(name: &str, groups: &[&str]) -> Self {
        Self {
            name: name.into(),
            real_user: None,
            groups: groups.iter().map(|&group| group.into()).collect(),
        }
    }
}

/// An access control list. The default admits nobody. Clones share the names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acl {
    is_everyone: bool,
    users: Arc<BTreeSet<String>>,
    groups: Arc<BTreeSet<String>>,
}

impl Acl {
    /// `*`.
    pub fn everyone() -> Self {
        Self { is_everyone: true, ..Self::default() }
    }

    /// A single space.
    pub fn nobody() -> Self {
        Self::default()
    }

    /// Reads `user,user group,group`. It is split at the first space, so it must not be trimmed.
    pub fn parse(text: &str) -> Self {
        let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
        Self::from_lists(users, groups)
    }

    /// From two lists, each apart by commas or line ends. Either may be `*`.
    pub fn from_lists(users: &str, groups: &str) -> Self {
        if users.trim() == "*" || groups.trim() == "*" {
            return Self::everyone();
        }
        let names = |list: &str| {
            let names = list.split([',', '\n']).map(str::trim);
            Arc::new(names.filter(|name| !name.is_empty()).map(String::from).collect())
        };
        Self { is_everyone: false, users: names(users), groups: names(groups) }
    }

    /// Whether the list has the user, one of their groups, or `~` and their real user.
    pub fn allows(&self, user: &Principal) -> bool {
        self.is_everyone
            || self.users.contains(&*user.name)
            || user.groups.iter().any(|group| self.groups.contains(&**group))
            || (user.real_user.as_ref())
                .is_some_and(|real| self.users.contains(&format!("~{real}")))
    }

    /// Whether it is `*`.
    pub fn is_everyone(&self) -> bool {
        self.is_everyone
    }

    /// Whether a verdict can depend on a user's groups.
    pub fn names_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    /// The same list with one more user.
    pub fn with_user(mut self, name: &str) -> Self {
        if !self.is_everyone {
            Arc::make_mut(&mut self.users).insert(name.to_owned());
        }
        self
    }
}

/// The text that [`Acl::parse`] reads.
impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list =
            |names: &BTreeSet<String>| Vec::from_iter(names.iter().map(String::as_str)).join(",");
        match self.is_everyone {
            true => f.write_str("*"),
            false => write!(f, "{} {}", list(&self.users), list(&self.groups)),
        }
    }
}

/// Authentication, ACLs, proxy users and groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecuritySettings {
    /// `yarn.acl.enable`.
    pub acls_enabled: bool,
    /// `yarn.admin.acl` as written. Hadoop adds the user who runs the ResourceManager.
    pub admin_acl: Acl,
    /// Whether the web pages may change anything.
    pub ui_actions_enabled: bool,
    pub proxy_users: ProxyUsers,
    pub groups: GroupSettings,
    /// Only with `hadoop.security.authorization`.
    pub services: Option<ServiceAcls>,
    /// Only in a secure cluster.
    pub kerberos: Option<KerberosSettings>,
    /// `hadoop.rpc.protection`, in the order in which a client prefers them. Never empty.
    pub protection: Vec<RpcProtection>,
    pub auth_to_local: AuthToLocal,
}

impl Default for SecuritySettings {
    fn default() -> Self {
        Self {
            acls_enabled: false,
            admin_acl: Acl::everyone(),
            ui_actions_enabled: true,
            proxy_users: ProxyUsers::default(),
            groups: GroupSettings::default(),
            services: None,
            kerberos: None,
            protection: vec![RpcProtection::Authentication],
            auth_to_local: AuthToLocal::default(),
        }
    }
}

/// Who may use each protocol at all: `hadoop-policy.xml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceAcls {
    pub client: ServiceAcl,
    pub master: ServiceAcl,
    pub tracker: ServiceAcl,
    pub admin: ServiceAcl,
    pub ha: ServiceAcl,
}

/// Who may use one protocol, and from where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceAcl {
    pub users: Acl,
    pub blocked_users: Acl,
    pub hosts: Hosts,
    pub blocked_hosts: Hosts,
}

/// A set of addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hosts {
    All,
    Listed(Vec<IpNet>),
}

impl ServiceAcl {
    /// Whether `user` may call from `ip`.
    pub fn allows(&self, user: &Principal, ip: IpAddr) -> bool {
        let has = |hosts: &Hosts| match hosts {
            Hosts::All => true,
            Hosts::Listed(networks) => networks.iter().any(|it| it.contains(&ip.to_canonical())),
        };
        self.users.allows(user)
            && !self.blocked_users.allows(user)
            && has(&self.hosts)
            && !has(&self.blocked_hosts)
    }

    /// Whether a verdict can depend on a user's groups.
    pub fn names_groups(&self) -> bool {
        self.users.names_groups() || self.blocked_users.names_groups()
    }
}

/// Who may act for whom, by the name of the real user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProxyUsers(pub BTreeMap<String, ProxyUser>);

impl ProxyUsers {
    /// Whether `real_user`, calling from `ip`, may act for `user`.
    pub fn may_impersonate(&self, real_user: &str, user: &Principal, ip: IpAddr) -> bool {
        let rule = self.0.get(real_user);
        rule.is_some_and(|rule| rule.acts_for.allows(user) && rule.allows_host(ip))
    }
}

/// What one real user may do.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProxyUser {
    /// The `users` and `groups` keys.
    pub acts_for: Acl,
    /// Whether `hosts` is `*`.
    pub from_anywhere: bool,
    /// The entries of `hosts`. Names are resolved when the configuration is loaded, as in Hadoop.
    pub networks: Vec<IpNet>,
}

impl ProxyUser {
    /// Whether calls from `ip` count.
    pub fn allows_host(&self, ip: IpAddr) -> bool {
        let ip = ip.to_canonical();
        self.from_anywhere || self.networks.iter().any(|network| network.contains(&ip))
    }
}

/// How a user's groups are found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    /// Users whose groups are not looked up, primary group first.
    pub static_overrides: BTreeMap<String, Vec<String>>,
    /// How long an answer is kept.
    pub cache_secs: u64,
    /// How long it is remembered that a user has no groups; 0 is not at all.
    pub negative_cache_secs: u64,
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self {
            static_overrides: [("dr.who".to_owned(), Vec::new())].into(),
            cache_secs: 300,
            negative_cache_secs: 30,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_space_parts_users_from_groups() {
        let ann = Principal::new("ann", &["staff", "ops"]);
        for text in ["*", " *", "bob *", "ann", "bob,ann x", " ops", "bob x, ops", "*\n"] {
            assert!(Acl::parse(text).allows(&ann), "{text:?}");
        }
        for text in ["", " ", " ann", "ops", "bob, ann", "*,bob", "~ann"] {
            assert!(!Acl::parse(text).allows(&ann), "{text:?}");
        }
        assert_eq!(Acl::parse("b,a g").to_string(), "a,b g");
    }

    #[test]
    fn a_tilde_names_the_real_user() {
        let mut ann = Principal::new("ann", &[]);
        ann.real_user = Some("oozie".into());
        assert!(Acl::parse("~oozie").allows(&ann));
        assert!(!Acl::parse("oozie").allows(&ann));
    }
}
