//! The settings of the HTTP port as a whole.

use std::path::PathBuf;

use crate::{KeyStoreFile, Keyed, TlsSettings};

/// Who HTTP callers are, what guards them, and the limits of connections and of the proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpSettings {
    pub authentication: HttpAuthentication,
    /// Whether a delegation token counts as its owner.
    pub takes_tokens: bool,
    /// The name of a caller who is admitted without one.
    pub static_user: String,
    /// As in a cluster with Kerberos.
    pub static_user_only_reads: bool,
    pub cookie: CookieSettings,
    /// Only under `HTTPS_ONLY`.
    pub tls: Option<TlsSettings>,
    /// The certificates that the proxy accepts from AMs.
    pub proxy_trust: Option<KeyStoreFile>,
    /// How long a connection may be silent, or leave a reply unread.
    pub idle_timeout_ms: u64,
    /// How long an AM may be silent.
    pub proxy_timeout_ms: Option<u64>,
    /// `X-Frame-Options`.
    pub frame_options: Option<&'static str>,
    pub csrf: Option<CsrfSettings>,
    /// Whether `/conf`, `/jmx` and `/metrics` are for administrators alone.
    pub figures_need_admin: bool,
    /// Regular expressions for the keys whose values `/conf` hides, beside the built-in ones.
    pub sensitive_keys: Vec<String>,
    /// Whether `/jmx` has a bean for each user of a Capacity Scheduler queue.
    pub user_metrics: bool,
}

/// How callers show who they are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HttpAuthentication {
    /// They cannot: each is the static user.
    None,
    /// They are who they say they are.
    Simple { admits_nameless: bool },
    /// With a Kerberos ticket.
    Spnego(SpnegoSettings),
}

/// The port's Kerberos identity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpnegoSettings {
    /// It may have `_HOST`. `*` is each `HTTP/` principal of the keytab.
    pub principal: Keyed<String>,
    pub keytab: Keyed<PathBuf>,
    /// Paths that need no ticket.
    pub open_paths: Vec<String>,
}

/// The cookie `hadoop.auth`, which repeats who a caller has shown to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CookieSettings {
    /// Without one that can be read, the secret is random.
    pub secret_file: Option<Keyed<PathBuf>>,
    pub validity_s: u64,
    /// How long it lasts unused.
    pub max_inactive_s: Option<u64>,
    pub domain: Option<String>,
    pub path: String,
    /// Whether a browser keeps it after it is closed.
    pub is_persistent: bool,
}

/// The guard of REST against requests that another site makes a browser send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CsrfSettings {
    /// What a browser's request must have.
    pub header: String,
    pub ignored_methods: Vec<String>,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            authentication: HttpAuthentication::Simple { admits_nameless: true },
            takes_tokens: true,
            static_user: "dr.who".into(),
            static_user_only_reads: false,
            cookie: CookieSettings::default(),
            tls: None,
            proxy_trust: None,
            idle_timeout_ms: 60_000,
            proxy_timeout_ms: Some(60_000),
            frame_options: Some("SAMEORIGIN"),
            csrf: None,
            figures_need_admin: false,
            sensitive_keys: Vec::new(),
            user_metrics: false,
        }
    }
}

impl Default for CookieSettings {
    fn default() -> Self {
        Self {
            secret_file: None,
            validity_s: 36_000,
            max_inactive_s: None,
            domain: None,
            path: "/".into(),
            is_persistent: false,
        }
    }
}
