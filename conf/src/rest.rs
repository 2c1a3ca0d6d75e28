//! The settings of REST.

/// What REST allows and shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RestSettings {
    /// Whether applications may be submitted over REST.
    pub accepts_submissions: bool,
    /// Whether listings, those over RPC too, leave out what the caller may not view.
    pub filter_by_user: bool,
    /// The cluster's name, which each application shows.
    pub cluster_id: Option<String>,
    /// Where the logs of ended attempts are.
    pub log_server_url: Option<String>,
}

impl Default for RestSettings {
    fn default() -> Self {
        Self {
            accepts_submissions: true,
            filter_by_user: false,
            cluster_id: None,
            log_server_url: None,
        }
    }
}
