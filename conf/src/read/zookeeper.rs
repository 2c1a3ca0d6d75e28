//! The keys that say how ZooKeeper is reached.

use super::credentials;
use super::reader::{MAX_INT, Reader, items};
use crate::{ZooKeeperAcl, ZooKeeperAuth, ZooKeeperSettings};

const ADDRESS: &str = "hadoop.zk.address";
const AUTH: &str = "hadoop.zk.auth";
const MAX_FILE_BYTES: u64 = 64 << 10;

/// `needed_by` is the key that makes ZooKeeper necessary.
pub(super) fn read(reader: &mut Reader<'_>, needed_by: &str) -> ZooKeeperSettings {
    let default = ZooKeeperSettings::default();
    if reader.configuration.property(ADDRESS).is_none() {
        reader.error(needed_by, format!("needs ZooKeeper, and {ADDRESS} is not set"));
    }
    for key in ["hadoop.zk.ssl.enabled", "yarn.resourcemanager.zk-client-ssl.enabled"] {
        if let Some(is_on) = reader.flag(key) {
            if is_on {
                reader.error(key, "cannot be honoured: ZooKeeper would be reached without TLS");
            }
            break;
        }
    }
    let settings = ZooKeeperSettings {
        address: reader.parse(ADDRESS, parse_address).unwrap_or_default(),
        session_timeout_ms: reader
            .integer("hadoop.zk.timeout-ms", 100..=MAX_INT)
            .unwrap_or(default.session_timeout_ms),
        retries: reader.integer("hadoop.zk.num-retries", 0..=MAX_INT).unwrap_or(default.retries),
        retry_interval_ms: reader
            .integer("hadoop.zk.retry-interval-ms", 1..=MAX_INT)
            .unwrap_or(default.retry_interval_ms),
        acl: acl(reader, "hadoop.zk.acl").unwrap_or(default.acl),
        auth: secret_list(reader, AUTH, parse_auth).unwrap_or_default(),
        kerberos: None,
    };
    // Stock looks for this key in the credential providers first.
    let names_digest = settings.acl.iter().any(|entry| entry.scheme == "digest");
    if settings.auth.is_empty()
        && credentials::holder(reader, AUTH).is_some_and(|holder| holder.is_certain || names_digest)
    {
        credentials::refuse_if_stored(reader, AUTH);
    }
    settings
}

/// The path of a node, without a slash at its end.
pub(super) fn path(reader: &mut Reader<'_>, key: &str, default: &str) -> String {
    let parse = |text: &str| {
        let path = text.strip_suffix('/').unwrap_or(text);
        match text.starts_with('/') && path.split('/').skip(1).all(is_node_name) {
            true => Ok(path.to_owned()),
            false => Err("is not a path in ZooKeeper, such as /a/b".to_owned()),
        }
    };
    reader.parse(key, parse).unwrap_or_else(|| default.to_owned())
}

pub(super) fn is_node_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.chars().any(char::is_control)
}

pub(super) fn acl(reader: &mut Reader<'_>, key: &str) -> Option<Vec<ZooKeeperAcl>> {
    secret_list(reader, key, parse_acl).filter(|acl| !acl.is_empty())
}

/// A list, or after `@` the file that holds it. No message shows its text.
fn secret_list<T>(
    reader: &mut Reader<'_>,
    key: &str,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Option<Vec<T>> {
    let text = reader.text(key)?;
    let text = match text.strip_prefix('@') {
        Some(file) => read_file(file.trim()),
        None => Ok(text),
    };
    let entry = |(index, item): (usize, &str)| {
        parse(item).map_err(|fault| format!("entry {} {fault}", index + 1))
    };
    let entries = text.and_then(|text| items(&text).enumerate().map(entry).collect());
    entries.map_err(|fault| reader.error(key, fault)).ok()
}

fn read_file(path: &str) -> Result<String, String> {
    let read = || match std::fs::metadata(path)? {
        file if file.is_file() && file.len() <= MAX_FILE_BYTES => std::fs::read_to_string(path),
        _ => Err(std::io::Error::other(format!("not a file of up to {MAX_FILE_BYTES} bytes"))),
    };
    let text = read().map_err(|error| format!("cannot read {path:?}: {error}"))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn parse_acl(entry: &str) -> Result<ZooKeeperAcl, &'static str> {
    let parts =
        entry.split_once(':').and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once(':')?)));
    let (scheme, (id, permissions)) = parts.ok_or("is not scheme:id:permissions")?;
    if !permissions.chars().all(|letter| "rwcda".contains(letter)) {
        return Err("has a permission that is not one of r, w, c, d, a");
    }
    Ok(ZooKeeperAcl { scheme: scheme.into(), id: id.into(), permissions: permissions.into() })
}

fn parse_auth(entry: &str) -> Result<ZooKeeperAuth, &'static str> {
    let (scheme, secret) = entry.split_once(':').ok_or("is not scheme:credential")?;
    Ok(ZooKeeperAuth { scheme: scheme.into(), secret: secret.into() })
}

fn parse_address(text: &str) -> Result<String, String> {
    let (servers, root) = text.split_at(text.find('/').unwrap_or(text.len()));
    let server = |text| super::addresses::parse_address(text, 2181).map(|found| found.to_string());
    match items(servers).map(server).collect::<Result<Vec<_>, _>>() {
        Ok(servers) if !servers.is_empty() => Ok(servers.join(",") + root.trim_end_matches('/')),
        _ => Err("is not a list of host:port".to_owned()),
    }
}
