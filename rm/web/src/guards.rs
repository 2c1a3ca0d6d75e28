//! What stands before the routes: safe headers, and the guards that a site can turn on.

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, HOST, ORIGIN, REFERER, REFERRER_POLICY, USER_AGENT, X_CONTENT_TYPE_OPTIONS,
    X_FRAME_OPTIONS,
};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use hadoop_proto::ipc::server::{AuthMethod, Caller};
use ryarn_conf::{CsrfSettings, Settings};

use crate::{Site, Visitor, WebError};

/// Marks a reply that is an AM's, and goes out with the AM's headers alone.
#[derive(Clone, Copy)]
pub(crate) struct Relayed;

/// Adds the safe headers that a route has not set itself.
pub(crate) async fn add_headers(State(site): State<Site>, mut response: Response) -> Response {
    if response.extensions().get::<Relayed>().is_some() {
        return response;
    }
    let always = [
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CACHE_CONTROL, "no-cache"),
        (REFERRER_POLICY, "same-origin"),
    ];
    let frames = site.settings.http.frame_options.map(|value| (X_FRAME_OPTIONS, value));
    for (name, value) in always.into_iter().chain(frames) {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Refuses what may be forged, and answers OPTIONS, with which Hadoop's clients fetch the cookie.
pub(crate) async fn screen(State(site): State<Site>, request: Request, next: Next) -> Response {
    if let Some(csrf) = &site.settings.http.csrf
        && may_be_forged(csrf, &request)
    {
        let message = format!("a browser's request must have the header {}", csrf.header);
        return WebError::BadRequest(message).into_response();
    }
    if request.method() == Method::OPTIONS {
        return StatusCode::OK.into_response();
    }
    next.run(request).await
}

/// Keeps the configuration and the figures for administrators, if the site says so.
pub(crate) async fn admit_to_figures(
    State(site): State<Site>,
    visitor: Visitor,
    request: Request,
    next: Next,
) -> Result<Response, WebError> {
    if site.settings.http.figures_need_admin {
        visitor.users.check_admin(&visitor.caller).await?;
    }
    Ok(next.run(request).await)
}

fn may_be_forged(csrf: &CsrfSettings, request: &Request) -> bool {
    is_browser(request.headers())
        && request.uri().path().starts_with("/ws/")
        && !csrf.ignored_methods.iter().any(|method| method == request.method().as_str())
        && !request.headers().contains_key(&csrf.header)
}

/// What comes before any change: refuses a request that another site's page has made a browser
/// send, and one from a static user who only reads.
pub(crate) fn check_change(
    site: &Site,
    caller: &Caller,
    headers: &HeaderMap,
) -> Result<(), WebError> {
    // A browser sends a ticket to whichever site asks it to, so here doubt is a reason to refuse.
    let is_doubtful = caller.auth_method == AuthMethod::Kerberos && is_browser(headers);
    if !comes_from_here(headers).unwrap_or(!is_doubtful) {
        let cause = "a browser may send this only from this site's own pages";
        return Err(WebError::Forbidden(cause.into()));
    }
    check_named(&site.settings, caller)
}

/// Refuses the static user of a cluster with Kerberos.
pub(crate) fn check_named(settings: &Settings, caller: &Caller) -> Result<(), WebError> {
    if settings.http.static_user_only_reads && caller.user == settings.http.static_user {
        let cause = "the static user cannot do this in a cluster with Kerberos: authenticate first";
        return Err(WebError::Forbidden(cause.into()));
    }
    Ok(())
}

/// Whether a page of ours has made the request, or the user has typed it in, if it says. Browsers
/// set these headers themselves. They send the first only over HTTPS and to loopback, and the second
/// with every method that can change something.
pub(crate) fn comes_from_here(headers: &HeaderMap) -> Option<bool> {
    if let Some(site) = headers.get("sec-fetch-site") {
        return Some(site == "same-origin" || site == "none");
    }
    let page = headers.get(ORIGIN).or(headers.get(REFERER))?.to_str().unwrap_or_default();
    let host = page.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    Some(host.zip(headers.get(HOST)).is_some_and(|(host, own)| own == host))
}

fn is_browser(headers: &HeaderMap) -> bool {
    let agent = headers.get(USER_AGENT).map_or(&[][..], HeaderValue::as_bytes);
    agent.starts_with(b"Mozilla") || agent.starts_with(b"Opera")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_browser_says_which_site_a_request_comes_from() {
        let verdict = |headers: &[(&str, &str)]| {
            let all = headers.iter().chain(&[("host", "rm:8088")]);
            comes_from_here(&all.map(|(k, v)| (k.parse().unwrap(), v.parse().unwrap())).collect())
        };
        assert_eq!(verdict(&[]), None);
        for (headers, is_ours) in [
            (&[("origin", "http://rm:8088")][..], true),
            (&[("referer", "http://rm:8088/logLevel")], true),
            (&[("referer", "http://other/rm:8088")], false),
            (&[("sec-fetch-site", "same-origin"), ("origin", "https://gateway")], true),
            (&[("sec-fetch-site", "same-site"), ("origin", "http://rm:8088")], false),
        ] {
            assert_eq!(verdict(headers), Some(is_ours), "{headers:?}");
        }
        for origin in ["null", "http://rm:8042", "http://rm", "http://rm:8088.example"] {
            assert_eq!(verdict(&[("origin", origin)]), Some(false), "{origin}");
        }
    }
}
