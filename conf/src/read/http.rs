//! The keys of the HTTP port as a whole.

use super::reader::{MAX_INT, Reader};
use super::{http_callers, tls};
use crate::{Addresses, CsrfSettings, HttpSettings};

pub(super) fn read(reader: &mut Reader<'_>, addresses: &Addresses) -> HttpSettings {
    let default = http_callers::read(reader);
    let proxy_timeout_ms = reader.millis("yarn.resourcemanager.proxy.connection.timeout", 0);
    let has_proxy_timeout = reader.flag("yarn.resourcemanager.proxy.timeout.enabled");
    let frame_options = reader.choice(
        "yarn.resourcemanager.webapp.xfs-filter.xframe-options",
        &[("DENY", "DENY"), ("SAMEORIGIN", "SAMEORIGIN")],
    );
    let guards_frames = reader.flag("yarn.webapp.xfs-filter.enabled");
    let sensitive_keys = reader.text("hadoop.security.sensitive-config-keys").unwrap_or_default();
    let sensitive_keys = sensitive_keys.split([',', '\n']).map(str::trim);
    HttpSettings {
        tls: addresses.https.then(|| tls::server(reader, "yarn.http.policy")).flatten(),
        proxy_trust: tls::client_trust(reader),
        idle_timeout_ms: reader
            .integer("hadoop.http.idle_timeout.ms", 1..=MAX_INT)
            .unwrap_or(default.idle_timeout_ms),
        proxy_timeout_ms: proxy_timeout_ms
            .or(default.proxy_timeout_ms)
            .filter(|&ms| ms > 0 && has_proxy_timeout != Some(false)),
        frame_options: frame_options
            .or(default.frame_options)
            .filter(|_| guards_frames != Some(false)),
        csrf: csrf(reader),
        figures_need_admin: reader.flag("hadoop.security.instrumentation.requires.admin")
            == Some(true)
            && reader.flag("hadoop.security.authorization") == Some(true),
        sensitive_keys: sensitive_keys.filter(|it| !it.is_empty()).map(Into::into).collect(),
        user_metrics: reader.flag("yarn.scheduler.capacity.user-metrics.enable").unwrap_or(false),
        ..default
    }
}

fn csrf(reader: &mut Reader<'_>) -> Option<CsrfSettings> {
    let key = |name| format!("yarn.resourcemanager.webapp.rest-csrf.{name}");
    let harmless = || ["GET", "OPTIONS", "HEAD"].map(String::from).into();
    let settings = CsrfSettings {
        header: reader.string(&key("custom-header")).unwrap_or("X-XSRF-Header".into()),
        ignored_methods: reader.list(&key("methods-to-ignore")).unwrap_or_else(harmless),
    };
    reader.flag(&key("enabled"))?.then_some(settings)
}
