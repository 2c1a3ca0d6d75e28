//! One visitor's request to an AM, and the AM's reply.

use std::net::IpAddr;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{self, HeaderName};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::Response;
use hyper::body::Incoming;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ryarn_cluster::ApplicationId;
use tokio_rustls::TlsConnector;

use super::places::Place;
use super::url::Url;
use super::{Refusal, found};
use crate::auth::cookie;
use crate::connections::watched;
use crate::fetch::{Connection, fetch};
use crate::guards::Relayed;

/// Marks our requests, so that a tracking URL cannot lead round in a circle.
pub(super) const VIA: HeaderValue = HeaderValue::from_static("1.1 ryarn");
const MOST_REDIRECTS: usize = 10;
/// What Java's `URLEncoder` escapes.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'*');

/// No other header reaches the AM: it is a user's program, and must not get the visitor's cookies.
const PASSED_ON: [HeaderName; 9] = [
    header::USER_AGENT,
    header::ACCEPT,
    header::ACCEPT_ENCODING,
    header::ACCEPT_LANGUAGE,
    header::ACCEPT_CHARSET,
    header::CONTENT_TYPE,
    header::ORIGIN,
    header::ACCESS_CONTROL_REQUEST_METHOD,
    header::ACCESS_CONTROL_REQUEST_HEADERS,
];
/// These are about the AM's connection, not the visitor's.
const HOP_BY_HOP: [&str; 5] =
    ["connection", "keep-alive", "trailer", "transfer-encoding", "upgrade"];

pub(super) struct Relay<'a> {
    pub id: ApplicationId,
    pub user: &'a str,
    /// The address that AMs trust.
    pub source: Option<IpAddr>,
    pub tls: Option<TlsConnector>,
    pub patience: Duration,
    pub place: Place,
}

impl Relay<'_> {
    /// Follows the AM's redirects to itself. Those that lead elsewhere are left to the visitor.
    pub async fn run(self, mut url: Url, request: Request) -> Result<Response, Refusal> {
        let (head, mut body) = request.into_parts();
        for _ in 0..=MOST_REDIRECTS {
            let (response, connection) = self.send(&url, &head, std::mem::take(&mut body)).await?;
            match redirection(&response).and_then(|location| url.follow(location)) {
                // Its filter does not trust our address, and would send the visitor back to us.
                Some(next) if next.path.starts_with(&format!("/proxy/redirect/{}", self.id)) => {
                    return Ok(found(format!("/cluster/failure/{}", self.id)));
                }
                Some(next) if next.origin() == url.origin() && head.method != Method::PUT => {
                    url = next;
                }
                _ => return Ok(self.pass_back(response, connection)),
            }
        }
        let words = format!("the AM of {} redirects more than {MOST_REDIRECTS} times", self.id);
        Err(Refusal(StatusCode::BAD_GATEWAY, words))
    }

    async fn send(
        &self,
        url: &Url,
        visitors: &Parts,
        body: Body,
    ) -> Result<(Response<Incoming>, Connection), Refusal> {
        let mut request = Request::builder()
            .method(&visitors.method)
            .uri(url.target())
            .header(header::HOST, url.server.to_string())
            .header(header::VIA, VIA)
            .header(
                header::COOKIE,
                format!("proxy-user={}", utf8_percent_encode(self.user, ESCAPED)),
            );
        let is_put = visitors.method == Method::PUT;
        for name in PASSED_ON.into_iter().chain(is_put.then_some(header::CONTENT_LENGTH)) {
            for value in visitors.headers.get_all(&name) {
                request = request.header(&name, value);
            }
        }
        let failure = |status, cause: &dyn std::fmt::Display| {
            Refusal(status, format!("the AM of {} at {}: {cause}", self.id, url.server))
        };
        let request = request.body(if is_put { body } else { Body::empty() });
        let request = request.map_err(|error| failure(StatusCode::BAD_GATEWAY, &error))?;
        match tokio::time::timeout(
            self.patience,
            fetch(&url.server, self.source, self.tls.as_ref(), request),
        )
        .await
        {
            Ok(fetched) => fetched.map_err(|error| failure(StatusCode::BAD_GATEWAY, &error)),
            Err(_) => {
                let cause = format!("no answer in {} ms", self.patience.as_millis());
                Err(failure(StatusCode::GATEWAY_TIMEOUT, &cause))
            }
        }
    }

    fn pass_back(self, response: Response<Incoming>, connection: Connection) -> Response {
        let (head, body) = response.into_parts();
        let mut response = Response::new(watched(body, self.patience, (connection, self.place)));
        *response.status_mut() = head.status;
        *response.headers_mut() = end_to_end(head.headers);
        confine(response.headers_mut());
        response.extensions_mut().insert(Relayed);
        response
    }
}

fn redirection(response: &Response<Incoming>) -> Option<&str> {
    let location = response.headers().get(header::LOCATION)?.to_str().ok()?;
    matches!(response.status().as_u16(), 301..=303 | 307 | 308).then_some(location)
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    // Beside chunks a length means nothing, and a wrong one would garble the visitor's connection.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
    headers
}

/// Drops the headers with which an AM would reach beyond its own pages: a cookie that makes the
/// visitor somebody else, and the leave for its script to answer for the whole site.
fn confine(headers: &mut HeaderMap) {
    let is_ours = |it: &HeaderValue| {
        it.as_bytes().windows(cookie::NAME.len()).any(|part| part == cookie::NAME.as_bytes())
    };
    let kept = headers.get_all(header::SET_COOKIE).into_iter().filter(|it| !is_ours(it));
    let kept: Vec<_> = kept.map(|value| (header::SET_COOKIE, value.clone())).collect();
    headers.remove(header::SET_COOKIE);
    headers.extend(kept);
    headers.remove("service-worker-allowed");
}
