//! The keys of `hadoop-policy.xml`.

use std::collections::BTreeMap;

use ipnet::IpNet;

use super::reader::Reader;
use super::security::{networks, read_acl};
use crate::{Acl, Configuration, Hosts, ServiceAcl, ServiceAcls};

const AUTHORIZATION: &str = "hadoop.security.authorization";

/// Whether `hadoop-policy.xml` counts.
pub(crate) fn is_authorizing(configuration: &Configuration) -> bool {
    Reader::new(configuration).flag(AUTHORIZATION) == Some(true)
}

/// `None` unless service authorisation is on.
pub(super) fn read(reader: &mut Reader<'_>) -> Option<ServiceAcls> {
    reader.flag(AUTHORIZATION).filter(|&is_on| is_on)?;
    let resolved = &mut BTreeMap::new();
    let open = ServiceAcl {
        users: Acl::everyone(),
        blocked_users: Acl::nobody(),
        hosts: Hosts::All,
        blocked_hosts: Hosts::Listed(Vec::new()),
    };
    let default = service(reader, "security.service.authorization.default", &open, resolved);
    let mut of = |name| service(reader, &format!("security.{name}.protocol"), &default, resolved);
    Some(ServiceAcls {
        client: of("applicationclient"),
        master: of("applicationmaster"),
        tracker: of("resourcetracker"),
        admin: of("resourcemanager-administration"),
        ha: of("ha.service"),
    })
}

fn service(
    reader: &mut Reader<'_>,
    stem: &str,
    default: &ServiceAcl,
    resolved: &mut BTreeMap<String, Vec<IpNet>>,
) -> ServiceAcl {
    let [users, blocked_users] =
        ["acl", "acl.blocked"].map(|name| read_acl(reader, &format!("{stem}.{name}"), true));
    let [hosts, blocked_hosts] =
        ["hosts", "hosts.blocked"].map(|name| hosts(reader, &format!("{stem}.{name}"), resolved));
    ServiceAcl {
        users: users.unwrap_or_else(|| default.users.clone()),
        blocked_users: blocked_users.unwrap_or_else(|| default.blocked_users.clone()),
        hosts: hosts.unwrap_or_else(|| default.hosts.clone()),
        blocked_hosts: blocked_hosts.unwrap_or_else(|| default.blocked_hosts.clone()),
    }
}

fn hosts(
    reader: &mut Reader<'_>,
    key: &str,
    resolved: &mut BTreeMap<String, Vec<IpNet>>,
) -> Option<Hosts> {
    let text = reader.text(key)?;
    Some(if text == "*" {
        Hosts::All
    } else {
        Hosts::Listed(networks(reader, key, &text, resolved))
    })
}
