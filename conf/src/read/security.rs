//! The keys of ACLs, proxy users and groups.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, ToSocketAddrs};

use ipnet::IpNet;

use super::kerberos;
use super::reader::{Reader, items};
use crate::text::quote;
use crate::{Acl, GroupSettings, MAX_AMOUNT, ProxyUser, ProxyUsers, SecuritySettings};

const GROUP_MAPPING: &str = "hadoop.security.group.mapping";
const PACKAGE: &str = "org.apache.hadoop.security.";
/// The classes that ask the operating system, as ryarn does.
const UNIX_MAPPINGS: [&str; 3] = [
    "JniBasedUnixGroupsMappingWithFallback",
    "JniBasedUnixGroupsMapping",
    "ShellBasedUnixGroupsMapping",
];
/// For each key, the first goes before the second.
const PROXY_PREFIXES: [&str; 2] = ["yarn.resourcemanager.proxyuser.", "hadoop.proxyuser."];
/// Each costs a look-up while the configuration is loaded.
const MAX_HOST_NAMES: usize = 1000;

pub(super) fn read(reader: &mut Reader<'_>) -> SecuritySettings {
    let default = SecuritySettings::default();
    let acls_enabled = reader.flag("yarn.acl.enable").unwrap_or(default.acls_enabled);
    check_authorizer(reader, acls_enabled);
    SecuritySettings {
        acls_enabled,
        admin_acl: read_acl(reader, "yarn.admin.acl", acls_enabled).unwrap_or(default.admin_acl),
        ui_actions_enabled: reader
            .flag("yarn.resourcemanager.webapp.ui-actions.enabled")
            .unwrap_or(default.ui_actions_enabled),
        proxy_users: proxy_users(reader),
        groups: groups(reader),
        services: super::service_acls::read(reader),
        kerberos: kerberos::read(reader),
        protection: kerberos::protection(reader),
        auth_to_local: kerberos::auth_to_local(reader),
    }
}

pub(super) fn read_acl(reader: &mut Reader<'_>, key: &str, is_enforced: bool) -> Option<Acl> {
    let text = reader.untrimmed(key)?;
    let acl = Acl::parse(&text);
    if is_enforced && acl.names_groups() {
        reader.needs_groups(key);
        if text.starts_with('\n') {
            reader.notice(
                key,
                "the value is indented, so the names after its first space count as groups",
            );
        }
    }
    Some(acl)
}

/// Runs after all that can use groups has been read.
pub(super) fn check_group_mapping(reader: &mut Reader<'_>) {
    let Some(class) = reader.string(GROUP_MAPPING) else {
        return;
    };
    let is_unix =
        |class: &str| class.strip_prefix(PACKAGE).is_some_and(|name| UNIX_MAPPINGS.contains(&name));
    let mut classes = vec![class.clone()];
    if class.strip_prefix(PACKAGE) == Some("CompositeGroupsMapping") {
        let names = reader.list(&format!("{GROUP_MAPPING}.providers")).unwrap_or_default();
        let class_of = |name| reader.string(&format!("{GROUP_MAPPING}.provider.{name}"));
        classes = names.iter().filter_map(class_of).collect();
    }
    if !classes.is_empty() && classes.iter().all(|class| is_unix(class)) {
        return;
    }
    let dependant =
        reader.groups_needed_by.as_ref().map(|user| format!(", and {user} depends on them"));
    let message = format!(
        "{} cannot be honoured: groups come from the operating system{}. Have this machine \
         resolve them, as with SSSD for LDAP, and set this key to {PACKAGE}{}",
        quote(&class),
        dependant.unwrap_or_default(),
        UNIX_MAPPINGS[0]
    );
    reader.error(GROUP_MAPPING, message);
}

/// With another authorizer, such as Ranger's, the rules that count are not in these files.
fn check_authorizer(reader: &mut Reader<'_>, acls_enabled: bool) {
    let key = "yarn.authorization-provider";
    match reader.string(key).as_deref() {
        None | Some("org.apache.hadoop.yarn.security.ConfiguredYarnAuthorizer") => {}
        Some(class) if acls_enabled => reader.error(key, format!("{} cannot be honoured: Java classes cannot be loaded, so its rules would not be enforced", quote(class))),
        Some(_) => reader.notice(key, "ignored: Java classes cannot be loaded"),
    }
}

pub(super) fn groups(reader: &mut Reader<'_>) -> GroupSettings {
    let default = GroupSettings::default();
    let mut secs =
        |key| reader.integer(key, -MAX_AMOUNT..=MAX_AMOUNT).map(|secs: i64| secs.max(0) as u64);
    GroupSettings {
        cache_secs: secs("hadoop.security.groups.cache.secs").unwrap_or(default.cache_secs),
        negative_cache_secs: secs("hadoop.security.groups.negative-cache.secs")
            .unwrap_or(default.negative_cache_secs),
        static_overrides: reader
            .parse("hadoop.user.group.static.mapping.overrides", parse_overrides)
            .unwrap_or(default.static_overrides),
    }
}

/// `ann=staff,ops;bob=;`
fn parse_overrides(text: &str) -> Result<BTreeMap<String, Vec<String>>, String> {
    let entries = text.split(';').map(str::trim).filter(|entry| !entry.is_empty());
    entries
        .map(|entry| {
            let (user, groups) = entry.split_once('=').unwrap_or((entry, ""));
            if user.trim().is_empty() || groups.contains('=') {
                return Err(format!("has {} where user=group,group belongs", quote(entry)));
            }
            Ok((user.trim().to_owned(), items(groups).map(str::to_owned).collect()))
        })
        .collect()
}

fn proxy_users(reader: &mut Reader<'_>) -> ProxyUsers {
    let names: BTreeSet<_> = (reader.configuration.properties())
        .filter_map(|(key, _)| {
            PROXY_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix))?.rsplit_once('.')
        })
        .filter(|(_, setting)| ["users", "groups", "hosts"].contains(setting))
        .map(|(name, _)| name)
        .collect();
    let mut resolved = BTreeMap::new();
    let mut users = BTreeMap::new();
    for name in names {
        let mut read = |setting| {
            let [own, common] = PROXY_PREFIXES.map(|prefix| format!("{prefix}{name}.{setting}"));
            let (own_text, common_text) = (reader.text(&own), reader.text(&common));
            own_text.map_or((common, common_text.unwrap_or_default()), |text| (own, text))
        };
        let [(_, user_list), (groups_key, group_list), (hosts_key, hosts)] =
            ["users", "groups", "hosts"].map(&mut read);
        let mut user = ProxyUser {
            acts_for: Acl::from_lists(&user_list, &group_list),
            from_anywhere: hosts == "*",
            networks: Vec::new(),
        };
        if user.acts_for.names_groups() {
            reader.needs_groups(&groups_key);
        }
        if !user.from_anywhere {
            user.networks = networks(reader, &hosts_key, &hosts, &mut resolved);
        }
        users.insert(name.to_owned(), user);
    }
    ProxyUsers(users)
}

/// The networks of the list `hosts`, which is the value of `key`.
pub(super) fn networks(
    reader: &mut Reader<'_>,
    key: &str,
    hosts: &str,
    resolved: &mut BTreeMap<String, Vec<IpNet>>,
) -> Vec<IpNet> {
    let mut all = Vec::new();
    for host in items(hosts) {
        match networks_of(host, resolved) {
            Ok(found) if found.is_empty() => {
                reader.notice(key, format!("ignored: {} does not resolve", quote(host)))
            }
            Ok(found) => all.extend(found),
            Err(fault) => reader.error(key, fault),
        }
    }
    all
}

/// An address, a CIDR range, or the addresses of a name.
fn networks_of(
    host: &str,
    resolved: &mut BTreeMap<String, Vec<IpNet>>,
) -> Result<Vec<IpNet>, String> {
    if host.contains('/') {
        let network = host
            .parse()
            .map_err(|_| format!("{} is not a range such as 10.0.0.0/8", quote(host)))?;
        return Ok(vec![network]);
    }
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(vec![address.to_canonical().into()]);
    }
    if resolved.len() == MAX_HOST_NAMES && !resolved.contains_key(host) {
        return Err(format!(
            "more than {MAX_HOST_NAMES} host names are listed; use addresses or ranges"
        ));
    }
    let look_up = || {
        let addresses = (host, 0).to_socket_addrs().into_iter().flatten();
        addresses.map(|address| address.ip().into()).collect()
    };
    Ok(resolved.entry(host.to_owned()).or_insert_with(look_up).clone())
}
