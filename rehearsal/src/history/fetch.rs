//! Asking a ResourceManager over plain HTTP.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ryarn_bench::workload::MAX_FILE_BYTES;

const PREFIX: &str = "/ws/v1/cluster";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(300);
const USE_CURL: &str = "save /ws/v1/cluster/apps and /ws/v1/cluster/nodes with curl, and give \
                        the files to --history and --history-nodes";

/// A ResourceManager's HTTP port.
pub struct Address {
    /// Without the query, which may hold a token, and so is never shown.
    pub base: String,
    query: String,
}

impl Address {
    /// `None` if `source` is no URL.
    pub fn parse(source: &str) -> Result<Option<Self>> {
        let Some((scheme, rest)) = source.trim().split_once("://") else {
            return Ok(None);
        };
        ensure!(scheme.eq_ignore_ascii_case("http"), "only http:// is fetched; {USE_CURL}");
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
        ensure!(!place.contains('@'), "a URL with a password is not fetched; {USE_CURL}");
        let place = place.split_once(PREFIX).map_or(place, |(place, _)| place);
        let place = place.trim_end_matches('/');
        let place = place.strip_suffix("/cluster").unwrap_or(place);
        Ok(Some(Self { base: format!("http://{place}"), query: query.into() }))
    }

    /// The name and the text of `apps` or `nodes`. The query's filters are for the applications.
    pub fn get(&self, route: &str) -> Result<(String, String)> {
        let name = format!("{}{PREFIX}/{route}", self.base);
        let applies = |pair: &&str| route == "apps" || pair.starts_with("user.name=");
        let query = Vec::from_iter(self.query.split('&').filter(applies)).join("&");
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(TIMEOUT));
        let url = if query.is_empty() { name.clone() } else { format!("{name}?{query}") };
        let request =
            ureq::Agent::from(config.build()).get(url).header("Accept", "application/json");
        let mut response = request.call().with_context(|| format!("cannot fetch {name}"))?;
        let status = response.status();
        match status.as_u16() {
            200 => {}
            401 | 403 => bail!("{name} answers {status}; add ?user.name=NAME, or {USE_CURL}"),
            _ => bail!("{name} answers {status}"),
        }
        let text = response.body_mut().with_config().limit(MAX_FILE_BYTES).read_to_string();
        let text = text.with_context(|| format!("cannot read {name}"))?;
        Ok((name, text))
    }
}
