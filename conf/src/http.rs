//! The settings of the HTTP port as a whole.

/// Who HTTP callers are, what guards them, and the limits of connections and of the proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpSettings {
    /// The name of a caller who gives none. Without one, such a caller is refused.
    pub static_user: Option<String>,
    /// How long the cookie that repeats a caller's name lasts.
    pub cookie_validity_s: u64,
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
            static_user: Some("dr.who".into()),
            cookie_validity_s: 36_000,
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
