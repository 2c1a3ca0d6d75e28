//! Which NodeManagers may join: their names, addresses and versions.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use ryarn_conf::{MinimumVersion, NodeSettings};

/// The Hadoop release that NodeManagers are told that we are.
pub const HADOOP_VERSION: &str = "3.4.2";

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_HOST_NAME: usize = 255;

/// Whether `host` can be a host's name or address. Such a name is safe in a log, in a URL and as
/// the rack script's argument.
pub fn is_host_name(host: &str) -> bool {
    (1..=LONGEST_HOST_NAME).contains(&host.len())
        && !host.starts_with('-')
        && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]%".contains(&byte))
}

/// A host's address, IPv4 if it has one.
pub async fn resolve(host: &str) -> Option<IpAddr> {
    let lookup = tokio::net::lookup_host((host.trim_matches(['[', ']']), 0));
    let addresses = tokio::time::timeout(LOOKUP_TIMEOUT, lookup).await.ok()?.ok()?;
    addresses.min_by_key(SocketAddr::is_ipv6).map(|address| address.ip())
}

/// Applies the rule that a name must resolve. The core applies the host lists.
pub fn check_host(settings: &NodeSettings, host: &str, ip: Option<IpAddr>) -> Result<(), String> {
    if settings.ip_hostname_check && ip.is_none() {
        return Err(format!("the host name {host} does not resolve"));
    }
    Ok(())
}

/// Refuses a NodeManager that is older than the configured minimum.
pub fn check_version(settings: &NodeSettings, version: &str) -> Result<(), String> {
    let minimum = match &settings.minimum_version {
        MinimumVersion::None => return Ok(()),
        MinimumVersion::EqualToRm => HADOOP_VERSION,
        MinimumVersion::Version(minimum) => minimum,
    };
    if release(version) < release(minimum) {
        return Err(format!(
            "its version is older than {minimum} (yarn.resourcemanager.nodemanager.minimum.version)"
        ));
    }
    Ok(())
}

/// The numbers that a version starts with, and whether it is the release itself rather than a
/// snapshot or a candidate of it.
fn release(version: &str) -> (Vec<u64>, bool) {
    let (numbers, qualifier) = version.split_once('-').unwrap_or((version, ""));
    let mut numbers: Vec<u64> = numbers.split('.').map_while(|part| part.parse().ok()).collect();
    while numbers.pop_if(|last| *last == 0).is_some() {}
    let qualifier = qualifier.to_lowercase();
    (numbers, !["snapshot", "alpha", "beta", "rc"].iter().any(|early| qualifier.starts_with(early)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_by_number() {
        let minimum_version = MinimumVersion::Version("3.4.0".into());
        let settings = NodeSettings { minimum_version, ..NodeSettings::default() };
        for version in ["3.4", "3.4.0", "3.10.0", "3.4.0-amzn-1", "3.4.0.7.1-12", "4"] {
            assert_eq!(check_version(&settings, version), Ok(()), "{version}");
        }
        for version in ["3.3.6", "3.4.0-SNAPSHOT", "", "unknown"] {
            assert!(check_version(&settings, version).is_err(), "{version}");
        }
    }

    #[test]
    fn a_host_name_is_no_option_and_no_markup() {
        assert!(["node-1.example.org", "127.0.0.1", "[::1]"].into_iter().all(is_host_name));
        assert!(!["", "--help", "a b", "a\nb", "$(x)", "<b>"].into_iter().any(is_host_name));
    }
}
