//! What stands before the routes: safe headers, and the guards that a site can turn on.

use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, REFERRER_POLICY, USER_AGENT, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ryarn_conf::CsrfSettings;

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
    let agent = request.headers().get(USER_AGENT).map_or(&[][..], HeaderValue::as_bytes);
    (agent.starts_with(b"Mozilla") || agent.starts_with(b"Opera"))
        && request.uri().path().starts_with("/ws/")
        && !csrf.ignored_methods.iter().any(|method| method == request.method().as_str())
        && !request.headers().contains_key(&csrf.header)
}

/// For a GET that changes state: refuses one that another site's page has made a browser send.
pub fn check_own_site(headers: &axum::http::HeaderMap) -> Result<(), crate::WebError> {
    match headers.get("sec-fetch-site").is_none_or(|site| site == "none" || site == "same-origin") {
        true => Ok(()),
        false => Err(crate::WebError::Forbidden("another site cannot link to this".into())),
    }
}
