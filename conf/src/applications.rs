//! The settings for applications and their AMs.

use std::collections::BTreeSet;

use crate::settings::MINUTE_MS;

/// Limits and timers in an application's life.
#[derive(Clone, Debug, PartialEq)]
pub struct ApplicationSettings {
    /// The silence after which an AM has failed.
    pub am_expiry_ms: u64,
    /// How long a container that an AM has pulled may stay unlaunched.
    pub container_expiry_ms: u64,
    /// The attempts of an application that asks for no number.
    pub max_attempts: u32,
    /// The most attempts that any application gets.
    pub global_max_attempts: u32,
    /// How many ended applications are remembered.
    pub max_completed: usize,
    /// The characters of diagnostics kept for an attempt.
    pub diagnostics_limit_chars: usize,
    pub max_tags: usize,
    pub max_tag_length: usize,
    /// Whether a retried AM avoids the nodes on which it failed.
    pub am_blacklisting: bool,
    /// The fraction of the hosts at which that blacklist is ignored.
    pub am_blacklisting_disable_threshold: f32,
    /// Higher application priorities are cut to this.
    pub cluster_max_priority: i32,
    /// The upper 24 bits of container ids.
    pub epoch: u64,
    /// The users who may have an application placed as the user in its `userid=` tag.
    /// It is empty while tag-based placement is off.
    pub tag_placement_users: BTreeSet<String>,
    /// What starts the tag that names an application's workflow.
    pub workflow_tag_prefix: String,
    pub log_aggregation: LogAggregationSettings,
    pub launcher: LauncherSettings,
}

impl Default for ApplicationSettings {
    fn default() -> Self {
        Self {
            am_expiry_ms: 15 * MINUTE_MS,
            container_expiry_ms: 10 * MINUTE_MS,
            max_attempts: 2,
            global_max_attempts: 2,
            max_completed: 1000,
            diagnostics_limit_chars: 64 * 1024,
            max_tags: 10,
            max_tag_length: 100,
            am_blacklisting: false,
            am_blacklisting_disable_threshold: 0.2,
            cluster_max_priority: 0,
            epoch: 0,
            tag_placement_users: BTreeSet::new(),
            workflow_tag_prefix: "workflowid:".to_owned(),
            log_aggregation: LogAggregationSettings::default(),
            launcher: LauncherSettings::default(),
        }
    }
}

/// How the status of log aggregation is followed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogAggregationSettings {
    pub enabled: bool,
    /// How long after an application's end a node may take to report.
    pub status_timeout_ms: u64,
}

impl Default for LogAggregationSettings {
    fn default() -> Self {
        Self { enabled: false, status_timeout_ms: 10 * MINUTE_MS }
    }
}

/// How AMs are started and stopped on NodeManagers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LauncherSettings {
    /// The calls under way at once to one node.
    pub thread_count: usize,
    /// For how long a NodeManager that cannot be reached is tried; `None` is for ever.
    pub connect_max_wait_ms: Option<u64>,
    pub connect_retry_interval_ms: u64,
    /// How long one try to connect may take.
    pub connect_timeout_ms: u64,
    /// How long one call may take.
    pub call_timeout_ms: u64,
}

impl Default for LauncherSettings {
    fn default() -> Self {
        Self {
            thread_count: 50,
            connect_max_wait_ms: Some(3 * MINUTE_MS),
            connect_retry_interval_ms: 10_000,
            connect_timeout_ms: 20_000,
            call_timeout_ms: MINUTE_MS,
        }
    }
}
