//! Where the ResourceManager listens, and what it tells its peers.

use std::net::Ipv6Addr;

use super::reader::Reader;
use crate::defaults::HOSTNAME;
use crate::{Address, Addresses, HostPort};

const WEB_PROXY_PORT: u16 = 9099;

/// The addresses of a ResourceManager on its own, or of the member with `rm_id`.
pub(super) fn read(reader: &mut Reader<'_>, rm_id: Option<&str>) -> Addresses {
    let suffix = rm_id.map(|id| format!(".{id}")).unwrap_or_default();
    let errors = reader.error_count();
    let hostname = reader.parse(&format!("{HOSTNAME}{suffix}"), parse_host);
    // Each default address is made of the host name, and would repeat its error.
    let has_hostname = reader.error_count() == errors;
    let policies = [("HTTP_ONLY", false), ("HTTPS_ONLY", true), ("HTTP_AND_HTTPS", false)];
    let https = reader.choice("yarn.http.policy", &policies).unwrap_or(false);
    let bind_host = optional(reader, "yarn.resourcemanager.bind-host", parse_host);
    let mut address = |name: &str, default_port| {
        let key = format!("yarn.resourcemanager.{name}{suffix}");
        if rm_id.is_some()
            && hostname.is_none()
            && !reader.is_set(&key)
            && reader.error_count() == errors
        {
            let message = format!("neither {HOSTNAME}{suffix} nor {key} is set");
            reader.error("yarn.resourcemanager.ha.rm-ids", message);
        }
        let advertised = (has_hostname || reader.is_set(&key))
            .then(|| reader.parse(&key, |text| parse_address(text, default_port)))
            .flatten()
            .unwrap_or(HostPort { host: hostname.clone().unwrap_or_default(), port: default_port });
        let host = bind_host.clone().unwrap_or_else(|| advertised.host.clone());
        let bind = HostPort { host, port: advertised.port };
        Address { advertised, bind }
    };
    Addresses {
        client: address("address", 8032),
        scheduler: address("scheduler.address", 8030),
        tracker: address("resource-tracker.address", 8031),
        admin: address("admin.address", 8033),
        webapp: if https {
            address("webapp.https.address", 8090)
        } else {
            address("webapp.address", 8088)
        },
        web_proxy: optional(reader, "yarn.web-proxy.address", |text| {
            parse_address(text, WEB_PROXY_PORT)
        }),
        https,
    }
}

/// Like [`Reader::parse`], for a key whose blank value means that it is not set.
fn optional<T>(
    reader: &mut Reader<'_>,
    key: &str,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Option<T> {
    reader.parse(key, |text| (!text.is_empty()).then(|| parse(text)).transpose())?
}

/// `host`, `host:port` or `[IPv6]:port`. As in Hadoop, a scheme and a path are passed over.
pub(super) fn parse_address(text: &str, default_port: u16) -> Result<HostPort, String> {
    let without_scheme = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = without_scheme.split('/').next().unwrap_or("");
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') && !host.ends_with(':') => {
            (host, port.parse().map_err(|_| "does not end in a port from 0 to 65535")?)
        }
        _ => (authority, default_port),
    };
    let host = parse_host(host).map_err(|_| "is not host:port")?;
    Ok(HostPort { host, port })
}

fn parse_host(text: &str) -> Result<String, String> {
    let unbracketed =
        text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let is_name = (1..=253).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    if is_name || unbracketed.parse::<Ipv6Addr>().is_ok() {
        Ok(unbracketed.to_owned())
    } else {
        Err("is not a host name or an IP address".to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_addresses() {
        let shown = |text| parse_address(text, 7).map(|address| address.to_string());
        assert_eq!(shown("rm.example:0").unwrap(), "rm.example:0");
        assert_eq!(shown("rm").unwrap(), "rm:7");
        assert_eq!(shown("http://rm:8088/").unwrap(), "rm:8088");
        assert_eq!(shown("[::1]:80").unwrap(), "[::1]:80");
        assert_eq!(shown("[::1]").unwrap(), "[::1]:7");
        for text in ["", ":80", "rm:", "rm:65536", "rm :80", "a:1:2", "a,b:1"] {
            assert!(shown(text).is_err(), "{text}");
        }
    }
}
