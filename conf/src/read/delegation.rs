//! The keys of delegation tokens and of their renewal.

use super::reader::{MAX_INT, Reader};
use crate::{DelegationSettings, FileSystem, HdfsKeys, RenewalSettings, Settings};

const PRIVILEGES: &str = "yarn.resourcemanager.proxy-user-privileges.enabled";

fn key(name: &str) -> String {
    format!("yarn.resourcemanager.{name}")
}

pub(super) fn read(reader: &mut Reader<'_>, settings: &Settings) -> DelegationSettings {
    let default = DelegationSettings::default();
    let mut millis = |name, default| reader.millis(&key(name), 1).unwrap_or(default);
    DelegationSettings {
        key_update_ms: millis("delegation.key.update-interval", default.key_update_ms),
        max_lifetime_ms: millis("delegation.token.max-lifetime", default.max_lifetime_ms),
        renew_interval_ms: millis("delegation.token.renew-interval", default.renew_interval_ms),
        max_tokens: reader
            .integer("ryarn.delegation-tokens.max", 0..=MAX_INT / 2)
            .unwrap_or(default.max_tokens),
        max_tokens_per_owner: reader
            .integer("ryarn.delegation-tokens.max-per-owner", 0..=MAX_INT)
            .unwrap_or(default.max_tokens_per_owner),
        max_conf_bytes: reader
            .integer(&key("delegation-token.max-conf-size-bytes"), 0..=MAX_INT)
            .unwrap_or(default.max_conf_bytes),
        renewal: settings.security.kerberos.is_some().then(|| renewal(reader, settings)),
    }
}

fn renewal(reader: &mut Reader<'_>, settings: &Settings) -> RenewalSettings {
    let default = RenewalSettings::default();
    let renewer = |name| key(&format!("delegation-token-renewer.thread-{name}"));
    let (hdfs, default_uri) = hdfs_keys(reader);
    let aggregates_logs = settings.applications.log_aggregation.enabled;
    RenewalSettings {
        always_cancels: reader.flag(&key("delegation-token.always-cancel")).unwrap_or(false),
        cancel_delay_ms: if aggregates_logs { settings.nodes.expiry_ms } else { 0 },
        new_tokens_from: token_source(reader, &hdfs, &default_uri),
        replace_within_ms: reader
            .millis(&key("system-credentials.valid-time-remaining"), 0)
            .unwrap_or(default.replace_within_ms),
        max_calls: reader.integer(&renewer("count"), 1..=10_000).unwrap_or(default.max_calls),
        timeout_ms: reader.duration_ms(&renewer("timeout")).unwrap_or(default.timeout_ms),
        retry_interval_ms: reader
            .duration_ms(&renewer("retry-interval"))
            .unwrap_or(default.retry_interval_ms),
        max_attempts: reader
            .integer(&renewer("retry-max-attempts"), 0..=MAX_INT)
            .unwrap_or(default.max_attempts),
        hdfs,
    }
}

/// The keys that count, and `fs.defaultFS`. The rest of `hdfs-site.xml` is HDFS's own business.
fn hdfs_keys(reader: &mut Reader<'_>) -> (HdfsKeys, String) {
    let (configuration, faults) = reader.configuration.with_hdfs_site();
    let hdfs = &mut Reader::new(&configuration);
    let keys = configuration.properties().map(|(key, _)| key);
    let useful = keys.filter(|key| HdfsKeys::has_use_for(key));
    let keys =
        HdfsKeys::default().with(useful.filter_map(|key| Some((key.to_owned(), hdfs.text(key)?))));
    let default_uri = hdfs.text("fs.defaultFS").unwrap_or_default();
    faults.into_iter().chain(hdfs.finish().0).for_each(|error| reader.push_error(error));
    (keys, default_uri)
}

fn token_source(reader: &mut Reader<'_>, hdfs: &HdfsKeys, uri: &str) -> Option<FileSystem> {
    reader.flag(PRIVILEGES).filter(|&is_enabled| is_enabled)?;
    let explain = |fault| {
        let uri = crate::text::quote(uri);
        format!("ignored: no tokens can be got from fs.defaultFS, {uri}, because {fault}")
    };
    hdfs.of_uri(uri).map_err(|fault| reader.notice(PRIVILEGES, explain(fault))).ok()
}
