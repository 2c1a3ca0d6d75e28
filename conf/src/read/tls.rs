//! The keys of `ssl-server.xml` and `ssl-client.xml`. The site's files and `-D` go before them.

use super::credentials;
use super::reader::Reader;
use crate::configuration::Faults;
use crate::text::quote;
use crate::{KeyStoreFile, Keyed, Password, Problem, TlsSettings, TlsVersion};

const PROTOCOLS: &str = "hadoop.ssl.enabled.protocols";
const VERSIONS: [(&str, TlsVersion); 2] =
    [("TLSv1.2", TlsVersion::V1_2), ("TLSv1.3", TlsVersion::V1_3)];
const CLIENT_CERTIFICATES: [&str; 2] =
    ["ssl.server.need.client.auth", "hadoop.ssl.require.client.cert"];
const RELOAD_INTERVAL_MS: u64 = 10_000;

/// The server's side. Without a keystore, the key `needed_by` gets an error.
pub(super) fn server(reader: &mut Reader<'_>, needed_by: &str) -> Option<TlsSettings> {
    let (settings, errors) =
        with_file(reader, "ssl-server.xml", |reader| read_server(reader, needed_by));
    errors.into_iter().for_each(|error| reader.push_error(error));
    settings
}

/// The truststore of `ssl-client.xml`. Only the proxy needs it, so its faults stop nothing.
pub(super) fn client_trust(reader: &mut Reader<'_>) -> Option<KeyStoreFile> {
    let (trust, errors) =
        with_file(reader, "ssl-client.xml", |reader| store(reader, "ssl.client.truststore"));
    for error in errors {
        reader.push_notice(Problem { message: format!("ignored: {}", error.message), ..error });
    }
    trust
}

/// What `read` finds with the keys of the file `name` in sight, and the errors in them.
fn with_file<T>(
    site: &mut Reader<'_>,
    name: &str,
    read: impl FnOnce(&mut Reader<'_>) -> Option<T>,
) -> (Option<T>, Vec<Problem>) {
    let mut faults = Faults::default();
    let configuration = site.configuration.above(name, &mut faults);
    if !faults.errors.is_empty() {
        return (None, faults.errors.into_iter().map(without_text).collect());
    }
    let reader = &mut Reader::new(&configuration);
    let found = read(reader);
    let (errors, notices) = reader.finish();
    notices.into_iter().chain(faults.notices).for_each(|notice| site.push_notice(notice));
    (found, errors)
}

/// The parser quotes what it stumbles over, which here is most likely a password.
fn without_text(error: Problem) -> Problem {
    if !error.message.starts_with("malformed XML") {
        return error;
    }
    let message = "malformed XML; in a password, & is written &amp; and < is written &lt;".into();
    Problem { message, ..error }
}

fn read_server(reader: &mut Reader<'_>, needed_by: &str) -> Option<TlsSettings> {
    let keystore = needed_store(reader, "ssl.server.keystore", needed_by)?;
    let key = &keystore.password.key;
    if keystore.password.value.is_none() && !credentials::refuse_if_stored(reader, key) {
        reader.push_error(keystore.path.problem(format!("it needs {key}")));
    }
    let demand = CLIENT_CERTIFICATES.into_iter().find(|key| reader.flag(key) == Some(true));
    let client_trust = demand.and_then(|key| {
        reader
            .notice(key, "every HTTPS caller must show a certificate; stock does not ask for one");
        needed_store(reader, "ssl.server.truststore", key)
    });
    let [included_ciphers, excluded_ciphers] = ["include", "exclude"].map(|verb| {
        let key = format!("ssl.server.{verb}.cipher.list");
        let patterns = reader.list(&key).unwrap_or_default();
        reader.keyed(&key, patterns)
    });
    let reload_interval_ms = reader.millis("ssl.server.stores.reload.interval", 0);
    Some(TlsSettings {
        keystore,
        key_password: password(reader, "ssl.server.keystore.keypassword"),
        client_trust,
        versions: versions(reader),
        included_ciphers,
        excluded_ciphers,
        reload_interval_ms: reload_interval_ms.or(Some(RELOAD_INTERVAL_MS)).filter(|&ms| ms > 0),
    })
}

fn needed_store(reader: &mut Reader<'_>, prefix: &str, needed_by: &str) -> Option<KeyStoreFile> {
    let errors = reader.error_count();
    let found = store(reader, prefix);
    if found.is_none() && reader.error_count() == errors {
        reader.error(needed_by, format!("it needs {prefix}.location, in ssl-server.xml"));
    }
    found
}

/// Its `type` is not read: as for Java, the file itself says whether it is JKS or PKCS12.
fn store(reader: &mut Reader<'_>, prefix: &str) -> Option<KeyStoreFile> {
    let key = format!("{prefix}.location");
    let path = reader.string(&key)?.into();
    let password = password(reader, &format!("{prefix}.password"));
    Some(KeyStoreFile { path: reader.keyed(&key, path), password })
}

/// The other getters would quote it in their errors.
fn password(reader: &mut Reader<'_>, key: &str) -> Keyed<Option<Password>> {
    let text = reader.untrimmed(key).filter(|text| !text.is_empty());
    reader.keyed(key, text.map(Password))
}

fn versions(reader: &mut Reader<'_>) -> Vec<TlsVersion> {
    let Some(names) = reader.list(PROTOCOLS).filter(|names| !names.is_empty()) else {
        return VERSIONS.map(|(_, version)| version).into();
    };
    let mut versions = Vec::new();
    for name in names {
        match VERSIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name)) {
            Some(&(_, version)) => versions.push(version),
            None => reader.notice(PROTOCOLS, format!("ignored: {} is not spoken", quote(&name))),
        }
    }
    if versions.is_empty() {
        reader.error(PROTOCOLS, "it must have TLSv1.2 or TLSv1.3");
    }
    versions
}
