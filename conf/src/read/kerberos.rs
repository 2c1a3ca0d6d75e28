//! The keys of Kerberos, `hadoop.rpc.protection` and `auth_to_local`.

use std::path::PathBuf;

use super::reader::{Reader, items};
use crate::text::quote;
use crate::{
    AuthToLocal, ClientSecurity, Configuration, Errors, KerberosSettings, RpcProtection, Settings,
    StoreSettings, ZooKeeperKerberos,
};

const AUTHENTICATION: &str = "hadoop.security.authentication";
const PROTECTION: &str = "hadoop.rpc.protection";
const RULES: &str = "hadoop.security.auth_to_local";
const PRINCIPAL: &str = "yarn.resourcemanager.principal";
const PATTERN: &str = "yarn.resourcemanager.principal.pattern";
const KEYTAB: &str = "yarn.resourcemanager.keytab";
const NODE_PRINCIPAL: &str = "yarn.nodemanager.principal";
const ZOOKEEPER_PRINCIPAL: &str = "hadoop.zk.kerberos.principal";
const ZOOKEEPER_KEYTAB: &str = "hadoop.zk.kerberos.keytab";
const ZOOKEEPER_SERVICE: &str = "hadoop.zk.server.principal";

/// Whether the cluster is a secure one.
pub(super) fn is_on(reader: &mut Reader<'_>) -> bool {
    let choices = [("simple", false), ("kerberos", true)];
    reader.string(AUTHENTICATION).is_some() && reader.choice(AUTHENTICATION, &choices) == Some(true)
}

pub(super) fn read(reader: &mut Reader<'_>) -> Option<KerberosSettings> {
    if !is_on(reader) {
        return None;
    }
    let own = required(reader, PRINCIPAL, AUTHENTICATION, principal);
    if let Some(own) = own.as_ref().filter(|own| !own.contains('/')) {
        reader.error(PRINCIPAL, format!("{} has no host, as in rm/_HOST@REALM", quote(own)));
    }
    let node_principal = principal(reader, NODE_PRINCIPAL);
    if node_principal.is_none() {
        let message = format!("{NODE_PRINCIPAL} is not set, so any principal may register a node");
        reader.notice(AUTHENTICATION, message);
    }
    Some(KerberosSettings {
        principal: own.unwrap_or_default(),
        keytab: keytab(reader),
        node_principal,
        allows_simple_fallback: allows_simple_fallback(reader),
    })
}

/// `name@REALM` or `name/host@REALM`. The realm may be left out.
pub(super) fn principal(reader: &mut Reader<'_>, key: &str) -> Option<String> {
    reader.string(key)?;
    reader.parse(key, |text| {
        let (local, realm) = text.split_once('@').unwrap_or((text, "default"));
        let (name, host) = local.split_once('/').unwrap_or((local, "none"));
        let is_foreign = |c: char| c.is_whitespace() || c.is_control() || "/@\\".contains(c);
        match [name, host, realm].iter().any(|part| part.is_empty() || part.contains(is_foreign)) {
            true => Err("is not a principal, such as rm/_HOST@REALM".to_owned()),
            false => Ok(text.to_owned()),
        }
    })
}

/// In the order in which a client prefers them.
pub(super) fn protection(reader: &mut Reader<'_>) -> Vec<RpcProtection> {
    let level = |item: &str| match item.to_ascii_lowercase().as_str() {
        "authentication" => Ok(RpcProtection::Authentication),
        "integrity" => Ok(RpcProtection::Integrity),
        "privacy" => Ok(RpcProtection::Privacy),
        _ => Err("is not a list of authentication, integrity and privacy".to_owned()),
    };
    let listed: Option<Vec<_>> = reader.parse(PROTECTION, |text| items(text).map(level).collect());
    let mut levels = Vec::new();
    for level in listed.filter(|it| !it.is_empty()).unwrap_or(vec![RpcProtection::Authentication]) {
        if !levels.contains(&level) {
            levels.push(level);
        }
    }
    if !levels.contains(&RpcProtection::Authentication) && !is_on(reader) {
        reader
            .notice(PROTECTION, "without Kerberos it protects only connections made with a token");
    }
    levels
}

pub(super) fn auth_to_local(reader: &mut Reader<'_>) -> AuthToLocal {
    let given = reader.text(RULES).filter(|text| !text.is_empty());
    let text = given.or_else(|| is_on(reader).then(|| "DEFAULT".to_owned()));
    let parsed = text.map(|text| AuthToLocal::parse(&text)).transpose();
    let mut rules =
        parsed.map_err(|fault| reader.error(RULES, fault)).ok().flatten().unwrap_or_default();
    let key = "hadoop.security.auth_to_local.mechanism";
    rules.is_lenient = reader.string(key).is_some()
        && reader.choice(key, &[("hadoop", false), ("MIT", true)]) == Some(true);
    rules
}

/// Many sites give stock its login in a JAAS file, which only a JVM's flags name. Their ACLs or
/// the servers' principal show that, and then the ResourceManager's own principal is used.
pub(super) fn zookeeper(reader: &mut Reader<'_>, settings: &Settings) -> Option<ZooKeeperKerberos> {
    let service = reader.string(ZOOKEEPER_SERVICE);
    if service.as_ref().is_some_and(|service| service.contains(['/', '@'])) {
        reader.error(
            ZOOKEEPER_SERVICE,
            "takes only the first part of a principal, such as zookeeper",
        );
    }
    let has_service = service.is_some();
    let service = service.unwrap_or_else(|| "zookeeper".to_owned());
    if let Some(wanted_by) =
        [ZOOKEEPER_PRINCIPAL, ZOOKEEPER_KEYTAB].into_iter().find(|key| reader.string(key).is_some())
    {
        let principal = required(reader, ZOOKEEPER_PRINCIPAL, wanted_by, principal);
        let keytab =
            required(reader, ZOOKEEPER_KEYTAB, wanted_by, |reader, key| reader.string(key));
        let (principal, keytab, host) = (principal?, keytab?.into(), String::new());
        return Some(ZooKeeperKerberos { wanted_by, principal, host, keytab, service });
    }
    let wanted_by = has_service.then_some(ZOOKEEPER_SERVICE).or_else(|| acl_for_sasl(settings))?;
    let Some(KerberosSettings { principal, keytab, .. }) = settings.security.kerberos.clone()
    else {
        reader.notice(
            wanted_by,
            format!("without {ZOOKEEPER_PRINCIPAL}, ZooKeeper is reached without SASL"),
        );
        return None;
    };
    let host = settings.addresses.client.advertised.host.clone();
    Some(ZooKeeperKerberos { wanted_by, principal, host, keytab, service })
}

/// The key of an ACL that counts on a SASL login.
fn acl_for_sasl(settings: &Settings) -> Option<&'static str> {
    let root = match &settings.recovery.store {
        StoreSettings::ZooKeeper(store) => store.root_acl.as_deref().unwrap_or_default(),
        _ => &[],
    };
    // `auth` is whoever has logged in.
    let counts =
        |scheme: &str| scheme == "sasl" || scheme == "auth" && settings.zookeeper.auth.is_empty();
    let acls = [
        ("hadoop.zk.acl", settings.zookeeper.acl.as_slice()),
        ("yarn.resourcemanager.zk-state-store.root-node.acl", root),
    ];
    acls.into_iter()
        .find(|(_, acl)| acl.iter().any(|entry| counts(&entry.scheme)))
        .map(|(key, _)| key)
}

pub(crate) fn client(configuration: &Configuration) -> Result<ClientSecurity, Errors> {
    let reader = &mut Reader::new(configuration);
    let uses_kerberos = is_on(reader);
    let security = ClientSecurity {
        uses_kerberos,
        principal: uses_kerberos.then(|| principal(reader, PRINCIPAL)).flatten(),
        principal_pattern: uses_kerberos.then(|| reader.string(PATTERN)).flatten(),
        protection: protection(reader),
        allows_simple_fallback: allows_simple_fallback(reader),
    };
    let (errors, _notices) = reader.finish();
    if errors.is_empty() { Ok(security) } else { Err(Errors(errors)) }
}

fn keytab(reader: &mut Reader<'_>) -> PathBuf {
    reader.string(KEYTAB).unwrap_or_else(|| "/etc/krb5.keytab".to_owned()).into()
}

fn allows_simple_fallback(reader: &mut Reader<'_>) -> bool {
    reader.flag("ipc.client.fallback-to-simple-auth-allowed").unwrap_or(false)
}

/// What `read` gives for `key`. If that is not set, `needed_by` gets the error.
fn required(
    reader: &mut Reader<'_>,
    key: &str,
    needed_by: &str,
    read: fn(&mut Reader<'_>, &str) -> Option<String>,
) -> Option<String> {
    let errors = reader.error_count();
    let value = read(reader, key);
    if value.is_none() && reader.error_count() == errors {
        reader.error(needed_by, format!("needs {key}, which is not set"));
    }
    value
}
