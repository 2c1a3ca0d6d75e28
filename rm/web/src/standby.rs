//! What a standby does with a request: it answers those about itself, and sends the rest on.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, HOST, LOCATION, REFRESH, RETRY_AFTER};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{FuturesUnordered, StreamExt};
use ryarn_conf::{Addresses, HostPort, HttpAuthentication};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::Site;
use crate::fetch::fetch;

const OWN_PATHS: [&str; 7] =
    ["/conf", "/isActive", "/jmx", "/logLevel", "/metrics", "/prom", "/ws/v1/cluster/info"];
/// How long the other members have to answer.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long their answer counts.
const FRESH: Duration = Duration::from_secs(1);
const RETRY_S: &str = "5";

/// Finds the active among the other members.
#[derive(Clone, Default)]
pub(crate) struct Lookout(Arc<Mutex<Option<Sighting>>>);

struct Sighting {
    at: Instant,
    active: Option<HostPort>,
}

/// `/isActive`, for load balancers. The statuses and words are Hadoop's.
pub(crate) async fn is_active(State(site): State<Site>) -> impl IntoResponse {
    let (status, words) = match site.serving() {
        Some(_) => (StatusCode::OK, "I am Active!"),
        None => (StatusCode::METHOD_NOT_ALLOWED, "I am not Active!"),
    };
    (status, [(CONNECTION, "close")], words)
}

/// Sends a standby's visitor to the active.
pub(crate) async fn redirect(
    State((site, lookout)): State<(Site, Lookout)>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path().trim_end_matches('/');
    let is_own = OWN_PATHS.contains(&path) || crate::pages::STANDBY_PATHS.contains(&path);
    if is_own || site.serving().is_some() {
        return next.run(request).await;
    }
    let path = request.uri().path_and_query().map(|path| path.to_string());
    let path = path.filter(|path| path.starts_with('/')).unwrap_or("/".into());
    let Some(active) = lookout.active(&site).await else {
        let headers = [(RETRY_AFTER, RETRY_S), (REFRESH, RETRY_S)];
        let words = "This ResourceManager is not active, and finds none that is.\n";
        return (StatusCode::SERVICE_UNAVAILABLE, headers, words).into_response();
    };
    let url = format!("{}{active}{path}", site.settings.addresses.scheme());
    // Clients such as Hue look for these first words.
    let words = format!("This is standby RM. The active one has this at {url}\n");
    (StatusCode::TEMPORARY_REDIRECT, [(LOCATION, url)], words).into_response()
}

impl Lookout {
    async fn active(&self, site: &Site) -> Option<HostPort> {
        let mut last = self.0.lock().await;
        if last.as_ref().is_none_or(|last| last.at.elapsed() > FRESH) {
            let others = site.settings.ha.iter().flat_map(|ha| &ha.others);
            let mut answers: FuturesUnordered<_> = others.map(|it| if_active(site, it)).collect();
            let mut found = None;
            while found.is_none()
                && let Some(answer) = answers.next().await
            {
                found = answer;
            }
            *last = Some(Sighting { at: Instant::now(), active: found });
        }
        last.as_ref()?.active.clone()
    }
}

/// A member's web address, if it is the active one.
async fn if_active(site: &Site, member: &Addresses) -> Option<HostPort> {
    let (http, web) = (&site.settings.http, &member.webapp.advertised);
    if http.tls.is_some() || matches!(http.authentication, HttpAuthentication::Spnego(_)) {
        // `/isActive` would take a truststore or a ticket, and only an active has this port open.
        let HostPort { host, port } = &member.client.advertised;
        timeout(PATIENCE, TcpStream::connect((host.as_str(), *port))).await.ok()?.ok()?;
        return Some(web.clone());
    }
    // It may be a stock ResourceManager that admits nobody without a name.
    let request = Request::get("/isActive?user.name=ryarn").header(HOST, web.to_string());
    let request = request.body(Body::empty()).ok()?;
    let (response, _) = timeout(PATIENCE, fetch(web, None, None, request)).await.ok()?.ok()?;
    (response.status() == StatusCode::OK).then(|| web.clone())
}
