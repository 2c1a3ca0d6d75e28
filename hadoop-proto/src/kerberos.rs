//! Principals as Hadoop's configuration writes them: `_HOST`, and the server that a client expects.

use std::net::IpAddr;

use regex::Regex;
use ryarn_gssapi::Lane;
pub use ryarn_gssapi::{Acceptor, Error, Initiator, default_realm};

const HOST: &str = "_HOST";

static LOOKING_UP: Lane = Lane::new("kerberos-dns", 8);

/// A principal's name, in its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts<'a> {
    /// The user or service.
    pub name: &'a str,
    /// What follows the slash.
    pub host: Option<&'a str>,
    /// What follows the `@`.
    pub realm: Option<&'a str>,
}

/// Who a server must be. A client gets no ticket for any other.
#[derive(Clone, Debug)]
pub struct ServerPrincipal {
    principal: Option<String>,
    pattern: Option<(String, Regex)>,
    barred_services: Vec<String>,
}

impl<'a> Parts<'a> {
    /// Splits `name/host@REALM`.
    pub fn of(principal: &'a str) -> Self {
        let split =
            |text: &'a str, at| text.split_once(at).map_or((text, None), |(a, b)| (a, Some(b)));
        let (rest, realm) = split(principal, '@');
        let (name, host) = split(rest, '/');
        Self { name, host, realm }
    }

    /// Whether the host is `_HOST`.
    pub fn has_placeholder(&self) -> bool {
        self.host == Some(HOST)
    }

    fn on_host(&self, host: &str) -> String {
        let realm = self.realm.map(|realm| format!("@{realm}")).unwrap_or_default();
        format!("{}/{}{realm}", self.name, host.to_lowercase())
    }
}

/// Puts `host` in the place of `_HOST`. An address stands for its name, and nothing or "every
/// interface" for this machine's full name. It may block on DNS.
pub fn with_host(principal: &str, host: &str) -> String {
    let parts = Parts::of(principal);
    if !parts.has_placeholder() {
        return principal.to_owned();
    }
    parts.on_host(&match host.parse::<IpAddr>() {
        Ok(ip) if !ip.is_unspecified() => name_of(ip).unwrap_or_else(|| ip.to_string()),
        Err(_) if !host.is_empty() => host.to_owned(),
        _ => own_name(),
    })
}

/// [`with_host`] for the peer at `ip`, on a thread of its own.
pub async fn with_peer(principal: &str, ip: IpAddr) -> Result<String, Error> {
    let principal = principal.to_owned();
    if !Parts::of(&principal).has_placeholder() {
        return Ok(principal);
    }
    LOOKING_UP.run(move || with_host(&principal, &ip.to_canonical().to_string())).await
}

/// Whoever owns an address can give it any name, so the name counts only if it leads back.
fn name_of(ip: IpAddr) -> Option<String> {
    let name = dns_lookup::lookup_addr(&ip).ok()?;
    let leads_back = dns_lookup::lookup_host(&name).ok()?.any(|found| found == ip);
    leads_back.then_some(name)
}

fn own_name() -> String {
    let name = dns_lookup::get_hostname().unwrap_or_default();
    // Java takes a name's IPv4 address where it has both kinds.
    let address =
        dns_lookup::lookup_host(&name).ok().and_then(|all| all.min_by_key(IpAddr::is_ipv6));
    address.and_then(name_of).unwrap_or(name)
}

impl ServerPrincipal {
    /// From the values of a key such as `dfs.namenode.kerberos.principal` and of its `.pattern`,
    /// which is a glob and goes first. `_HOST` is the name of the server's address.
    pub fn new(principal: Option<&str>, pattern: Option<&str>) -> Result<Self, String> {
        let [principal, pattern] =
            [principal, pattern].map(|text| text.map(str::trim).filter(|text| !text.is_empty()));
        let compile = |glob: &str| match Regex::new(&glob_as_regex(glob)) {
            Ok(regex) => Ok((glob.to_owned(), regex)),
            Err(_) => Err(format!("{glob:?} is not a valid pattern")),
        };
        match (principal, pattern) {
            (None, None) => Err("the server's principal is not set".to_owned()),
            (Some(principal), None) if Parts::of(principal).host.is_none() => {
                Err(format!("the server's principal {principal:?} has no host part"))
            }
            _ => Ok(Self {
                principal: principal.map(str::to_owned),
                pattern: pattern.map(compile).transpose()?,
                barred_services: Vec::new(),
            }),
        }
    }

    /// Refuses a server that claims one of these services, on any host, whatever else allows it.
    pub fn barring(self, barred_services: Vec<String>) -> Self {
        Self { barred_services, ..self }
    }

    /// The principal to get a ticket for, if the server at `ip` may be `service/host`. Servers do
    /// not name their realm: it is the configured one, else the host's, else the client's.
    pub(crate) async fn admit(
        &self,
        [service, host]: [&str; 2],
        ip: IpAddr,
        client: &str,
    ) -> Result<String, String> {
        let is_plain =
            |part: &str| !part.contains(['/', '@', '\\']) && !part.contains(char::is_control);
        if !is_plain(service) || !is_plain(host) {
            return Err(format!("the server's name {service:?} at {host:?} is not a principal"));
        }
        // Some KDCs ignore case.
        if self.barred_services.iter().any(|barred| barred.eq_ignore_ascii_case(service)) {
            return Err(format!(
                "the server claims to be {service}/{host}, and gets no such ticket"
            ));
        }
        let configured = self.principal.as_deref().unwrap_or_default();
        let own_realm = Parts::of(configured).realm.or(Parts::of(client).realm).unwrap_or_default();
        let Some((glob, regex)) = &self.pattern else {
            let expected = with_peer(configured, ip).await.map_err(|error| error.to_string())?;
            let Parts { name, host: expected_host, .. } = Parts::of(&expected);
            let is_it =
                name == service && expected_host.is_some_and(|it| it.eq_ignore_ascii_case(host));
            return match is_it {
                true => Ok(format!("{service}/{}@{own_realm}", expected_host.unwrap_or(host))),
                false => {
                    Err(format!("the server is {service}/{host}, and {expected} was expected"))
                }
            };
        };
        let owned = host.to_owned();
        let mapped = LOOKING_UP.run(move || ryarn_gssapi::realm_of_host(&owned)).await;
        let mapped = mapped.map_err(|error| error.to_string())?;
        let principal = format!("{service}/{host}@{}", mapped.as_deref().unwrap_or(own_realm));
        match regex.is_match(&principal) {
            true => Ok(principal),
            false => Err(format!("the server is {principal}, which does not match {glob:?}")),
        }
    }
}

/// Hadoop's globs: `*`, `?`, `[a-z]`, `[!a-z]` and `{one,two}`.
fn glob_as_regex(glob: &str) -> String {
    let (mut regex, mut chars) = (String::new(), glob.chars().peekable());
    let (mut braces, mut in_set) = (0, false);
    while let Some(next) = chars.next() {
        match next {
            '\\' => regex += &regex::escape(&chars.next().unwrap_or(next).to_string()),
            ']' if in_set => (in_set, regex) = (false, regex + "]"),
            '-' if in_set => regex.push('-'),
            other if in_set => regex += &regex::escape(&other.to_string()),
            '[' => {
                in_set = true;
                regex += if chars.next_if_eq(&'!').is_some() { "[^" } else { "[" };
            }
            '*' => regex += ".*",
            '?' => regex.push('.'),
            '{' => (braces, regex) = (braces + 1, regex + "(?:"),
            ',' if braces > 0 => regex.push('|'),
            '}' if braces > 0 => (braces, regex) = (braces - 1, regex + ")"),
            other => regex += &regex::escape(&other.to_string()),
        }
    }
    format!("^(?:{regex})$")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_placeholder_is_replaced_and_in_lower_case() {
        assert_eq!(with_host("rm/_HOST@R", "Head.Example.ORG"), "rm/head.example.org@R");
        assert_eq!(with_host("rm/_HOST@R", "127.0.0.1"), "rm/localhost@R");
        for fixed in ["rm/Other@R", "_HOST@R", "rm/_host@R"] {
            assert_eq!(with_host(fixed, "head"), fixed);
        }
    }

    #[test]
    fn a_glob_matches_the_whole_principal() {
        let matches = |glob| Regex::new(&glob_as_regex(glob)).unwrap().is_match("nn/h1.a@R");
        assert!(
            ["*", "nn/*@R", "{nn,hdfs}/h?.a@R", "nn/h[0-9].*", "nn/h[!2]*"]
                .into_iter()
                .all(matches)
        );
        assert!(
            !["nn/*@S", "n/*", "nn/h1", "nn/h..a@R", "nn/h[!1]*", "a,*"].into_iter().any(matches)
        );
        assert!(ServerPrincipal::new(None, Some("{nn")).is_err());
    }

    #[tokio::test]
    async fn a_server_must_be_the_expected_one() {
        let expected = ServerPrincipal::new(Some("nn/_HOST@R"), None).unwrap();
        let admit = |name| expected.admit(name, [127, 0, 0, 1].into(), "ann@S");
        assert_eq!(admit(["nn", "localhost"]).await.as_deref(), Ok("nn/localhost@R"));
        for other in [["nn", "elsewhere"], ["dn", "localhost"], ["nn", "localhost@S"]] {
            assert!(admit(other).await.is_err(), "{other:?}");
        }
    }
}
