//! The signed cookie `hadoop.auth`. Servers with the same secret take each other's, stock's included.

use axum::http::header::COOKIE;
use axum::http::{HeaderMap, HeaderValue};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use ryarn_conf::{CookieSettings, HttpAuthentication, HttpSettings, Origin, Problem};
use sha2::Sha256;

use crate::tls::read_secret_file;

pub(crate) const NAME: &str = "hadoop.auth";
/// What would end a field or the cookie. Stock escapes nothing, and fails on such a name.
const BARRED: &AsciiSet = &CONTROLS.add(b'&').add(b'"').add(b';').add(b'\\').add(b'%');

/// Writes cookies, and reads those that it or its like has written.
pub(super) struct Cookies {
    mac: Hmac<Sha256>,
    settings: CookieSettings,
    is_kerberos: bool,
    /// Stock's filter for delegation tokens has this after the type, and takes no cookie without it.
    type_suffix: &'static str,
    is_https: bool,
}

/// What a cookie says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Session {
    pub user: String,
    /// Under Kerberos the whole principal, else the user again.
    pub principal: String,
    pub expiry_ms: u64,
}

impl Cookies {
    /// As on stock, a secret file that is of no use gives way to a random secret.
    pub fn new(http: &HttpSettings, notices: &mut Vec<Problem>) -> Self {
        let secret = site_secret(&http.cookie, notices).unwrap_or_else(|| {
            let mut secret = vec![0; 32];
            getrandom::fill(&mut secret).expect("the system gives random bytes");
            secret
        });
        Self::with_secret(http, &secret)
    }

    fn with_secret(http: &HttpSettings, secret: &[u8]) -> Self {
        Self {
            mac: Hmac::new_from_slice(secret).expect("HMAC takes keys of any length"),
            settings: http.cookie.clone(),
            is_kerberos: matches!(http.authentication, HttpAuthentication::Spnego(_)),
            type_suffix: if http.takes_tokens { "-dt" } else { "" },
            is_https: http.tls.is_some(),
        }
    }

    /// The session of a caller who has just shown who they are.
    pub fn begin(&self, user: String, principal: String, now_ms: u64) -> Session {
        Session { user, principal, expiry_ms: now_ms + self.settings.validity_s * 1000 }
    }

    /// Whether each use of a cookie must be answered with a new one.
    pub fn are_renewed(&self) -> bool {
        self.settings.max_inactive_s.is_some()
    }

    /// The session of the first cookie that is genuine and in time.
    pub fn read(&self, headers: &HeaderMap, now_ms: u64) -> Option<Session> {
        let lines = headers.get_all(COOKIE).into_iter().map(HeaderValue::as_bytes);
        let cookies = lines.flat_map(|line| line.split(|&byte| byte == b';'));
        let cookies = cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.split_once('='));
        cookies
            .filter(|(name, _)| name.trim() == NAME)
            .find_map(|(_, value)| self.verify(value.trim().trim_matches('"'), now_ms))
    }

    /// The value of `Set-Cookie`. A Kerberos name that would need escapes gets none: stock would
    /// take it for another name.
    pub fn write(&self, session: &Session, now_ms: u64) -> Option<HeaderValue> {
        let [user, principal] = [&session.user, &session.principal]
            .map(|name| utf8_percent_encode(name, BARRED).to_string());
        if self.is_kerberos && (user != session.user || principal != session.principal) {
            return None;
        }
        let settings = &self.settings;
        let mut fields = format!("u={user}&p={principal}&t={}{}", self.kind(), self.type_suffix);
        fields.extend(settings.max_inactive_s.map(|it| format!("&i={}", now_ms + it * 1000)));
        fields += &format!("&e={}", session.expiry_ms);
        let signature =
            STANDARD.encode(self.mac.clone().chain_update(&fields).finalize().into_bytes());
        let mut cookie = format!("{NAME}=\"{fields}&s={signature}\"; Path={}", settings.path);
        cookie.extend(settings.domain.iter().map(|domain| format!("; Domain={domain}")));
        if settings.is_persistent {
            let expiry = Timestamp::from_millisecond(session.expiry_ms.try_into().ok()?).ok()?;
            cookie += &format!("; Expires={}", expiry.strftime("%a, %d-%b-%Y %H:%M:%S GMT"));
        }
        cookie.extend(self.is_https.then_some("; Secure"));
        (cookie + "; HttpOnly; SameSite=Strict").try_into().ok()
    }

    fn verify(&self, value: &str, now_ms: u64) -> Option<Session> {
        let (fields, signature) = value.rsplit_once("&s=")?;
        self.mac
            .clone()
            .chain_update(fields)
            .verify_slice(&STANDARD.decode(signature).ok()?)
            .ok()?;
        let field = |prefix| fields.split('&').find_map(|field| field.strip_prefix(prefix));
        // A server that takes callers at their word may have the same secret.
        field("t=").filter(|kind| kind.strip_suffix("-dt").unwrap_or(kind) == self.kind())?;
        let if_ahead = |time: &str| time.parse().ok().filter(|&ms: &u64| ms > now_ms);
        if field("i=").is_some_and(|time| if_ahead(time).is_none()) {
            return None;
        }
        let name = |prefix| match self.is_kerberos {
            true => field(prefix).map(str::to_owned),
            false => Some(percent_decode_str(field(prefix)?).decode_utf8().ok()?.into_owned()),
        };
        let user = name("u=").filter(|user| !user.is_empty())?;
        Some(Session { user, principal: name("p=")?, expiry_ms: if_ahead(field("e=")?)? })
    }

    fn kind(&self) -> &'static str {
        if self.is_kerberos { "kerberos" } else { "simple" }
    }
}

/// Stock reads the file as UTF-8, replaces what is not, and trims nothing. Sites fill it from
/// `/dev/urandom`, so all three count.
fn site_secret(settings: &CookieSettings, notices: &mut Vec<Problem>) -> Option<Vec<u8>> {
    let file = settings.secret_file.as_ref()?;
    let problem = match read_secret_file(file) {
        Ok(bytes) if !bytes.is_empty() => return Some(as_java_reads(&bytes)),
        Ok(_) => file.problem(format!("{:?} is empty", file.value)),
        Err(_) if file.origin == Origin::Default && !file.value.exists() => return None,
        Err(problem) => problem,
    };
    let message = format!("the cookie's secret is random, because {}", problem.message);
    notices.push(Problem { message, ..problem });
    None
}

/// Like Rust's lossy reading, except that Java takes the bytes of a surrogate for one fault.
fn as_java_reads(mut bytes: &[u8]) -> Vec<u8> {
    let mut text = String::new();
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text += chunk.valid();
        bytes = &bytes[chunk.valid().len()..];
        let faulty = match bytes {
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.extend((faulty > 0).then_some(char::REPLACEMENT_CHARACTER));
        bytes = &bytes[faulty..];
    }
    text.into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cookies(secret: &str, is_kerberos: bool, settings: CookieSettings) -> Cookies {
        let http = HttpSettings { cookie: settings, ..Default::default() };
        Cookies { is_kerberos, ..Cookies::with_secret(&http, secret.as_bytes()) }
    }

    fn issue(cookies: &Cookies, user: &str) -> Option<String> {
        let cookie = cookies.write(&cookies.begin(user.into(), format!("{user}@R"), 0), 0)?;
        Some(cookie.to_str().unwrap().to_owned())
    }

    fn user(cookies: &Cookies, line: &str, now_ms: u64) -> Option<String> {
        let headers =
            HeaderMap::from_iter([(COOKIE, HeaderValue::from_bytes(line.as_bytes()).unwrap())]);
        Some(cookies.read(&headers, now_ms)?.user)
    }

    #[test]
    fn only_a_genuine_cookie_of_the_same_kind_counts_and_only_in_time() {
        let settings = CookieSettings { validity_s: 10, ..Default::default() };
        let own = cookies("one", true, settings.clone());
        let cookie = issue(&own, "ann").unwrap();
        assert_eq!(user(&own, &format!("hadoop.auth=x; é=1; {cookie}"), 9_999).unwrap(), "ann");
        assert_eq!(user(&own, &cookie, 10_000), None);
        for forged in [
            cookie.replace("u=ann", "u=bob"),
            cookie.replace("e=1", "e=9"),
            cookie.split("&s=").next().unwrap().to_owned(),
            issue(&cookies("two", true, settings.clone()), "ann").unwrap(),
            issue(&cookies("one", false, settings), "ann").unwrap(),
        ] {
            assert_eq!(user(&own, &forged, 0), None, "{forged}");
        }
        assert_eq!(issue(&own, "a&u=root"), None);
    }

    #[test]
    fn the_sites_attributes_and_idle_limit_apply() {
        let settings = CookieSettings {
            max_inactive_s: Some(5),
            domain: Some("example.org".into()),
            is_persistent: true,
            ..Default::default()
        };
        let own = Cookies { is_https: true, ..cookies("one", true, settings) };
        let cookie = issue(&own, "ann").unwrap();
        assert!(
            cookie.starts_with("hadoop.auth=\"u=ann&p=ann@R&t=kerberos-dt&i=5000&e=36000000&s=")
        );
        assert_eq!(
            cookie.split_once("; ").unwrap().1,
            "Path=/; Domain=example.org; Expires=Thu, 01-Jan-1970 10:00:00 GMT; Secure; HttpOnly; \
             SameSite=Strict"
        );
        assert_eq!([4_999, 5_000].map(|ms| user(&own, &cookie, ms).is_some()), [true, false]);
    }

    #[test]
    fn a_secret_of_random_bytes_is_read_as_java_reads_it() {
        let read = as_java_reads(b"a\xed\xa0\x80b\xed\xa0c\xff\xe2\x82\xc3\xa9\n");
        assert_eq!(read, "a\u{fffd}b\u{fffd}c\u{fffd}\u{fffd}é\n".as_bytes());
    }
}
