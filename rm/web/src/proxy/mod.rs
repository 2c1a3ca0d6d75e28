//! The application proxy: `/proxy/APPLICATION/...` shows the pages that its AM serves.

mod places;
mod relay;
mod url;

use std::net::IpAddr;
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::{self, LOCATION};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use percent_encoding::percent_decode_str;
use ryarn_cluster::{ApplicationId, GetTracking, Tracking};
use ryarn_conf::{Address, Settings};
use ryarn_server::{Rules, reachable, resolve};
use tokio_rustls::TlsConnector;

use self::places::Places;
use self::relay::{Relay, VIA};
use self::url::Url;
use crate::auth::TOKEN_PARAMETER;
use crate::{ADDRESS_KEY, Site, Visit, WebError, rest};

#[derive(Clone)]
struct Proxy {
    /// What AMs resolve our name to. They send visitors from any other address away.
    source: Option<IpAddr>,
    patience: Duration,
    places: Places,
    /// The scheme of a tracking URL that names none.
    is_https: bool,
    connector: Option<TlsConnector>,
}

/// Why a request does not get the AM's answer.
struct Refusal(StatusCode, String);

/// The routes, unless `yarn.web-proxy.address` names a proxy elsewhere.
pub(crate) fn routes(settings: &Settings, connector: Option<TlsConnector>) -> Router<Site> {
    let advertised = reachable(&settings.addresses.webapp.advertised);
    if settings.addresses.web_proxy.as_ref().is_some_and(|proxy| reachable(proxy) != advertised) {
        return Router::new();
    }
    let own = Address { bind: advertised.clone(), advertised };
    let proxy = Proxy {
        source: resolve(ADDRESS_KEY, &own).ok().map(|address| address.ip()),
        patience: settings.http.proxy_timeout_ms.map_or(Duration::MAX, Duration::from_millis),
        places: Places::default(),
        is_https: settings.addresses.https,
        connector,
    };
    Router::new().route("/proxy/{*path}", get(serve).put(serve)).layer(Extension(proxy))
}

/// Whether a request for `path` is meant for an AM.
pub(crate) fn serves(path: &str) -> bool {
    path.starts_with("/proxy/")
}

async fn serve(
    Extension(proxy): Extension<Proxy>,
    visit: Visit,
    request: Request,
) -> Result<Response, Refusal> {
    let (id, path) = split(request.uri().path())?;
    if request.headers().get_all(header::VIA).iter().any(|via| via == VIA) {
        let words = "a tracking URL leads back to the proxy".into();
        return Err(Refusal(StatusCode::LOOP_DETECTED, words));
    }
    let Tracking { url, has_ended } = visit.ask(Rules::None, GetTracking { id }).await?;
    let Some(registered) = url.filter(|url| !matches!(url.trim(), "" | "N/A")) else {
        return Ok(found(format!("/cluster/app/{id}")));
    };
    let unusable = |fault| {
        Refusal(
            StatusCode::BAD_GATEWAY,
            format!("the tracking URL of {id} {fault}: {registered:?}"),
        )
    };
    let url =
        Url::parse(&registered, proxy.is_https).ok_or_else(|| unusable("is not an HTTP URL"))?;
    let url = url.extended(path, &without_token(request.uri().query().unwrap_or_default()));
    if has_ended {
        return Ok(found(url.to_string()));
    }
    if url.is_https && proxy.connector.is_none() {
        return Err(unusable("is HTTPS, which takes a truststore in ssl-client.xml"));
    }
    let place = proxy.places.take(id);
    let place = place.map_err(|limit| Refusal(StatusCode::SERVICE_UNAVAILABLE, limit))?;
    let Proxy { source, patience, connector, .. } = proxy;
    let tls = connector.filter(|_| url.is_https);
    Relay { id, user: &visit.caller.user, source, tls, patience, place }.run(url, request).await
}

/// An AM must not get the delegation token with which its visitor has come.
fn without_token(query: &str) -> String {
    let is_token = |pair: &str| {
        let name = percent_decode_str(pair.split('=').next().unwrap_or_default());
        name.decode_utf8_lossy().eq_ignore_ascii_case(TOKEN_PARAMETER)
    };
    Vec::from_iter(query.split('&').filter(|pair| !is_token(pair))).join("&")
}

/// The application, and the path below it as the visitor wrote it. `/proxy/redirect/` is where an
/// AM sends those who come to it directly.
fn split(path: &str) -> Result<(ApplicationId, &str), WebError> {
    let path = path.strip_prefix("/proxy/").unwrap_or(path);
    let path = path.strip_prefix("redirect/").unwrap_or(path);
    let (id, below) = path.split_once('/').unwrap_or((path, ""));
    if percent_decode_str(below).decode_utf8_lossy().split(['/', ';']).any(|part| part == "..") {
        return Err(WebError::BadRequest("a path must not climb with ..".into()));
    }
    Ok((rest::ids::application(id).map_err(|error| WebError::NotFound(error.message))?, below))
}

fn found(location: String) -> Response {
    (StatusCode::FOUND, [(LOCATION, location)]).into_response()
}

impl From<WebError> for Refusal {
    fn from(error: WebError) -> Self {
        Self(error.status(), error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}
