//! The keys that say how HTTP callers are authenticated, with the meaning that they have for stock's
//! ResourceManager.

use std::path::PathBuf;

use super::kerberos;
use super::reader::{MAX_INT, Reader};
use crate::text::quote;
use crate::variables::expand;
use crate::{CookieSettings, HttpAuthentication, HttpSettings, Keyed, SpnegoSettings};

const FILTERS: &str = "hadoop.http.filter.initializers";
const TYPE: &str = "hadoop.http.authentication.type";
const ANONYMOUS: &str = "hadoop.http.authentication.simple.anonymous.allowed";
const PLAIN_FILTER: &str = "org.apache.hadoop.security.AuthenticationFilterInitializer";
const TOKEN_FILTER: &str =
    "org.apache.hadoop.yarn.server.security.http.RMAuthenticationFilterInitializer";
const HANDLERS: &str = "org.apache.hadoop.security.authentication.server.";

/// The default settings, with what concerns callers read.
pub(super) fn read(reader: &mut Reader<'_>) -> HttpSettings {
    let default = HttpSettings::default();
    let is_secure = kerberos::is_on(reader);
    let filters = authenticating_filters(reader);
    let authentication = authentication(reader, is_secure, !filters.is_empty());
    let has = |class| filters.iter().any(|filter| filter == class);
    let swaps_filter = reader
        .flag("yarn.resourcemanager.webapp.delegation-token-auth-filter.enabled")
        .unwrap_or(true);
    let takes_tokens = has(TOKEN_FILTER)
        || match authentication {
            HttpAuthentication::None => false,
            HttpAuthentication::Simple { .. } => filters.is_empty(),
            HttpAuthentication::Spnego(_) => is_secure && swaps_filter && has(PLAIN_FILTER),
        };
    HttpSettings {
        authentication,
        takes_tokens,
        static_user: reader.string("hadoop.http.staticuser.user").unwrap_or(default.static_user),
        static_user_only_reads: is_secure,
        cookie: cookie(reader),
        ..default
    }
}

/// The port must not open without a guard that the site has asked for.
fn authenticating_filters(reader: &mut Reader<'_>) -> Vec<String> {
    let mut filters = reader.list(FILTERS).unwrap_or_default();
    if let Some(class) = filters.iter().find(|class| !class.starts_with("org.apache.hadoop.")) {
        let message = format!("{} cannot be loaded, and may be what guards the port", quote(class));
        reader.error(FILTERS, message);
    }
    filters.retain(|class| class.rsplit('.').next().is_some_and(|name| name.contains("Auth")));
    filters
}

fn authentication(
    reader: &mut Reader<'_>,
    is_secure: bool,
    has_filter: bool,
) -> HttpAuthentication {
    let is_kerberos = reader.parse(TYPE, parse_type).unwrap_or(false);
    let admits_nameless = reader.flag(ANONYMOUS).unwrap_or(true);
    let lack = format!("{FILTERS} does not have {PLAIN_FILTER}");
    match (has_filter, is_kerberos) {
        (true, true) => return HttpAuthentication::Spnego(spnego(reader)),
        (false, _) if is_secure => {
            if is_kerberos || !admits_nameless {
                let effect =
                    "so anyone may read as the static user, and nobody can change anything";
                let key = if is_kerberos { TYPE } else { ANONYMOUS };
                reader.notice(key, format!("ignored, as on stock: {lack}, {effect}"));
            }
            return HttpAuthentication::None;
        }
        (false, true) => {
            reader.error(TYPE, format!("{lack}, so callers would not be authenticated"))
        }
        (_, false) => {}
    }
    HttpAuthentication::Simple { admits_nameless }
}

/// Whether it is Kerberos.
fn parse_type(text: &str) -> Result<bool, String> {
    match (text.strip_prefix(HANDLERS), text.to_ascii_lowercase().as_str()) {
        (Some("PseudoAuthenticationHandler"), _) | (_, "" | "simple") => Ok(false),
        (Some("KerberosAuthenticationHandler"), _) | (_, "kerberos") => Ok(true),
        _ => Err("cannot be honoured, so callers would not be authenticated: use kerberos or \
                  simple, with a gateway in front for other ways to sign on"
            .into()),
    }
}

fn spnego(reader: &mut Reader<'_>) -> SpnegoSettings {
    let principal = reader.string(&key("kerberos.principal"));
    if principal.is_none() {
        reader.error(TYPE, format!("it needs {}", key("kerberos.principal")));
    }
    let is_path = |path: &String| path.starts_with('/');
    let open_paths = reader.list(&key("kerberos.endpoint.whitelist")).unwrap_or_default();
    if !open_paths.iter().all(is_path) {
        reader.error(&key("kerberos.endpoint.whitelist"), "each path must start with a slash");
    }
    if reader.string(&key("kerberos.name.rules")).is_some() {
        let message = "cannot be honoured: hadoop.security.auth_to_local names HTTP callers too";
        reader.error(&key("kerberos.name.rules"), message);
    }
    SpnegoSettings {
        principal: reader.keyed(&key("kerberos.principal"), principal.unwrap_or_default()),
        keytab: file(reader, "kerberos.keytab", "${user.home}/hadoop.keytab"),
        open_paths,
    }
}

fn cookie(reader: &mut Reader<'_>) -> CookieSettings {
    let default = CookieSettings::default();
    let secret_file =
        file(reader, "signature.secret.file", "${user.home}/hadoop-http-auth-signature-secret");
    let provider = reader.string(&key("signer.secret.provider")).unwrap_or("file".into());
    if !["file", "random"].contains(&provider.as_str()) {
        let message = "ignored: the cookie's secret is random, and no other server shares it";
        reader.notice(&key("signer.secret.provider"), message);
    }
    let mut attribute = |name| {
        let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii_graphic() && it != b';');
        let checked = |text: &str| match is_plain(text) {
            true => Ok(text.to_owned()),
            false => Err("cannot stand in a cookie".to_owned()),
        };
        reader.parse(&key(name), checked).filter(|text| !text.is_empty())
    };
    let (domain, path) = (attribute("cookie.domain"), attribute("cookie.path"));
    let max_inactive_s = reader.integer(&key("token.max-inactive-interval"), -1..=MAX_INT);
    CookieSettings {
        // Without a directory no file is read that has not been named.
        secret_file: Some(secret_file).filter(|file| {
            provider == "file"
                && (reader.is_set(&file.key) || reader.configuration.directory().is_some())
        }),
        validity_s: reader
            .integer(&key("token.validity"), 1..=MAX_INT)
            .unwrap_or(default.validity_s),
        max_inactive_s: max_inactive_s.filter(|&seconds: &i64| seconds > 0).map(i64::unsigned_abs),
        domain,
        path: path.unwrap_or(default.path),
        is_persistent: reader.flag(&key("cookie.persistent")).unwrap_or(default.is_persistent),
    }
}

fn file(reader: &mut Reader<'_>, name: &str, default: &str) -> Keyed<PathBuf> {
    let path = reader.string(&key(name)).or_else(|| expand(default, reader.configuration).ok());
    reader.keyed(&key(name), path.unwrap_or_default().into())
}

fn key(name: &str) -> String {
    format!("hadoop.http.authentication.{name}")
}
